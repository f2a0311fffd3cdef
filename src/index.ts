// The Worker's exports.
import { createApp } from "./gateway/http/app.ts";
import { skipBody } from "./gateway/http/input.ts";
import type { Env } from "./session/settings.ts";

export { Directory } from "./account/directory.ts";
export { Sandbox } from "./session/container.ts";
export { Session } from "./session/session.ts";
export { Signer } from "./session/signer.ts";

const app = createApp();

export default {
  async fetch(request, env, ctx): Promise<Response> {
    const response = await app.fetch(request, env, ctx);
    await skipBody(request);
    return response;
  },
} satisfies ExportedHandler<Env>;
