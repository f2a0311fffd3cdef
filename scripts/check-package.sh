#!/usr/bin/env bash
# Installs Whittle outside the checkout, from `npm pack` and from git (the last commit), and uses each as a user would.
set -euo pipefail
root=$PWD
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT
unset "${!WHITTLE_@}" "${!npm_package_@}" npm_config_local_prefix

try() {
  mkdir "$work/$1" && cd "$work/$1"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --no-audit --no-fund --loglevel=error "$2" ai @cloudflare/codemode
  node_modules/.bin/whittle serve --port 0 --json >serve.json &
  server=$!
  until [ -s serve.json ]; do kill -0 "$server" && sleep 0.1; done
  npx whittle init hello >/dev/null
  npx whittle deploy hello
  npx whittle call hello_greet name=world | grep "Hello, world"
  npx whittle audit | grep tool.invoked

  cat >use.ts <<'TS'
import type { Context } from "whittle";
import { whittleTools } from "whittle/ai";
import { createClient } from "whittle/client";
import type { WhittleConnector } from "whittle/codemode";
import type { Session } from "whittle/worker";
import served from "./serve.json" with { type: "json" };

export type Used = [Context["kv"], Session, WhittleConnector["describe"]];
const client = createClient({ url: served.url, key: served.adminKey });
const version: number = (await client.extensions.get({ name: "hello" })).extension.version;
// @ts-expect-error The contract has no such field.
export const wrong = () => client.extensions.get({ nmae: "hello" });
const script = /src="([^"]+)"/.exec(await (await fetch(served.url)).text())![1];
if (version !== 1 || !(await whittleTools(client)).hello_greet || !(await fetch(served.url + script)).ok) throw new Error("It does not work.");
TS
  tsc --strict --noEmit --skipLibCheck --module nodenext --target esnext use.ts
  node use.ts
  kill "$server" && wait "$server" && server=
  echo "Installed from $1: works."
}

try pack "$work/$(npm pack --silent --pack-destination "$work" | tail -1)"
try git "git+file://$root"
