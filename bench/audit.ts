// The section that asks questions of a million audit events, all of them written by real calls.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { ADMIN_KEY, startServer } from "../test/support/server.ts";
import { SETTINGS } from "./contestants.ts";
import { figures, race, timed } from "./measure.ts";
import { request } from "./servers.ts";

const source = (host) => `import type { Context } from "whittle";
export const capabilities = { net: ["${host}"], kv: true, state: { write: ["/out"] } };
export async function run(round: number, ctx: Context) {
  for (let n = 0; n < 5000; n++) {
    if (n % 250 === 0) await (await fetch("http://${host}/" + round)).text();
    else if (n % 50 === 0) await ctx.state.writeFile({ path: "/out/" + round + "/" + n, content: "x" });
    else await ctx.kv.get("key" + n);
  }
}`;

const QUESTIONS = {
  auditSummaryMs: "/summary",
  auditSummaryOfOneMs: "/summary?extension=busy1",
  auditChartMs: "/activity",
  auditRareFileMs: "?order=newest&path=/out/0/50",
  auditDenialsMs: "?order=newest&type=*.denied,*.refused",
  auditSearchMs: "?order=newest&search=nothing-has-this",
};

export const audit = {
  async millionEvents() {
    const api = http.createServer((_, response) => response.end("ok"));
    await once(api.listen(0, "127.0.0.1"), "listening");
    const host = `127.0.0.1:${(api.address() as { port: number }).port}`;
    const server = await startServer(SETTINGS);
    const post = (path, body) => request(`${server.url}/sessions/${path}`, body);
    const ask = async (query) => {
      const response = await fetch(`${server.url}/sessions/big/audit${query}`, {
        headers: { authorization: `Bearer ${ADMIN_KEY}` },
      });
      assert.ok(response.ok);
      return response.json();
    };
    try {
      for (const n of [0, 1, 2, 3]) await post("big/extensions", { name: `busy${n}`, source: source(host) });
      for (let round = 0; round < 200; round++) await post(`big/tools/busy${round % 4}_run`, { round });
      const whole = await ask("/summary");
      assert.ok(whole.events > 1_000_000);
      assert.equal(whole.hosts[0].count, 4000);

      const contestants = Object.entries(QUESTIONS).map(([name, query]) => [name, () => ask(query)]);
      Object.assign(figures, await race("Questions about a million events", 5, Object.fromEntries(contestants)));

      await post("other/extensions", { name: "x", source: "export const f = () => 1;" });
      await post("other/tools/x_f", {});
      let isSearching = true;
      const searching = ask(QUESTIONS.auditSearchMs).finally(() => (isSearching = false));
      const times = [];
      while (isSearching) times.push(await timed(() => post("other/tools/x_f", {})));
      await searching;
      figures["auditNeighbourWorstMs"] = Math.max(...times);

      // As a log from before format 6 is.
      await server.editSessions((db) => db.exec("DELETE FROM audit_tallies"));
      figures["auditFirstSummaryMs"] = await timed(async () => assert.deepEqual(await ask("/summary"), whole));
    } finally {
      await server.dispose();
      api.close();
    }
  },
};
