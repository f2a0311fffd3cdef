// Where a person comes back from an OAuth provider. They have no key: the signed `state` stands for one.
import { Hono } from "hono";
import { toWhittleError, WhittleError } from "../../contract/errors.ts";
import { SYSTEM } from "../../contract/roles.ts";
import { CALLBACK_PATH } from "../../credentials/links.ts";
import { type Env, settingsOf } from "../../session/settings.ts";
import { SessionLink } from "../../session/link.ts";
import { page } from "./page.ts";

const NO_REFRESH_TOKEN =
  "But its provider gave no refresh token, so it will stop working when its access token expires. Tell the admin: most providers need the scope offline_access, and Google needs access_type=offline in the authorizeUrl.";

export const consentRoutes = new Hono<{ Bindings: Env }>().get(CALLBACK_PATH, async ({ env, req }) => {
  try {
    const consent = settingsOf(env).links.openState(req.query("state") ?? "");
    if (!consent)
      throw new WhittleError(
        "invalid_input",
        "This link is not whole, or not this server's. Ask the admin for a new one.",
      );
    const session = new SessionLink(env, { caller: SYSTEM }, consent.session);
    const { name, lasts } = await session.call("secrets.consented", { id: consent.id, query: new URL(req.url).search });
    return await page(`${name} is connected`, lasts ? "You can close this page." : NO_REFRESH_TOKEN, 200);
  } catch (thrown) {
    const { code, message, status } = toWhittleError(thrown);
    // A proxy may put a page of its own in place of a 502.
    return page(
      code === "not_found" ? "This link no longer works" : "Nothing was connected",
      message,
      status === 502 ? 400 : status,
    );
  }
});
