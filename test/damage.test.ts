// Storage that was changed or lost, and a clock that was wrong.
import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { openCheckpoint, verifyChain } from "../src/client/verify.ts";
import { Api, eventually, ownServer } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { terminal } from "./support/cli.ts";
import { withEffects } from "./support/executions.ts";
import { DAY_MS, faultyServer } from "./support/faulty.ts";
import { makeFiber } from "./support/fibers.ts";

describe("an audit row that is edited in SQLite", () => {
  async function edited(sql) {
    const { api, server } = await ownServer();
    await api.deploy("a", "export const f = (n: number) => n;");
    for (const n of [1, 2]) await api.result("a_f", { n });
    await api.delete("/audit/3/payload");
    await server.editSessions((db) => db.exec(sql));
    return api;
  }

  test("is still found by its extension", async () => {
    const api = await edited("UPDATE audit SET extension = NULL");
    expect((await api.get("/audit?extension=a")).body.events).toHaveLength(3);
  });

  test("is reported if its payload is gone, until the admin owns to that", async () => {
    const api = await edited("UPDATE audit SET payload = NULL WHERE seq = 2");
    const jwks = (await api.root.get("/.well-known/jwks.json")).body;
    const checkpoint = await openCheckpoint((await api.get("/audit/checkpoint")).body.checkpoint, jwks);
    const lines = (await api.get("/audit/export")).text.split("\n");
    expect(await verifyChain(lines, checkpoint)).toMatchObject({
      ok: false,
      seq: 2,
      message: expect.stringContaining("payload"),
    });
    expect(await verifyChain(lines, checkpoint, undefined, { payloads: false })).toMatchObject({ ok: true });
    await api.delete("/audit/2/payload");
    await verifiedEvents(api);
  });
});

describe.each([
  ["garbage", (file) => fs.writeFileSync(file, "garbage ".repeat(2000))],
  ["empty", (file) => fs.writeFileSync(file, "")],
  ["missing", (file) => fs.rmSync(file)],
])("a session whose database is %s", (_, damage) => {
  test("is refused by name, spares the others, and can be deleted", async () => {
    const { server } = await ownServer();
    const [broken, sound] = [new Api(server.url, "broken"), new Api(server.url, "sound")];
    const pause = async (api) => {
      await api.rules("ask state.write");
      await api.execute('await state.writeFile({ path: "/a", content: "" })');
    };
    await pause(broken);
    const [file] = server.sessionFiles();
    await pause(sound);
    await server.end();
    for (const ending of ["-wal", "-shm"]) fs.rmSync(file + ending, { force: true });
    damage(file);
    await server.crash();

    for (const { error } of [await broken.get("/policy"), await broken.put("/files/a", "")])
      expect(error).toMatchObject({ code: "storage_damaged", message: expect.stringContaining('"broken"') });
    expect((await sound.root.get("/inbox")).body).toMatchObject({
      approvals: [{ session: "sound" }],
      unavailable: [{ session: "broken" }],
    });
    const listed = await terminal(sound.root).whittle("approvals");
    expect(listed).toMatchObject({
      out: expect.stringContaining("sound"),
      err: expect.stringContaining('What waits in "broken" is not shown'),
    });
    expect((await broken.delete("")).status).toBe(204);
    expect((await sound.root.get("/sessions")).body.sessions).toMatchObject([{ name: "sound" }]);
    expect((await broken.put("/files/a", "")).status).toBe(204);
  });
});

describe("after the clock was 40 days ahead", () => {
  test("events have the right time again, and time filters find both", async () => {
    const { api, setFaults } = await faultyServer();
    const agent = await api.as("agent", { ttlSeconds: 100 * 86_400 });
    await setFaults({ clockMs: 40 * DAY_MS });
    await agent.put("/files/ahead", "");
    await setFaults({ clockMs: 0 });
    expect((await agent.put("/files/after", "")).status).toBe(204);
    const tomorrow = new Date(Date.now() + DAY_MS).toISOString();
    const paths = async (query) =>
      (await api.get(`/audit?type=file.*&${query}`)).body.events.map(({ data }) => data.path);
    expect(await paths(`until=${tomorrow}`)).toEqual(["/after"]);
    expect(await paths(`since=${tomorrow}`)).toEqual(["/ahead"]);
    expect((await api.get("/audit/activity")).body.total).toBe((await verifiedEvents(api)).length);
  });

  test.each(["admin", "agent"])("the %s's cron goes on, with no request to wake it", async (role) => {
    const { api, setFaults } = await faultyServer();
    const { effects } = await withEffects(api);
    const creator = role === "admin" ? api : await api.as(role);
    await makeFiber(creator, { tool: "fx_free", input: { value: 1 }, cron: "* * * * * *" });
    await eventually(() => effects().length).toBeGreaterThan(0);
    await setFaults({ clockMs: 40 * DAY_MS });
    await eventually(async () => Date.parse((await api.events()).at(-1).at)).toBeGreaterThan(Date.now() + DAY_MS);
    await setFaults({ clockMs: 0 });
    const before = effects().length;
    await eventually(() => effects().length).toBeGreaterThan(before + 2);
  });

  test("an approval that was asked for then does not wait 40 days longer", async () => {
    const { api, setFaults } = await faultyServer();
    await withEffects(api);
    await setFaults({ clockMs: 40 * DAY_MS });
    const { id } = (await api.call("fx_gated", { value: 1 })).body.approval;
    await setFaults({ clockMs: 0 });
    const { approval } = (await api.get(`/approvals/${id}`)).body;
    expect(approval.status).toBe("pending");
    expect(Date.parse(approval.expiresAt)).toBeLessThan(Date.now() + 2 * DAY_MS);
  });

  test.each([1, -1])("a session whose clock differs from the main Worker's still answers (%i)", async (sign) => {
    const { api, setFaults } = await faultyServer();
    await setFaults({ sessionSkewMs: sign * 40 * DAY_MS });
    expect((await api.get("/policy")).status).toBe(200);
  });
});
