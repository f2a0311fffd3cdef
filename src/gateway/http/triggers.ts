// Where senders post their webhooks. They have no key: the session verifies each by its trigger's scheme.
import { Hono } from "hono";
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import { SYSTEM } from "../../contract/roles.ts";
import { type Env, settingsOf } from "../../session/settings.ts";
import { SessionLink } from "../../session/link.ts";
import { JSON_TYPE, respond } from "./answers.ts";
import { readBytes } from "./input.ts";

export const TRIGGER_PATH = "/hooks/:session/:name/:tag";

export const triggerRoutes = new Hono<{ Bindings: Env }>().post(TRIGGER_PATH, async ({ env, req }) => {
  const { session, name, tag } = req.param();
  if (!settingsOf(env).links.isTrigger(session, name, tag))
    throw new WhittleError("not_found", "There is no such trigger. Copy its whole URL from GET /triggers.");
  const answer = await new SessionLink(env, { caller: SYSTEM }, session).call("triggers.receive", {
    name,
    headers: Object.fromEntries(req.raw.headers),
    token: req.query("token"),
    content: await readBytes(req.raw, LIMITS.deliveryBytes),
  });
  return respond(JSON.stringify(answer), "id" in answer ? 202 : 200, { "content-type": JSON_TYPE });
});
