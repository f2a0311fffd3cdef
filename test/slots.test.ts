import * as fc from "fast-check";
import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { Slots } from "../src/kernel/slots.ts";

const below = (slot?) => ({ slot, signal: new AbortController().signal });

test("top-level calls queue in order, and one that is stopped leaves the queue", async () => {
  const slots = new Slots();
  const held = await Promise.all(
    Array.from({ length: LIMITS.topLevelSlots }, (_, n) => slots.take(`held${n}`, below())),
  );
  const stop = new AbortController();
  const admitted = [];
  for (const [name, taker] of [
    ["a", below()],
    ["stopped", { signal: stop.signal }],
    ["b", below()],
  ] as const)
    void slots.take(name, taker).then((slot) => admitted.push(slot ? name : "nothing"));
  stop.abort();
  await settle();
  expect(admitted).toEqual(["nothing"]);
  for (const slot of held.slice(0, 2)) slot.release();
  await settle();
  expect(admitted).toEqual(["nothing", "a", "b"]);
});

test("the queue's limit counts top-level calls alone", async () => {
  const slots = new Slots();
  const script = await slots.take("script", below());
  for (let n = 0; n < LIMITS.queuedCalls + 10; n++) void slots.take(`own${n}`, below(script));
  for (let n = 0; n < 2; n++) expect(await slots.take(`direct${n}`, below())).toBeDefined();
  for (let n = 0; n < LIMITS.queuedCalls; n++) void slots.take(`queued${n}`, below());
  await expect(slots.take("one too many", below())).rejects.toMatchObject({ code: "limit_exceeded" });
});

test("a call is refused only when every holder waits for one", async () => {
  const slots = new Slots();
  const chain = [];
  for (let n = 0; n < LIMITS.sandboxSlots - 1; n++) chain.push(await slots.take(`link${n}`, below(chain.at(-1))));
  const other = await slots.take("other", below());
  const last = slots.take("last", below(chain.at(-1)));
  await settle();
  other.release();
  await expect(slots.take("one too many", below(await last))).rejects.toMatchObject({ code: "limit_exceeded" });
});

test("random trees of calls all end, within the slots", async () => {
  const { call } = fc.letrec((tie) => ({
    call: fc.record({
      isolate: fc.nat(14),
      turns: fc.nat(3),
      calls: fc.oneof({ maxDepth: 3 }, fc.constant([]), fc.array(tie("call"), { maxLength: 4 })),
    }),
  }));
  let waits = 0;
  await fc.assert(
    fc.property(fc.array(call, { minLength: 4, maxLength: 12 }), async (roots) => {
      const slots = new Slots();
      const running = [];
      async function run({ isolate, turns, calls }, parent?) {
        const slot = await slots
          .take(String(isolate), below(parent))
          .catch(({ code }) => void expect(code).toBe("limit_exceeded"));
        if (!slot) return;
        running.push(isolate);
        expect(new Set(running).size).toBeLessThanOrEqual(LIMITS.sandboxSlots);
        if (new Set(running).size === LIMITS.sandboxSlots) waits++;
        for (let n = 0; n < turns; n++) await settle();
        await Promise.all(calls.map((each) => run(each, slot)));
        running.splice(running.indexOf(isolate), 1);
        slot.release();
      }
      await Promise.all(roots.map((root) => run(root)));
    }),
    { seed: 9, numRuns: 200 },
  );
  expect(waits).toBeGreaterThan(20);
});

test("random trees of calls that share no isolate are never refused", async () => {
  const tree = (depth) => (depth === 0 ? fc.constant([]) : fc.array(tree(depth - 1), { maxLength: 3 }));
  await fc.assert(
    fc.property(fc.array(tree(LIMITS.callDepth), { minLength: 2, maxLength: 8 }), async (roots) => {
      const slots = new Slots();
      let count = 0;
      async function run(calls, parent?) {
        const slot = await slots.take(String(count++), below(parent), { isLong: true, reserves: calls.length > 0 });
        await settle();
        await Promise.all(calls.map((each) => run(each, slot)));
        slot.release();
      }
      await expect(Promise.all(roots.map((root) => run(root)))).resolves.toHaveLength(roots.length);
    }),
    { seed: 9, numRuns: 100 },
  );
});
