// The sections that measure durable calls, against an API on loopback.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { ADMIN_KEY, startServer } from "../test/support/server.ts";
import { SETTINGS } from "./contestants.ts";
import { figures, quantile, race, ratios, timed } from "./measure.ts";
import { request } from "./servers.ts";

const source = (host) => `export const capabilities = { net: ["${host}"] };
export async function run(pages: number, size: number, posts: number, waitMs = 0) {
  let records = 0;
  for (let n = 0; n < pages; n++) {
    records += (await (await fetch("http://${host}/" + size)).json()).length;
    if (waitMs) await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
  for (let n = 0; n < posts; n++) await fetch("http://${host}/0", { method: "POST", body: String(n) });
  return records;
}`;

/** A server with the tool in three sessions: under no rule, under one that denies, and under one that asks. */
async function withApi(work) {
  const record = JSON.stringify({ id: "ord_123456789", amount: 1234, note: "x".repeat(50) });
  const api = http.createServer(({ url }, response) =>
    response.end(
      `[${Array(Number(url.slice(1)))
        .fill(record)
        .join()}]`,
    ),
  );
  await once(api.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(api.address() as { port: number }).port}`;
  const server = await startServer(SETTINGS);
  const under = async (action) => {
    const whittle = (path, body?) => request(`${server.url}/sessions/${action}${path}`, body);
    const requests = action === "none" ? [] : [{ host, when: "request.method == 'POST'", action }];
    const init = {
      method: "PUT",
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
      body: JSON.stringify({ requests }),
    };
    assert.ok((await fetch(`${server.url}/sessions/${action}/policy`, init)).ok);
    await whittle("/extensions", { name: "api", source: source(host) });
    return whittle;
  };
  try {
    await work({ server, plain: await under("none"), ruled: await under("deny"), asking: await under("ask") });
  } finally {
    await server.dispose();
    api.close();
  }
}

/** Calls the tool, and waits until it has paused or ended. */
async function settled(whittle, input) {
  const { executionId } = await whittle("/tools/api_run", input);
  while ((await whittle("/executions?status=running")).executions.length > 0) await sleep(1000);
  return (await whittle(`/executions/${executionId}`)).execution;
}

export const durable = {
  durable: () =>
    withApi(async ({ plain, ruled, asking }) => {
      const oneGet = (whittle) => () => whittle("/tools/api_run", { pages: 1, size: 1, posts: 0 });
      const times = await race("A call with one GET", 200, {
        warm: oneGet(plain),
        "under a rule": oneGet(ruled),
        durable: oneGet(asking),
      });
      ratios["ruledCallVsWarm"] = times["under a rule"] / times.warm;
      ratios["durableCallVsWarm"] = times.durable / times.warm;

      const resume = async (pages, size) => {
        let paused;
        const firstMs = await timed(async () => (paused = await settled(asking, { pages, size, posts: 1 })));
        const approve = () => asking(`/approvals/${paused.approvals[0].id}/approve`, {});
        return [firstMs, await timed(async () => assert.equal((await approve()).execution.result, pages * size))];
      };
      [figures["fiveHundredPagesMs"], figures["fiveHundredPagesReplayMs"]] = await resume(500, 100);
      const replayMs = async (pages) =>
        quantile(
          [await resume(pages, 1), await resume(pages, 1), await resume(pages, 1)].map(([, ms]) => ms),
          0.5,
        );
      const small = await replayMs(999);
      figures["tenThousandRequestsReplayMs"] = await replayMs(9999);
      ratios["durableReplayAtTenTimesSize"] = figures["tenThousandRequestsReplayMs"] / small;

      const { id, approvals } = await settled(asking, { pages: 0, size: 0, posts: 50 });
      let preview;
      figures["previewOfFiftyMs"] = await timed(
        async () => ({ preview } = await asking(`/executions/${id}/preview`, {})),
      );
      const approveAll = () => asking(`/approvals/${approvals[0].id}/approve`, { preview: preview.id });
      figures["approveFiftyMs"] = await timed(async () =>
        assert.equal((await approveAll()).execution.status, "completed"),
      );
    }),

  durableMemory: () =>
    withApi(async ({ server, asking }) => {
      for (const pages of [50, 200]) {
        await server.crash();
        const peaks = { sessions: 0, runner: 0 };
        const sample = () => {
          for (const role of Object.keys(peaks)) peaks[role] = Math.max(peaks[role], server.megabytes(role));
        };
        const sampler = setInterval(sample, 250);
        const { approvals } = await settled(asking, { pages, size: 11_000, posts: 1 });
        assert.equal((await asking(`/approvals/${approvals[0].id}/approve`, {})).execution.status, "completed");
        clearInterval(sampler);
        for (const [role, peak] of Object.entries(peaks)) figures[`${role}PeakMbFor${pages}Pages`] = peak;
      }
    }),

  /** It runs only when it is named. */
  fiveMinutes: () =>
    withApi(async ({ asking }) => {
      const input = { pages: 300, size: 1, posts: 0, waitMs: 1000 };
      figures["fiveMinutesMs"] = await timed(async () => assert.equal((await settled(asking, input)).result, 300));
    }),
};
