// An integration is tested before it is live, and a deploy warns of what is sure to fail.
import { describe, expect, test } from "vitest";
import { newSession, withCapabilities } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startMock } from "./support/mock.ts";

const API = "https://api.example.com";
const integration = (examples, net = ["api.example.com"]) =>
  withCapabilities(
    { net, secrets: ["KEY"] },
    `export async function get(urls: string[], method = "GET", ctx: Context) {
      const all = [];
      for (const url of urls) {
        const response = await fetch(url, { method, headers: { authorization: ctx.secrets.KEY } });
        console.log("asked", url);
        if (response.status >= 500) throw new Error("It answered " + response.status + " " + response.statusText);
        all.push([response.status, response.headers.get("content-type"), await response.text()].join(" "));
      }
      return all;
    }
    export const swallow = (url: string) => fetch(url).then(() => "answered", () => "swallowed");
    export const examples = ${JSON.stringify(examples)};`,
  );
const check = async (examples, net?) =>
  (await newSession().post("/extensions/check", { source: integration(examples, net) })).body;

describe("an example's requests", () => {
  test("answer its fetches, in turn, with no secret set and nothing sent or logged", async () => {
    const [api, mock] = [newSession(), await startMock()];
    const getting = (urls, requests, output, method?) => ({ tool: "get", input: { urls, method }, requests, output });
    const examples = [
      getting([`${mock.url}/a`], [{ url: `${mock.url}/a`, json: { n: 1 } }], ['200 application/json {"n":1}']),
      getting([`${API}/a?b=x y&a=1`], [{ url: `${API}/a?a=1&b=x%20y`, text: "Köln" }], ["200 text/plain Köln"]),
      getting([`${API}/a/7?at=123`], [{ url: `${API}/a/*?at=*`, json: null }], ["200 application/json null"]),
      getting(
        [`${API}/s?b=1&q=a+b`, `${API}/s?q=c`, `${API}/s?q=d&z=1`, `${API}/a%40b/Köln`, `${API}/other`],
        [
          { url: "*", text: "any" },
          { url: `${API}/s?*`, text: "s" },
          { url: `${API}/s?q=a *`, text: "a" },
          { url: `${API}/s?q=c`, text: "c" },
          { url: `${API}/a@b/K%C3%B6ln`, text: "escaped" },
        ],
        ["a", "c", "s", "escaped", "any"].map((text) => `200 text/plain ${text}`),
      ),
      getting(
        [API],
        [
          { url: API, status: 302, headers: { location: "/b", "retry-after": 1 } },
          { url: `${API}/b`, text: "moved" },
        ],
        ["200 text/plain moved"],
      ),
      getting(
        [API],
        [{ url: API, method: "post", status: 204, headers: { "Content-Type": "a/b" } }],
        ["204 a/b "],
        "POST",
      ),
      getting(
        [API, API, API],
        [
          { url: API, status: 429 },
          { url: API, text: "then" },
        ],
        ["429 text/plain ", "200 text/plain then", "200 text/plain then"],
      ),
      {
        tool: "get",
        input: { urls: [API] },
        requests: [{ url: API, status: 503 }],
        throws: "answered 503 Service Unavailable",
      },
    ];
    await api.deploy("x", integration(examples, ["api.example.com", mock.host]));
    expect(mock.requests).toEqual([]);
    expect(await api.events("capability.*")).toEqual([]);
    expect((await api.get("/calls")).body.calls).toEqual([]);
    await api.put("/secrets/KEY", { value: "hush-hush", hosts: [mock.host] });
    expect(await api.result("x_get", { urls: [`${mock.url}/a`] })).toEqual(['200 application/json {"ok":true}']);
  });

  test.each([
    [
      "another query",
      { tool: "get", input: { urls: [`${API}/a?n=2`] }, output: [] },
      `GET ${API}/a?n=2, which it does not list`,
    ],
    [
      "another method",
      { tool: "get", input: { urls: [`${API}/a`], method: "PUT" }, output: [] },
      'method: "PUT", json: ... }',
    ],
    [
      "one that the code catches",
      { tool: "swallow", input: { url: API }, output: "swallowed" },
      `It lists: GET ${API}/a`,
    ],
    [
      "one that it expects to throw",
      { tool: "get", input: { urls: [API] }, throws: "denied" },
      "which it does not list",
    ],
    ["none", { tool: "get", input: { urls: [API] }, output: [], requests: undefined }, `give it \`requests: [{ url:`],
    [
      "an undeclared host",
      { tool: "get", input: { urls: ["https://b.test"] }, output: [], requests: [{ url: "https://b.test" }] },
      "capabilities.net",
    ],
    [
      "a slip",
      { tool: "get", input: { urls: [] }, output: [], requests: [{ url: API, jsn: 1 }] },
      '"jsn" is not a field of requests[0]',
    ],
    [
      "more than its tool may make",
      { tool: "get", input: { urls: Array(101).fill(`${API}/a`) }, output: [] },
      `@durable.". Its last request was GET ${API}/a`,
    ],
    ["a path alone", { tool: "get", input: { urls: [] }, output: [], requests: [{ url: "/a" }] }, "give it whole"],
  ])("fail it for %s", async (_, example, message) => {
    const { ok, diagnostics } = await check([{ requests: [{ url: `${API}/a` }], ...example }]);
    expect(ok).toBe(false);
    expect(diagnostics[0].message).toContain(message);
  });

  test("answer nothing that the module fetches as it starts", async () => {
    const source = `await fetch("${API}"); ${integration([{ tool: "swallow", input: { url: API }, output: "answered" }])}`;
    const { body } = await newSession().post("/extensions/check", { source });
    expect(body.diagnostics[0].message).toContain("Move that into the tool");
  });

  test("wait only in a durable tool", async () => {
    const source = `/** @durable */ export const waits = (ctx: Context) => ctx.sleep(1e9);
      export const untagged = (ctx: Context) => waits(ctx);
      export const examples = [{ tool: "waits", output: null }, { tool: "untagged", output: null }];`;
    const { body } = await newSession().post("/extensions/check", { source: withCapabilities({}, source) });
    expect(body.diagnostics[0].message).toMatch(/^examples\[1\].*needs a durable call/);
  });

  test("are run by `whittle test`", async () => {
    const api = newSession();
    const { whittle, write } = terminal(api);
    const good = { tool: "get", input: { urls: [API] }, requests: [{ url: API }], output: ["200 text/plain "] };
    write("good.ts", integration([good]));
    write("bad.ts", integration([good, { ...good, requests: [{ url: API, status: 500 }] }, good]));
    write("none.ts", "export const f = () => 1;");
    const [passed, failed, none] = await Promise.all(
      ["good", "bad", "none"].map((name) => whittle("test", `${name}.ts`)),
    );
    expect(passed).toMatchObject({ exit: 0, out: "passed  examples[0] get, 1 request\n1 of 1 passed.\n" });
    expect(passed.err).toContain("The secret KEY is not set");
    expect(failed).toMatchObject({
      exit: 1,
      out: expect.stringMatching(/failed +examples\[1\].*\nskipped.*\n1 of 3 passed/),
    });
    expect(failed.err).toMatch(/asked https[^]*It answered 500[^]*at get \(index.ts:8/);
    expect(none).toMatchObject({ exit: 1, err: expect.stringContaining("nothing was tested") });
    expect((await api.get("/extensions")).body.extensions).toEqual([]);
  });
});

describe("a deploy warns of", async () => {
  const api = newSession();
  await api.put("/secrets/PAY_KEY", { value: "hush-hush", hosts: ["api.example.com"] });
  await api.put("/policy", {
    calls: [{ match: "tools.*_banned", action: "deny" }],
    requests: [
      { host: "shut.example.com", action: "deny" },
      { host: "half.example.com", methods: ["GET"], action: "allow" },
      { host: "half.example.com", action: "deny" },
    ],
  });
  await api.deploy("asks", "/** @approval */ export const first = () => 1;");
  const PAYS = { net: ["api.example.com"], secrets: ["PAY_KEY"] };
  const tool = (body) => `export async function f(id: string, ctx: Context) { ${body}; }`;
  const warningsOf = async (capabilities, source) => {
    const { body } = await api.post("/extensions/check", { source: withCapabilities(capabilities, source) });
    expect(body.diagnostics).toEqual([]);
    return body.warnings.map(({ code, message, hint }) => `${code}: ${message} ${hint}`);
  };

  test.each([
    [{ ...PAYS, secrets: ["MAIL"] }, tool(""), /^secret_not_set.*These are set: PAY_KEY.*PUT \/secrets\/MAIL/],
    [{ ...PAYS, secrets: ["PAYKEY"] }, tool(""), /^secret_not_set.*Did you mean "PAY_KEY"/],
    [{ ...PAYS, net: ["example.org"] }, tool(""), /^secret_hosts.*goes only to api.example.com/],
    ...["10.0.0.5", "192.168.1.1:8443", "[fd00::1]", "*.corp.internal", "intranet"].map((host) => [
      { net: [host] },
      tool(""),
      /^unreachable_host.*private/,
    ]),
    [{ net: [new URL(api.url).host] }, tool(""), /^unreachable_host.*Whittle itself/],
    [{ net: ["shut.example.com"] }, tool(""), /^denied_by_policy.*every request/],
    [{}, "export const banned = () => 1;", /^denied_by_policy.*every call of extension_banned/],
    [{ tools: ["extension_g"] }, tool(""), /^tool_not_deployed.*Did you mean "extension_f"/],
    [PAYS, tool("await fetch(`https://example.com/${id}`)"), /^undeclared_capability.*Add "example.com"/],
    [PAYS, `const BASE = "http://api.example.com"; ${tool("await fetch(`${BASE}/a/${id}`)")}`, /Plain HTTP/],
    [PAYS, tool(`await fetch(\`${API}/?key=\${ctx.secrets.PAY_KEY}\`)`), /^misplaced_secret/],
    [
      PAYS,
      tool(
        `const body = new URLSearchParams({ key: ctx.secrets.PAY_KEY }); await fetch("${API}", { method: "POST", body })`,
      ),
      /^misplaced_secret/,
    ],
    [
      PAYS,
      `import { createHmac } from "node:crypto"; ${tool('createHmac("sha256", ctx.secrets.PAY_KEY)')}`,
      /^misplaced_secret/,
    ],
    ...[
      `const url = new URL("${API}"); url.searchParams.set("key", ctx.secrets.PAY_KEY)`,
      'const { PAY_KEY } = ctx.secrets; new FormData().append("key", PAY_KEY)',
      `const key = ctx.secrets["PAY_KEY"]; const base = "${API}/" + key; const url = \`\${base}/a\`; await fetch(url)`,
      `await fetch(new Request("${API}", { method: "PUT", body: JSON.stringify({ key: ctx.secrets.PAY_KEY }) }))`,
      'await crypto.subtle.importKey("raw", new TextEncoder().encode(ctx.secrets.PAY_KEY), "HKDF", false, [])',
    ].map((body) => [PAYS, tool(body), /^misplaced_secret/]),
    ...[
      'const url = new URL(`/a/${id}`, "https://example.com"); await fetch(url.toString())',
      'const base = "https://example.com"; const url = base + "/a/" + id; await fetch(url)',
    ].map((body) => [PAYS, tool(body), /^undeclared_capability.*Add "example.com"/]),
    [PAYS, tool("await fetch(`api.example.com/${id}`)"), /^invalid_request.*whole URL/],
    [PAYS, tool(`await fetch("${API}", { body: id })`), /^invalid_request.*no body/],
    ...["readFile({ path: `/out/${id}` })", 'glob({ pattern: "/out/**/*.csv" })', 'readdir({ path: "/out" })'].map(
      (call) => [
        { state: { read: ["/in"] } },
        tool(`await ctx.state.${call}`),
        /\/out is in no folder that is declared to read/,
      ],
    ),
    [
      { state: { read: ["/in"] } },
      tool('await ctx.state.writeFile({ path: "/in/a", content: id })'),
      /declared to write/,
    ],
    [{ tools: ["asks_first"] }, tool("await ctx.tools.asks_first({})"), /^not_durable.*waits for a person/],
    [{}, tool("await ctx.sleep(1)"), /^not_durable/],
    [{}, tool("return new Function(id)()"), /^makes_code/],
    [{}, `import fs from "node:fs"; ${tool("fs.readFileSync(id)")}`, /^unusable_module.*ctx.state/],
    [{}, `const settings = JSON.parse("{"); ${tool("return settings")}`, /^start_failed.*SyntaxError[^]*index.ts:3/],
  ])("%j with %s", async (capabilities, source, expected) => {
    expect(await warningsOf(capabilities, source)).toEqual([expect.stringMatching(expected as RegExp)]);
  });

  test("a workspace that the policy closes", async () => {
    const closed = newSession();
    await closed.rules("deny state.write");
    const source = withCapabilities({ state: { write: ["/out"] } }, tool(""));
    expect((await closed.post("/extensions/check", { source })).body.warnings).toMatchObject([
      { code: "denied_by_policy", message: expect.stringContaining("state.write") },
    ]);
  });

  test("nothing at the end of a long chain of constants", async () => {
    const chain = Array.from({ length: 3000 }, (_, n) => `const a${n + 1} = a${n} + a${n};`).join("");
    expect(await warningsOf(PAYS, `const a0 = String(); ${chain} ${tool("await fetch(a3000)")}`)).toEqual([]);
  });

  test("nothing in code that works", async () => {
    const capabilities = {
      ...PAYS,
      net: ["api.example.com", "half.example.com", "localhost:1"],
      state: { write: ["/out"] },
      tools: ["later_*"],
    };
    const source = `const known = new Set(["a"]); const sleep = (ms: number) => ms;
      ${tool(`const headers = { authorization: ctx.secrets.PAY_KEY };
        const first = await fetch("${API}/a", { headers });
        await fetch(\`https://\${id}.example.com/\`, { method: "POST", headers, body: JSON.stringify({ first, known }) });
        await fetch("https://api.example" + id);
        await fetch(new Request("${API}", { headers }));
        const input = { secrets: { a: id } };
        await fetch("${API}/" + (ctx.secrets.PAY_KEY ? input.secrets.a : "b"), { body: id ? undefined : null });
        new Headers().set("key", ctx.secrets.PAY_KEY);
        await ctx.state.glob({ pattern: "**/*.csv" }); await ctx.state.readFile({ path: "/o" + id });
        await ctx.state.readFile({ path: "/out/a" }); sleep(1)`)}`;
    expect(await warningsOf(capabilities, source)).toEqual([]);
  });
});

test("a warning reaches the model and the approver, until it no longer holds", async () => {
  const api = newSession();
  const source = withCapabilities(
    { net: ["api.example.com"], secrets: ["KEY"] },
    "export const f = (text: string) => eval(text);",
  );
  const told = (await api.post("/model/tools/whittle_deploy", { name: "x", source })).body;
  expect(told).toMatchObject({ status: "paused", message: expect.stringContaining("The secret KEY is not set") });
  const approver = await api.as("approver");
  const codes = async () => (await approver.get("/approvals")).body.approvals[0].warnings.map(({ code }) => code);
  expect(await codes()).toEqual(["makes_code", "secret_not_set"]);
  expect((await api.root.get("/inbox")).text).toContain("The secret KEY is not set");
  expect((await terminal(approver).whittle("approvals", "show", told.id)).out).toContain("warning secret_not_set");
  await api.put("/secrets/KEY", { value: "hush-hush", hosts: ["api.example.com"] });
  expect(await codes()).toEqual(["makes_code"]);
  const { result } = (await api.post("/model/tools/whittle_describe", { target: "secrets" })).body;
  expect(result).toContain("KEY, for api.example.com");
  expect(result).not.toContain("hush");
});

test("a secret in any kind of body or key is warned of as it runs, in an example and in a durable call too", async () => {
  const [api, mock] = [newSession(), await startMock()];
  const source = `import { createHmac } from "node:crypto";
    export const examples = [{ tool: "send", output: null, requests: [{ url: "*", method: "POST" }] }];
    export const send = (ctx: Context) => use(ctx.secrets.KEY);
    async function use(key: string) {
      createHmac("sha256", "AWS4" + key);
      await crypto.subtle.importKey("raw", Buffer.from(key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
      const form = new FormData();
      form.set("key", key);
      for (const body of [new URLSearchParams({ key }), form, new Blob([key]), new TextEncoder().encode(key), "harmless"])
        await fetch(new Request("${mock.url}", { method: "POST", body }));
    }
    /** @durable */ export const durably = (ctx: Context) => send(ctx);`;
  const message = expect.stringMatching(/only in headers.*placeholder of KEY/);
  const { body } = await api.post("/extensions", {
    name: "x",
    source: withCapabilities({ net: [mock.host], secrets: ["KEY"] }, source),
  });
  expect(body.warnings).toMatchObject([{ code: "misplaced_secret", message }, { code: "secret_not_set" }]);
  const warning = { level: "warn", message };
  for (const tool of ["x_send", "x_durably"])
    expect((await api.call(tool)).body.logs, tool).toEqual(Array(6).fill(warning));
});

test("a response's number that json() changes is warned of, and the cure compiles and works", async () => {
  const [api, mock] = [
    newSession(),
    await startMock((_, response) => response.writeHead(200).end('{"n": 9007199254740992, "id": 1234567890123456789}')),
  ];
  const source = `export const get = async () => (await (await fetch("${mock.url}")).json()).n;
    /** @durable */ export const durably = () => get();
    export const cured = async () => JSON.parse(await (await fetch("${mock.url}")).text(), (key, value, { source }) => key === "id" ? source : value).id;`;
  await api.deploy("x", withCapabilities({ net: [mock.host] }, source));
  for (const tool of ["x_get", "x_durably"])
    expect((await api.call(tool)).body.logs, tool).toMatchObject([
      { message: expect.stringContaining("1234567890123456789, which") },
    ]);
  expect((await api.call("x_cured")).body).toMatchObject({ result: "1234567890123456789", logs: [] });
});
