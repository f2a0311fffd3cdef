// whittle_schedule.
import { LIMITS } from "../../../capabilities/limits.ts";
import type { BuiltinInput } from "../../contract/builtins.ts";
import { clip } from "../../contract/clip.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { ModelResult } from "../../contract/model-result.ts";
import type { Output, Sent } from "../../contract/operations.ts";
import type { Caller } from "../../contract/roles.ts";
import type { Run } from "../../kernel/run.ts";
import type { FiberStore } from "../../triggers/fibers/store.ts";
import { jobKeyPrefix } from "../agents/store.ts";
import { isOffered } from "./offer.ts";

type Operation = "fibers.create" | "fibers.cancel";

export interface ScheduleDependencies {
  operations: { run<Name extends Operation>(name: Name, input: Sent<Name>, run: Run): Promise<Output<Name>> };
  fiberStore: FiberStore;
}

const now = (): string => `The time now is ${new Date().toISOString()}.`;

/** The jobs that have not ended, by the keys that cancel them. */
function listed(store: FiberStore, prefix: string): ModelResult {
  const ids = store.openUnder(prefix);
  const lines = ids.slice(-LIMITS.listedJobs).map((id) => {
    const { idempotencyKey, status, tool, code, cron, timezone, nextRunAt } = store.view(store.get(id));
    const key = idempotencyKey.slice(prefix.length);
    return JSON.stringify({ key, id, status, tool, code: code && clip(code, 100), cron, timezone, nextRunAt });
  });
  const more = ids.length > lines.length ? [`... and ${ids.length - lines.length} more.`] : [];
  return {
    status: "completed",
    result: [...(lines.length > 0 ? lines : ["No job is open."]), ...more, now()].join("\n"),
  };
}

export async function schedule(
  { operations, fiberStore }: ScheduleDependencies,
  { key: own, cancel, ...job }: BuiltinInput<"whittle_schedule">,
  run: Run,
  conversation: string,
): Promise<ModelResult> {
  const prefix = jobKeyPrefix(conversation);
  if (!own && !cancel && Object.keys(job).length === 0) return listed(fiberStore, prefix);
  if (own === undefined)
    throw new WhittleError("invalid_input", "Give the job's `key`. With no arguments at all, the jobs are listed.");
  if (job.code !== undefined && !isOffered(run.caller, "whittle_execute"))
    throw new WhittleError("denied", "This sub-agent was not given whittle_execute, so it schedules only tools.");
  const key = prefix + own;
  const byId = cancel ? fiberStore.find("id", own) : undefined;
  const known = fiberStore.find("key", key) ?? (byId?.idempotencyKey.startsWith(prefix) ? byId : undefined);
  if (cancel && !known)
    throw new WhittleError(
      "invalid_input",
      `There is no job with the key ${own}. With no arguments, the jobs are listed.`,
    );
  if (!(known ?? job.runAt ?? job.cron)) throw new WhittleError("invalid_input", "Say when, with `runAt` or `cron`.");
  const caller: Caller = { ...run.caller, inChat: run.caller.inChat && "later" };
  const {
    fiber,
    reused,
    warnings = [],
  } = cancel
    ? { ...(await operations.run("fibers.cancel", { id: known!.id }, run)), reused: false, warnings: [] }
    : await run.within({ caller }, (later) => operations.run("fibers.create", { idempotencyKey: key, ...job }, later));
  const subject = reused ? "A job with this key exists, and was not changed. It" : "The job";
  const when = fiber.nextRunAt ? ` for ${fiber.nextRunAt}` : "";
  const sentences = [`${subject} is ${fiber.status}${when}.`, ...warnings.map(({ message }) => message), now()];
  return { status: "completed", id: fiber.id, message: sentences.join(" ") };
}
