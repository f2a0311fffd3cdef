// The routes that only the supervisor of `whittle serve` can use.
import { Hono } from "hono";
import type { Notice } from "../../../runtime/runner/supervision.ts";
import type { Suspect } from "../../../runtime/sandbox/job.ts";
import { pool } from "../../../runtime/sandbox/pool.ts";
import { warmUp } from "../../../runtime/sandbox/warm-up.ts";
import { WhittleError } from "../../contract/errors.ts";
import { shutdown } from "../../kernel/shutdown.ts";
import { type Env, settingsOf } from "../../session/settings.ts";
import { authenticate } from "../authenticate.ts";
import { type Principal, SessionLink } from "../../session/link.ts";

/** Stops the culprit for good, in its own session. */
async function record(env: Env, principal: Principal, suspect: Suspect, reason: string): Promise<void> {
  const link = new SessionLink(env, principal, suspect.session);
  if (suspect.kind === "execution") await link.call("executions.blame", { id: suspect.executionId, reason });
  else if (suspect.kind !== "request") {
    const { extension, digest } = suspect;
    const version = suspect.kind === "extension" ? suspect.version : undefined;
    await link.call("extensions.suspend", { extension, digest, reason, version });
  }
}

export const supervisorRoutes = new Hono<{ Bindings: Env; Variables: { principal: Principal } }>()
  .use(async (context, next) => {
    const { env, req } = context;
    const principal = await authenticate(settingsOf(env), req.header("authorization"), req.url);
    if (principal.caller.role !== "system") throw new WhittleError("forbidden", "This route is the supervisor's.");
    context.set("principal", principal);
    await next();
  })
  .post("/warm-up", async (context) => {
    // Real work comes first.
    const isQuiet = shutdown.quietMs > 100;
    if (isQuiet) await warmUp(settingsOf(context.env).platform);
    return context.json({ isDone: isQuiet });
  })
  .post("/runners", async (context) => {
    const { env, req, executionCtx } = context;
    const { runners, blame } = await req.json<Notice>();
    const recordBlame = (suspect: Suspect): Promise<void> => {
      const recorded = record(env, context.get("principal"), suspect, blame!.reason).catch(console.error);
      executionCtx.waitUntil(recorded);
      return recorded;
    };
    // First, so that no job of the culprit's is started again.
    const suspect = blame && pool.blame(blame, recordBlame);
    pool.update(runners);
    return context.json({ suspect });
  })
  .post("/incident", async (context) => {
    const { suspect, reason } = await context.req.json<{ suspect: Suspect; reason: string }>();
    await record(context.env, context.get("principal"), suspect, reason);
    return context.json({});
  })
  .post("/leave", (context) => {
    shutdown.begin();
    return context.json({});
  })
  .post("/drain", async (context) => {
    const { ms } = await context.req.json<{ ms: number }>();
    return context.json(await shutdown.drain(ms));
  });
