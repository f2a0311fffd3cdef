#!/bin/sh
# Format, lint, types and import rules. Run it as `npm run check`.
set -eu
# The linter takes as long as the rest together.
eslint . &
linter=$!
prettier --check --log-level warn .
for config in tsconfig.json tsconfig.node.json src/console/tsconfig.json; do tsc -p "$config"; done
depcruise capabilities runtime src
wait "$linter"
