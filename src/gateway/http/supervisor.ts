// The two routes that only the supervisor of `whittle serve` can use.
import { Hono } from "hono";
import type { Suspect } from "../../../runtime/sandbox/trace.ts";
import { warmUp } from "../../../runtime/sandbox/warm-up.ts";
import { WhittleError } from "../../contract/errors.ts";
import { authenticate, type Principal } from "../authenticate.ts";
import { SessionLink } from "../sessions.ts";
import { type Env, settingsOf } from "../../session/settings.ts";

async function supervisor(env: Env, request: Request): Promise<Principal> {
  const principal = await authenticate(settingsOf(env), request.headers.get("authorization"), request.url);
  if (principal.caller.role !== "system") throw new WhittleError("forbidden", "This route is the supervisor's.");
  return principal;
}

export const supervisorRoutes = new Hono<{ Bindings: Env }>()
  .post("/warm-up", async ({ env, req }) => {
    await supervisor(env, req.raw);
    await warmUp(settingsOf(env).platform);
    return new Response(null, { status: 204 });
  })
  .post("/incident", async ({ env, req }) => {
    const principal = await supervisor(env, req.raw);
    const { suspect, reason } = await req.json<{ suspect: Suspect; reason: string }>();
    const link = new SessionLink(env, principal, suspect.session);
    if (suspect.kind === "execution") await link.call("executions.blame", { id: suspect.executionId, reason });
    else {
      const { extension, digest } = suspect;
      await link.call("extensions.suspend", {
        extension,
        digest,
        reason,
        version: suspect.kind === "extension" ? suspect.version : undefined,
      });
    }
    return new Response(null, { status: 204 });
  });
