// The two servers that the sections share.
import { transformSync } from "esbuild";
import { startServer } from "../test/support/server.ts";
import { request, startPeers } from "./servers.ts";
import { extension } from "./sources.ts";

// One client at full speed is past a token's usual rate. The limiter still runs.
export const SETTINGS = { WHITTLE_RATE_LIMIT: "100000" };
export const [server, peers] = [await startServer(SETTINGS), await startPeers()];
export const peer = (action, body) => request(`${peers.url}/${action}`, body);

export async function session(name) {
  const { token } = await request(`${server.url}/sessions/${name}/tokens`, { role: "agent" });
  return (path, body?) => request(server.url + path, body, token);
}

export const thinkSource = (n) => {
  const body = transformSync(extension(n).replaceAll("export ", ""), { loader: "ts" }).code;
  return `(() => { ${body}; return { tools: { total: { execute: total }, merge: { execute: merge }, receipt: { execute: receipt } } }; })()`;
};

export async function withOrders(name) {
  const whittle = await session(name);
  await whittle("/extensions", { name: "orders", source: extension(0) });
  await peer("thinkDeploy", { name: "orders", source: thinkSource(0) });
  return whittle;
}
