import { expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { withCapabilities } from "../test/support/api.ts";
import { withModel } from "../test/support/model.ts";
import { report } from "./support.ts";

const text = (n) => "x".repeat(n);
const list = (n, make) => Array.from({ length: n }, (_, index) => make(index));
const deploy = (source) => ["POST", "/extensions", { name: "big", source }];
const call = (tool, input) => ["POST", `/tools/t_${tool}`, input];
const execute = (code) => ["POST", "/executions", { code }];
const inFiles = (files) => [
  "POST",
  "/extensions",
  { name: "big", files: { "index.ts": "export const f = () => 1;", ...files } },
];

const TOOLS = withCapabilities(
  { kv: true },
  `export const echo = (value: unknown) => value;
  export const make = (n: number) => "x".repeat(n);
  export const put = (key: number, value: number, ctx: Context) => ctx.kv.put("k".repeat(key), "v".repeat(value));`,
);

/** For each limit that one request can pass, a request of size `n`. */
const REQUESTS = {
  sourceBytes: [(n) => deploy(text(n))],
  sourceFiles: [(n) => inFiles(Object.fromEntries(list(n, (i) => [`f${i}.ts`, ""])))],
  schemaDepth: [(n) => deploy(`export const f = (a: ${"{ a: ".repeat(n)}1${" }".repeat(n)}) => 1;`)],
  schemaNodes: [
    (n) =>
      deploy(
        `type A = { ${list(n / 500, (i) => `a${i}: string`)} }; export const f = (b: { ${list(500, (i) => `b${i}: A`)} }) => 1;`,
      ),
  ],
  toolsPerExtension: [(n) => deploy(list(n, (i) => `export const f${i} = () => 1;`).join("\n"))],
  toolNameLength: [(n) => deploy(`export const ${text(n)} = () => 1;`)],
  examples: [
    (n) =>
      deploy(
        `export const f = () => 1; export const examples = ${JSON.stringify(list(n, () => ({ tool: "f", input: {}, output: 1 })))};`,
      ),
  ],
  capabilityEntries: [
    (n) => deploy(withCapabilities({ net: list(n, (i) => `h${i}.example.com`) }, "export const f = () => 1;")),
  ],
  bodyBytes: [(n) => call("echo", text(n))],
  valueBytes: [
    (n) => call("echo", { value: text(n) }),
    (n) => call("make", { n }),
    (n) => execute(`return "x".repeat(${n})`),
  ],
  jsonDepth: [(n) => call("echo", `{"value":${"[".repeat(n)}${"]".repeat(n)}}`)],
  tokenSeconds: [(n) => ["POST", "/tokens", { role: "agent", ttlSeconds: n }]],
  kvKeyBytes: [(n) => call("put", { key: n, value: 1 })],
  kvValueBytes: [(n) => call("put", { key: 1, value: n })],
  fileBytes: [(n) => ["PUT", "/files/a", new Uint8Array(n)]],
  pathBytes: [(n) => ["PUT", `/files/${text(n)}`, "x"]],
  secretBytes: [(n) => ["PUT", "/secrets/A", { value: text(n), hosts: ["example.com"] }]],
  policyRules: [(n) => ["PUT", "/policy", { calls: list(n, () => ({ match: "tools.a", action: "ask" })) }]],
  pendingApprovals: [(n) => ["POST", "/approvals/decide", { ids: list(n, String), decision: "reject" }]],
  codeBytes: [
    (n) => execute(text(n)),
    (n) => ["POST", "/shell", { command: text(n) }],
    (n) => ["POST", "/fibers", { idempotencyKey: "k", code: text(n) }],
  ],
  executionCalls: [
    (n) => execute(`await Promise.all(Array.from({ length: ${n} }, () => state.exists({ path: "/" })))`),
  ],
  snippetBytes: [(n) => ["PUT", "/snippets/a", { code: `"${text(n)}"` }]],
  edits: [
    (n) => [
      "POST",
      "/model/tools/whittle_deploy",
      { name: "t", edits: list(n, () => ({ find: "make", replace: "make" })) },
    ],
  ],
  clientTools: [(n) => ["POST", "/chat", { message: "a", clientTools: list(n, (i) => ({ name: `t${i}` })) }]],
  clientToolBytes: [(n) => ["POST", "/chat", { message: "a", clientTools: [{ name: "t", description: text(n) }] }]],
  summaryCharacters: [(n) => ["POST", "/agents", { task: text(n) }]],
  contextTokens: [(n) => ["PUT", "/context/a", { content: text(4 * n), maxTokens: n }]],
  blockBytes: [(n) => ["PUT", "/context/a", { content: text(n), searchable: true }]],
  packages: [
    (n) => [
      "POST",
      "/extensions",
      { name: "big", source: "", dependencies: Object.fromEntries(list(n, (i) => [`p${i}`, "1"])) },
    ],
  ],
  apiOperations: [
    (n) => {
      const paths = Object.fromEntries(list(n, (i) => [`/p${i}`, { get: {} }]));
      return ["PUT", "/apis/a", { spec: { openapi: "3.1.0", paths }, baseUrl: "https://example.com" }];
    },
  ],
  fiberRetries: [(n) => ["POST", "/fibers", { idempotencyKey: "k", retries: n }]],
};

test("input at ten times each limit is refused, with the sessions' process within 700 MB", async () => {
  const { api, server } = await withModel(undefined, { WHITTLE_NPM_REGISTRY: "none" });
  await api.deploy("t", TOOLS);
  const [times, unrefused] = [[], []];
  let peakMb = 0;
  for (const [name, requests] of Object.entries<any>(REQUESTS)) {
    for (const request of requests) {
      const [[method, path, body], start] = [request(10 * LIMITS[name]), performance.now()];
      const { status, body: answer, text } = await api.send(method, path, body);
      times.push([Math.round(performance.now() - start), name]);
      peakMb = Math.max(peakMb, Math.round(server.megabytes("sessions")));
      const error = answer?.error ?? answer?.execution?.error ?? answer;
      if (status >= 500 || !/at most|limit|more than|too |over |<=|up to|longer than/i.test(error?.message))
        unrefused.push(`${name}: ${status} ${text.slice(0, 300)}`);
    }
  }
  report("limits", { requests: times.length, peakMb, slowestMs: times.sort(([a], [b]) => b - a).slice(0, 3) });
  expect([unrefused, server.log(), peakMb < 700]).toEqual([[], "", true]);
  expect(await api.result("t_echo", { value: 1 })).toBe(1);
});
