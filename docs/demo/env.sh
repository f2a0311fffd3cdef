# Prepares a terminal for the manual's examples. With the server running, in the checkout: source docs/demo/env.sh
WHITTLE_CHECKOUT=$PWD
export WHITTLE_URL="${WHITTLE_URL:-http://127.0.0.1:8787}"
export WHITTLE_KEY="${WHITTLE_KEY:-$(cat .whittle/admin-key)}"

# The CLI.
whittle() {
  node "$WHITTLE_CHECKOUT/dist/cli.js" "$@"
}

# One request to the session's HTTP API: api METHOD PATH [BODY]
api() {
  local url="$WHITTLE_URL/sessions/${WHITTLE_SESSION:-default}$2"
  if [ $# -gt 2 ]; then
    curl -sS -X "$1" "$url" -H "Authorization: Bearer $WHITTLE_KEY" --data-binary "$3"
  else
    curl -sS -X "$1" "$url" -H "Authorization: Bearer $WHITTLE_KEY"
  fi
  echo
}

# One tool call over MCP, with the token in AGENT_TOKEN: as_model TOOL NAME=VALUE...
as_model() {
  node "$WHITTLE_CHECKOUT/docs/demo/mcp.mjs" "$@"
}
