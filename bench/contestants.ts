// The servers that the sections share.
import { transformSync } from "esbuild";
import { startOneProcess } from "../test/support/one-process.ts";
import { ADMIN_KEY, startServer } from "../test/support/server.ts";
import { request, startPeers } from "./servers.ts";
import { extension } from "./sources.ts";

// One client at full speed is past a token's usual rate. The limiter still runs.
export const SETTINGS = { WHITTLE_RATE_LIMIT: "100000" };
export const server = await startServer(SETTINGS);
export const oneProcess = await startOneProcess(SETTINGS);
export const peers = await startPeers();
export const peer = (action, body) => request(`${peers.url}/${action}`, body);

export async function session(name, { url }: { url: string } = server, role = "agent") {
  if (role === "admin") return (path, body?) => request(`${url}/sessions/${name}${path}`, body, ADMIN_KEY);
  const { token } = await request(`${url}/sessions/${name}/tokens`, { role });
  return (path, body?) => request(url + path, body, token);
}

export const thinkSource = (n) => {
  const body = transformSync(extension(n).replaceAll("export ", ""), { loader: "ts" }).code;
  return `(() => { ${body}; return { tools: { total: { execute: total }, merge: { execute: merge }, receipt: { execute: receipt } } }; })()`;
};

export async function withOrders(name, on: { url: string } = server) {
  const whittle = await session(name, on);
  await whittle("/extensions", { name: "orders", source: extension(0) });
  await peer("thinkDeploy", { name: "orders", source: thinkSource(0) });
  return whittle;
}
