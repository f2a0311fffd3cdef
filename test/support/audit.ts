import { expect } from "vitest";
import { openCheckpoint, verifyChain } from "../../src/client/verify.ts";

/** A session's audit log, once its chain has been verified against a signed checkpoint. */
export async function verifiedEvents(api) {
  const jwks = (await api.root.get("/.well-known/jwks.json")).body;
  const checkpoint = await openCheckpoint((await api.get("/audit/checkpoint")).body.checkpoint, jwks);
  const lines = (await api.get("/audit/export")).text.trimEnd().split("\n");
  expect(await verifyChain(lines, checkpoint)).toMatchObject({ ok: true });
  return lines.map((line) => JSON.parse(line));
}

export const hashes = (events) => events.map(({ hash }) => hash);
