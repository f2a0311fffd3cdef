// Promises 5, 6 and 8, for random programs: wherever one is paused or its session crashes, no effect is repeated.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Api, ownServer } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { effectSource, withEffects } from "./support/executions.ts";
import { faultyServer } from "./support/faulty.ts";
import { makeFiber } from "./support/fibers.ts";
import { sized } from "./support/sized.ts";

// Each expression's value is fixed, although the order of its parts is not. `p` makes each effect unique.
const { expression } = fc.letrec((tie) => ({
  expression: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("a", "b").map((tool) => (p) => `tools.ab_${tool}({ value: "${p}" })`),
    fc.nat(20).map((ms) => (p) => `new Promise((resolve) => setTimeout(resolve, ${ms}, "${p}"))`),
    fc.constant((p) => `tools.ab_a({ value: ["fail", "${p}"] }).catch((error) => error.code)`),
    fc.constant(
      (p) => `state.appendFile({ path: "/${p}", content: "${p}" }).then(() => state.readFile({ path: "/${p}" }))`,
    ),
    fc.constant(
      (p) =>
        `(async (id = Date.now() + "-" + Math.random()) => (await state.writeFile({ path: "/${p}", content: id }), await tools.ab_b({ value: "${p}" }), id === await state.readFile({ path: "/${p}" })))()`,
    ),
    {
      weight: 3,
      arbitrary: fc
        .array(tie("expression") as fc.Arbitrary<any>, { minLength: 2, maxLength: 3 })
        .map((parts) => (p) => `Promise.all([${parts.map((part, n) => part(p + n))}])`),
    },
    {
      weight: 3,
      arbitrary: fc.tuple(tie("expression"), tie("expression")).map(
        ([a, b]: any) =>
          (p) =>
            `${a(`${p}l`)}.then(async (value) => [value, await ${b(`${p}r`)}])`,
      ),
    },
    fc.constant(
      (p) => `Promise.race([tools.ab_a({ value: "${p}x" }), tools.ab_b({ value: "${p}y" })]).then(() => "raced")`,
    ),
  ),
}));
const programs = fc.tuple(expression, expression).map(
  ([a, b]: any) =>
    (p) =>
      `return [await ${a(`${p}a`)}, await ${b(`${p}b`)}];`,
);
const rules = fc.subarray(["ask tools.ab_a", "ask tools.ab_b", "ask state.*"], { minLength: 1 });

async function withTools(url) {
  const session = await withEffects(new Api(url));
  const source = effectSource(session.mock)
    .replace("const free", "const a")
    .replace("/** @approval */ export const gated", "export const b");
  await session.api.deploy("ab", source);
  return session;
}

test("random programs, paused and evicted at random points, match an uninterrupted run", async () => {
  const { server } = await ownServer();
  let pauses = 0;
  let evictions = 0;

  async function run(code, asking, choices) {
    const { api, approve, effects } = await withTools(server.url);
    await api.rules(...asking);
    let execution = await api.execute(code);
    for (let n = 0; execution.status === "paused"; n++, pauses++) {
      const pick = choices[n % choices.length];
      if (pick % 6 === 1 && evictions < 8 && ++evictions) await server.killSessions();
      execution = await approve(execution, {}, pick % execution.approvals.length);
    }
    return { status: execution.status, result: execution.result, effects: effects().sort() };
  }

  await fc.assert(
    fc.property(
      programs,
      rules,
      fc.array(fc.nat(99), { minLength: 8, maxLength: 8 }),
      async (program, asking, choices) => {
        const plain = await run(program(""), [], []);
        expect(plain.status).toBe("completed");
        expect(await run(program(""), asking, choices)).toEqual(plain);
      },
    ),
    { seed: 4, numRuns: sized(20, 10), endOnFailure: true },
  );
  expect(pauses).toBeGreaterThan(20);
  expect(evictions).toBeGreaterThan(3);
}, 180_000);

test("random fibers, crashed at each of their commits in turn, go on or say what is in doubt", async () => {
  const { server, setFaults } = await faultyServer();
  const endings = { resumed: 0, inDoubt: 0 };

  /** Does whatever the fiber waits for, until it ends. A request that meets the crash fails, and is simply made again. */
  async function drive(api, id) {
    for (;;) {
      const { fiber } = (await api.get(`/fibers/${id}`)).body;
      if (/completed|failed|cancelled/.test(fiber?.status)) return fiber;
      const approval = fiber?.status === "paused" && (await api.get("/approvals")).body.approvals?.[0];
      await api.post(approval ? `/approvals/${approval.id}/approve` : `/fibers/${id}/execute`);
    }
  }

  async function crashEverywhere(program, asking) {
    const { api, effects } = await withTools(server.url);
    await api.rules(...asking);
    /** Runs it under a prefix of its own, which is taken out of what it gives. */
    async function run(prefix, commits?) {
      const { id } = await makeFiber(api, { code: program(prefix), retries: 2 });
      const before = await setFaults({ crash: commits === undefined ? null : { session: api.session, commits } });
      const fiber = await drive(api, id);
      const { crashes } = await setFaults({ crash: null });
      const plain = (value) => JSON.stringify(value ?? null).replaceAll(prefix, "");
      const received = effects().filter((effect) => effect.includes(prefix));
      return {
        fiber,
        hasCrashed: crashes > before.crashes,
        result: plain(fiber.result),
        effects: received.map(plain).sort(),
      };
    }

    const whole = await run("whole_");
    expect(whole.fiber.status).toBe("completed");
    for (let commits = 0, hasCrashed = true; hasCrashed; commits++) {
      const crashed = await run(`at${commits}_`, commits);
      const where = `after ${commits} commits of ${program("")}`;
      hasCrashed = crashed.hasCrashed;
      expect(crashed.fiber.runs, where).toBe(1);
      if (crashed.fiber.status === "completed") {
        expect(crashed, where).toMatchObject({ result: whole.result, effects: whole.effects });
        endings.resumed++;
      } else {
        const { execution } = (await api.get(`/executions/${crashed.fiber.executionId}`)).body;
        expect(execution.error.code, where).toBe("interrupted");
        expect(execution.calls, where).toContainEqual(
          expect.objectContaining({ status: "unknown", call: expect.stringMatching(/^tools/) }),
        );
        expect(crashed.effects, where).toEqual(whole.effects.filter((effect) => crashed.effects.includes(effect)));
        endings.inDoubt++;
      }
    }

    const events = await verifiedEvents(api);
    const valuesIn = (type, field) =>
      events.filter((event) => event.type === type).map(({ payload }) => JSON.stringify(payload?.[field]?.value));
    const [invoked, asked] = [valuesIn("tool.invoked", "input"), valuesIn("approval.requested", "args")];
    for (const [path, value] of effects().map((effect) => effect.split(" "))) {
      expect(
        invoked.filter((each) => each === value),
        `the events of ${value}`,
      ).toHaveLength(1);
      if (asking.includes(`ask tools.ab_${path === "free" ? "a" : "b"}`))
        expect(
          asked.filter((each) => each === value),
          `the approvals of ${value}`,
        ).toHaveLength(1);
    }
  }

  await fc.assert(fc.property(programs, rules, crashEverywhere), {
    seed: Number(process.env.SEED ?? 4),
    numRuns: sized(4, 2),
    endOnFailure: true,
  });
  expect(endings.resumed).toBeGreaterThan(25);
  expect(endings.inDoubt).toBeGreaterThan(2);
}, 300_000);
