// The outside world of the manual's examples: a pretend payments service, on this machine only.
// Start it with `node docs/demo/api.mjs`. It keeps nothing once it stops.
import http from "node:http";
import { text } from "node:stream/consumers";

const KEY = "sk_demo_123";
const ACCESS_TOKEN = "at_demo_456";
const CLIENT = `Basic ${btoa("demo:demo-secret")}`;

const ORDERS = [
  { id: "A-1", amount: 20 },
  { id: "A-2", amount: 120 },
  { id: "A-3", amount: 75 },
];

const PAGE = "<!doctype html><title>Status</title><h1>All payments are going through</h1>";

const BALANCE_TOOL = {
  name: "balance",
  description: "The balance of the account.",
  inputSchema: { type: "object", properties: { currency: { type: "string" } }, required: ["currency"] },
};

/** The least that an MCP server must answer. */
function answerMcp({ id, method, params }) {
  const reply = (result) => ({ body: { jsonrpc: "2.0", id, result } });
  if (id === undefined) return { status: 202 };
  switch (method) {
    case "initialize":
      return reply({
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "demo", version: "1" },
      });
    case "tools/list":
      return reply({ tools: [BALANCE_TOOL] });
    case "tools/call":
      return reply({ content: [{ type: "text", text: `1200 ${params.arguments.currency}` }] });
    default:
      return { body: { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } } };
  }
}

const refunds = [];
const inbox = [];

function answer(route, authorization, body) {
  const isKnown = [KEY, ACCESS_TOKEN].some((credential) => authorization === `Bearer ${credential}`);
  const unauthorized = { status: 401, body: { error: "unauthorized" } };
  switch (route) {
    case "GET /v1/orders":
      return { body: ORDERS };
    case "GET /v1/refunds":
      return { body: refunds };
    case "POST /v1/refunds":
      if (!isKnown) return unauthorized;
      refunds.push(JSON.parse(body));
      return { body: { refunded: true } };
    case "GET /v1/me":
      return isKnown ? { body: { account: "demo", youSent: authorization } } : unauthorized;
    case "POST /oauth/token":
      if (authorization !== CLIENT) return unauthorized;
      return { body: { access_token: ACCESS_TOKEN, token_type: "Bearer", expires_in: 3600 } };
    case "POST /inbox":
      inbox.push(JSON.parse(body));
      return { status: 204 };
    case "GET /inbox":
      return { body: inbox };
    case "POST /mcp":
      return answerMcp(JSON.parse(body));
    case "GET /mcp":
      return { status: 405 };
    case "GET /status":
      return { html: PAGE };
    default:
      return { status: 404, body: { error: "not found" } };
  }
}

const server = http.createServer(async (request, response) => {
  try {
    const route = `${request.method} ${request.url.split("?")[0]}`;
    const { status = 200, body, html } = answer(route, request.headers.authorization, await text(request));
    response.writeHead(status, { "content-type": html ? "text/html" : "application/json" });
    response.end(html ?? (body && `${JSON.stringify(body)}\n`));
  } catch (error) {
    response.writeHead(400).end(`${error.message}\n`);
  }
});

server.listen(Number(process.env.PORT ?? 9000), "127.0.0.1", () => {
  console.log(`The demo API is listening on http://127.0.0.1:${server.address().port}`);
});
