import { once } from "node:events";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** As a port: the same one for all tests of a file, each of which has it in turn. */
export const KEPT = -1;
let kept: http.Server | undefined;

async function listening(port) {
  const server = http.createServer();
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server;
}

const keptServer = async () => (kept ??= (await listening(0)).unref());

/** For what must be told the address before any test has run. */
export const keptMockUrl = async () => `http://127.0.0.1:${((await keptServer()).address() as { port: number }).port}`;

/** The far side of the network, on loopback. It keeps what it received, and answers with `handle`'s value as JSON. */
export async function startMock(handle: (request, response) => unknown = () => ({ ok: true }), port = 0) {
  const requests = [];
  const server = port === KEPT ? await keptServer() : await listening(port);
  server.on("request", async (incoming, response) => {
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return;
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: String(bytes),
      bytes,
    };
    requests.push(request);
    const value = await handle(request, response);
    if (!response.headersSent && !response.destroyed)
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(value ?? null));
  });
  onTestFinished(() => (port === KEPT ? server.removeAllListeners("request") : server.close()).closeAllConnections());
  const host = `127.0.0.1:${(server.address() as { port: number }).port}`;
  return { host, url: `http://${host}`, requests };
}

/** A mock that holds every request until it is released, so that a test can act while a call is in flight. */
export async function startHeldMock() {
  const { promise, resolve } = Promise.withResolvers<void>();
  return { ...(await startMock(() => promise.then(() => ({ ok: true })))), release: resolve };
}
