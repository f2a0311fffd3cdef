import { describe, expect, test } from "vitest";
import { eventually, fixture, newSession, withCapabilities } from "./support/api.ts";
import { startHeldMock } from "./support/mock.ts";

const version = (n) => `export const which = () => ${n};`;

test("source becomes a tool, and both the deploy and the call are in the audit log", async () => {
  const api = newSession();
  const { status, body } = await api.post(
    "/extensions?name=my-math",
    "/** Adds. */ export const add = (a: number, b: number) => a + b;",
  );
  expect(status).toBe(201);
  expect((await api.get("/tools")).body.tools).toEqual(body.extension.tools);
  expect((await api.call("my_math_add", { a: 1, b: 2 })).body).toEqual({ status: "completed", result: 3, logs: [] });
  expect(await api.events()).toMatchObject([
    {
      seq: 1,
      type: "extension.deployed",
      actor: { role: "admin" },
      data: { extension: "my-math", version: 1, digest: body.extension.digest },
    },
    {
      seq: 2,
      type: "tool.invoked",
      data: { tool: "my_math_add", status: "completed" },
      payload: { input: { a: 1, b: 2 }, result: 3 },
    },
  ]);
  expect((await api.call("my_math_ad")).error.message).toContain('Did you mean "my_math_add"?');
});

describe("versions", () => {
  test("are never reused, through rollback and delete", async () => {
    const api = newSession();
    const first = await api.deploy("v", version(1));
    await api.deploy("v", version(2));
    expect((await api.post("/extensions", { name: "v", source: version(2) })).status).toBe(200);
    const back = await api.post("/extensions/v/rollback");
    expect([back.status, back.body.extension]).toMatchObject([201, { version: 3, digest: first.digest }]);
    expect(await api.result("v_which")).toBe(1);
    expect((await api.get("/extensions/v/versions/2")).body.extension.files).toEqual({ "index.ts": version(2) });
    expect((await api.get("/extensions/v/versions?limit=2")).body).toMatchObject({
      versions: [{ version: 1 }, { version: 2 }],
      next: "2",
    });
    expect((await api.delete("/extensions/v")).status).toBe(204);
    expect([(await api.call("v_which")).status, (await api.get("/extensions/v")).status]).toEqual([404, 404]);
    expect((await api.deploy("v", version(1))).version).toBe(4);
  });

  test("of ten deploys that expect the same version, one wins", async () => {
    const api = newSession();
    await api.deploy("v", version(0));
    const answers = await Promise.all(
      Array.from({ length: 10 }, (_, n) =>
        api.post("/extensions", { name: "v", source: version(n + 1), expectedVersion: 1 }),
      ),
    );
    expect(answers.map(({ status, error }) => error?.code ?? status).sort()).toEqual([
      201,
      ...Array(9).fill("version_conflict"),
    ]);
  });

  test("promise 10: a failed deploy changes nothing, and is recorded", async () => {
    const api = newSession();
    await api.deploy("a-b", "export const c = () => 0;");
    const live = await api.deploy("a", version(1));
    const failures = {
      compile_failed: "export const which = (): number => '2';",
      examples_failed: `${version(2)} export const examples = [{ tool: "which", input: {}, output: 3 }];`,
      start_failed: `new RegExp("("); ${version(2)}`,
      name_taken: `${version(2)} export const b_c = () => 1;`,
    };
    for (const [code, source] of Object.entries(failures)) {
      expect((await api.post("/extensions", { name: "a", source })).error.code).toBe(code);
      expect((await api.post("/extensions/check", { name: "a", source })).body.ok).toBe(false);
    }
    expect(
      (await api.post("/extensions", { name: "a", source: `export const ${"x".repeat(63)} = () => 1;` })).error.message,
    ).toContain("longer than 64");
    expect((await api.get("/extensions/a")).body.extension).toEqual(live);
    expect(await api.result("a_which")).toBe(1);
    expect((await api.events("extension.refused")).map(({ data }) => data.code)).toEqual([
      ...Object.keys(failures),
      "compile_failed",
    ]);
  });

  test("a call in flight finishes on its version, with its capabilities", async () => {
    const [api, mock] = [newSession(), await startHeldMock()];
    const source = (n) =>
      withCapabilities(
        { net: [mock.host], kv: true },
        `export async function f(ctx: Context) { await fetch("${mock.url}"); await ctx.kv.put("k", 1); return ${n}; }`,
      );
    await api.deploy("swap", source(1));
    const inFlight = api.result("swap_f");
    await eventually(() => mock.requests.length).toBe(1);
    await api.deploy("swap", source(2));
    mock.release();
    expect([await inFlight, await api.result("swap_f")]).toEqual([1, 2]);
  });

  test("no call fails while versions are swapped", async () => {
    const api = newSession();
    await api.deploy("v", version(0));
    const state = { deploying: true };
    const caller = async () => {
      const seen = [];
      while (state.deploying) seen.push(await api.result("v_which"));
      return seen;
    };
    const callers = Array.from({ length: 5 }, caller);
    for (let n = 1; n <= 8; n++) await api.deploy("v", version(n));
    state.deploying = false;
    for (const seen of await Promise.all(callers)) expect(seen).toEqual(seen.toSorted());
  });
});

describe("calls", () => {
  test("an error has the author's lines and the call's logs", async () => {
    const api = newSession();
    await api.deploy("e", {
      "index.ts":
        'import { fail } from "./lib";\n\ninterface Gone {}\nexport async function f() {\n  console.warn("n=%d", 1, { a: new Map([[1, 2]]) });\n  for (const n of [1]) fail(n);\n}\nexport function g() { throw "text"; }',
      "lib.ts": "type T = 1;\n\nexport function fail(n: number) {\n  throw new RangeError(`bad ${n}`);\n}",
    });
    const { status, error } = await api.call("e_f");
    expect([status, error.code, error.message]).toEqual([422, "tool_failed", "RangeError: bad 1"]);
    expect(error.details).toEqual({
      stack: "RangeError: bad 1\n    at fail (lib.ts:4:9)\n    at f (index.ts:6:28)",
      logs: [{ level: "warn", message: 'n=1 {"a":Map {1 => 2}}' }],
    });
    expect((await api.call("e_g")).error.message).toBe("text");
  });

  test("a hundred at once, over more extensions than there are slots, each get their own result and logs", async () => {
    const api = newSession();
    const source =
      "export async function f(n: number) { console.log(n); await new Promise((r) => setTimeout(r, n % 7)); console.log(n); return n; }";
    for (let n = 0; n < 12; n++) await api.deploy(`e${n}`, source);
    const answers = await Promise.all(Array.from({ length: 100 }, (_, n) => api.call(`e${n % 12}_f`, { n })));
    expect(answers.map(({ body }) => body)).toEqual(
      answers.map((_, n) => ({
        status: "completed",
        result: n,
        logs: Array(2).fill({ level: "log", message: `${n}` }),
      })),
    );
  });

  test("sessions share no module state, even with the same code", async () => {
    const [a, b] = [newSession(), newSession()];
    for (const api of [a, b]) await api.deploy("count", "let n = 0; export const next = () => ++n;");
    expect([await a.result("count_next"), await a.result("count_next"), await b.result("count_next")]).toEqual([
      1, 2, 1,
    ]);
  });

  test("there is no eval, at start-up either, and no way to the runtime's modules", async () => {
    const api = newSession();
    await api.deploy(
      "escape",
      `const attempt = (f: () => unknown) => { try { f(); return "ran"; } catch { return "refused"; } };
      const early = attempt(() => new Function("return 1")());
      export const all = async (name: string) => [early, attempt(() => eval("1")), await import(name).then(() => "ran", () => "refused")];`,
    );
    expect(await api.result("escape_all", { name: "cloudflare:sockets" })).toEqual(["refused", "refused", "refused"]);
  });
});

describe("examples", () => {
  test("run in order on a scratch kv, and leave nothing behind", async () => {
    const api = newSession();
    await api.deploy("todo", fixture("examples/todo"));
    expect(await api.result("todo_add", { text: "First" })).toEqual({ id: 1, text: "First", done: false });
    await api.deploy("todo", `${fixture("examples/todo")}\n// changed`);
    expect(await api.result("todo_list")).toEqual([{ id: 1, text: "First", done: false }]);
  });

  test("leave no module state or files", async () => {
    const api = newSession();
    const source = `let n = 0; export async function next(ctx: Context) { await ctx.state.appendFile({ path: "/a", content: "x" }); return [++n, await ctx.state.readFile({ path: "/a" })]; }
      export const examples = [{ tool: "next", input: {}, output: [1, "x"] }, { tool: "next", input: {}, output: [2, "xx"] }];`;
    await api.deploy("s", withCapabilities({ state: { write: ["/"] } }, source));
    expect(await api.result("s_next")).toEqual([1, "x"]);
  });

  test("have no network, and a failure says what was expected", async () => {
    const [api, mock] = [newSession(), await startHeldMock()];
    const source = withCapabilities(
      { net: [mock.host] },
      `export const f = async () => (await fetch("${mock.url}")).status; export const examples = [{ tool: "f", input: {}, output: 200 }];`,
    );
    expect((await api.post("/extensions", { name: "n", source })).error.message).toContain("no other capability");
    expect(mock.requests).toEqual([]);
    const wrong = await api.post("/extensions", {
      name: "n",
      source: `${version(1)} export const examples = [{ tool: "which", input: {}, output: 2 }];`,
    });
    expect([wrong.status, wrong.error.details]).toMatchObject([422, { index: 0, expected: 2, actual: 1 }]);
  });
});

test("bytes have toHex and toBase64", async () => {
  const api = newSession();
  await api.deploy("bytes", "export const hex = (text: string) => Uint8Array.fromBase64(text).toHex();");
  expect(await api.result("bytes_hex", { text: "/wA=" })).toBe("ff00");
});
