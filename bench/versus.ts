// The sections that set Whittle against a peer.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { oneProcess, peer, peers, session, thinkSource, withOrders } from "./contestants.ts";
import { figures, race, ratios } from "./measure.ts";
import { request } from "./servers.ts";
import { extension, KERNELS, ORDER } from "./sources.ts";

export const versus = {
  async deploy() {
    const [whittle, inProcess] = [await session("deploy"), await session("deploy", oneProcess)];
    const deployAndCall = (to) => async (n) => {
      await to("/extensions", { name: "orders", source: extension(n) });
      assert.equal((await to("/tools/orders_total", ORDER)).result.revision, n);
    };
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
        whittle: deployAndCall(whittle),
        "one process": deployAndCall(inProcess),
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
      deployVsThinkInProcess: times["one process"] / times.think,
    });
  },

  async call() {
    const [whittle, inProcess] = [await withOrders("call"), await withOrders("call", oneProcess)];
    const times = await race("A warm call", 2000, {
      whittle: () => whittle("/tools/orders_total", ORDER),
      "one process": () => inProcess("/tools/orders_total", ORDER),
      think: () => peer("thinkCall", { tool: "orders_total", input: ORDER }),
      floor: () => peer("floor", {}),
    });
    ratios["callVsThink"] = times.whittle / times.think;
    ratios["callVsThinkInProcess"] = times["one process"] / times.think;
  },

  async execute() {
    const [whittle, inProcess] = [await withOrders("execute"), await withOrders("execute", oneProcess)];
    const each = (code, expected) => ({
      whittle: async (n) =>
        assert.equal((await whittle("/executions", { code: code(n) })).execution.result, expected(n)),
      "one process": async (n) =>
        assert.equal((await inProcess("/executions", { code: code(n) })).execution.result, expected(n)),
      codemode: async (n) => assert.equal((await peer("execute", { code: code(n) })).result, expected(n)),
    });
    const hundred = (call) =>
      each(
        (n) => `async () => { for (let i = 0; i < 100; i++) await ${call}; return ${n}; }`,
        (n) => n,
      );
    const trivial = await race(
      "A trivial execution",
      100,
      each(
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
    for (const [name, times] of Object.entries({ execute: trivial, hundredCalls: tools, hundredWrites: writes })) {
      ratios[`${name}VsCodemode`] = times.whittle / times.codemode;
      ratios[`${name}VsCodemodeInProcess`] = times["one process"] / times.codemode;
    }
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

  async throughput() {
    const sessions = [];
    while (sessions.length < 100) sessions.push(await withOrders(`busy${sessions.length}`));
    const contestants = {
      calls: (n) => sessions[n]("/tools/orders_total", ORDER),
      floor: (n) => request(`${peers.url}/floor/${n}`, {}),
    };
    for (const count of [1, 100]) {
      const done = { calls: 0, floor: 0 };
      // The first of five one-second rounds only warms up.
      for (let round = 0; round < 5; round++) {
        for (const [name, work] of Object.entries(contestants)) {
          const end = performance.now() + 1000;
          let sent = 0;
          const client = async () => {
            while (performance.now() < end) await work(sent++ % count);
          };
          await Promise.all(Array.from({ length: 16 }, client));
          if (round > 0) done[name] += sent / 4;
        }
      }
      for (const name in done) figures[`${name}PerSecondOver${count}`] = done[name];
    }
  },
};
