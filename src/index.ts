// The Worker's exports.
import { errorResponse } from "./gateway/http/answers.ts";
import { createApp } from "./gateway/http/app.ts";
import { afterBody } from "./gateway/http/input.ts";
import { shutdown, STOPPING } from "./kernel/shutdown.ts";
import type { Env } from "./session/settings.ts";

// Released configurations know the account by this name.
export { Account as Directory } from "./account/account.ts";
export { Sandbox } from "./session/container.ts";
export { Session } from "./session/session.ts";
export { Signer } from "./session/signer.ts";

const app = createApp();

async function answer(request: Request, env: Env, ctx: ExecutionContext): Promise<Response> {
  const isSupervisors =
    request.url.includes("/supervisor/") && new URL(request.url).pathname.startsWith("/supervisor/");
  const isRefused = shutdown.isRefusing && !isSupervisors;
  shutdown.setBusy(request, !isSupervisors && !isRefused);
  try {
    const response = isRefused ? errorResponse(STOPPING) : await app.fetch(request, env, ctx);
    return await afterBody(request, response);
  } finally {
    shutdown.setBusy(request, false);
  }
}

export default {
  fetch(request, env, ctx): Promise<Response> {
    const response = answer(request, env, ctx);
    // Work is not abandoned because its client left. Only its answer is.
    ctx.waitUntil(response);
    return response;
  },
} satisfies ExportedHandler<Env>;
