import { describe, expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { newSession, withCapabilities } from "./support/api.ts";
import { routes } from "./support/routes.ts";

describe("bad requests get an error of the usual shape", async () => {
  const api = newSession();
  await api.deploy(
    "echo",
    "export const it = (value: unknown) => value; export const big = (n: number) => 'x'.repeat(n);",
  );
  const nested = (depth) => `{"value":${"[".repeat(depth)}${"]".repeat(depth)}}`;

  test.each([
    ["malformed JSON", "POST", "/tools/echo_it", '{"value":', 400, "invalid_json"],
    ["raw source with no name", "POST", "/extensions", "export const f = () => 1", 400, "invalid_json"],
    ["a body that is no object", "POST", "/tokens", "[]", 400, "invalid_input"],
    ["a misspelt field", "POST", "/extensions", '{"name":"a","sorce":""}', 400, "invalid_input"],
    ["JSON too deep", "POST", "/tools/echo_it", nested(100_000), 400, "invalid_input"],
    [
      "an input too large",
      "POST",
      "/tools/echo_it",
      JSON.stringify({ value: "x".repeat(LIMITS.valueBytes) }),
      413,
      "too_large",
    ],
    ["a body too large", "POST", "/tools/echo_it", " ".repeat(LIMITS.bodyBytes + 1), 413, "too_large"],
    ["a body far too large", "PUT", "/files/a", new Uint8Array(3 * LIMITS.fileBytes), 413, "too_large"],
    ["source too large", "POST", "/extensions?name=a", " ".repeat(LIMITS.sourceBytes + 1), 413, "too_large"],
    ["a result too large", "POST", "/tools/echo_big", `{"n":${LIMITS.valueBytes + 1}}`, 422, "limit_exceeded"],
    [
      "a file name that escapes",
      "POST",
      "/extensions",
      '{"name":"a","files":{"../index.ts":""}}',
      400,
      "invalid_input",
    ],
    ["a wrong method", "PATCH", "/extensions", "{}", 405, "method_not_allowed"],
    ["an unknown route", "GET", "/extension", undefined, 404, "not_found"],
    ["a bad escape", "GET", "/extensions/%ff%", undefined, 404, "not_found"],
    ["a bad cursor", "GET", "/audit?after=x", undefined, 400, "invalid_input"],
  ])("%s", async (_, method, path, body, status, code) => {
    const answer = await api.send(method, path, body);
    expect([answer.status, answer.error]).toMatchObject([status, { code, message: expect.any(String) }]);
  });

  test("a body far too large, sent in chunks of no stated length", async () => {
    let sent = 0;
    const body = new ReadableStream({
      pull: (controller) => (sent++ < 60 ? controller.enqueue(new Uint8Array(2 ** 20)) : controller.close()),
    });
    const init = { method: "PUT", headers: { authorization: `Bearer ${api.key}` }, body, duplex: "half" };
    expect(await (await fetch(`${api.base}/files/a`, init)).json()).toMatchObject({ error: { code: "too_large" } });
  });

  test("and input within the limits works", async () => {
    const value = "é".repeat(2 * 1024 * 1024);
    expect(await api.result("echo_it", { value })).toBe(value);
    expect((await api.post("/tools/echo_it", nested(100))).status).toBe(200);
    expect((await api.post("/tools/echo_it", '{"value":{"\\ud800":"\\udc00","__proto__":1}}')).text).toContain(
      '{"\\ud800":"\\udc00","__proto__":1}',
    );
  });
});

test("OpenAPI has every route, and its references resolve", async () => {
  const { body, text } = await newSession().root.get("/openapi.json");
  for (const { method, path } of routes) expect(body.paths[path][method.toLowerCase()].summary).toBeTruthy();
  const references = [...text.matchAll(/"\$ref":"([^"]*)"/g)].map(([, reference]) => reference);
  expect(references.length).toBeGreaterThan(10);
  expect(
    references.filter((reference) => !body.components.schemas[reference.replace("#/components/schemas/", "")]),
  ).toEqual([]);
});

test("a session is listed from its first write, and not for a read", async () => {
  const api = newSession();
  const listed = async () => (await api.root.get("/sessions")).body.sessions.some(({ name }) => name === api.session);
  expect((await api.get("/extensions")).body).toEqual({ extensions: [], next: null });
  expect(await listed()).toBe(false);
  await api.put("/files/a", "a");
  expect(await listed()).toBe(true);
});

test("an Idempotency-Key gives the first answer, per credential and route", async () => {
  const api = newSession();
  await api.deploy(
    "n",
    withCapabilities(
      { kv: true },
      "export const add = (by: number, ctx: Context) => ctx.kv.update<number>('n', (n = 0) => n + by); export const same = (by: number) => by;",
    ),
  );
  const key = { "idempotency-key": "k" };
  const repeats = await Promise.all(Array.from({ length: 5 }, () => api.post("/tools/n_add", { by: 1 }, key)));
  expect(repeats.map(({ body }) => body.result)).toEqual([1, 1, 1, 1, 1]);
  expect((await api.post("/tools/n_add", { by: 2 }, key)).status).toBe(409);
  expect((await api.post("/tools/n_same", { by: 9 }, key)).body.result).toBe(9);
  const agent = await api.as("agent");
  expect((await agent.post("/tools/n_add", { by: 1 }, key)).body.result).toBe(2);
  await api.delete(`/tokens/${agent.tokenId}`);
  expect((await agent.post("/tools/n_add", { by: 1 }, key)).status).toBe(401);
  const [a, b] = [await api.post("/tokens", { role: "agent" }, key), await api.post("/tokens", { role: "agent" }, key)];
  expect(a.body.id).not.toBe(b.body.id);
});
