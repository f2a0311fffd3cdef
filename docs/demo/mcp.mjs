// Sends Whittle one MCP tool call, as a model's client does, and prints the text that the model would read.
//
//   as_model whittle_deploy name=hello source=@hello.ts
//
// A value is JSON if it parses as JSON, the text of a file after @, and otherwise text.
// It needs WHITTLE_URL and AGENT_TOKEN. env.sh defines `as_model`.
import fs from "node:fs";

function valueOf(written) {
  if (written.startsWith("@")) return fs.readFileSync(written.slice(1), "utf8");
  try {
    return JSON.parse(written);
  } catch {
    return written;
  }
}

const [name, ...pairs] = process.argv.slice(2);
const input = {};
for (const pair of pairs) {
  const equals = pair.indexOf("=");
  input[pair.slice(0, equals)] = valueOf(pair.slice(equals + 1));
}

const response = await fetch(`${process.env.WHITTLE_URL}/mcp`, {
  method: "POST",
  headers: {
    authorization: `Bearer ${process.env.AGENT_TOKEN}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  },
  body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }),
});
const body = await response.text();
if (!response.ok) {
  console.error(`Whittle answered ${response.status}: ${body}`);
  process.exit(1);
}

// The answer is JSON, or one server-sent event that holds it.
const { result, error } = JSON.parse(/^data: (.*)$/m.exec(body)?.[1] ?? body);
console.log(error ? error.message : result.content.map((part) => part.text).join("\n"));
