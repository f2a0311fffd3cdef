// The sections that measure Whittle by itself: growth, starting and memory.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "../test/support/server.ts";
import { server, session, SETTINGS, withOrders } from "./contestants.ts";
import { figures, quantile, race, ratios, timed } from "./measure.ts";
import { request, startPeers } from "./servers.ts";
import { extension, ORDER } from "./sources.ts";

const { version: ZOD } = JSON.parse(fs.readFileSync("node_modules/zod/package.json", "utf8"));

export const alone = {
  async replay() {
    const whittle = await session("replay");
    await whittle("/extensions", { name: "ask", source: "/** @approval */ export const f = () => 1;" });
    const resuming = async (calls) => {
      const code = `for (let i = 0; i < ${calls}; i++) await state.exists({ path: "/" + i }); return tools.ask_f();`;
      const paused = [];
      while (paused.length < 10) paused.push((await whittle("/executions", { code })).execution.approvals[0].id);
      return async () =>
        assert.equal(
          (await request(`${server.url}/sessions/replay/approvals/${paused.pop()}/approve`, {})).execution.result,
          1,
        );
    };
    const times = await race("Resuming after a pause", 8, {
      "100 calls": await resuming(100),
      "1,000 calls": await resuming(1000),
    });
    ratios["replayAtTenTimesSize"] = times["1,000 calls"] / times["100 calls"];
  },

  async dependencies() {
    const whittle = await session("dependencies");
    const withZod = (n) =>
      `${extension(n)}import * as z from "zod"; export const isMail = (text: string) => z.email().safeParse(text).success;`;
    const deployZod = (n) => whittle("/extensions", { name: "zod", source: withZod(n), dependencies: { zod: ZOD } });
    figures["firstDeployWithZodMs"] = await timed(() => deployZod(-1));
    const times = await race("A redeploy", 40, {
      plain: (n) => whittle("/extensions", { name: "plain", source: extension(n) }),
      "with zod": deployZod,
    });
    assert.equal((await whittle("/tools/zod_isMail", { text: "a@example.com" })).result, true);
    ratios["redeployWithDependencies"] = times["with zod"] / times.plain;
  },

  async size() {
    const grown = async (name, extensions, events) => {
      const whittle = await withOrders(name);
      const source =
        'export const capabilities = { kv: true }; export async function f(ctx: import("whittle").Context) { for (let i = 0; i < 10; i++) await Promise.all(Array.from({ length: 500 }, () => ctx.kv.get("k"))); }';
      for (let n = 1; n < extensions; n++)
        await whittle("/extensions", { name: `e${n}`, source: n === 1 ? source : extension(n) });
      for (let n = 0; n < events; n += 5000) await whittle("/tools/e1_f", {});
      return () => whittle("/tools/orders_total", ORDER);
    };
    const times = await race("A call, by the size of its session", 1000, {
      small: await grown("small", 20, 10_000),
      large: await grown("large", 200, 100_000),
    });
    ratios["callAtTenTimesSize"] = times.large / times.small;
  },

  async start() {
    const own = await startServer(SETTINGS);
    const deploy = (n) => request(`${own.url}/extensions`, { name: "orders", source: extension(n) });
    const times = {
      startToHealthyMs: [],
      firstCallAfterStartMs: [],
      firstDeployAtOnceMs: [],
      firstDeployTwoSecondsLaterMs: [],
    };
    await deploy(0);
    for (let n = 1; n <= 5; n++) {
      await own.end();
      times.startToHealthyMs.push(await timed(() => own.crash()));
      times.firstCallAfterStartMs.push(await timed(() => request(`${own.url}/tools/orders_total`, ORDER)));
      times.firstDeployAtOnceMs.push(await timed(() => deploy(n)));
      await own.crash();
      await sleep(2000);
      times.firstDeployTwoSecondsLaterMs.push(await timed(() => deploy(-n)));
    }
    for (const [name, list] of Object.entries(times)) figures[name] = quantile(list, 0.5);
    await own.dispose();
  },

  async wake() {
    const own = await startServer(SETTINGS);
    const inEach = async (path, body?) => {
      const [times, before] = [[], own.megabytes()];
      for (let n = 1; n <= 200; n++) times.push(await timed(() => request(`${own.url}/sessions/s${n}${path}`, body)));
      return [quantile(times, 0.5), (own.megabytes() - before) / 200];
    };
    await inEach("/extensions", { name: "orders", source: extension(0) });
    await own.crash();
    // So that the compiler's own start is over.
    await sleep(4000);
    [figures["wakeSessionMs"], figures["awakeSessionMb"]] = await inEach("/tools");
    [figures["startExtensionMs"], figures["startedExtensionMb"]] = await inEach("/tools/orders_total", ORDER);
    await own.dispose();
  },

  async heap() {
    const inspected = await startPeers(true);
    const samples = [];
    for (let n = 1; n <= 500; n++) {
      assert.ok((await request(`${inspected.url}/compile`, { files: { "index.ts": extension(n) }, tools: {} })).ok);
      if (n % 10 === 0) samples.push(await inspected.heapMegabytes("compiler"));
    }
    // The heap is not collected before a reading, so the highest includes garbage and the lowest is close to what is live.
    Object.assign(figures, {
      compilerHeapHighestMb: Math.max(...samples),
      compilerHeapLowestOfLast200Mb: Math.min(...samples.slice(-20)),
    });
    const file = execFileSync("npm", ["pack", "--ignore-scripts", "--loglevel=error", `zod@${ZOD}`], {
      cwd: inspected.folder,
      encoding: "utf8",
    });
    const id = `zod@${ZOD}`;
    const lock = { requested: {}, root: { zod: id }, packages: { [id]: { integrity: "", dependencies: {} } } };
    const tarball = fs.readFileSync(`${inspected.folder}/${file.trim()}`, "base64");
    for (let n = 0; n < 5; n++) {
      const { ok } = await request(`${inspected.url}/bundle`, {
        lock,
        builds: "node",
        specifiers: ["zod"],
        id,
        tarball,
      });
      assert.ok(ok);
      figures["bundlerHighestMb"] = Math.max(
        figures["bundlerHighestMb"] ?? 0,
        await inspected.heapMegabytes("bundler"),
      );
    }
    await inspected.dispose();
  },

  /** Minutes long, so it runs only when it is named. */
  async soak() {
    const whittle = await session("soak");
    figures["soakPeakMb"] = 0;
    for (let n = 0; n < 5000; n++) {
      await whittle("/extensions", { name: "orders", source: extension(n) });
      assert.equal((await whittle("/tools/orders_total", ORDER)).result.revision, n);
      if (n % 10 === 0) figures["soakPeakMb"] = Math.max(figures["soakPeakMb"], server.megabytes());
    }
  },
};
