// The operations that the main Worker answers itself.
import guide from "../../docs/guide.md";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import { CONDUCTOR } from "../contract/names.ts";
import { openApiDocument } from "../contract/openapi.ts";
import type { GatewayOperation, Input, Output } from "../contract/operations.ts";
import { SYSTEM } from "../contract/roles.ts";
import type { Approval } from "../contract/shapes.ts";
import { streamOf } from "../contract/stream.ts";
import { shutdown, STOPPING } from "../kernel/shutdown.ts";
import { pageSize } from "../storage/page.ts";
import { type Env, settingsOf } from "../session/settings.ts";
import { fork } from "./fork.ts";
import { answerResponse } from "./http/answers.ts";
import { AccountLink, SessionLink } from "../session/link.ts";

export interface GatewayContext {
  env: Env;
  request: Request;
  /** Throws for an operation that is open to all. */
  link: () => SessionLink;
}

type GatewayHandlers = {
  [Name in GatewayOperation]: (
    input: Input<Name>,
    context: GatewayContext,
  ) => Output<Name> | Promise<Output<Name> | Response>;
};

/** The account says where to look, and each session what is pending now. The cursor is "session/its own cursor". */
async function inbox(request: Input<"inbox">, { env, link }: GatewayContext): Promise<Output<"inbox">> {
  const size = pageSize(request, 100);
  const [from = "", cursor] = request.after?.split("/") ?? [];
  const account = new AccountLink(env, link().principal);
  const { sessions, next: last } = await account.call("account.sessions", { waiting: true, from, limit: size });
  const approvals: Approval[] = [];
  const unavailable: NonNullable<Output<"inbox">["unavailable"]> = [];
  const page = (next: string | null): Output<"inbox"> => ({
    approvals,
    next,
    ...(unavailable.length > 0 && { unavailable }),
  });
  for (const { name } of sessions) {
    if (approvals.length >= size) return page(`${name}/`);
    const after = (name === from && cursor) || undefined;
    const session = new SessionLink(env, link().principal, name);
    try {
      const own = await session.call("approvals.list", { after, limit: size - approvals.length });
      approvals.push(...own.approvals);
      if (own.next) return page(`${name}/${own.next}`);
    } catch (error) {
      const { code, message } = toErrorBody(error);
      if (code === "invalid_input") throw error;
      unavailable.push({ session: name, error: { code, message } });
    }
  }
  // No name has a space, so this starts just past the last.
  return page(last && `${last} /`);
}

async function deleteSession({ name }: Input<"sessions.delete">, { env, link }: GatewayContext): Promise<undefined> {
  const session = new SessionLink(env, link().principal, name);
  try {
    await session.end();
  } catch (error) {
    if (!(error instanceof WhittleError && error.code === "storage_damaged" && env.SUPERVISOR)) throw error;
    // The object cannot start, so its file has to be removed from outside.
    const removed = await env.SUPERVISOR.fetch(
      `http://supervisor/sessions/${env.SESSIONS.idFromName(name).toString()}`,
      { method: "DELETE" },
    );
    if (!removed.ok) throw error;
    await session.end().catch((again: WhittleError) => {
      if (again.code !== "not_found") throw again;
    });
  }
  return undefined;
}

async function exported(
  read: (after?: string) => Promise<{ events: object[]; next: string | null }>,
): Promise<ReadableStream<Uint8Array>> {
  // The first page comes before the answer starts, so that a refusal still has its status.
  let page = await read();
  return streamOf(async function* () {
    for (;;) {
      if (page.events.length > 0) yield page.events.map((event) => `${JSON.stringify(event)}\n`).join("");
      if (page.next === null) return;
      page = await read(page.next);
    }
  });
}

export const gatewayHandlers: GatewayHandlers = {
  health() {
    if (shutdown.hasBegun) throw STOPPING;
    return { ok: true };
  },
  openapi: () => openApiDocument(),
  jwks: (_, { env }) => ({ keys: settingsOf(env).jwks.keys.map((key) => ({ ...key })) }),
  guide: () => guide,
  inbox,
  // Loaded on first use, to keep the Worker's start short.
  mcp: async ({ input }, { link, request }) => (await import("./mcp.ts")).answerMcp(link(), request, input),
  fork: (input, { link }) => fork(input, link()),

  "sessions.export": async ({ name }, { env, link }) =>
    (await new SessionLink(env, link().principal, name).send("session.export", {})).stream!,

  "sessions.delete": deleteSession,

  signIn: (_, { env }) => ({ issuer: settingsOf(env).issuer?.url.href ?? null }),

  metrics: async (_, { env }) => (await new AccountLink(env, { caller: SYSTEM }).call("account.metrics", {})).text,

  async "conductor.message"(input, { env, link, request }) {
    const idempotencyKey = request.headers.get("idempotency-key") ?? undefined;
    const conductor = new SessionLink(env, link().principal, CONDUCTOR);
    return answerResponse(await conductor.send("chat.send", input, { idempotencyKey }));
  },

  async events({ after }, { link, request }) {
    // Each round is authorized afresh, so a revoked token's stream ends.
    let round = await link().call("events.next", {
      after: request.headers.get("last-event-id") || after,
      waitSeconds: 0,
    });
    const headers = {
      "content-type": "text/event-stream; charset=utf-8",
      "whittle-cursor": String(round.cursor),
      "access-control-expose-headers": "whittle-cursor",
    };
    const stream = streamOf(async function* () {
      yield `retry: 1000\n${round.events.length > 0 ? "" : `id: ${round.cursor}\n`}\n`;
      for (;;) {
        yield (
          round.events
            .map((event) => `id: ${event.seq}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
            .join("") || ": waiting\n\n"
        );
        if (shutdown.hasBegun) return;
        const next = await link()
          .call("events.next", { after: round.cursor, waitSeconds: 15 })
          .catch(() => undefined);
        if (!next) return;
        round = next;
      }
    });
    return new Response(stream, { headers });
  },

  "audit.export": (filter, { link }) =>
    exported((after = filter.after) => link().call("audit.list", { ...filter, after, limit: 1000 })),

  "account.export"(filter, { env, link }) {
    const account = new AccountLink(env, link().principal);
    return exported((after = filter.after) => account.call("account.audit", { ...filter, after, limit: 1000 }));
  },
};
