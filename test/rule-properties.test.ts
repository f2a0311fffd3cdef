// No other spelling of a request gets a milder verdict than the plain one.
import * as fc from "fast-check";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { evaluate } from "../capabilities/conditions.ts";
import { Policy } from "../capabilities/policy.ts";
import { readRequest } from "../capabilities/request.ts";
import { matchRequest, severityOf } from "../capabilities/rules.ts";
import { parseRequest } from "../src/drivers/fetch/request.ts";
import { sized } from "./support/sized.ts";

const PATHS = ["/v1/refunds", "/v1/orders/7", "/admin/users"];

const meanings = fc.record({
  method: fc.constantFrom("GET", "POST", "DELETE"),
  path: fc.constantFrom(...PATHS),
  amount: fc.constantFrom(5, 5000),
  carrier: fc.constantFrom("json", "form", "query"),
});

const conditions = ["json.amount", "form.amount", "query.amount"].flatMap((field) =>
  ["< 50.0", ">= 50.0"].map((test) => `double(request.${field}) ${test}`),
);
const rule = fc.record(
  {
    host: fc.constantFrom("api.pay.example", "*.pay.example", "*"),
    methods: fc.subarray(["GET", "POST", "DELETE"], { minLength: 1 }),
    path: fc.constantFrom(...PATHS, "/v1/*", "/admin/*", "*/7"),
    when: fc.constantFrom(...conditions, "request.method == 'DELETE'", "request.path.startsWith('/admin/')"),
    decision: fc.constantFrom(
      { action: "allow" },
      { action: "ask" },
      { action: "ask", approvers: 2 },
      { action: "deny" },
    ),
  },
  { requiredKeys: ["host", "decision"] },
);
const policies = fc
  .array(rule, { minLength: 1, maxLength: 5 })
  .map((rules) => Policy.shape.requests.parse(rules.map(({ decision, ...rest }) => ({ ...rest, ...decision }))));

const TYPES = { json: "application/json", form: "application/x-www-form-urlencoded" };

function plain({ method, path, amount, carrier }) {
  const field = `amount=${amount}`;
  return {
    method,
    host: "api.pay.example",
    path,
    query: carrier === "query" ? field : "",
    headers: carrier === "query" ? {} : { "content-type": TYPES[carrier] },
    body: { json: `{"amount":${amount}}`, form: field, query: null }[carrier],
  };
}

const text = (body, change) => (typeof body === "string" ? change(body) : body);
const withQuery = (query, more) => [query, more].filter(Boolean).join("&");
const escapedAt = (path, n) => path.slice(0, n) + `%${path.charCodeAt(n).toString(16)}` + path.slice(n + 1);
const overriding = (how) => (r) =>
  r.method === r.meant.method ? { method: r.method === "GET" ? "POST" : "GET", ...how(r) } : {};

/** Each gives a request that some real server takes to mean the same. */
const RESPELLINGS = [
  (r) => ({ method: r.method.toLowerCase() }),
  (r) => ({ host: r.host.toUpperCase() }),
  () => ({ host: "api.pay.example.:443" }),
  () => ({ host: "api。pay.ex%61mple" }),
  (r) => ({ path: r.path.toUpperCase() }),
  (r) => ({ path: `${r.path}/` }),
  (r) => ({ path: `/${r.path}` }),
  (r) => ({ path: `${r.path};v=1` }),
  (r) => ({ path: r.path.replace(/(\w)\//, "$1;x/") }),
  (r) => ({ path: r.path.replace(/(\w)\/(\w+)$/, "$1%2F$2") }),
  (r) => ({ path: r.path.replace(/(\w)\//, "$1\\") }),
  (r) => ({ path: `/v1/orders/../..${r.path}` }),
  (r) => ({ path: `/v1/orders/%2e%2E/.%2e${r.path}` }),
  (r) => ({ path: `/v1/..;${r.path}` }),
  (r) => ({ path: `/v1/x%2f..%2f..${r.path}` }),
  (r) => ({ path: /^\/\w/.test(r.path) ? escapedAt(r.path, 1) : r.path }),
  (r) => ({ path: /^\/\w/.test(r.path) ? escapedAt(r.path, 1).replace("%", "%25") : r.path }),
  (r) => ({ path: "/v1/orders/7", headers: { ...r.headers, "X-Original-URL": r.meant.path } }),
  overriding((r) => ({ headers: { ...r.headers, "X-HTTP-Method-Override": r.meant.method } })),
  overriding((r) => ({ headers: { ...r.headers, "x-method-override": r.meant.method } })),
  overriding((r) => ({ query: withQuery(r.query, `_method=${r.meant.method}`) })),
  (r) => ({ query: r.query.replace("amount", "%61mount") }),
  (r) => ({ query: r.query.replace("amount=", "amount=5&amount=") }),
  (r) => ({ query: r.query.replace(/amount=\d+/, "$&&amount=5") }),
  (r) => ({ query: r.query.replace("amount=", "amount=5&x=1;amount=") }),
  (r) => ({ body: text(r.body, (body) => body.replace("amount=", "amount=5&AMOUNT=")) }),
  (r) => ({ body: text(r.body, (body) => body.replace("{", '{"amount":5,')) }),
  (r) => ({ body: text(r.body, (body) => body.replace("}", ',"\\u0061mount":5}')) }),
  (r) => ({ body: text(r.body, (body) => body.replace('{"amount"', '{"amount":5,"Amount"')) }),
  (r) => ({ body: text(r.body, (body) => body.replace(/:(\d+)/, ": $1.0e0 ")) }),
  (r) => ({ body: text(r.body, (body) => body.replace(/^\{/, "\uFEFF{")) }),
  (r) => ({ body: text(r.body, (body) => body.replace("}", ",/* */}")) }),
  (r) => (r.meant.carrier === "json" ? { headers: { ...r.headers, "content-type": "text/plain" } } : {}),
  (r) =>
    typeof r.body === "string" ? { body: gzipSync(r.body), headers: { ...r.headers, "content-encoding": "gzip" } } : {},
  (r) =>
    typeof r.body === "string"
      ? {
          body: Buffer.from(r.body, "utf16le"),
          headers: { ...r.headers, "content-type": `${TYPES[r.meant.carrier]}; charset=utf-16` },
        }
      : {},
];

function severity(rules, { method, host, path, query, headers, body }) {
  const url = `https://${host}${path}${query && `?${query}`}`;
  // A GET cannot be sent with a body, but the rules read one whatever its method.
  const sent = parseRequest({ id: 1, method: "POST", url, headers, body, redirect: "follow" });
  const request = {
    ...sent,
    method: parseRequest({ id: 1, method, url, headers, body: null, redirect: "follow" }).method,
  };
  const { rule } = matchRequest(rules, request.url, () => readRequest(request), evaluate);
  return rule ? severityOf(rule) : 0;
}

test("of any rules, and any request in up to three respellings", async () => {
  const seen = { same: 0, stricter: 0 };
  const respellings = fc.array(fc.nat(RESPELLINGS.length - 1), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.property(policies, meanings, respellings, (rules, meant, picks) => {
      const respelled = picks.reduce((r, pick) => ({ ...r, ...RESPELLINGS[pick](r) }), { ...plain(meant), meant });
      const [before, after] = [severity(rules, plain(meant)), severity(rules, respelled)];
      expect(after, JSON.stringify(respelled)).toBeGreaterThanOrEqual(before);
      if (before > 0) seen[after > before ? "stricter" : "same"]++;
    }),
    { seed: Number(process.env.SEED ?? 14), numRuns: Number(process.env.RUNS ?? sized(20_000, 4000)) },
  );
  expect(seen.same).toBeGreaterThan(1000);
  expect(seen.stricter).toBeGreaterThan(50);
});

test("requests as SDKs really write them raise no doubt", () => {
  const rules = Policy.shape.requests.parse([
    { host: "*", path: "/v1/*", action: "allow" },
    { host: "*", action: "deny" },
  ]);
  const form = { "content-type": TYPES.form };
  const requests = [
    { path: "/v1/customers/cus_N4a", query: "expand[]=a&expand[]=b&limit=3" },
    { path: "/v1/files/my%20report%C3%A9.v2.pdf", query: "q=a%3Bb%3Dc" },
    { headers: form, body: "items[0][price]=a&items[1][price]=b&metadata[order]=1" },
    {
      headers: { "content-type": "application/json; charset=UTF-8" },
      body: '{"a":[{"id":1},{"id":2}],"b":{"a":"x&y=1"}}',
    },
    { headers: { "content-type": "image/png" }, body: new Uint8Array([137, 80, 0]) },
  ];
  for (const request of requests)
    expect(
      severity(rules, { ...plain({ method: "POST", path: "/v1/x", amount: 1, carrier: "query" }), ...request }),
      JSON.stringify(request),
    ).toBe(0);
});
