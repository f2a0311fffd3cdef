// When a request to another node is sent again. The cluster's trials cannot lose a connection at a chosen moment.
import { expect, test, vi } from "vitest";
import { askNode, heartbeat } from "../src/session/node-watch.ts";

const LEASE_MS = 60_000;
const LOST = new Error("Network connection lost.");

test("a request that had not begun is sent once more, and the first copy can then not begin", async () => {
  const ask = vi.fn().mockRejectedValueOnce(LOST).mockResolvedValue("answer");
  expect(await askNode(LEASE_MS, ask)).toBe("answer");
  const [[firstBeat]] = ask.mock.calls;
  await expect(heartbeat(firstBeat, LEASE_MS)).rejects.toMatchObject({ code: "unavailable" });

  const toADeadNode = vi.fn().mockRejectedValue(LOST);
  await expect(askNode(LEASE_MS, toADeadNode)).rejects.toBe(LOST);
  expect(toADeadNode).toHaveBeenCalledTimes(2);
});

test("one that had begun is not", async () => {
  const ask = vi.fn(async (beat) => {
    using _ = await heartbeat(beat, LEASE_MS);
    throw LOST;
  });
  await expect(askNode(LEASE_MS, ask)).rejects.toBe(LOST);
  expect(ask).toHaveBeenCalledTimes(1);
});

test("a request whose caller has gone or frozen does not begin", async () => {
  for (const beat of [() => Promise.reject(LOST), () => new Promise<boolean>(() => undefined)])
    await expect(heartbeat(beat, 10)).rejects.toMatchObject({ code: "unavailable" });
});
