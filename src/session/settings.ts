// The Worker's bindings and variables, checked once per isolate.
import { Buffer } from "node:buffer";
import { hkdfSync } from "node:crypto";
import { normalizePrivateHost } from "../../capabilities/hosts.ts";
import { createSigner, createVerifier, type Sign, type Verify } from "../../capabilities/jwt.ts";
import { type Jwks, jwksOf, Keys } from "../../capabilities/keys.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import type { RunnerApi } from "../../runtime/runner/protocol.ts";
import { bindingOf } from "../../runtime/runner/supervision.ts";
import { OnLoader } from "../../runtime/sandbox/on-loader.ts";
import { OnRunners } from "../../runtime/sandbox/on-runners.ts";
import type { Platform } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import type { ModelSettings } from "../chat/provider/model.ts";
import { Links } from "../credentials/links.ts";
import type { LibraryStore } from "../extensions/library-store.ts";
import type { RegistrySettings } from "../extensions/packages/npmrc.ts";
import type { Sandbox } from "./container.ts";
import { type Issuer, issuerOf } from "./issuer.ts";
import type { Beat } from "./node-watch.ts";
import type { Session } from "./session.ts";
import type { Answer, SignedRequest } from "./signed-request.ts";

type Variable = `WHITTLE_${string}`;

/** The account's Durable Object, as others reach it. */
export interface AccountObject extends Rpc.DurableObjectBranded {
  handle(signed: SignedRequest, beat?: Beat): Promise<Answer>;
  library(method: keyof LibraryStore, json: string, beat?: Beat): Promise<string>;
}

export interface Env extends Partial<Record<Variable, string>> {
  SESSIONS: DurableObjectNamespace<Session>;
  DIRECTORY: DurableObjectNamespace<AccountObject>;
  /** Under `whittle serve` there is none, and each runner has a binding. */
  LOADER?: WorkerLoader;
  ASSETS: Fetcher;
  BUCKET?: R2Bucket;
  /** Under `whittle serve`: the network with its private addresses, which the global `fetch` does not reach. */
  LOCAL_NETWORK?: Fetcher;
  /** The same without the addresses of metadata services, for the hosts in WHITTLE_PRIVATE_HOSTS. */
  PRIVATE_NETWORK?: Fetcher;
  /** Under `whittle serve`: the supervisor, which runs the browser that WHITTLE_BROWSER names. */
  SUPERVISOR?: Fetcher;
  BROWSER?: Fetcher;
  AI?: Ai;
  SANDBOX?: DurableObjectNamespace<Sandbox>;
}

export interface Settings {
  adminKey: string;
  supervisorKey?: string;
  metricsKey?: string;
  /** Only POST /sessions makes a session. */
  isExplicit: boolean;
  issuer?: Issuer;
  jwks: Jwks;
  sign: Sign;
  verify: Verify;
  /** A symmetric key for one purpose. */
  keyFor: (purpose: string) => Uint8Array;
  requestKey: Uint8Array;
  links: Links;
  platform: Platform;
  approvalSeconds: number;
  requestsPerSecond: number;
  ownPort?: number;
  /** Only a node of a cluster has a lease. */
  leaseMs?: number;
  privateHosts: string[];
  browser?: { kind: "rendering" | "local"; binding: Fetcher };
  publicUrl?: string;
  /** The pages that may use MCP, beside the server's own. */
  mcpOrigins: string[];
  /** For the URLs that the admin gives, which may be private: a model's, or a webhook's. */
  adminFetch: typeof fetch;
  model: ModelSettings;
  registry: RegistrySettings;
}

const HOW_TO_MAKE_KEYS =
  "Run `npm run -s whittle -- keys new | npx wrangler secret bulk` to make WHITTLE_ADMIN_KEY and WHITTLE_KEYS; docs/deploying.md has the steps.";

function originsOf({ WHITTLE_MCP_ORIGINS = "" }: Env): string[] {
  const origins = WHITTLE_MCP_ORIGINS.split(/[\s,]+/).filter(Boolean);
  const wrong = origins.find((origin) => origin !== "*" && !URL.parse(origin)?.host);
  if (wrong === undefined) return origins;
  throw new WhittleError(
    "not_configured",
    `WHITTLE_MCP_ORIGINS has "${wrong}", which is no origin. Write each as https://app.example.com, or use *.`,
  );
}

function privateHostsOf({ WHITTLE_PRIVATE_HOSTS = "" }: Env): string[] {
  return WHITTLE_PRIVATE_HOSTS.split(/[\s,]+/)
    .filter(Boolean)
    .map((entry) => {
      const host = normalizePrivateHost(entry);
      if (host) return host;
      throw new WhittleError(
        "not_configured",
        `WHITTLE_PRIVATE_HOSTS has "${entry}", which is no host. Write each as billing.internal, *.corp.example, 10.0.0.5:8080 or 10.1.0.0/16, with no scheme or path.`,
      );
    });
}

function isExplicit({ WHITTLE_SESSIONS = "" }: Env): boolean {
  const mode = WHITTLE_SESSIONS.trim().toLowerCase();
  if (["", "implicit", "explicit"].includes(mode)) return mode === "explicit";
  throw new WhittleError("not_configured", `WHITTLE_SESSIONS must be explicit or implicit, not "${WHITTLE_SESSIONS}".`);
}

function positive(env: Env, name: Variable): number | undefined {
  if (!env[name]) return undefined;
  const value = Number(env[name]);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new WhittleError("not_configured", `${name} must be a positive number, not "${env[name]}".`);
}

function keysOf({ WHITTLE_KEYS }: Env): Keys {
  try {
    return Keys.parse(JSON.parse(WHITTLE_KEYS ?? ""));
  } catch {
    throw new WhittleError(
      "not_configured",
      `WHITTLE_KEYS is ${WHITTLE_KEYS ? "not valid" : "not set"}. ${HOW_TO_MAKE_KEYS}`,
    );
  }
}

function browserOf({ BROWSER, SUPERVISOR, WHITTLE_BROWSER }: Env): Settings["browser"] {
  if (BROWSER) return { kind: "rendering", binding: BROWSER };
  return SUPERVISOR && WHITTLE_BROWSER ? { kind: "local", binding: SUPERVISOR } : undefined;
}

function isolatesOf(env: Env): Omit<Platform, "budget"> {
  if (env.LOADER) return { isolates: new OnLoader(env.LOADER, env.ASSETS), isOnCloudflare: true };
  if (bindingOf("runner", 0) in env)
    return { isolates: new OnRunners(env as unknown as Record<string, RunnerApi>), isOnCloudflare: false };
  throw new WhittleError(
    "not_configured",
    "The binding LOADER is missing. wrangler.toml has it, under worker_loaders.",
  );
}

function read(env: Env): Settings {
  const keys = keysOf(env);
  const adminKey = env.WHITTLE_ADMIN_KEY?.trim();
  if (!adminKey) throw new WhittleError("not_configured", `WHITTLE_ADMIN_KEY is not set. ${HOW_TO_MAKE_KEYS}`);
  const jwks = jwksOf(keys);
  const keyFor = (purpose: string): Uint8Array =>
    new Uint8Array(hkdfSync("sha256", Buffer.from(keys.sealing, "base64url"), "", purpose, 32));
  const text = (name: Variable): string | undefined => env[name]?.trim() || undefined;
  const adminFetch: typeof fetch = (input, init) =>
    env.LOCAL_NETWORK ? env.LOCAL_NETWORK.fetch(input, init) : fetch(input, init);
  const budget = {
    cpuMs: positive(env, "WHITTLE_CPU_MS") ?? LIMITS.cpuMs,
    wallMs: positive(env, "WHITTLE_WALL_MS") ?? LIMITS.wallMs,
  };
  return {
    adminKey,
    jwks,
    keyFor,
    sign: createSigner(keys),
    verify: createVerifier(jwks),
    requestKey: keyFor("request"),
    links: new Links(keyFor("links")),
    supervisorKey: env.WHITTLE_SUPERVISOR_KEY,
    metricsKey: text("WHITTLE_METRICS_KEY"),
    isExplicit: isExplicit(env),
    issuer: issuerOf(text),
    platform: { ...isolatesOf(env), budget },
    approvalSeconds: positive(env, "WHITTLE_APPROVAL_SECONDS") ?? LIMITS.approvalSeconds,
    requestsPerSecond: positive(env, "WHITTLE_RATE_LIMIT") ?? LIMITS.requestsPerSecond,
    adminFetch,
    registry: {
      url: text("WHITTLE_NPM_REGISTRY"),
      npmrc: text("WHITTLE_NPMRC"),
      fallback: async () => (await env.SUPERVISOR?.fetch("http://supervisor/registry"))?.text(),
    },
    model: {
      model: text("WHITTLE_MODEL"),
      url: text("WHITTLE_MODEL_URL")?.replace(/\/+$/, ""),
      key: text("WHITTLE_MODEL_KEY"),
      gateway: text("WHITTLE_MODEL_GATEWAY"),
      account: text("WHITTLE_MODEL_ACCOUNT"),
      maxOutputTokens: Math.ceil(positive(env, "WHITTLE_MODEL_MAX_TOKENS") ?? 0) || undefined,
      binding: env.AI,
      fetch: adminFetch,
    },
    browser: browserOf(env),
    ownPort: positive(env, "WHITTLE_OWN_PORT"),
    leaseMs: env.SUPERVISOR && positive(env, "WHITTLE_LEASE_MS"),
    privateHosts: privateHostsOf(env),
    mcpOrigins: originsOf(env),
    publicUrl: env.WHITTLE_PUBLIC_URL?.replace(/\/+$/, "") || undefined,
  };
}

const known = new WeakMap<Env, Settings>();

/** Throws `not_configured`, which every route then answers. */
export function settingsOf(env: Env): Settings {
  const settings = known.get(env) ?? read(env);
  known.set(env, settings);
  return settings;
}
