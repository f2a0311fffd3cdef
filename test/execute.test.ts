import { describe, expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";

describe("code", async () => {
  const api = newSession();
  await api.deploy(
    "t",
    "export const pick = (input: { mode: 'a' | 'b'; at?: string; pair?: [number, number]; n?: number }) => input;",
  );

  test.each([
    ["a body", "const n: number = await Promise.resolve(1);\nreturn n;"],
    ["an arrow function", "async () => { return 1; }"],
    ["a fence", "```js\r\nreturn 1\r\n```"],
    ["a default export", "export default async function () { return 1 }"],
    ["a function that calls itself", "(async () => 1)();"],
    ["a main that is never called", "const n = 1; const main = async () => n"],
    ["a last expression", "const n = 1;\nn"],
    [
      "defensive",
      "const t = await state.readdir({ path: '/' }); const x = []; return (Array.isArray(t) ? 1 : t.split(',')) + (x.sum ? x.sum() : 0)",
    ],
    ["a main function", "async function main() { return 1; }\nawait main();"],
    [
      "variables that change type",
      "let x = 'a'; x = 1.2; const o = {}; o.n = Number(x.toFixed(0)); const list = []; list.push(o); return list[0].n",
    ],
    [
      "arguments built in steps",
      "const input = {}; input.mode = 'a'; await tools.t_pick(input); for (const mode of ['a', 'b']) await tools.t_pick({ mode }); const pair = [1, 2]; await tools.t_pick({ mode: `${'a'}`, pair, at: new Date() }); return 1",
    ],
    [
      "unknown types and guarded names",
      "const a: Missing = 1; function f(x, y) { return x } try { JSON.parse('') } catch (e) { e.message } return typeof process === 'undefined' ? f(a) : process.pid",
    ],
    [
      "web work with no I/O",
      "const zipped = new Blob(['a']).stream().pipeThrough(new CompressionStream('gzip')); await crypto.subtle.digest('SHA-256', new Uint8Array(1)); return (await new Response(zipped.pipeThrough(new DecompressionStream('gzip'))).text()).length",
    ],
  ])("may be %s", async (_, code) => {
    expect(await api.execute(code)).toMatchObject({ status: "completed", result: 1 });
  });

  test.each([
    ["await tools.t_pik({ mode: 'a' })", "Did you mean 't_pick'"],
    ["return tools.t_pik({ mode: 'a' })", "Did you mean 't_pick'"],
    ["await tools.t.pick({})", "'t'"],
    ["Promise.al([])", "'al'"],
    ["for (const path of state.glob({ pattern: '*' }));", "Await it"],
    ["/(/.test('')", "Unterminated group"],
    ["await state.readFile('/a')", "one object"],
    ["await state.writeFile({ path: '/b' })", "content"],
    ["await tools.t_pick({ mode: 'c' })", '"c"'],
    ["await tools.t_pick({ mode: 'a', extra: 1 })", "extra"],
    ["const n = '1'; await tools.t_pick({ mode: 'a', n })", "number"],
    ["state.glob({ pattern: '*' }).map(String)", "Await it"],
    ["await fetch('https://example.com')", "no fetch"],
    ["fs.readFileSync('/a')", "state.readFile"],
    ["import x from 'x'", "imports nothing"],
    ["const a = 1; a = 2", "constant"],
    ["if (", "expected"],
  ])("%s is refused before line 1 has an effect", async (line, message) => {
    const { status, error } = await api.post("/executions", {
      code: `await state.writeFile({ path: "/ran", content: "" });\n${line}`,
    });
    expect([status, error?.code, error?.details.diagnostics[0].line]).toEqual([422, "compile_failed", 2]);
    expect(error.message).toContain(message);
    expect((await api.get("/files/ran")).status).toBe(404);
  });

  test("fails with the author's line and readable logs", async () => {
    const execution = await api.execute(
      "type T = 1;\nconsole.log({ a: [1] });\nawait state.readFile({ path: '/none' });",
    );
    expect(execution).toMatchObject({
      status: "failed",
      logs: [{ message: '{"a":[1]}' }],
      error: { code: "not_found", stack: expect.stringContaining("code.ts:3:") },
    });
    expect(execution.calls).toMatchObject([
      { seq: 1, call: "state.readFile", args: { path: "/none" }, status: "failed" },
    ]);
  });

  test("finds what there is, and runs saved snippets", async () => {
    const { id } = await api.execute("async (input) => (await tools.t_pick({ mode: 'b', n: input?.n })).n");
    await api.put("/snippets/pick-n", { executionId: id, description: "Choose a number." });
    const { result } =
      await api.execute(`return [(await codemode.search("pick")).results.map((r) => r.path), (await codemode.describe("tools.t_pick")).types,
      (await codemode.describe("state")).types, await codemode.run((await codemode.search("choose number")).results[0].path, { n: 7 })]`);
    expect(result).toEqual([
      expect.arrayContaining(["tools.t_pick", "pick-n"]),
      expect.stringContaining('mode: "a" | "b"'),
      expect.stringContaining("recursive?: boolean"),
      7,
    ]);
  });
});

test("it runs under the guards, and with no browser says how to get one", async () => {
  const { api } = await ownServer({ WHITTLE_CPU_MS: "200", WHITTLE_WALL_MS: "250", WHITTLE_BROWSER: "none" });
  for (const code of [
    "try { while (true) {} } catch {} return 1",
    "await new Promise(() => {})",
    "for (;;) await new Promise((r) => setTimeout(r, 20))",
  ]) {
    expect(await api.execute(code)).toMatchObject({ status: "failed", error: { code: "limit_exceeded" } });
  }
  expect((await api.post("/executions", { code: "await cdp.text()" })).error.message).toContain("WHITTLE_BROWSER");
});

test("independent calls overlap, over more extensions than there are slots too", async () => {
  const { promise: allArrived, resolve } = Promise.withResolvers<void>();
  // No request is answered until all ten are open at once.
  const { api, mock } = await withEffects(newSession(), () => (mock.requests.length === 10 ? resolve() : allArrived));
  expect(
    (await api.execute("return Promise.all([0,1,2,3,4,5,6,7,8,9].map((value) => tools.fx_free({ value })))")).result,
  ).toHaveLength(10);
  expect(new Set(mock.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(10);
  const names = Array.from({ length: LIMITS.sandboxSlots + 3 }, (_, n) => `e${n}`);
  for (const name of names)
    await api.deploy(name, "export const f = () => new Promise<number>((r) => setTimeout(() => r(1), 50));");
  expect((await api.execute(`return Promise.all([${names.map((name) => `tools.${name}_f()`)}])`)).result).toEqual(
    names.map(() => 1),
  );
});

test("work that is not awaited runs to its end, and settled promises can be returned", async () => {
  const { approveAll, effects } = await withEffects();
  const { result } =
    await approveAll(`[1].forEach(async (value) => { await tools.fx_slow({ value, ms: 100 }); await tools.fx_gated({ value }); });
    return Promise.allSettled([tools.fx_free({ value: "fail" })]);`);
  expect([result, effects()]).toMatchObject([
    [{ status: "rejected", reason: { code: "tool_failed" } }],
    ['free "fail"', "slow 1", "gated 1"],
  ]);
});

describe("approvals", () => {
  test("promise 5: arguments are shown exactly as the tool gets them", async () => {
    const { api, approve } = await withEffects();
    const value = { $date: "harmless", $undefined: true, amount: 9 };
    const { approval } = (await api.call("fx_gated", { value })).body;
    expect([approval.args, (await approve({ approvals: [approval] })).result]).toEqual([{ value }, value]);
  });

  test("remembering one state method lifts nothing for another", async () => {
    const { api, approve } = await withEffects();
    await api.rules("ask state.write");
    const paused = await api.execute(
      "for (const path of ['/a', '/b']) await state.writeFile({ path, content: '' }); await state.rm({ path: '/a' })",
    );
    expect((await approve(paused, { remember: true })).approvals).toMatchObject([{ call: "state.rm" }]);
  });

  test("a direct call pauses, shows its full arguments, and twenty clicks give one effect", async () => {
    const { api, effects } = await withEffects();
    const input = { to: "x".repeat(300_000) };
    const { status, body } = await (await api.as("agent")).call("fx_mail", input);
    expect([status, body]).toMatchObject([
      202,
      {
        status: "paused",
        approval: { kind: "call", call: "tools.fx_mail", args: input, executionId: body.executionId },
      },
    ]);
    expect(effects()).toEqual([]);
    const clicks = await Promise.all(
      Array.from({ length: 20 }, () => api.post(`/approvals/${body.approval.id}/approve`)),
    );
    expect(clicks.map((click) => click.status).sort()).toEqual([200, ...Array(19).fill(409)]);
    expect(clicks.find((click) => click.status === 200).body.execution).toMatchObject({
      status: "completed",
      result: input,
    });
    expect(effects()).toHaveLength(1);
  });

  test("edited arguments are validated, run, and recorded beside the originals", async () => {
    const { api, approve, effects } = await withEffects();
    const paused = await api.execute(
      "const sent = await tools.fx_mail({ to: 'all' });\nawait tools.fx_gated({ value: sent.to });",
    );
    expect(paused.calls).toMatchObject([{ status: "pending", line: 1 }]);
    expect((await api.post(`/approvals/${paused.approvals[0].id}/approve`, { args: { to: 1 } })).status).toBe(400);
    await approve(await approve(paused, { args: { to: "one" } }));
    expect(effects()).toEqual(['mail {"to":"one"}', 'gated "one"']);
    expect((await api.events("approval.approved"))[0].payload).toEqual({
      args: { to: "all" },
      editedArgs: { to: "one" },
    });
  });

  test("remember holds for that tool and digest, until the policy changes, and never against deny", async () => {
    const { api, approve } = await withEffects();
    const remember = async () => approve(await api.execute("await tools.fx_gated({ value: 1 })"), { remember: true });
    const statusOf = async (tool = "fx_gated") =>
      (await api.call(tool, tool === "fx_mail" ? { to: "" } : { value: 1 })).status;
    await remember();
    expect([await statusOf(), await statusOf("fx_mail")]).toEqual([200, 202]);
    await api.rules("allow tools.*");
    expect(await statusOf()).toBe(202);
    await remember();
    await api.deploy("fx", "/** @approval */ export const gated = (value: unknown) => value;");
    expect(await statusOf()).toBe(202);
    await remember();
    await api.rules("deny tools.fx_gated");
    expect(await statusOf()).toBe(403);
  });

  test("calls issued together are decided together, or one by one in any order", async () => {
    const { api, approve, effects } = await withEffects();
    const code =
      "return Promise.all([1, 2, 3].map(async (value) => tools.fx_gated({ value: await tools.fx_free({ value }) })))";
    const first = await api.execute(code);
    expect(first.approvals).toHaveLength(3);
    const { args } = first.approvals[2];
    const partly = await approve(first, {}, 2);
    expect([partly.status, partly.approvals.length, effects().slice(3)]).toEqual([
      "paused",
      2,
      [`gated ${args.value}`],
    ]);
    const { results } = (
      await api.post("/approvals/decide", { ids: first.approvals.map(({ id }) => id), decision: "approve" })
    ).body;
    expect(results.map(({ error }) => error?.code)).toEqual([undefined, undefined, "already_decided"]);
    expect([(await api.get(`/executions/${first.id}`)).body.execution.result, effects().length]).toEqual([
      [1, 2, 3],
      6,
    ]);
  });

  test("rejection, cancel and revocation end the execution, with the reason, and nothing runs", async () => {
    const { api, effects, reread } = await withEffects();
    const agent = await api.as("agent");
    const code =
      "try { await Promise.all([tools.fx_gated({ value: 1 }), tools.fx_gated({ value: 2 })]) } finally { await tools.fx_free({ value: 3 }) }";
    const runs = [await agent.execute(code), await agent.execute(code), await agent.execute(code)];
    await api.post(`/approvals/${runs[0].approvals[0].id}/reject`, { reason: "Not on a Friday." });
    await agent.post(`/executions/${runs[1].id}/cancel`);
    await api.delete(`/tokens/${agent.tokenId}`);
    expect(await Promise.all(runs.map(reread))).toMatchObject([
      {
        status: "rejected",
        error: { message: expect.stringContaining("Not on a Friday.") },
        calls: [{ status: "rejected" }, { status: "rejected" }],
      },
      { status: "cancelled" },
      { status: "cancelled", error: { message: expect.stringContaining("revoked") } },
    ]);
    expect([(await api.get("/approvals")).body.approvals, effects()]).toEqual([[], []]);
  });

  test("an execution that is cancelled while it runs starts nothing more", async () => {
    const { promise, resolve } = Promise.withResolvers<void>();
    const { api, effects } = await withEffects(newSession(), () => promise);
    const running = api.execute("await tools.fx_free({ value: 1 }); await tools.fx_free({ value: 2 })");
    await eventually(effects).toHaveLength(1);
    await api.post(`/executions/${(await api.get("/executions?status=running")).body.executions[0].id}/cancel`);
    resolve();
    expect([await running, effects()]).toMatchObject([
      { status: "cancelled", calls: [{ status: "done" }] },
      ["free 1"],
    ]);
  });

  test("an approval that nobody decides expires, with its execution", async () => {
    const { api, reread } = await withEffects((await ownServer({ WHITTLE_APPROVAL_SECONDS: "0.3" })).api);
    const paused = await api.execute("await tools.fx_gated({ value: 1 })");
    await eventually(async () => (await reread(paused)).status).toBe("expired");
  });

  test("promise 4: the policy is checked again when the effect runs, and covers state", async () => {
    const { api, approve, effects } = await withEffects();
    const paused = await api.execute("return tools.fx_gated({ value: 1 }).catch((error) => error.code)");
    await api.rules("deny tools.fx_*", "ask state.write");
    expect([(await approve(paused)).result, effects()]).toEqual(["denied", []]);
    const writing = await api.execute("await state.writeFileBytes({ path: '/a', content: Uint8Array.of(104, 105) })");
    expect([writing.approvals[0].args, (await api.get("/files/a")).status]).toEqual([
      { path: "/a", content: { $bytes: "aGk=" } },
      404,
    ]);
    await approve(writing);
    expect((await api.get("/files/a")).text).toBe("hi");
  });
});

test("rollback restores a run's writes, leaves a file that has changed since, and lists what it cannot undo", async () => {
  const api = newSession();
  await api.deploy(
    "w",
    withCapabilities(
      { state: { write: ["/"] } },
      "export const f = (ctx: Context) => ctx.state.writeFile({ path: '/by-tool', content: '' });",
    ),
  );
  for (const path of ["kept", "changed", "dir/gone"]) await api.put(`/files/${path}`, "old");
  const { id } =
    await api.execute(`for (const path of ["/kept", "/kept", "/changed", "/new/deep/file"]) await state.appendFile({ path, content: "!" });
    await state.removeTree({ path: "/dir" }); await tools.w_f();`);
  await api.put("/files/changed", "someone else's");
  await api.rules("deny state.write");
  expect((await api.post(`/executions/${id}/rollback`)).status).toBe(403);
  await api.rules();
  expect((await api.post(`/executions/${id}/rollback`)).body.execution).toMatchObject({
    status: "rolled_back",
    rollback: {
      restored: ["/by-tool", "/dir/gone", "/kept", "/new/deep/file"],
      refused: ["/changed"],
      irreversible: [{ seq: 6, call: "tools.w_f" }],
    },
  });
  expect(
    (
      await api.execute(
        "return Promise.all((await state.glob({ pattern: '/**' })).map((path) => state.readFile({ path }).catch(() => path)))",
      )
    ).result,
  ).toEqual(["someone else's", "/dir", "old", "old"]);
});

test("a search puts a name first, forgives an ending or a slip, and takes any script", async () => {
  const api = newSession();
  await api.deploy(
    "crm",
    `/** Find a user by e-mail. */ export const findUser = () => 1;
    /** Find the user who may find a user. */ export const findUserFinder = () => 1;
    /** Größe der Kundenkartei, 客户 */ export const size = () => 1;`,
  );
  const queries = ["crm_findUser", "finding users", "kundnkartei", "客户", "größe", "user zebra", "*(", ""];
  const { result } = await api.execute(`const paths = [];
    for (const query of ${JSON.stringify(queries)}) paths.push((await codemode.search(query)).results.map(({ method }) => method));
    return paths;`);
  const [users, size] = [["crm_findUser", "crm_findUserFinder"], ["crm_size"]];
  expect(result).toEqual([users, expect.arrayContaining(users), size, size, size, [], [], []]);
});
