// What the conformance suite runs as its client. It speaks no MCP: it has Whittle attach the suite's server, and call its tools.
import { emptyValueOf } from "../../runtime/json/sample.ts";

const { SESSION_URL, ADMIN_KEY, MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;

async function send(method, path, body?) {
  const headers = { authorization: `Bearer ${ADMIN_KEY}` };
  const response = await fetch(SESSION_URL + path, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) {
    console.error(`${method} ${path}: ${text}`);
    process.exitCode = 1;
  }
  return text && JSON.parse(text);
}

function callsOf(tools): [string, unknown][] {
  const { toolCalls } = JSON.parse(MCP_CONFORMANCE_CONTEXT);
  if (toolCalls) return toolCalls.map((call) => [`suite_${call.name}`, call.arguments]);
  if (MCP_CONFORMANCE_SCENARIO === "json-schema-2020-12-preservation") {
    const { inputSchema } = tools.find(({ name }) => name === "suite_json_schema_2020_12_tool");
    return [["suite_json_schema_echo", { schema: inputSchema }]];
  }
  // That scenario's server lists a tool, and has no handler for calls.
  if (MCP_CONFORMANCE_SCENARIO === "json-schema-ref-no-deref") return [];
  return tools.map(({ name, inputSchema }) => [name, emptyValueOf(inputSchema)]);
}

await send("PUT", "/policy", { calls: [{ action: "allow", match: "tools.*" }] });
await send("PUT", "/mcp-servers/suite", { url: process.argv.at(-1).replace("//localhost:", "//127.0.0.1:") });
for (const [name, input] of callsOf((await send("GET", "/tools")).tools)) await send("POST", `/tools/${name}`, input);
await send("DELETE", "");
