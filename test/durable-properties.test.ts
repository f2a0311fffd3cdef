// Promises 5 and 6, for random tools: wherever one pauses or crashes, what leaves is what was approved, once.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Api } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { faultyServer } from "./support/faulty.ts";
import { paySource, withPayments } from "./support/payments.ts";
import { sized } from "./support/sized.ts";

// Each expression's value is fixed, although the order of its parts is not. `p` makes each effect unique.
const { expression } = fc.letrec((tie) => ({
  expression: fc.oneof(
    { maxDepth: 3 },
    {
      weight: 2,
      arbitrary: fc.constantFrom("free", "gated").map((path) => (p) => `post("${path}", run + "${p}", ctx)`),
    },
    fc.constant((p) => `ctx.tools.inner_post({ path: "gated", name: run + "${p}" })`),
    fc.constant((p) => `read("/${p}", ctx)`),
    fc.nat(10).map((ms) => (p) => `new Promise((resolve) => setTimeout(resolve, ${ms}, "${p}"))`),
    fc.constant(() => "ctx.sleep(1)"),
    fc.constant((p) => `ctx.kv.update<number>(run + "${p}", (n = 0) => n + 1)`),
    fc.constant(
      (p) =>
        `ctx.state.appendFile({ path: "/" + run + "${p}", content: "x" }).then(() => ctx.state.readFile({ path: "/" + run + "${p}" }))`,
    ),
    {
      weight: 4,
      arbitrary: fc
        .array(tie("expression") as fc.Arbitrary<any>, { minLength: 2, maxLength: 3 })
        .map((parts) => (p) => `Promise.all([${parts.map((part, n) => part(p + n))}])`),
    },
    {
      weight: 4,
      arbitrary: fc.tuple(tie("expression"), tie("expression")).map(
        ([a, b]: any) =>
          (p) =>
            `${a(`${p}l`)}.then(async (value) => [value, await ${b(`${p}r`)}])`,
      ),
    },
  ),
}));

/** Its body holds all that differs from run to run, and the order in which things have happened. */
const POST = `let order = "";
export const post = (path: string, name: string, ctx: Context) =>
  api(ctx, "POST", "/" + path, { name, at: Date.now(), key: crypto.randomUUID(), order: (order += name) }).then(
    () => name,
    (error) => { if (error.code === "outcome_unknown") return name; throw error; },
  );`;

const tools = fc.tuple(expression, expression).map(
  ([a, b]: any) => `${POST}
    /** @durable */ export const main = async (run: string, ctx: Context): Promise<unknown> =>
      [await ${a("a")}, await post("gated", run + "m", ctx), await ${b("b")}];`,
);

test("random tools, paused in any order and crashed at any commit, match a run that nothing stops", async () => {
  const { server, setFaults } = await faultyServer();
  const { api, mock } = await withPayments({ api: new Api(server.url), handle: ({ url }) => url });
  await api.deploy("inner", paySource(mock, POST));
  const totals = { runs: 0, approvals: 0, crashes: 0 };
  const unknown = async () => (await api.events("effect.unknown")).length;

  /** A request that meets the crash fails, and is simply made again. */
  async function run(asks, choices, commits?) {
    const name = `r${totals.runs++}_`;
    await api.put("/policy", { requests: asks ? [{ host: mock.host, path: "/gated", action: "ask" }] : [] });
    const latest = async () => (await api.get("/executions?limit=1")).body.executions?.[0];
    const [before, unknownBefore, shown] = [await latest(), await unknown(), new Set()];
    await setFaults({ crash: commits === undefined ? null : { session: api.session, commits } });
    await api.call("main_main", { run: name });
    let execution;
    for (let n = 0; !/completed|failed/.test(execution?.status); n++) {
      execution = await latest();
      if (execution?.id === before?.id) execution = void (await api.call("main_main", { run: name }));
      const approval = execution?.approvals[choices[n % choices.length] % execution.approvals.length];
      if (!approval) continue;
      shown.add(approval.args.body);
      await api.post(`/approvals/${approval.id}/approve`);
    }
    totals.crashes = (await setFaults({ crash: null })).crashes;
    totals.approvals += shown.size;
    const posts = mock.requests.filter(({ body }) => body.includes(name));
    if (asks) for (const { url, body } of posts) expect(url === "/free" || shown.has(body), body).toBe(true);
    return {
      outcome: JSON.stringify([execution.status, execution.error, execution.result]).replaceAll(name, ""),
      names: posts.map(({ body }) => JSON.parse(body).name.replace(name, "")).sort(),
      inDoubt: (await unknown()) - unknownBefore,
    };
  }

  await fc.assert(
    fc.property(tools, fc.array(fc.nat(99), { minLength: 6, maxLength: 6 }), async (source, choices) => {
      await api.deploy("main", paySource(mock, source));
      const whole = await run(false, [0]);
      expect(whole.outcome).toContain("completed");
      for (const commits of [undefined, ...choices.slice(0, 4).map((choice) => choice % 30)]) {
        const { outcome, names, inDoubt } = await run(true, choices, commits);
        const where = `after ${commits} commits`;
        expect(outcome, where).toBe(whole.outcome);
        expect(names, where).toEqual(whole.names.filter((name) => names.includes(name)));
        expect(whole.names.length - names.length, where).toBeLessThanOrEqual(inDoubt);
      }
    }),
    { seed: Number(process.env.SEED ?? 14), numRuns: Number(process.env.RUNS ?? sized(12, 4)), endOnFailure: true },
  );
  expect(totals.approvals).toBeGreaterThan(40);
  expect(totals.crashes).toBeGreaterThan(10);
  await verifiedEvents(api);
}, 900_000);
