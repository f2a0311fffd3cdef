import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { startMock } from "./mock.ts";

const numbers = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] };

/** A server on the official SDK, which lists one tool a page. With `sse`, it has only the transport from before 2025. */
export async function startOutside({ sse = false } = {}) {
  const tools: any[] = ["add", "get-text", "get.text", "fail", "hang"].map((name) => ({
    name,
    inputSchema: name === "add" ? numbers : { type: "object" },
  }));
  const called = [];
  const noted = [];
  const gates = new Set();
  const build = () => {
    const server = new Server({ name: "outside", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", ({ params }) => {
      const n = Number(params?.cursor ?? 0);
      return { tools: [tools[n]], ...(n + 1 < tools.length && { nextCursor: String(n + 1) }) };
    });
    server.setRequestHandler("tools/call", async ({ params: { name, arguments: input } }: any) => {
      called.push(name);
      if (name === "note") noted.push(input.id);
      if (name === "hang") await new Promise(() => {});
      if (input?.says) return { content: [{ type: "text", text: input.says }] };
      if (name === "add") return { content: [], structuredContent: { sum: input.a + input.b } };
      return {
        content: [{ type: "text", text: `${name} for ${mock.requests.at(-1).headers.authorization}` }],
        isError: name === "fail",
      };
    });
    return server;
  };
  const handler = createMcpHandler(build);
  const state = { down: false, transport: undefined, refuses: undefined };
  const mock = await startMock(async ({ method, url, headers, body }, response) => {
    if (state.down) return response.destroy();
    if (state.refuses && state.refuses === headers.authorization) return response.writeHead(401).end();
    // A call with a `gate` waits there, and is then told that its session is gone. So it has not run, and may be sent again.
    const { gate } = JSON.parse(body || "{}").params?.arguments ?? {};
    if (gate && !gates.has(gate)) {
      gates.add(gate);
      await fetch(gate);
      return response.writeHead(404).end();
    }
    if (!sse) {
      const answer = await handler.fetch(new Request(mock.url + url, { method, headers, body: body || undefined }));
      return response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
    }
    if (method === "POST")
      return url === "/in" ? state.transport.onmessage(JSON.parse(body)) : response.writeHead(405).end();
    response.writeHead(200, { "content-type": "text/event-stream" }).write("event: endpoint\ndata: /in\n\n");
    state.transport = {
      start: async () => {},
      close: async () => {},
      send: async (message) => response.write(`data: ${JSON.stringify(message)}\n\n`),
    };
    await build().connect(state.transport);
  });
  return {
    host: mock.host,
    requests: mock.requests,
    tools,
    called,
    noted,
    state,
    attach: (api) =>
      api.put("/mcp-servers/out", { url: `${mock.url}/mcp`, headers: { authorization: "Bearer hush-hush" } }),
  };
}
