// What a session keeps grows with its work, and no faster.
import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { newSession, ownServer } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { DAY_MS, faultyServer } from "./support/faulty.ts";
import { makeFiber } from "./support/fibers.ts";
import { startModel } from "./support/model.ts";

test.each([
  ["append", (n) => `state.appendFile({ path: "/big", content: "line ${n}\\n" })`],
  ["insert", (n) => `state.replaceInFile({ path: "/big", search: "<mark>", replacement: "${n}<mark>" }).then(() => 0)`],
])("executions that %s a few bytes cost about that, and can all be rolled back", async (_, change) => {
  const { api, server } = await ownServer();
  const text = `<mark>${randomBytes(2.5 * 2 ** 20).toString("hex")}`;
  await api.put("/files/big", text);
  const ids = [];
  for (let n = 0; n < 12; n++) ids.push((await api.execute(`await ${change(n)}`)).id);
  let bytes = 0;
  await server.editSessions((db) => {
    // What the journal keeps of results is another matter.
    bytes = db.prepare("SELECT total(length(bytes)) AS n FROM chunks WHERE id IN (SELECT id FROM contents)").get().n;
  });
  expect(bytes).toBeLessThan(text.length + 12 * 256 * 1024);
  for (const id of ids.toReversed())
    expect((await api.post(`/executions/${id}/rollback`)).body.execution.rollback.restored).toEqual(["/big"]);
  expect((await api.get("/files/big")).text === text).toBe(true);
  await api.delete("/files/big");
  expect(server.rows("name = 'contents'")).toEqual([0]);
});

describe("retention", () => {
  const TABLES = ["approvals", "executions", "fibers", "tokens", "turns"];

  /** One ended and one open record of each kind. */
  async function withRecords() {
    const model = await startModel();
    const started = await faultyServer({ ...model.env, WHITTLE_APPROVAL_SECONDS: String(365 * 86_400) });
    const { api, approve } = await withEffects(started.api);
    const paused = await api.execute("return tools.fx_gated({ value: 1 })");
    await approve(await api.execute("return tools.fx_gated({ value: 2 })"));
    await makeFiber(api, { result: 1 });
    await makeFiber(api, {});
    await api.delete(`/tokens/${(await api.as("agent")).tokenId}`);
    await api.as("agent", { ttlSeconds: LIMITS.tokenSeconds });
    for (const message of ["one", "two"]) await api.post("/chat", { message });
    const counts = () =>
      Object.fromEntries(TABLES.map((table) => [table, started.server.rows(`name = '${table}'`)[0]]));
    return { ...started, approve, paused, counts, write: () => api.put("/files/a", "") };
  }
  const each = (count) => Object.fromEntries(TABLES.map((table) => [table, count]));

  test("what ended is dropped after its days, and what is open stays", async () => {
    const { setFaults, counts, write, approve, paused } = await withRecords();
    const passDays = async (days) => {
      for (const hours of [0, 2]) {
        await setFaults({ clockMs: (days + hours / 24) * DAY_MS });
        await write();
      }
    };
    await passDays(29);
    expect(counts()).toEqual(each(2));
    await passDays(31);
    expect(counts()).toEqual(each(1));
    expect(await approve(paused)).toMatchObject({ status: "completed", result: 1 });
  });

  test("a clock that leaps ahead for a moment drops nothing", async () => {
    const { setFaults, counts, write } = await withRecords();
    for (const clockMs of [40 * DAY_MS, 40 * DAY_MS + 5000, 0]) {
      await setFaults({ clockMs });
      await write();
    }
    expect(counts()).toEqual(each(2));
  });

  test("the oldest go once too many have ended, and a long pause does not make one old", async () => {
    const { api, server, counts, write, approve, paused } = await withRecords();
    await server.editSessions((db) => {
      for (const table of TABLES) {
        const columns = db.prepare(`SELECT name FROM pragma_table_info('${table}') WHERE name != 'seq'`).all();
        const names = columns.map(({ name }) => name);
        const values = names.map((name) => (name === "id" || name === "key" ? `${name} || n` : name));
        db.exec(`WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 10050)
          INSERT INTO ${table} (${names}) SELECT ${values} FROM copies, (SELECT * FROM ${table} WHERE ended_at IS NOT NULL ORDER BY ended_at LIMIT 1)`);
      }
    });
    await approve(paused);
    await server.crash();
    await write();
    for (const [table, count] of Object.entries(counts())) {
      expect(count, table).toBeGreaterThanOrEqual(10_000);
      expect(count, table).toBeLessThanOrEqual(10_001);
    }
    expect((await api.get(`/executions/${paused.id}`)).body.execution.result).toBe(1);
  });
});

describe("the shell, past the limit on a call's effects,", async () => {
  const api = newSession();
  const files = LIMITS.hostCalls + 2000;
  await api.execute(`await state.applyEdits({ edits: Array.from({ length: 1000 }, (_, n) => ({ path: "/d/0/" + n, content: "x" })) });
    for (let n = 1; n < ${files / 1000}; n++) await state.copyTree({ src: "/d/0", dest: "/d/" + n });`);

  test("still counts files", async () => {
    expect((await api.post("/shell", { command: "find /d -type f | wc -l" })).body.result.stdout.trim()).toBe(
      String(files),
    );
  });

  test("fails, naming the limit, where it cannot give the whole answer", async () => {
    const { error } = await api.post("/shell", { command: "grep -rl x /d 2>/dev/null | wc -l" });
    expect(error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining(String(LIMITS.hostCalls)) });
  });
});
