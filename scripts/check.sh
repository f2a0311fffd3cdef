#!/bin/sh
# Format, lint, types and import rules. Run it as `npm run check`.
set -eu
prettier --check --log-level warn .
eslint .
for config in tsconfig.json tsconfig.node.json src/console/tsconfig.json; do tsc -p "$config"; done
depcruise capabilities runtime src
