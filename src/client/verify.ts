// Checks an export of the audit log with no help from the server that wrote it.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import canonicalize from "canonicalize";
import type { JSONWebKeySet } from "jose";
import { type Claims, createVerifier } from "../../capabilities/jwt.ts";
import { ACCOUNT } from "../contract/names.ts";
import type { AccountEvent } from "../contract/operations/account.ts";
import type { AuditEvent } from "../contract/shapes.ts";

export type Checkpoint = Claims["checkpoint"];

export type Verdict =
  | { ok: true; events: number; /** Events up to this one are covered by the checkpoint's signature. */ signed: number }
  | { ok: false; problem: "changed" | "missing" | "reordered" | "rewritten"; seq: number; message: string };

const digest = (value: unknown): string => bytesToHex(sha256(utf8ToBytes(canonicalize(value) ?? "null")));

/** Rejects unless one of the keys signed it as a checkpoint. */
export function openCheckpoint(jwt: string, jwks: object): Promise<Checkpoint> {
  return createVerifier(jwks as JSONWebKeySet)("checkpoint", jwt.trim());
}

/** A line of the account's export also says whose `chain` it is in. That is not hashed. */
function parse(line: string): (AuditEvent & { whole: boolean; chain?: string }) | undefined {
  try {
    const { hash, payload, ...rest } = JSON.parse(line) as AuditEvent | AccountEvent;
    const { session, position: _, ...own } = rest as AccountEvent;
    const isAccounts = "position" in rest;
    const hashed = isAccounts ? own : rest;
    const whole = digest(hashed) === hash && (payload === undefined || digest(payload) === hashed.data.payloadDigest);
    return { ...hashed, hash, payload, whole, chain: isAccounts ? (session ?? ACCOUNT) : undefined };
  } catch {
    return undefined;
  }
}

/** Names the first event that is not as it was written. `payloads: false` is for an export that leaves them all out. */
export async function verifyChain(
  lines: AsyncIterable<string>,
  checkpoint: Checkpoint,
  onProgress?: (seq: number) => void | Promise<void>,
  { payloads = true } = {},
): Promise<Verdict> {
  const fault = (problem: Extract<Verdict, { ok: false }>["problem"], seq: number, message: string): Verdict => ({
    ok: false,
    problem,
    seq,
    message,
  });
  let seq = 1;
  let hash = null as string | null;
  let skipped = false;
  /** Events whose payload is gone, with no word of that so far. */
  const withoutPayload = new Set<number>();
  for await (const line of lines) {
    if (line.trim() === "") continue;
    const event = parse(line);
    if (event?.chain !== undefined && event.chain !== checkpoint.session) continue;
    if (skipped) {
      if (event?.seq === seq) return fault("reordered", seq, `Event ${seq} is out of order.`);
      continue;
    }
    if (!event?.whole) return fault("changed", seq, `Event ${seq} was changed: it does not match its hash.`);
    if (event.seq < seq)
      return fault("reordered", event.seq, `Event ${event.seq} stands a second time, where event ${seq} should be.`);
    skipped = event.seq > seq;
    if (skipped) continue;
    if (event.prev !== hash) {
      const before = Math.max(1, seq - 1);
      return fault(
        "changed",
        before,
        `Event ${before} was changed and hashed anew, or event ${seq} was: the two no longer link.`,
      );
    }
    if (seq === checkpoint.seq && event.hash !== checkpoint.hash)
      return fault(
        "rewritten",
        seq,
        `Event ${seq} is not the one that the checkpoint signed. The log up to it was rewritten, or is not that of the session ${checkpoint.session}.`,
      );
    if (payloads && event.payload === undefined && event.data.payloadDigest) withoutPayload.add(seq);
    if (event.type === "payload.erased") withoutPayload.delete(event.data.seq as number);
    if (event.type === "payload.expired")
      for (const each of withoutPayload) {
        if (each > (event.data.through as number)) break;
        withoutPayload.delete(each);
      }
    hash = event.hash;
    if (++seq % 1000 === 0) await onProgress?.(seq);
  }
  if (skipped || seq <= checkpoint.seq)
    return fault(
      "missing",
      seq,
      `Event ${seq} is missing. Check that the export has no filter, is of the session ${checkpoint.session}, and is newer than the checkpoint.`,
    );
  const [first] = withoutPayload;
  if (first !== undefined)
    return fault(
      "changed",
      first,
      `The payload of event ${first} is gone, and no later event says that it was erased. Check that the export is whole. If the log has lost it, DELETE /audit/${first}/payload puts that on record.`,
    );
  return { ok: true, events: seq - 1, signed: checkpoint.seq };
}
