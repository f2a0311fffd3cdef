import { afterAll, describe, expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { Api, fixture } from "./support/api.ts";
import { startServer } from "./support/server.ts";

describe("guards", async () => {
  const server = await startServer({ WHITTLE_CPU_MS: "200", WHITTLE_WALL_MS: "2000" });
  const api = new Api(server.url);
  afterAll(() => server.dispose());
  const run = async (name) =>
    api.deploy(name, fixture(`misbehaving/${name}`)).then(() => api.call(`${name.replace("-", "_")}_run`));

  test.each(["loop", "slow-loop", "recursion", "microtasks", "swallow", "start-up"])(
    "stop %s, each time, with no restart",
    async (name) => {
      for (const { status, error } of [await run(name), await api.call(`${name.replace("-", "_")}_run`)]) {
        expect([status, error]).toMatchObject([
          422,
          { code: "limit_exceeded", message: expect.stringContaining("200 ms of CPU"), details: { logs: [] } },
        ]);
      }
      expect(server.log()).toBe("");
    },
  );

  test("say where the code was, and leave the extension working", async () => {
    await api.deploy(
      "where",
      "export function spin() {\n  let n = 0;\n  for (;;) n++;\n}\nexport function sum() { let n = 0; for (let i = 0; i < 1e6; i++) n += i; return n; }",
    );
    expect((await api.call("where_spin")).error.details.stack).toContain("at spin (index.ts:3:3)");
    expect(await api.result("where_sum")).toBe(499_999_500_000);
  });

  test("do not count waiting", async () => {
    await api.deploy(
      "patient",
      "export async function f() { let n = 0; for (let i = 0; i < 8; i++) { await new Promise((r) => setTimeout(r, 100)); for (let j = 0; j < 1e4; j++) n++; } return n; }",
    );
    expect(await api.result("patient_f")).toBe(80_000);
  });

  test("change no meaning", async () => {
    await api.deploy(
      "same",
      `class A { static all: number[] = []; static { for (const n of [1, 2]) A.all.push(n); } constructor(readonly n = [0].map((x) => x)[0]) {} }
      class B extends A { constructor(readonly m: number) { super(m + 1); } }
      function* count() { let n = 0; do yield n; while (++n < 3); }
      export function f() { const out: unknown[] = []; outer: for (let i = 0; i < 3; i++) for (const key in { a: 1, b: 2 }) { if (key === "b") continue outer; out.push(() => ({ i })); }
        return [out.map((g: any) => g()), A.all, new B(1), [...count()]]; }`,
    );
    expect(await api.result("same_f")).toEqual([[{ i: 0 }, { i: 1 }, { i: 2 }], [1, 2], { n: 2, m: 1 }, [0, 1, 2]]);
    expect(
      (await api.post("/extensions", { name: "x", source: "export function f() { const __whittleMeter = 0; }" })).error
        .message,
    ).toContain("reserved");
  });

  test("leave loops as they are: each turn once, with its own breaks and closures", async () => {
    const body = `const seen = []; let tests = 0, total = 0, w = 0; const later = [];
      for (let i = 0; (tests++, i < 3000); i++) { if (i % 2) continue; for (var j = 0; ; j++) if (j > i % 700) break; total += j; switch (i) { case 4: break; } if (i > 2500) break; }
      while (w++ < 1000) if (w % 300 === 0) seen.push(w);
      for (let i = 0; i < 600; i++) later.push(() => i);
      return [tests, total, w, seen, later.reduce((sum, f) => sum + f(), 0)];`;
    expect((await api.execute(body)).result).toEqual(new Function(body)());
  });

  test("a promise that never settles meets the wall-clock limit, and logs are capped", async () => {
    expect((await run("never-settles")).error).toMatchObject({
      code: "limit_exceeded",
      details: { logs: [{ message: "waiting" }] },
    });
    const { logs } = (await run("log-flood")).body;
    expect([logs.length, logs.at(-1).message]).toEqual([LIMITS.logEntries + 1, expect.stringContaining("truncated")]);
  });
});
