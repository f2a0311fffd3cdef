// OpenAPI documents as tools.
import * as fc from "fast-check";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { standalone } from "../runtime/openapi/schemas.ts";
import { Validator } from "../runtime/json/validate.ts";
import { liberalSchema } from "../runtime/json/liberal.ts";
import { newSession, withCapabilities } from "./support/api.ts";
import { startMock } from "./support/mock.ts";
import { shopDocument } from "./support/shop.ts";

async function withShop(handle?, secret = {}, document = shopDocument()) {
  const api = newSession();
  const mock = await startMock(handle);
  await api.put("/secrets/SHOP", { value: "sk-hush-hush", hosts: [mock.host], ...secret });
  const set = (spec = document) => api.put("/apis/shop", { spec, baseUrl: `${mock.url}/v1/`, secret: "SHOP" });
  const answer = await set();
  expect(answer.status, answer.text).toBe(200);
  const sent = async (tool, input) => {
    await api.result(tool, input);
    return mock.requests.at(-1);
  };
  return { api, mock, set, sent, made: answer.body };
}

test("operations become typed tools, whose parameters and bodies are spelt as the document says", async () => {
  const order = { id: "o/1", total: 5, note: "sent with sk-hush-hush" };
  const { api, made, sent } = await withShop(() => order);
  expect(made.api.tools).toEqual([
    "shop_get_status",
    "shop_orders_create",
    "shop_orders_get",
    "shop_orders_list",
    "shop_refund",
    "shop_upload",
  ]);
  expect(made.skipped).toEqual([{ tool: "elsewhere", reason: expect.stringMatching(/other.yaml.*leads nowhere/) }]);
  await api.rules("allow tools.*");
  expect(await sent("shop_orders_get", { id: "a b/c?", "X-Trace": "t1" })).toMatchObject({
    url: "/v1/orders/a%20b%2Fc%3F",
    headers: { "x-api-key": "sk-hush-hush", "x-trace": "t1", accept: "application/json" },
  });
  const filters = { tags: ["a", "b&c"], fields: ["id", "total"], created: { gte: 1 }, after: "12345678901234567890" };
  expect(decodeURIComponent((await sent("shop_orders_list", filters)).url)).toBe(
    "/v1/orders?tags=a&tags=b&c&fields=id,total&created[gte]=1&after=12345678901234567890",
  );
  expect((await sent("shop_orders_create", { body: { total: 5, note: null } })).body).toBe('{"total":5,"note":null}');
  const refund = await sent("shop_refund", { body: { amount: 5, metadata: { why: ["a b"] } } });
  expect([...new URLSearchParams(refund.body)]).toEqual([
    ["amount", "5"],
    ["metadata[why][0]", "a b"],
  ]);
  const upload = await sent("shop_upload", { body: { file: "AP8=", purpose: "proof" } });
  const form = await new Response(upload.bytes, { headers: upload.headers }).formData();
  expect([...(await (form.get("file") as Blob).bytes()), form.get("purpose")]).toEqual([0, 255, "proof"]);
  expect((await sent("shop_get_status", {})).headers["x-api-key"]).toBeUndefined();

  const execution = await api.execute(
    `const order = await tools.shop_orders_get({ id: "1" }); return [order.total + 1, order.note];`,
  );
  expect(execution.result).toEqual([6, "sent with {{secret:SHOP}}"]);
  expect((await api.post("/executions", { code: "return tools.shop_orders_get({ id: 1 })" })).error.code).toBe(
    "compile_failed",
  );
  await api.deploy(
    "x",
    withCapabilities(
      { tools: ["shop_*"] },
      `export const f = async (ctx: Context): Promise<number> => (await ctx.tools.shop_orders_get({ id: "1" })).total;`,
    ),
  );
  expect(await api.result("x_f")).toBe(5);

  for (const [tool, input, message] of [
    ["shop_orders_get", { id: ".." }, /cannot be "." or ".."/],
    ["shop_orders_get", { id: "" }, /cannot be empty/],
    ["shop_orders_get", { idd: "1" }, /id/],
    ["shop_orders_get", { id: "1", "X-Trace": "a\r\nb: c" }, /one line of ASCII/],
    ["shop_orders_get", { id: "1", "X-Trace": "{{secret:SHOP}}" }, /has a secret's placeholder/],
    ["shop_orders_create", { body: { total: 1, note: "{{secret:SHOP}}" } }, /has a secret's placeholder/],
    ["shop_orders_create", { body: { total: "1" } }, /body.total/],
    ["shop_upload", { body: { file: "not base64!" } }, /in base64/],
  ])
    expect((await api.call(tool, input)).error).toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(message),
    });
});

test("a secret goes where it fits, and odd bodies and paths are sent as they are meant", async () => {
  const body = (type, schema = {}) => ({ requestBody: { content: { [type]: { schema } } } });
  const rest = { parameters: [{ name: "path", in: "path", "x-multi-segment": true }] };
  const key = (name, place = "header") => ({ type: "apiKey", in: place, name });
  const spec: any = shopDocument();
  spec.components.securitySchemes = {
    key: key("X-Key"),
    basic: { type: "http", scheme: "basic" },
    oauth: { type: "oauth2" },
    query: key("k", "query"),
  };
  spec.security = ["basic", "key", "oauth", "query"].map((name) => ({ [name]: [] }));
  Object.assign(spec.paths, {
    "/me": { get: { parameters: [{ name: "token", in: "query", required: true }] } },
    "/lines": { post: body("application/x-ndjson") },
    "/sheet": { post: body("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet") },
    "/contents/{path}": { get: rest },
    "/branches/{path}": { get: rest },
    "/branches/{path}/protection": { get: { ...rest, security: [{ key: [], query: [] }] } },
  });
  const { api, mock, set, sent, made } = await withShop(undefined, {}, spec);
  expect(made.warnings).toMatchObject([{ message: expect.stringMatching(/^1 of.*more than one key/) }]);
  await api.rules("allow tools.*");
  expect((await sent("shop_post_lines", { body: '{"a":1}\n' })).body).toBe('{"a":1}\n');
  expect([...(await sent("shop_post_sheet", { body: "AP8=" })).bytes]).toEqual([0, 255]);
  const file = { base64: "AP8=", filename: 'a"\r\n.mp3', contentType: "audio/mpeg" };
  expect((await sent("shop_upload", { body: { file } })).body).toMatch(
    /filename="a[^"\r\n]*\.mp3"\r\nContent-Type: audio\/mpeg/,
  );
  expect((await sent("shop_get_contents_path", { path: "src/a b.ts" })).url).toBe("/v1/contents/src/a%20b.ts");
  expect((await api.call("shop_get_contents_path", { path: "a/../../me" })).status).toBe(400);
  expect((await sent("shop_get_branches_path", { path: "main/protection" })).url).toBe(
    "/v1/branches/main%2Fprotection",
  );

  for (const [secret, expected] of [
    [{ value: "plain" }, { headers: { "x-key": "plain" } }],
    [{ value: "ann:key" }, { headers: { authorization: `Basic ${btoa("ann:key")}` } }],
    [{ value: "a&b", in: ["query"] }, { url: "/v1/me?k=a%26b" }],
    [
      { type: "jwt", algorithm: "HS256", key: "shared" },
      { headers: { authorization: expect.stringMatching(/^Bearer eyJ/) } },
    ],
  ]) {
    await api.put("/secrets/SHOP", { ...secret, hosts: [mock.host] });
    await set();
    expect(await sent("shop_get_me", {})).toMatchObject(expected);
  }
  await api.put("/secrets/BOT", { value: "1:a", hosts: [mock.host], in: ["path"] });
  const headers = { "X-Key": "Token {{secret:SHOP}}", "X-Version": "2" };
  await api.put("/apis/shop", { spec, baseUrl: `${mock.url}/bot{{secret:BOT}}`, headers });
  expect(await sent("shop_get_me", {})).toMatchObject({
    url: "/bot1:a/me",
    headers: { "x-key": expect.stringMatching(/^Token eyJ/), "x-version": "2" },
  });
  for (const pasted of [{ headers: { "X-Key": "sk_live_1" } }, { secret: "sk_live_1" }])
    expect((await api.put("/apis/shop", { spec, baseUrl: mock.url, ...pasted })).error.message).toMatch(
      /^(?!.*sk_live).*secret/,
    );
});

test("all but GET and HEAD ask, once, and its requests meet the rules of any fetch", async () => {
  const elsewhere = await startMock();
  const { api, mock } = await withShop(({ url }, response) => {
    const location = { "/v1/orders/moved": "/v1/orders/secret", "/v1/orders/away": elsewhere.url }[url];
    return location ? response.writeHead(302, { location }).end() : {};
  });
  const { host } = mock;
  const refund = (amount) => api.call("shop_refund", { body: { amount } });
  const decided = async ({ body }, fields = {}) =>
    (await api.post(`/approvals/${body.approval.id}/approve`, fields)).body.execution;
  const asked = await refund(5);
  expect(asked.body.approval).toMatchObject({
    call: "tools.shop_refund",
    secrets: ["SHOP"],
    reason: expect.stringContaining(`POST ${mock.url} /refunds`),
  });
  expect(mock.requests).toEqual([]);
  expect((await decided(asked)).status).toBe("completed");

  const requests = [
    { host, path: "/v1/orders/secret", action: "deny" },
    { host, methods: ["GET"], action: "allow" },
    { host, path: "/v1/refunds", when: "double(request.form.amount) < 50.0", action: "allow" },
    { host, path: "/v1/refunds", when: "double(request.form.amount) > 1000.0", action: "deny" },
    { host, path: "/v1/refunds", action: "ask" },
  ];
  await api.put("/policy", { requests });
  expect((await refund(49)).status).toBe(200);
  expect((await api.call("shop_orders_create", { body: { total: 1 } })).status).toBe(202);
  await api.rules("allow tools.*");
  expect((await refund(5000)).error.code).toBe("denied");
  expect(
    (await api.post("/policy/explain", { call: "tools.shop_refund", args: { body: { amount: 60 } } })).body,
  ).toMatchObject({ action: "ask", rule: "requests[4]" });
  expect((await decided(await refund(60), { args: { body: { amount: 70 } } })).status).toBe("completed");
  expect((await decided(await refund(60), { args: { body: { amount: 7000 } } }))?.status).not.toBe("completed");
  const { preview } = (
    await api.post("/executions", {
      dryRun: true,
      code: "for (const amount of [1, 99]) await tools.shop_refund({ body: { amount } })",
    })
  ).body;
  expect(preview.effects).toMatchObject([
    { call: "fetch", needsApproval: false },
    { call: "tools.shop_refund", needsApproval: true },
  ]);
  expect(mock.requests.map(({ body }) => body)).toEqual(["amount=5", "amount=49", "amount=70"]);

  expect((await api.call("shop_orders_get", { id: "secret" })).error.code).toBe("denied");
  expect((await api.call("shop_orders_get", { id: "moved" })).error.message).toMatch(/denies GET/);
  expect((await api.call("shop_orders_get", { id: "away" })).error.message).toMatch(/not among the allowed hosts/);
  // Approving a request is not approving where it is sent on to.
  await api.put("/policy", { requests: [{ host, action: "ask" }] });
  expect((await decided(await api.call("shop_orders_get", { id: "moved" }))).error.message).toMatch(
    /cannot pause for a redirect/,
  );
  expect([...mock.requests, ...elsewhere.requests].filter(({ url }) => url === "/" || url.endsWith("secret"))).toEqual(
    [],
  );
  expect((await api.get(`/audit?secret=SHOP&host=${host}`)).body.events).toHaveLength(mock.requests.length);
});

test("an answer is JSON, text or bytes, a refusal is an error, and a lost one is unknown", async () => {
  const answers = {
    text: [200, { "content-type": "text/csv; charset=windows-1252", link: "</next>" }, Buffer.from([0xfc])],
    bytes: [200, { "content-type": "image/png" }, Buffer.from([137, 0, 1])],
    none: [204, {}, ""],
    long: [200, { "content-type": "application/json" }, '{"id":12345678901234567890}'],
    missing: [404, { "content-type": "application/json" }, '{"error":"No such order for sk-hush-hush"}'],
    huge: [200, {}, "x".repeat(6_000_000)],
  };
  const { api } = await withShop(({ url, method }, response) => {
    if (method === "POST") return response.destroy();
    const [status, headers, body] = answers[url.split("/").at(-1)];
    response.writeHead(status, headers).end(body);
  });
  const get = (id) => api.call("shop_orders_get", { id });
  expect((await get("text")).body).toMatchObject({ result: "ü", logs: [{ message: "link: </next>" }] });
  expect((await get("bytes")).body.result).toEqual({ contentType: "image/png", base64: "iQAB" });
  expect((await get("none")).body.result).toBeNull();
  expect((await get("long")).body.result).toEqual({ id: "12345678901234567890" });
  expect((await get("missing")).error.message).toMatch(/answered 404: .*No such order for \{\{secret:SHOP/);
  expect((await get("huge")).error.code).toBe("limit_exceeded");
  await api.rules("allow tools.*");
  expect((await api.call("shop_refund", { body: { amount: 1 } })).error.details.outcome).toBe("unknown");
});

test("a changed operation loses what was approved for it, and names are not taken from others", async () => {
  const { api, mock, set } = await withShop();
  const ask = async (tool, body) => (await api.call(tool, { body })).body.approval;
  await api.post(`/approvals/${(await ask("shop_upload", {})).id}/approve`, { remember: true });
  const [same, changed] = [await ask("shop_orders_create", { total: 1 }), await ask("shop_refund", { amount: 1 })];
  const next: any = shopDocument();
  next.paths["/other-refunds"] = next.paths["/refunds"];
  delete next.paths["/refunds"];
  await Promise.all([set(next), set(next)]);
  const statusOf = async ({ id }) => (await api.get(`/approvals/${id}`)).body.approval.status;
  expect([await statusOf(same), await statusOf(changed)]).toEqual(["pending", "withdrawn"]);
  expect((await api.call("shop_upload", { body: {} })).status).toBe(200);
  await api.put("/apis/shop", { spec: next, baseUrl: `${mock.url}/v2` });
  expect((await api.call("shop_upload", { body: {} })).status).toBe(202);

  expect((await api.post("/extensions", { name: "shop", source: "export const refund = () => 1;" })).error.code).toBe(
    "name_taken",
  );
  await api.delete("/apis/shop");
  await api.deploy("shop", "export const refund = () => 1;");
  expect((await set()).error.code).toBe("name_taken");
  expect((await api.get("/tools")).body.tools).toHaveLength(1);
});

test("a document is taken as JSON or YAML, alone or in `spec`, and a bad one is refused with its cause", async () => {
  const api = newSession();
  const document = {
    ...shopDocument(),
    servers: [{ url: "https://{region}.shop.example", variables: { region: { default: "eu" } } }],
  };
  const yaml = dump(document);
  for (const body of [
    { spec: yaml },
    { spec: JSON.stringify(document) },
    document,
    `\ufeff${yaml.replaceAll("\n", "\r\n")}`,
    Buffer.from(`\ufeff${yaml}`, "utf16le"),
  ])
    expect((await api.put("/apis/shop", body)).body.api).toMatchObject({
      origin: "https://eu.shop.example",
      tools: { length: 6 },
    });
  const warnings = async () => (await api.put("/apis/shop?secret=KEY", yaml)).body.warnings;
  expect(await warnings()).toMatchObject([{ code: "secret_not_set" }]);
  await api.put("/secrets/KEY", { value: "v", hosts: ["other.example"] });
  expect(await warnings()).toMatchObject([
    { message: expect.stringMatching(/^5 of its 6 tools.*only to other.example/) },
  ]);
  for (const [body, message] of [
    [{ spec: "a: [" }, /not valid YAML/],
    ['{"spec": {', /not valid JSON/],
    [{ spec: { swagger: "2.0" } }, /Swagger 2/],
    [{ spec: "https://shop.example/openapi.json" }, /Download the document/],
    [{}, /no "openapi"/],
    [{ spec: { openapi: "3.1.0", paths: {} } }, /no operation/],
    [{ spec: shopDocument() }, /names no server. Send `baseUrl`/],
    [{ spec: document, baseURL: "https://a.example" }, /Did you mean "baseUrl"/],
    [{ spec: document, baseUrl: "https://10.0.0.1" }, /private address/],
    [{ spec: document, baseUrl: api.url }, /Whittle itself/],
  ])
    expect((await api.put("/apis/shop", body)).error, String(message)).toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(message),
    });
  expect((await api.get("/apis")).body.apis).toMatchObject([{ name: "shop", title: "Shop", secret: "KEY" }]);
});

test("a thousand operations are found by searching, and crowd no tool out of a model's list", async () => {
  const document: any = shopDocument();
  for (let n = 0; n < 1000; n++)
    document.paths[`/things/${n}`] = { get: { summary: n === 777 ? "Count the llamas" : "Get a thing" } };
  const { api } = await withShop(undefined, {}, document);
  await api.deploy("zeta", "export const last = () => 1;");
  for (const query of ["", "?brief=true"]) {
    const { tools, next } = (await api.get(`/model/tools${query}`)).body;
    expect(tools.filter(({ name }) => !name.startsWith("whittle_"))).toMatchObject([{ name: "zeta_last" }]);
    expect(tools.find(({ name }) => name === "whittle_call").description).toMatch(/1006 more than are listed/);
    expect(next).toBeNull();
  }
  const describe = async (target) => (await api.post("/model/tools/whittle_describe", { target })).text;
  expect(await describe("tools")).toMatch(/^.{0,500}1006 more, of large APIs: shop_\*.{0,200}$/);
  expect(await describe("count llamas")).toContain("tools.shop_get_things_777");
  expect((await api.post("/model/tools/whittle_call", { tool: "shop_get_things_777" })).body.status).toBe("completed");
});

test("a schema that is cut to size, with any cycles, still takes every value that fits it", () => {
  const names = ["A", "B", "C"];
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        { type: "string" },
        { type: "integer", nullable: true },
        { enum: [1, "a"] },
        ...names.map((name) => ({ $ref: `#/${name}` })),
      ),
      fc.record({ type: fc.constant("array"), items: tie("schema") }),
      fc.record({ oneOf: fc.array(tie("schema"), { minLength: 1, maxLength: 3 }) }),
      fc.dictionary(fc.constantFrom("a", "b", "c"), tie("schema")).map((properties) => ({
        type: "object",
        properties,
        required: Object.keys(properties),
        additionalProperties: false,
      })),
    ),
  }));
  const valueOf = (root, of, depth) => {
    if (depth > 12) throw new RangeError("No value ends.");
    if (of.$ref) return valueOf(root, root[of.$ref.slice(2)], depth + 1);
    if (of.oneOf) return valueOf(root, of.oneOf[depth % of.oneOf.length], depth + 1);
    if (of.type === "array") return depth > 4 ? [] : [valueOf(root, of.items, depth + 1)];
    if (of.type === "object")
      return Object.fromEntries(of.required.map((name) => [name, valueOf(root, of.properties[name], depth + 1)]));
    return of.nullable ? null : "a";
  };
  const property = fc.property(
    fc.record({ A: schema, B: schema, C: schema }),
    fc.integer({ min: 0, max: 2000 }),
    (root, budget) => {
      let value;
      try {
        value = valueOf(root, root.A, 0);
      } catch {
        fc.pre(false);
      }
      const written = standalone(root, root.A, "input", budget);
      expect(JSON.stringify(written).length).toBeLessThan(3 * budget + 10);
      expect(new Validator(liberalSchema(written, "check")).check(value, "input")).toBeUndefined();
    },
  );
  fc.assert(property, { seed: 18, numRuns: 500 });
});
