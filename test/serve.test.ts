import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { sizesFor } from "../src/serve/sizes.ts";
import { isRoutine } from "../src/serve/workerd-log.ts";
import { Api, eventually, ownServer } from "./support/api.ts";
import { startMock } from "./support/mock.ts";
import { scratchFolder, startServer } from "./support/server.ts";

const childrenOf = (pid) =>
  execFileSync("pgrep", ["-P", String(pid)], { encoding: "utf8" })
    .trim()
    .split("\n");
const isRunning = (pid) => /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout);

test("the admin key is made once, kept private, and opens the default session", async () => {
  const { server } = await ownServer({ WHITTLE_ADMIN_KEY: "" });
  const { adminKey } = server;
  await server.crash();
  expect([server.adminKey, fs.statSync(`${server.data}/admin-key`).mode & 0o077]).toEqual([adminKey, 0]);
  await new Api(server.url, null, adminKey).deploy("a", "export const f = () => 1;");
  expect(await new Api(server.url, "default", adminKey).result("a_f")).toBe(1);
});

test("a held data folder, a busy port and a bad setting are refused with the cure", async () => {
  const [{ server, api }, mock, data] = [await ownServer(), await startMock(), scratchFolder()];
  onTestFinished(() => fs.rmSync(data, { recursive: true }));
  await expect(startServer({}, { data: server.data })).rejects.toThrow(/in use by another server.*--data/);
  await expect(startServer({}, { data, port: Number(new URL(mock.url).port) })).rejects.toThrow(
    /already in use.*--port/,
  );
  await expect(startServer({ WHITTLE_CPU_MS: "3s" }, { data })).rejects.toThrow(
    "WHITTLE_CPU_MS must be a positive number",
  );
  expect((await api.get("/tools")).status).toBe(200);
});

test.each(["SIGTERM", "SIGKILL"])("no child is left after %s", async (signal) => {
  const { server } = await ownServer();
  const children = [...childrenOf(server.pid), ...server.pool("runner").map(({ pid }) => String(pid))];
  expect(children.filter(isRunning).length).toBeGreaterThan(0);
  await server.end(signal);
  await eventually(() => children.filter(isRunning)).toEqual([]);
});

test("a sessions' process that dies is replaced on the same port, and no guest is blamed", async () => {
  const { server, api } = await ownServer();
  await api.deploy("a", "export const f = () => 1;");
  await api.result("a_f");
  await server.killSessions();
  expect((await api.get("/extensions/a")).body.extension.suspended).toBeUndefined();
  expect(await api.result("a_f")).toBe(1);
});

test("a culprit that an earlier release left on file is suspended at the start", async () => {
  const { server, api } = await ownServer();
  const { digest } = await api.deploy("a", "export const f = () => 1;");
  const suspect = { kind: "extension", session: api.session, extension: "a", version: 1, digest };
  fs.writeFileSync(`${server.data}/incidents.json`, JSON.stringify([{ suspect, reason: "It hung." }]));
  await server.crash();
  expect((await api.call("a_f")).error).toMatchObject({
    code: "suspended",
    message: expect.stringContaining("It hung."),
  });
});

test.each([
  [{ cores: 1, bytes: 2 ** 30 }, 2, 3, 400],
  [{ cores: 2, bytes: 24 * 2 ** 30 }, 2, 10, 3072],
  [{ cores: 16, bytes: 4 * 2 ** 30 }, 4, 6, 400],
  [{ cores: 16, bytes: 64 * 2 ** 30 }, 16, 24, 1820],
])("a machine of %j keeps %i runners free, of up to %i, each of %i MB", (machine, free, most, megabytes) => {
  expect(sizesFor(machine, {})).toMatchObject({ runner: { free, most }, retireBytes: megabytes * 2 ** 20 });
});

test.each([
  ["workerd/io/actor-sqlite.c++:1032: warning: NOSENTRY SQLite alarm handler canceled.; scheduledTime = 1", true],
  [
    "workerd/io/actor-sqlite.c++:1011: warning: NOSENTRY SQLite alarm handler canceled with requestScheduledAlarm.",
    true,
  ],
  [
    "workerd/io/actor-sqlite.c++:990: warning: NOSENTRY SQLite alarm overdue, running despite AlarmManager mismatch",
    true,
  ],
  ["workerd/jsg/util.c++:331: error: e = workerd/util/sqlite.c++:926: failed: SQLite failed: SQLITE_NOTADB", false],
  ["workerd/io/worker.c++:12: error: NOSENTRY output lock broke during alarm execution", false],
  ["TypeError: Cannot read properties of undefined", false],
])("workerd's line %s is kept out of the log: %s", (line, expected) => expect(isRoutine(line)).toBe(expected));
