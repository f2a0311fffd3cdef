import { expect } from "vitest";
import { newSession } from "./api.ts";
import { startMock } from "./mock.ts";

/** The ways to speak MCP: the 2026 revision, a 2025 one with sessions in JSON or in events, and the transport before that. */
export const DIALECTS = ["2026", "2025", "2025 streamed", "sse"];

export const toolOf = (name, properties = {}, rest = {}) => ({
  name,
  inputSchema: { type: "object", properties, ...rest },
});

/**
 * An MCP server on no SDK, so that it can say what an SDK would refuse to. A call's answer has the members that its
 * argument `answer` spells, under the HTTP `status` if there is one. Else it counts the calls of its session.
 */
export async function startOddServer(dialect = "2025", tools: any[] = [toolOf("t")]) {
  const sessions = new Map<string, { count: number; stream?: any }>();
  const odd = {
    tools,
    sessions,
    opened: 0,
    /** The calls that reached a tool. */
    calls: [],
    deleted: [],
    greeting: {},
    page: (_cursor): object => ({ tools: odd.tools }),
    /** The status and body for a session that it does not know. */
    unknown: [404, ""] as [number, string],
    /** Is awaited before a request is looked at. An array is the status and body to answer with. */
    before: (_message): unknown => undefined,
  };
  const open = (stream?) => {
    sessions.set(`s${++odd.opened}`, { count: 0, stream });
    return `s${odd.opened}`;
  };
  const result = (value) => {
    const modern = dialect === "2026" && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
    return `"result":${JSON.stringify({ ...modern, ...value })}`;
  };
  const membersFor = ({ method, params }, session) => {
    if (method === "tools/list") return result(odd.page(params?.cursor));
    if (method === "tools/call")
      return params.arguments.answer ?? result({ content: [], structuredContent: { count: ++session.count } });
    if (method === "server/discover") return result({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } });
    const serverInfo = { name: "odd", version: "1" };
    return result({ protocolVersion: "2025-06-18", capabilities: {}, serverInfo, ...odd.greeting });
  };
  const mock = await startMock(async ({ method, url, headers, body }, response) => {
    const refuse = (status, text = "") => response.writeHead(status).end(text);
    const events = { "content-type": "text/event-stream" };
    if (method === "GET" && dialect !== "sse") return refuse(405);
    if (method === "GET")
      return response.writeHead(200, events).write(`event: endpoint\ndata: /?${open(response)}\n\n`);
    if (dialect === "sse" && url === "/mcp") return refuse(405);
    let id = headers["mcp-session-id"] ?? url.split("?")[1];
    if (method === "DELETE") return (odd.deleted.push(id), refuse(sessions.delete(id) ? 200 : 404));

    const message = JSON.parse(body);
    const early = await odd.before(message);
    if (Array.isArray(early)) return refuse(early[0], early[1]);
    if (message.method === "initialize") id ??= open();
    const session = dialect === "2026" ? { count: 0, stream: undefined } : sessions.get(id);
    if (!session) return id ? refuse(...odd.unknown) : refuse(400);
    if (message.id === undefined) return refuse(202);
    if (message.method === "tools/call") odd.calls.push({ ...message.params, id: message.id, session: id, headers });

    const text = `{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},${membersFor(message, session)}}`;
    const status = message.params?.arguments?.status;
    if (status) return refuse(status, text);
    const own = id ? { "mcp-session-id": id } : {};
    if (dialect === "sse") return (session.stream.write(`data: ${text}\n\n`), refuse(202));
    if (dialect === "2025 streamed") return response.writeHead(200, { ...own, ...events }).end(`data: ${text}\r\n\r\n`);
    response.writeHead(200, { ...own, "content-type": "application/json" }).end(text);
  });
  const attach = (api) => api.put("/mcp-servers/odd", { url: `${mock.url}/mcp` });
  return Object.assign(odd, { attach, url: `${mock.url}/mcp`, requests: mock.requests });
}

/** A session with such a server attached as `odd`, and its tools allowed. */
export async function withOddServer(dialect?, tools?, api = newSession()) {
  const odd = await startOddServer(dialect, tools);
  const attached = await odd.attach(api);
  expect(attached.status, attached.text).toBe(200);
  await api.rules("allow tools.*");
  return { api, odd, attached: attached.body };
}
