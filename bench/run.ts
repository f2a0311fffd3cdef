// Whittle, as shipped, against its peers: same workerd, over HTTP, interleaved. docs/performance.md has the method.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { transformSync } from "esbuild";
import { startServer } from "../test/support/server.ts";
import { request, startPeers, workerdMegabytes } from "./servers.ts";
import { extension, KERNELS, ORDER } from "./sources.ts";

const { values: flags } = parseArgs({ options: { json: { type: "boolean" }, only: { type: "string" } } });
const ratios = {};
const figures = {};
const quantile = (times, q) =>
  times.toSorted((a, b) => a - b)[Math.min(times.length - 1, Math.floor(times.length * q))];
const timed = async (work) => {
  const start = performance.now();
  await work();
  return performance.now() - start;
};

/** Runs the contestants in turn, round after round, and gives each one's median. */
async function race(title, rounds, contestants, warmUp = Math.ceil(rounds / 4)) {
  const times = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  for (let round = -warmUp; round < rounds; round++) {
    for (const [name, work] of Object.entries<any>(contestants)) {
      const time = await timed(() => work(round + warmUp));
      if (round >= 0) times[name].push(time);
    }
  }
  console.log(`\n${title}`);
  for (const [name, list] of Object.entries(times)) {
    console.log(
      `  ${name.padEnd(14)} median ${quantile(list, 0.5).toFixed(2).padStart(8)} ms   p99 ${quantile(list, 0.99).toFixed(2).padStart(8)} ms`,
    );
  }
  return Object.fromEntries(Object.entries(times).map(([name, list]) => [name, quantile(list, 0.5)]));
}

// One client at full speed is past a token's usual rate. The limiter still runs.
const SETTINGS = { WHITTLE_RATE_LIMIT: "100000" };
const [server, peers] = [await startServer(SETTINGS), await startPeers()];
const peer = (action, body) => request(`${peers.url}/${action}`, body);

async function session(name) {
  const { token } = await request(`${server.url}/sessions/${name}/tokens`, { role: "agent" });
  return (path, body?) => request(server.url + path, body, token);
}

const thinkSource = (n) => {
  const body = transformSync(extension(n).replaceAll("export ", ""), { loader: "ts" }).code;
  return `(() => { ${body}; return { tools: { total: { execute: total }, merge: { execute: merge }, receipt: { execute: receipt } } }; })()`;
};

async function withOrders(name) {
  const whittle = await session(name);
  await whittle("/extensions", { name: "orders", source: extension(0) });
  await peer("thinkDeploy", { name: "orders", source: thinkSource(0) });
  return whittle;
}

const sections = {
  async deploy() {
    const whittle = await session("deploy");
    const native = (name) => fs.globSync(`bench/node_modules/${name}`)[0];
    const [tsc, esbuild, file] = [
      native("@typescript/typescript-*/lib/tsc"),
      native("@esbuild/*/bin/esbuild"),
      `${peers.folder}/index.ts`,
    ];
    const forThink = Array.from({ length: 200 }, (_, n) => thinkSource(n));
    const times = await race(
      "Source to first result, 50 lines",
      60,
      {
        async whittle(n) {
          await whittle("/extensions", { name: "orders", source: extension(n) });
          assert.equal((await whittle("/tools/orders_total", ORDER)).result.revision, n);
        },
        async toolchain(n) {
          fs.writeFileSync(file, extension(n));
          execFileSync(
            fs.realpathSync(tsc),
            ["--noEmit", "--strict", "--skipLibCheck", "--target", "es2025", "--lib", "es2025,webworker", file],
            { cwd: peers.folder },
          );
          const code = execFileSync(esbuild, ["--bundle", "--format=esm", file], { encoding: "utf8" });
          assert.equal(
            (
              await peer("load", {
                code: `${code}\nexport default { fetch: () => Response.json(total(${JSON.stringify(ORDER)})) };`.replace(
                  /export \{[^}]*\};/,
                  "",
                ),
              })
            ).revision,
            n,
          );
        },
        async think(n) {
          await peer("thinkDeploy", { name: "orders", source: forThink[n] });
          assert.equal((await peer("thinkCall", { tool: "orders_total", input: ORDER })).revision, n);
        },
      },
      40,
    );
    Object.assign(ratios, {
      deployVsToolchain: times.whittle / times.toolchain,
      deployVsThink: times.whittle / times.think,
    });
  },

  async call() {
    const whittle = await withOrders("call");
    const times = await race("A warm call", 2000, {
      whittle: () => whittle("/tools/orders_total", ORDER),
      think: () => peer("thinkCall", { tool: "orders_total", input: ORDER }),
      floor: () => peer("floor", {}),
    });
    ratios["callVsThink"] = times.whittle / times.think;
  },

  async execute() {
    const whittle = await withOrders("execute");
    const both = (code, expected) => ({
      whittle: async (n) =>
        assert.equal((await whittle("/executions", { code: code(n) })).execution.result, expected(n)),
      codemode: async (n) => assert.equal((await peer("execute", { code: code(n) })).result, expected(n)),
    });
    const hundred = (call) =>
      both(
        (n) => `async () => { for (let i = 0; i < 100; i++) await ${call}; return ${n}; }`,
        (n) => n,
      );
    const trivial = await race(
      "A trivial execution",
      100,
      both(
        (n) => `async () => ${n} + 1`,
        (n) => n + 1,
      ),
    );
    const tools = await race(
      "An execution of 100 tool calls",
      16,
      hundred(`tools.orders_total(${JSON.stringify(ORDER)})`),
    );
    const writes = await race(
      "An execution of 100 file writes",
      16,
      hundred('state.writeFile({ path: "/f" + i, content: "x" })'),
    );
    Object.assign(ratios, {
      executeVsCodemode: trivial.whittle / trivial.codemode,
      hundredCallsVsCodemode: tools.whittle / tools.codemode,
      hundredWritesVsCodemode: writes.whittle / writes.codemode,
    });
  },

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

  async guards() {
    const whittle = await session("guards");
    await whittle("/extensions", { name: "k", source: KERNELS });
    const names = [...KERNELS.matchAll(/export function (\w+)/g)].map(([, name]) => name);
    await peer("load", {
      code: `${KERNELS.replaceAll("export ", "")}\nexport default { fetch: (r) => Response.json({ ${names} }[new URL(r.url).search.slice(1)]?.() ?? 0) };`,
    });
    for (const name of names) {
      const times = await race(`Guards: ${name}`, 16, {
        guarded: () => whittle(`/tools/k_${name}`, {}),
        bare: () => peer("again", { query: name }),
      });
      ratios[`guardsOn${name[0].toUpperCase()}${name.slice(1)}`] = times.guarded / times.bare;
    }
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

  async heap() {
    const inspected = await startPeers(true);
    const samples = [];
    for (let n = 1; n <= 500; n++) {
      assert.ok((await request(`${inspected.url}/compile`, { files: { "index.ts": extension(n) }, tools: {} })).ok);
      if (n % 10 === 0) samples.push(await inspected.compilerHeapMegabytes());
    }
    // The heap is not collected before a reading, so the highest includes garbage and the lowest is close to what is live.
    Object.assign(figures, {
      compilerHeapHighestMb: Math.max(...samples),
      compilerHeapLowestOfLast200Mb: Math.min(...samples.slice(-20)),
    });
    await inspected.dispose();
  },

  /** Minutes long, so it runs only when it is named. */
  async soak() {
    const whittle = await session("soak");
    figures["soakPeakMb"] = 0;
    for (let n = 0; n < 5000; n++) {
      await whittle("/extensions", { name: "orders", source: extension(n) });
      assert.equal((await whittle("/tools/orders_total", ORDER)).result.revision, n);
      if (n % 10 === 0)
        figures["soakPeakMb"] = Math.max(
          figures["soakPeakMb"],
          await Promise.try(workerdMegabytes, server).catch(() => 0),
        );
    }
  },
};

try {
  for (const name of flags.only?.split(",") ?? Object.keys(sections).filter((each) => each !== "soak"))
    await sections[name]();
} finally {
  await Promise.all([server.dispose(), peers.dispose()]);
}
console.log();
for (const [name, value] of Object.entries<number>({ ...ratios, ...figures }))
  console.log(`${name.padEnd(32)} ${value.toFixed(2)}`);
if (flags.json) console.log(JSON.stringify({ ratios, figures }));
process.exit(0);
