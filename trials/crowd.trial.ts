import { expect, test } from "vitest";
import { Api, ownServer, withCapabilities } from "../test/support/api.ts";
import { verifiedEvents } from "../test/support/audit.ts";
import { chooser, report } from "./support.ts";
import { sized } from "../test/support/sized.ts";

const [SESSIONS, CLIENTS, SECONDS] = sized([1000, 64, 300], [60, 64, 8]);

/** The same source in every session, so that only the platform keeps them apart. */
const SOURCE = withCapabilities(
  { kv: true },
  `const seen = new Set<string>();
  export async function note(name: string, ctx: Context) {
    seen.add(name);
    await ctx.kv.put(name, 1);
    return [...seen, ...(await ctx.kv.entries()).map(([key]) => key)];
  }`,
);

/** Each gives every session's name that it came across. */
const visits = [
  ...Array(5).fill((api) => api.result("own_note", { name: api.session })),
  async (api) =>
    (await api.put(`/files/${api.session}`, "x")).status < 300
      ? (await api.get("/files")).body.entries.map(({ path }) => path.slice(1))
      : [],
  async (api) => (await api.execute(`return tools.own_note({ name: "${api.session}" })`)).result,
  async (api) => (await api.get("/extensions/own")).body.extension.deployedBy.subject.split(),
];

test(`${SESSIONS} sessions and ${CLIENTS} clients for ${SECONDS} s: no failure, no crossing, and level memory`, async () => {
  const { server } = await ownServer();
  const agents = [];
  const samples = [];
  const together = (work) => Promise.all(Array.from({ length: CLIENTS }, (_, n) => work(chooser(n))));
  let made = 0;
  await together(async () => {
    while (made < SESSIONS) {
      const name = `s${made++}`;
      const agent = await new Api(server.url, name).as("agent", { subject: name });
      await agent.deploy("own", SOURCE);
      agents.push(agent);
    }
  });

  const sampler = setInterval(() => samples.push(server.megabytes()), 1000);
  const [end, times] = [Date.now() + SECONDS * 1000, []];
  await together(async (choose) => {
    while (Date.now() < end) {
      const [agent, start] = [choose.one(agents), performance.now()];
      expect(new Set(await choose.one(visits)(agent))).toEqual(new Set([agent.session]));
      times.push(performance.now() - start);
    }
  }).finally(() => clearInterval(sampler));

  const [firstHalfMb, secondHalfMb] = [samples.slice(0, samples.length / 2), samples.slice(samples.length / 2)].map(
    (half) => Math.round(Math.max(...half)),
  );
  const [medianMs, p99Ms] = [0.5, 0.99].map((q) =>
    Math.round(times.sort((a, b) => a - b)[Math.floor(times.length * q)]),
  );
  report("crowd", {
    visits: times.length,
    medianMs,
    p99Ms,
    firstHalfMb,
    secondHalfMb,
  });
  expect(server.log()).toBe("");
  expect(secondHalfMb).toBeLessThan(1.3 * firstHalfMb + 200);
  for (const { session } of agents) {
    const subjects = (await verifiedEvents(new Api(server.url, session))).map(({ actor }) => actor.subject);
    expect(new Set(subjects)).toEqual(new Set(["admin", session]));
  }
});
