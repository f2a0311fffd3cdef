// The HTTP surface: one route for each operation of the contract.
import { type Context, Hono } from "hono";
import { nearest } from "../../../runtime/json/nearest.ts";
import { ERROR_STATUS, toErrorBody, WhittleError } from "../../contract/errors.ts";
import { type Operation, routeOf } from "../../contract/operation.ts";
import {
  type AccountOperation,
  accountOperations,
  type GatewayOperation,
  gatewayOperations,
  type OperationName,
  operations,
  type SessionOperation,
} from "../../contract/operations.ts";
import { type GatewayTraits, isInSession } from "../../contract/operations/gateway.ts";
import { parseInput } from "../../contract/parse.ts";
import { authenticate, isMetricsKey } from "../authenticate.ts";
import { type GatewayContext, gatewayHandlers } from "../handlers.ts";
import { challengeOf, principalOfAccessToken } from "../oidc/access-tokens.ts";
import { checkOrigin } from "../origin.ts";
import { AccountLink, SessionLink } from "../../session/link.ts";
import { type Env, settingsOf } from "../../session/settings.ts";
import { answerResponse, errorResponse, JSON_TYPE, respond } from "./answers.ts";
import { consentRoutes } from "./consent.ts";
import { consoleRoutes } from "./console.ts";
import { inputOf, mcpMessageOf } from "./input.ts";
import { METADATA_PATHS, signInRoutes } from "./sign-in.ts";
import { supervisorRoutes } from "./supervisor.ts";
import { TRIGGER_PATH, triggerRoutes } from "./triggers.ts";
import { oneAtATime } from "./uploads.ts";

type HttpContext = Context<{ Bindings: Env }>;

/** A browser cannot put a header on a WebSocket, so the two requests of useAgentChat may have ?token= instead. */
async function linkFor({ env, req }: HttpContext, inQuery = false): Promise<SessionLink> {
  const token = inQuery ? req.query("token") : undefined;
  const principal = await authenticate(
    settingsOf(env),
    token ? `Bearer ${token}` : req.header("authorization"),
    req.url,
  );
  return new SessionLink(env, principal, req.param("session"));
}

function paramsOf({ req }: HttpContext): Record<string, string> {
  const { session: _, ...params } = req.param() as Record<string, string>;
  return params;
}

async function toSession(name: SessionOperation, context: HttpContext): Promise<Response> {
  if (name === "chat.follow" && context.req.header("upgrade")?.toLowerCase() === "websocket")
    return (await linkFor(context, true)).connect();
  const link = await linkFor(context, name === "chat.window");
  const { raw } = context.req;
  // Signing in must not depend on any one session, which may be damaged or have moved.
  const isOfAccount = link.principal.accountToken !== undefined || link.principal.caller.role === "admin";
  if (name === "me" && isOfAccount && context.req.param("session") === undefined)
    return answerResponse(await new AccountLink(context.env, link.principal).send("account.me", {}));
  const send = async (): Promise<Response> => {
    const input = await inputOf(operations[name], raw, paramsOf(context));
    return answerResponse(await link.send(name, input, { idempotencyKey: context.req.header("idempotency-key") }));
  };
  return name === "files.put" || name === "apis.set" ? oneAtATime(link.session, raw, send) : send();
}

/** A session's token is refused by its session, which records that. */
async function admitToAccount(name: OperationName, link: SessionLink): Promise<void> {
  const { env, principal } = link;
  if (principal.accountToken) await new AccountLink(env, principal).admit(name);
  else if (principal.caller.role !== "admin") await link.admit(name);
}

async function toAccount(name: AccountOperation, context: HttpContext): Promise<Response> {
  const link = await linkFor(context);
  if (link.principal.session !== undefined) await link.admit(name);
  const input = await inputOf(operations[name], context.req.raw, paramsOf(context));
  return answerResponse(await new AccountLink(context.env, link.principal).send(name, input));
}

async function toMcp(context: HttpContext): Promise<Response> {
  const { env, req } = context;
  const settings = settingsOf(env);
  checkOrigin(settings, req.raw);
  try {
    const link = await linkFor(context).catch(async (refusal: unknown) => {
      if (!settings.issuer || toErrorBody(refusal).code !== "unauthorized") throw refusal;
      const addressed = req.param("session");
      return new SessionLink(env, await principalOfAccessToken(settings, req.raw, addressed), addressed);
    });
    return await answerAtGateway("mcp", context, link);
  } catch (error) {
    if (!settings.issuer || !(error instanceof WhittleError && error.code === "unauthorized")) throw error;
    return errorResponse(error, { "www-authenticate": challengeOf(settings, req.raw) });
  }
}

async function toGateway(name: GatewayOperation, context: HttpContext): Promise<Response> {
  const { env, req } = context;
  if (name === "mcp") return toMcp(context);
  const isScraper = name === "metrics" && isMetricsKey(settingsOf(env), req.header("authorization"));
  const isOpen = isScraper || gatewayOperations[name].scope === "open";
  // Settings that are wrong show at /health.
  settingsOf(env);
  return answerAtGateway(name, context, isOpen ? undefined : await linkFor(context));
}

async function answerAtGateway(name: GatewayOperation, context: HttpContext, link?: SessionLink): Promise<Response> {
  const { env, req } = context;
  const operation: Operation & GatewayTraits = gatewayOperations[name];
  if (link && operation.scope === "instance") await admitToAccount(name, link);
  else if (link && (link.principal.caller.role !== "admin" || link.principal.accountToken)) await link.admit(name);
  let sent = {};
  if (name === "mcp") sent = { input: await mcpMessageOf(req.raw) };
  else if (link) sent = await inputOf(operation, req.raw, paramsOf(context));
  const handler = gatewayHandlers[name] as (input: unknown, context: GatewayContext) => unknown;
  const output = await handler(parseInput(operation.input, sent), { env, request: req.raw, link: () => link! });
  if (output === undefined) return respond(null, 204);
  if (output instanceof Response) return respond(output.body, output.status, Object.fromEntries(output.headers));
  const type = operation.answers ? `${operation.answers}; charset=utf-8` : JSON_TYPE;
  return respond(operation.answers ? (output as BodyInit) : JSON.stringify(output), 200, { "content-type": type });
}

/** The contract's path in Hono's spellings: with and without its session, and for /files, with and without a path. */
function patternsOf(path: string, inSession: boolean): string[] {
  const own = path.endsWith("/{path}")
    ? [path.replace("{path}", ":path{.+}"), path.replace("/{path}", "")]
    : [path.replace(/\{(\w+)\}/g, ":$1")];
  return inSession ? [...own, ...own.map((pattern) => `/sessions/:session${pattern}`)] : own;
}

function otherMethod({ req }: HttpContext, methods: string[]): Response {
  const allow = [...new Set(methods)].join(", ");
  if (req.method === "OPTIONS") {
    // Credentials are bearer tokens and never cookies, so any origin may ask.
    const headers = req.header("access-control-request-headers") ?? "authorization";
    return respond(null, 204, {
      allow,
      "access-control-allow-methods": allow,
      "access-control-allow-headers": headers,
    });
  }
  return errorResponse(new WhittleError("method_not_allowed", `This path takes ${allow}, not ${req.method}.`), {
    allow,
  });
}

/** When it cannot make or write a session's database, workerd does not tell the Worker why. */
async function orDiskFull({ SUPERVISOR }: Env, thrown: unknown): Promise<unknown> {
  const error = toErrorBody(thrown);
  if (!SUPERVISOR || ![500, 503].includes(ERROR_STATUS[error.code])) return error;
  const disk = await SUPERVISOR.fetch("http://supervisor/disk").then(
    (answer) => answer.text(),
    () => "",
  );
  return disk === "full" ? new WhittleError("storage_full", "The server's disk is full. Free some space.") : error;
}

export function createApp(): Hono<{ Bindings: Env }> {
  const app = new Hono<{ Bindings: Env }>({ strict: false });
  const methods = new Map<string, string[]>();
  const paths = new Set<string>();

  for (const [name, operation] of Object.entries<Operation & Partial<GatewayTraits>>(operations)) {
    const route = routeOf(operation);
    if (!route) continue;
    paths.add(route.path);
    for (const pattern of patternsOf(route.path, isInSession(operation))) {
      methods.set(pattern, [...(methods.get(pattern) ?? []), route.method]);
      app.on(route.method, pattern, (context) => {
        if (name in accountOperations) return toAccount(name as AccountOperation, context);
        return operation.scope
          ? toGateway(name as GatewayOperation, context)
          : toSession(name as SessionOperation, context);
      });
    }
  }
  app.route("/", consoleRoutes);
  methods.set("/", ["GET"]);
  app.route("/", consentRoutes);
  app.route("/", signInRoutes);
  for (const path of METADATA_PATHS) methods.set(path, ["GET"]);
  app.route("/", triggerRoutes);
  methods.set(TRIGGER_PATH, ["POST"]);
  app.route("/supervisor", supervisorRoutes);
  for (const [pattern, allowed] of methods) app.all(pattern, (context) => otherMethod(context, allowed));

  app.notFound(({ req }) => {
    const meant = nearest(req.path.replace(/^\/sessions\/[^/]+/, ""), paths);
    return errorResponse(
      new WhittleError(
        "not_found",
        `There is no such route.${meant ? ` Did you mean ${meant}?` : ""} /openapi.json lists them.`,
      ),
    );
  });
  app.onError(async (error, { env }) => errorResponse(await orDiskFull(env, error)));
  return app;
}
