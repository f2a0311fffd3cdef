// The sections that measure what sessions cost each other. Each has a server of its own.
import assert from "node:assert/strict";
import fs from "node:fs";
import { startServer } from "../test/support/server.ts";
import { SETTINGS, session } from "./contestants.ts";
import { figures, quantile, ratios, timed } from "./measure.ts";
import { extension, ORDER } from "./sources.ts";

const { version: ZOD } = JSON.parse(fs.readFileSync("node_modules/zod/package.json", "utf8"));
const misbehaving = (name) => fs.readFileSync(`sandbox-fixtures/misbehaving/${name}.ts`, "utf8");
const stopped = (work) => assert.rejects(work, /limit_exceeded/);

/** Calls are timed from the start of the disturbance until it has ended and there are this many. */
const LEAST_CALLS = 500;

/** Each readies a session, and gives the work that is to disturb the others. */
const HOGS = {
  async BusyLoops(hog) {
    await hog("/extensions", { name: "loop", source: misbehaving("loop") });
    return () => Promise.all(Array.from({ length: 5 }, () => stopped(hog("/tools/loop_run", {}))));
  },
  async Regex(hog) {
    await hog("/extensions", { name: "regex", source: misbehaving("regex") });
    return () => stopped(hog("/tools/regex_run", {}));
  },
  async MemoryBomb(hog) {
    await hog("/extensions", { name: "memory", source: misbehaving("memory") });
    return () => stopped(hog("/tools/memory_run", {}));
  },
  async FirstBundle(hog) {
    const source = 'import * as z from "zod"; export const f = () => z.string().parse("a");';
    return () => hog("/extensions", { name: "zod", source, dependencies: { zod: ZOD } });
  },
  async Search(hog) {
    const code = `await state.applyEdits({ edits: Array.from({ length: 500 }, (_, n) => ({ path: "/0/" + n, content: "line " + n })) });
      for (let n = 1; n < 100; n++) await state.copyTree({ src: "/0", dest: "/" + n });`;
    assert.equal((await hog("/executions", { code })).execution.status, "completed");
    const search = 'return (await state.searchFiles({ pattern: "/**/*", query: "line 499" })).length';
    return async () => assert.equal((await hog("/executions", { code: search })).execution.result, 100);
  },
};

async function withOrders(server, name) {
  const whittle = await session(name, server);
  await whittle("/extensions", { name: "orders", source: extension(0) });
  const call = () => whittle("/tools/orders_total", ORDER);
  await call();
  return call;
}

export const neighbours = {
  async neighbour() {
    const server = await startServer(SETTINGS);
    const table = {};
    let made = 0;
    for (const [name, ready] of Object.entries<any>(HOGS)) {
      const [idle, during] = [[], []];
      // New sessions are spread over the runners, so whichever the hog gets, it shares it with one of these.
      const calls = [];
      while (calls.length < 2 * server.pool("runner").length) calls.push(await withOrders(server, `calm${made++}`));
      const work = await ready(await session(`hog${made++}`, server, "admin"));
      const next = (times) => timed(calls[times.length % calls.length]).then((time) => times.push(time));
      for (const warmUp = []; warmUp.length < 1000;) await next(warmUp);
      for (let n = 0; n < 300; n++) await next(idle);
      let isOver = false;
      const working = work().finally(() => (isOver = true));
      while (!isOver || during.length < LEAST_CALLS) await next(during);
      await working;
      const row = {
        calls: during.length,
        idle: quantile(idle, 0.5),
        p99: quantile(during, 0.99),
        worst: quantile(during, 1),
      };
      table[name] = Object.fromEntries(Object.entries(row).map(([key, value]) => [key, Number(value.toFixed(1))]));
      figures[`neighbourP99During${name}`] = row.p99 / row.idle;
      figures["neighbourWorstMs"] = Math.max(figures["neighbourWorstMs"] ?? 0, row.worst);
      ratios["neighbourP99VsIdle"] = Math.max(ratios["neighbourP99VsIdle"] ?? 0, row.p99 / row.idle);
    }
    console.log("\nOther sessions' calls, in ms");
    console.table(table);
    await server.dispose();
  },

  async crowd() {
    const server = await startServer(SETTINGS);
    const calls = [];
    const together = (client) => Promise.all(Array.from({ length: 16 }, client));
    let made = 0;
    await together(async () => {
      while (made < 1000) calls.push(await withOrders(server, `s${made++}`));
    });
    const perCall = { 100: [], 1000: [] };
    for (let round = 0; round < 3; round++) {
      for (const count of [1000, 100]) {
        const visit = (times) => {
          let sent = 0;
          return together(async () => {
            while (sent < times) await calls[sent++ % count]();
          });
        };
        // Every one of them is awake before the timing starts.
        await visit(3000);
        perCall[count].push((await timed(() => visit(5000))) / 5000);
        if (count === 1000) figures["crowdMb"] = server.megabytes();
      }
    }
    figures["crowdMsPerCall"] = quantile(perCall[1000], 0.5);
    ratios["crowdVsHundred"] = quantile(perCall[1000], 0.5) / quantile(perCall[100], 0.5);
    await server.dispose();
  },
};
