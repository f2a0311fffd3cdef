// Promise 9, on one machine. No test here reads a clock: a neighbour was not held up if it was served while the hog was
// still at work.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { sizesFor, thisMachine } from "../src/serve/sizes.ts";
import { Api, eventually, fixture, ownServer, withCapabilities } from "./support/api.ts";
import { makeFiber } from "./support/fibers.ts";
import { startHeldMock, startMock } from "./support/mock.ts";
import { startServer } from "./support/server.ts";
import { IS_FULL } from "./support/sized.ts";

const SPIN = "export function spin() { for (;;); }";

/** Work that says whether it has ended. */
function started(work) {
  const state = { isOver: false, result: work.finally(() => (state.isOver = true)) };
  return state;
}

/** With one runner kept free, every session starts on the same one. */
async function withNeighbour(env = {}) {
  const { server, api } = await ownServer({ WHITTLE_RUNNERS: "1", ...env });
  const neighbour = new Api(server.url);
  await neighbour.deploy("calm", "export const f = () => 1;");
  await neighbour.result("calm_f");
  /** Has the neighbour call, deploy and execute, once a runner is blocked and before `work` ends. */
  async function servedDuring(work, role = "runner") {
    const before = server.pool(role).length;
    const hog = started(work());
    await eventually(() => server.pool(role).length).toBeGreaterThan(before);
    expect(await neighbour.result("calm_f")).toBe(1);
    await neighbour.deploy("other", "export const f = () => 2;");
    expect((await neighbour.execute("return tools.other_f()")).result).toBe(2);
    expect(hog.isOver).toBe(false);
    return hog.result;
  }
  const restarts = () => server.log().match(/restarting .*/g) ?? [];
  return { server, api, neighbour, servedDuring, restarts };
}

describe("work that the guards cannot stop", () => {
  const pattern = `export const f = (input: { /** @pattern ^(a+)+$ */ text: string }) => 1;`;
  test("a regular expression: its calls share one blame, and it stays suspended until it is redeployed", async () => {
    const { api, neighbour, servedDuring, restarts } = await withNeighbour();
    await api.deploy("regex", fixture("misbehaving/regex"));
    const answers = await servedDuring(() => Promise.all([1, 2, 3].map(() => api.call("regex_run"))));
    for (const { error } of answers)
      expect(error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining("thread") });
    expect((await api.call("regex_run")).error.code).toBe("suspended");
    expect(await api.events("extension.suspended")).toMatchObject([{ data: { extension: "regex", version: 1 } }]);
    expect(await neighbour.events("extension.suspended")).toEqual([]);
    await eventually(restarts).toEqual([expect.stringMatching(/runner 0.*thread.*"extension":"regex"/)]);
    await api.deploy("regex", "export const run = () => 'mended';");
    expect(await api.result("regex_run")).toBe("mended");
  });

  test.runIf(IS_FULL)("a schema's pattern", async () => {
    const { api, servedDuring } = await withNeighbour();
    await api.deploy("strict", pattern);
    const { error } = await servedDuring(() => api.call("strict_f", { text: `${"a".repeat(60)}!` }));
    expect(error.code).toBe("limit_exceeded");
    expect((await api.call("strict_f", { text: "a" })).error.code).toBe("suspended");
  });

  test.runIf(IS_FULL)("a search's pattern, in a cron job, which never runs again", async () => {
    const { api, servedDuring, restarts } = await withNeighbour();
    await api.put("/files/a", `${"a".repeat(60)}!`);
    const code = 'return state.searchFiles({ pattern: "/*", query: "^(a+)+$", options: { regex: true } })';
    const fiber = await makeFiber(api, { code, cron: "0 0 1 1 *", retries: 3 });
    await servedDuring(fiber.execute);
    expect(await fiber.read()).toMatchObject({
      status: "failed",
      runs: 1,
      error: { message: expect.stringContaining("not run again") },
    });
    expect(await api.events("execution.blamed")).toHaveLength(1);
    await eventually(restarts).toHaveLength(1);
    expect((await api.get("/files/a")).status).toBe(200);
  });

  test.runIf(IS_FULL)("one that goes on after its call has timed out", async () => {
    const { api } = await withNeighbour({ WHITTLE_WALL_MS: "1000" });
    await api.deploy("regex", fixture("misbehaving/regex"));
    expect((await api.call("regex_run")).error.message).toContain("time limit of 1000 ms");
    await eventually(() => api.events("extension.suspended")).toHaveLength(1);
  });

  test.runIf(IS_FULL)("a glob", async () => {
    const { api, servedDuring } = await withNeighbour();
    await api.put(`/files/${"a".repeat(200)}`, "");
    const { id, error } = await servedDuring(() =>
      api.execute(`return state.glob({ pattern: "/${"*a".repeat(20)}b" })`),
    );
    expect(error.code).toBe("limit_exceeded");
    expect(await api.events("execution.blamed")).toMatchObject([{ data: { executionId: id } }]);
  });
});

test("five busy loops hold up no neighbour, and cost no restart", async () => {
  const { api, servedDuring, restarts } = await withNeighbour({ WHITTLE_CPU_MS: "1200" });
  await api.deploy("busy", SPIN);
  const answers = await servedDuring(() => Promise.all(Array.from({ length: 5 }, () => api.call("busy_spin"))));
  expect(answers.map(({ error }) => error.code)).toEqual(Array(5).fill("limit_exceeded"));
  expect(restarts()).toEqual([]);
});

test("a call that is already waiting in a runner leaves it when it is blocked", async () => {
  const { api, neighbour } = await withNeighbour({ WHITTLE_CPU_MS: "5000" });
  await api.deploy("busy", SPIN);
  let hog;
  const mock = await startMock(() => {
    if (hog) return 1;
    hog = started(api.call("busy_spin").catch(() => undefined));
    return hog.result;
  });
  await neighbour.deploy(
    "get",
    withCapabilities({ net: [mock.host] }, `export const f = async () => (await fetch("${mock.url}")).json();`),
  );
  expect(await neighbour.result("get_f")).toBe(1);
  expect(hog.isOver).toBe(false);
});

test.runIf(IS_FULL)("a call that cannot move is not lost, and the hog's next calls go elsewhere", async () => {
  const { api, neighbour } = await withNeighbour({ WHITTLE_CPU_MS: "1200", WHITTLE_WALL_MS: "12000" });
  await api.deploy("busy", SPIN);
  const state = { isOver: false, hogs: [] };
  const spin = async () => {
    while (!state.isOver) await api.call("busy_spin");
  };
  const mock = await startMock(() => void state.hogs.push(spin(), spin()));
  const source = `export async function f(ctx: Context) { await fetch("${mock.url}", { method: "POST" });
    for (let n = 0; n < 200; n++) { await ctx.kv.put("at", Date.now()); await new Promise((r) => setTimeout(r, 1)); } return "done"; }`;
  await neighbour.deploy("post", withCapabilities({ net: [mock.host], kv: true }, source));
  const { body } = await neighbour.call("post_f");
  state.isOver = true;
  await Promise.all(state.hogs);
  expect(body).toMatchObject({ result: "done" });
});

test.runIf(IS_FULL)("a small deploy does not wait for another session's large one", async () => {
  const { api, servedDuring, restarts } = await withNeighbour();
  const lines = Array.from(
    { length: 10_000 },
    (_, n) => `const f${n} = (a: number[]) => a.map((x) => ({ x, n: ${n} })).filter(({ x }) => x > ${n});`,
  );
  const source = `${lines.join("\n")}\nexport const f = () => f1([2]).length;`;
  await servedDuring(() => api.deploy("large", source), "builder");
  expect(restarts()).toEqual([]);
});

describe("memory", () => {
  test("a bomb is blamed, and a call that was only waiting is neither blamed nor lost", async () => {
    const { api, neighbour, restarts } = await withNeighbour();
    await api.deploy("memory", fixture("misbehaving/memory"));
    let bomb;
    const mock = await startMock(async () => (await (bomb ??= api.call("memory_run"))).status);
    await neighbour.deploy(
      "get",
      withCapabilities({ net: [mock.host] }, `export const f = async () => (await fetch("${mock.url}")).json();`),
    );
    expect(await neighbour.result("get_f")).toBe(422);
    expect((await api.call("memory_run")).error).toMatchObject({
      code: "suspended",
      message: expect.stringContaining("memory"),
    });
    expect(await neighbour.events("extension.suspended")).toEqual([]);
    await eventually(restarts).toEqual([expect.stringContaining('"extension":"memory"')]);
  });

  const GROW =
    "const all: unknown[] = []; for (;;) { all.push(new Uint8Array(3e6).fill(1)); await new Promise((r) => setTimeout(r, 0)); }";

  test.runIf(IS_FULL)("a bomb that is called several times at once is blamed too", async () => {
    const { api, restarts } = await withNeighbour({ WHITTLE_MEMORY_MB: "400" });
    await api.deploy("grow", `export async function f() { ${GROW} }`);
    const answers = await Promise.all([1, 2, 3].map(() => api.call("grow_f")));
    expect(answers.map(({ error }) => error.code)).toEqual(Array(3).fill("limit_exceeded"));
    await eventually(restarts).toEqual([expect.stringContaining('"extension":"grow"')]);
  });

  test.runIf(IS_FULL)("different bombs of one session, which cannot be told apart, are not started again", async () => {
    const { api, restarts } = await withNeighbour({ WHITTLE_MEMORY_MB: "400" });
    for (const name of ["a", "b"])
      await api.deploy(name, `export async function f() { await new Promise((r) => setTimeout(r, 300)); ${GROW} }`);
    const answers = await Promise.all(["a_f", "b_f"].map((tool) => api.call(tool)));
    expect(answers.map(({ error }) => error.code)).toEqual(Array(2).fill("limit_exceeded"));
    await eventually(restarts).toContainEqual(expect.stringContaining(api.session));
    expect(restarts().length).toBeLessThan(3);
  });

  test("a response that inflates without end is refused, and no one is suspended for it", async () => {
    const { api, restarts } = await withNeighbour();
    const bomb = gzipSync(Buffer.alloc(800 * 2 ** 20), { level: 1 });
    const mock = await startMock((_, response) => response.writeHead(200, { "content-encoding": "gzip" }).end(bomb));
    await api.deploy(
      "get",
      withCapabilities(
        { net: [mock.host] },
        `export const f = async () => (await (await fetch("${mock.url}")).text()).length;`,
      ),
    );
    expect((await api.call("get_f")).error).toMatchObject({
      code: "limit_exceeded",
      message: expect.stringContaining("response.body"),
    });
    expect(restarts()).toEqual([]);
  });

  test("a runner that has grown is replaced with no failed call, and the sessions' process never is", async () => {
    const { server, api, neighbour, restarts } = await withNeighbour({ WHITTLE_MEMORY_MB: "300" });
    const sessions = server.workerd();
    const calling = (async () => {
      while (!restarts().some((line) => line.includes("runner"))) expect(await neighbour.result("calm_f")).toBe(1);
    })();
    for (let n = 0; n < 12; n++) {
      await api.deploy("heavy", `const kept = new Uint8Array(3e7).fill(1); export const f = () => kept[0] + ${n};`);
      expect(await api.result("heavy_f")).toBe(n + 1);
    }
    await calling;
    for (const line of restarts()) expect(line).toMatch(/grown to \d+ MB. No guest is to blame/);
    expect(server.workerd()).toBe(sessions);
  });

  test.runIf(IS_FULL)("a runner that is retiring still serves when there is no other", async () => {
    const { server, api, neighbour } = await withNeighbour({ WHITTLE_MEMORY_MB: "300" });
    const { most } = sizesFor(thisMachine(), { WHITTLE_RUNNERS: "1" }).runner;
    const mock = await startHeldMock();
    const source = `const kept = new Uint8Array(3e8).fill(1); export const f = async () => (await fetch("${mock.url}", { method: "POST" })).status + kept[0];`;
    await api.deploy("heavy", withCapabilities({ net: [mock.host] }, source));
    const held = [];
    while (held.length < most) {
      await eventually(() => server.pool("runner").length).toBeGreaterThan(held.length);
      await sleep(200);
      held.push(api.result("heavy_f"));
      await eventually(() => mock.requests.length).toBe(held.length);
    }
    await sleep(200);
    expect(await neighbour.result("calm_f")).toBe(1);
    mock.release();
    expect(await Promise.all(held)).toEqual(Array(most).fill(201));
  });

  test("an idle isolate is freed, and a script's at once", async () => {
    const { server, api, restarts } = await withNeighbour({ WHITTLE_IDLE_SECONDS: "2" });
    const before = server.megabytes("runner");
    for (let n = 0; n < 10; n++) await api.execute("return new Uint8Array(1e8).fill(1).length");
    await api.deploy(
      "heavy",
      "const kept = new Uint8Array(3e8).fill(1); let n = 0; export const f = () => kept[0] + n++;",
    );
    await api.result("heavy_f");
    expect(server.megabytes("runner")).toBeGreaterThan(before + 250);
    await eventually(() => server.megabytes("runner")).toBeLessThan(before + 150);
    expect(await api.result("heavy_f")).toBe(1);
    expect(restarts()).toEqual([]);
  });

  test("a value that is small as it crosses and huge when written out is refused", async () => {
    const { api } = await withNeighbour();
    const body = `export async function f(ctx: Context) { let value: any = [0]; for (let n = 0; n < 60; n++) value = [value, value];
      await ctx.state.updateJson({ path: "/a", operations: [{ op: "set", path: "a", value }] }); }`;
    await api.deploy("dag", withCapabilities({ state: { write: ["/"] } }, body));
    expect((await api.call("dag_f")).error).toMatchObject({
      code: "limit_exceeded",
      message: expect.stringContaining("Send less"),
    });
  });
});

test.runIf(process.platform === "linux")(
  "runners and builders have no keys, and where Linux allows, no data and no network",
  async () => {
    const { server } = await ownServer({ WHITTLE_MODEL_KEY: "k" });
    const processes = [...server.pool("runner"), ...server.pool("builder")];
    expect(processes.length).toBeGreaterThanOrEqual(4);
    for (const { pid } of processes) {
      expect(fs.readFileSync(`/proc/${pid}/environ`, "utf8")).not.toContain("WHITTLE");
      if (server.wholeLog().includes("does not confine")) continue;
      expect(fs.existsSync(`/proc/${pid}/root${server.data}`)).toBe(false);
      expect(fs.readdirSync(`/proc/${pid}/root`)).not.toContain("etc");
      expect(fs.readFileSync(`/proc/${pid}/status`, "utf8")).toMatch(/CapEff:\s*0+\n/);
      for (const kind of ["net", "pid"])
        expect(fs.readlinkSync(`/proc/${pid}/ns/${kind}`)).not.toBe(fs.readlinkSync(`/proc/self/ns/${kind}`));
    }
  },
);

const NO_NAMESPACES = ["unshare", "-Ur", "sh", "-c", 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "-"];

test.runIf(spawnSync(NO_NAMESPACES[0], [...NO_NAMESPACES.slice(1), "true"]).status === 0)(
  "where Linux refuses to confine them, the server says so and works",
  async () => {
    const server = await startServer({}, { under: NO_NAMESPACES });
    onTestFinished(() => server.dispose());
    expect((await new Api(server.url).execute("return 1")).result).toBe(1);
    expect(server.wholeLog()).toMatch(/^whittle: the OS does not confine the runners \(unshare: .*\)/);
  },
);
