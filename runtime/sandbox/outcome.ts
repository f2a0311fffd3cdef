import { Buffer } from "node:buffer";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../compiler/protocol.ts";
import type { Log, Reply } from "../guest/protocol.ts";
import { nestsDeeperThan } from "../json/depth.ts";
import { isPlatformFault } from "./faults.ts";
import { JobOverLimit } from "./job.ts";
import { mapStack } from "./stack.ts";

const LEFT_UNFINISHED =
  "it waited for a promise that an earlier call left unfinished. Timers and requests end with their call.";

const Text = z.string().max(20_000);

const Logs = z
  .array(z.object({ level: z.string().max(10), message: z.string() }))
  .max(LIMITS.logEntries + 1)
  .refine((logs) => logs.reduce((sum, { message }) => sum + message.length, 0) <= LIMITS.logBytes + 200);

const Shape = z.discriminatedUnion("ok", [
  z.object({ ok: z.literal(true), value: z.string(), logs: Logs }),
  z.object({
    ok: z.literal(false),
    error: z.object({ code: Text.optional(), message: Text, stack: Text.optional() }),
    logs: Logs,
  }),
]);

/** An outcome that the host has checked: its result is parsed, and its stack mapped. */
export type GuestOutcome = Reply & {
  logs: Log[];
  /** The platform failed, and not the code. Only the host sets this. */
  isFault?: boolean;
};

function overLimit(message: string, logs: Log[]): GuestOutcome {
  return { ok: false, error: { code: "limit_exceeded", message }, logs };
}

/** A guest can rewrite its own runtime, so the limits that it applies to itself are applied again here. */
export function checkOutcome(raw: unknown, program: () => Pick<Program, "maps">): GuestOutcome {
  const outcome = Shape.safeParse(raw).data;
  if (!outcome) throw new Error("its answer was malformed");
  if (!outcome.ok) {
    const { error } = outcome;
    return { ...outcome, error: { ...error, stack: error.stack && mapStack(program(), error.message, error.stack) } };
  }
  const bytes = Buffer.byteLength(outcome.value);
  if (bytes > LIMITS.valueBytes) {
    return overLimit(
      `The result is ${formatBytes(bytes)}; the limit is ${formatBytes(LIMITS.valueBytes)}. Return less.`,
      outcome.logs,
    );
  }
  if (nestsDeeperThan(outcome.value, LIMITS.jsonDepth)) {
    return overLimit(`The result is nested more than ${LIMITS.jsonDepth} deep.`, outcome.logs);
  }
  return { ...outcome, value: JSON.parse(outcome.value) };
}

/** By the guest's own meter, which counts whole milliseconds. No run is free. */
export function cpuOf(raw: unknown, most: number): number {
  const { cpuMs } = raw as { cpuMs?: unknown };
  return typeof cpuMs === "number" && cpuMs >= 0 ? Math.min(Math.ceil(cpuMs) || 1, most) : most;
}

/** The outcome of a guest that gave none. */
export function stoppedOutcome(error: unknown): GuestOutcome {
  const message = (error as Error).message.replace(/.*cross_request_promise[^]*/, LEFT_UNFINISHED);
  // Cloudflare flags a guest that passed its memory or CPU limit as `overloaded`, but that is the code's own doing.
  const isLimit = error instanceof JobOverLimit || /exceeded|too large|limit/i.test(message);
  return {
    ok: false,
    error: { code: isLimit ? "limit_exceeded" : undefined, message: `The sandbox stopped: ${message}` },
    logs: [],
    isFault: !isLimit && isPlatformFault(error),
  };
}
