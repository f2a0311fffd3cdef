// Promises 5 and 6. Each numbered test is a way in which a naive replay engine goes wrong, judged by what the mock received.
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { eventually, ownServer } from "./support/api.ts";
import { effectSource, withEffects } from "./support/executions.ts";

test("1. approving twice does not approve the next call", async () => {
  const { api, approve, effects } = await withEffects();
  const paused = await api.execute("await tools.fx_gated({ value: 1 }); await tools.fx_gated({ value: 2 });");
  expect((await approve(paused)).status).toBe("paused");
  expect((await api.post(`/approvals/${paused.approvals[0].id}/approve`)).error.code).toBe("already_decided");
  expect(effects()).toEqual(["gated 1"]);
});

test("2. a gated call that threw and was caught is not run again", async () => {
  const { approveAll, effects } = await withEffects();
  const { result } =
    await approveAll(`const message = await tools.fx_gated({ value: "fail" }).catch((error) => error.message);
    await tools.fx_gated({ value: 1 }); await tools.fx_gated({ value: 2 }); return message;`);
  expect([result, effects()]).toEqual([
    expect.stringContaining("the API said 500"),
    ['gated "fail"', "gated 1", "gated 2"],
  ]);
});

test("3. a slow call beside a gated one runs once", async () => {
  const { approveAll, effects } = await withEffects();
  const { result } = await approveAll(
    "return Promise.all([tools.fx_slow({ value: 1, ms: 200 }), tools.fx_gated({ value: 2 })])",
  );
  expect([result, effects()]).toEqual([
    [1, 2],
    ["slow 1", "gated 2"],
  ]);
});

test("4. a file that was read and then changed replays as it was read", async () => {
  const { api, approveAll, effects } = await withEffects();
  await api.put("/files/n", "1");
  await approveAll(
    `const n = Number(await state.readFile({ path: "/n" })); await state.writeFile({ path: "/n", content: String(n + 1) }); await tools.fx_gated({ value: n });`,
  );
  expect([(await api.get("/files/n")).text, effects()]).toEqual(["2", ["gated 1"]]);
});

test("5. chains of calls replay in the order in which they finished", async () => {
  const { api, approve, effects } = await withEffects();
  const paused = await api.execute(`const order = [];
    await Promise.all([90, 0, 40, 10].map(async (ms) => { await tools.fx_slow({ value: ms, ms }); order.push(await tools.fx_free({ value: ms })); }));
    const winner = await Promise.race([tools.fx_slow({ value: "late", ms: 100 }), new Promise((resolve) => setTimeout(resolve, 0, "timer"))]);
    return tools.fx_gated({ value: [order, winner] });`);
  expect(await approve(paused)).toMatchObject({ status: "completed", result: paused.approvals[0].args.value });
  expect(effects()).toHaveLength(10);
});

test("6. an argument that JSON would lose is refused before anyone is asked", async () => {
  const { api, effects } = await withEffects();
  expect(await api.execute("await tools.fx_gated({ value: new Map([['to', 'everyone']]) })")).toMatchObject({
    status: "failed",
    error: { message: expect.stringContaining("input.value is a Map") },
  });
  expect((await api.execute("await tools.fx_mail(JSON.parse('{\"to\":1}'))")).error.code).toBe("invalid_input");
  expect([await api.events("approval.*"), effects()]).toEqual([[], []]);
});

test("7. an effect that a crash cut short is marked unknown, and is not tried again", async () => {
  const { server, api } = await ownServer();
  const { effects, reread } = await withEffects(api, () => new Promise(() => {}));
  const paused = await api.execute("await tools.fx_gated({ value: 1 })");
  const click = () => api.post(`/approvals/${paused.approvals[0].id}/approve`, {}, { "idempotency-key": "k" });
  click().catch(() => {});
  await eventually(effects).toHaveLength(1);
  await server.killSessions();
  expect(await reread(paused)).toMatchObject({
    status: "failed",
    error: { code: "interrupted" },
    calls: [{ status: "unknown" }],
  });
  expect([(await click()).error.code, effects()]).toEqual(["outcome_unknown", ["gated 1"]]);
});

test("8. new code never runs under an old approval", async () => {
  const { api, mock, effects, reread } = await withEffects();
  const paused = await api.execute("await tools.fx_gated({ value: 1 })");
  await api.deploy("fx", effectSource(mock, 2));
  expect((await api.post(`/approvals/${paused.approvals[0].id}/approve`)).error.details.status).toBe("withdrawn");
  expect([(await reread(paused)).status, effects()]).toEqual(["cancelled", []]);
});

test("9. three rollbacks at once revert the workspace once", async () => {
  const { api } = await withEffects();
  await api.put("/files/a", "old");
  const { id } = await api.execute("await state.writeFile({ path: '/a', content: 'new' })");
  const answers = await Promise.all([1, 2, 3].map(() => api.post(`/executions/${id}/rollback`)));
  for (const { body } of answers)
    expect(body.execution).toMatchObject({ status: "rolled_back", calls: [{ status: "reverted" }] });
  expect([(await api.get("/files/a")).text, (await api.events("execution.rolled_back")).length]).toEqual(["old", 1]);
});

test.each(['throw "bad"', "throw new Error()", "throw undefined", 'await Promise.reject("")'])(
  "10. %s is a failure",
  async (code) => {
    const { api } = await withEffects();
    expect(await api.execute(code)).toMatchObject({ status: "failed", error: { message: expect.stringMatching(/./) } });
  },
);

test("11. the clock and randomness survive a pause, and differ between executions", async () => {
  const { api, approve } = await withEffects();
  const code = `const start = Date.now(); await new Promise((resolve) => setTimeout(resolve, 30));
    const key = await codemode.step("key", async () => new Uint8Array(await crypto.subtle.exportKey("raw", await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]))));
    return tools.fx_gated({ value: [Date.now() - start, new Date(), performance.now(), Math.random(), crypto.randomUUID(), [...crypto.getRandomValues(new Uint8Array(4))], [...key]] })`;
  const [a, b] = [await api.execute(code), await api.execute(code)];
  const { value } = a.approvals[0].args;
  expect((await approve(a)).result).toEqual(value);
  expect(value[0]).toBeGreaterThanOrEqual(30);
  expect(value[4]).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/);
  expect(b.approvals[0].args.value[4]).not.toBe(value[4]);
});

test("a replay that does differ stops before the approved effect", async () => {
  const { approveAll, effects } = await withEffects();
  const execution =
    await approveAll(`const key = await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]);
    await tools.fx_gated({ value: await crypto.subtle.exportKey("jwk", key) })`);
  expect([execution.error.code, effects()]).toEqual(["replay_diverged", []]);
});

test("12. large and binary files survive a pause", async () => {
  const { api, approveAll } = await withEffects();
  const bytes = randomBytes(12 * 1024 * 1024);
  await api.put("/files/in", bytes);
  const { id, calls, result } =
    await approveAll(`const content = await state.readFileBytes({ path: "/in" }); const { mtime } = await state.stat({ path: "/in" });
    await state.writeFile({ path: "/text", content: "é".repeat(1 << 20) }); await state.writeJson({ path: "/j", value: { $date: 1 } }); await tools.fx_gated({ value: 1 });
    await Promise.all([1, 2, 3].map((n) => state.writeFileBytes({ path: "/out" + n, content }))); return [mtime instanceof Date, await state.readJson({ path: "/j" })];`);
  expect([result, (await api.get("/files/out3")).bytes.equals(bytes), calls[2].truncated]).toEqual([
    [true, { $date: 1 }],
    true,
    true,
  ]);
  expect((await api.get(`/executions/${id}/calls/3`)).body.call.args.content).toHaveLength(1 << 20);
});

test("timers stand still during a pause, and a call that is not awaited still counts", async () => {
  const { approveAll, effects } = await withEffects();
  const { result } = await approveAll(
    `tools.fx_gated({ value: "loose" }); return Promise.race([tools.fx_gated({ value: "answer" }), new Promise((resolve) => setTimeout(resolve, 5000, "timeout"))])`,
  );
  expect([result, effects().sort()]).toEqual(["answer", ['gated "answer"', 'gated "loose"']]);
});
