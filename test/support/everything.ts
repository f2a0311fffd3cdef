import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { onTestFinished } from "vitest";

/** The reference server, at /http and /sse. Its own listeners take every interface, so this one stands in for them. */
export async function startEverything() {
  const sessions = new Map();
  const serve = async (id, transport) => {
    const { server, cleanup } = createServer();
    sessions.set(id, transport);
    server.server.onclose = () => {
      sessions.delete(id);
      cleanup(id);
    };
    await server.connect(transport);
    return transport;
  };
  const listener = http.createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const id = request.headers["mcp-session-id"] ?? searchParams.get("sessionId");
    if (id && !sessions.has(id)) return response.writeHead(400).end("No valid session ID");
    if (pathname === "/messages") return sessions.get(id).handlePostMessage(request, response);
    if (id) return sessions.get(id).handleRequest(request, response);
    if (pathname === "/sse") {
      if (request.method !== "GET") return response.writeHead(404).end();
      const transport = new SSEServerTransport("/messages", response);
      return serve(transport.sessionId, transport);
    }
    const fresh = randomUUID();
    const transport = await serve(fresh, new StreamableHTTPServerTransport({ sessionIdGenerator: () => fresh }));
    await transport.handleRequest(request, response);
    if (!transport.sessionId) await transport.close();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => listener.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(listener.address() as { port: number }).port}`, sessions };
}
