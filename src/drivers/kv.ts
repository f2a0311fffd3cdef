// The host's side of an extension's call. Each use of a capability is checked here against the verified grant, and
// audited. Nothing that the sandbox says about itself is believed.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { holds, type Permission } from "../../capabilities/compare.ts";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { Host, Reply } from "../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { fetchFor, type Network } from "./fetch/driver.ts";
import { Refused } from "../../runtime/sandbox/refused.ts";
import type { Trace } from "../../runtime/sandbox/trace.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import type { EventData } from "../kernel/audit/log.ts";
import type { Kv } from "../storage/kv.ts";
import type { Gated } from "../kernel/policy.ts";
import type { Secrets } from "../credentials/secrets.ts";
import type { Database } from "../storage/database.ts";
import type { Locks } from "../storage/locks.ts";
import type { Transcript } from "../chat/transcript/transcript.ts";
import { prepareStateCall } from "../contract/connectors/state.ts";
import type { Change } from "../storage/files/tree.ts";
import type { Files } from "./files/workspace.ts";
import { checkCrossing } from "./files/result-size.ts";

/** The parts of the session that are the same for every call. */
export interface World {
  db: Database;
  kv: Kv;
  kvLocks: Locks;
  secrets: Secrets;
  network: Network;
  transcript: () => Transcript;
}

/** What one call may do, and where that is recorded. */
export interface Authority {
  /** What the grant gives at this moment. Throws `denied` once it has ended. */
  permissions(): readonly Permission[];
  kvOwner: string;
  files: Files;
  onChanges?: (changes: readonly Change[]) => void;
  trace: Trace;
  enforcePolicy(gated: Gated): void;
  callTool(name: string, input: unknown): Promise<unknown>;
  record(type: "capability.used" | "capability.denied", data: EventData): void;
  /** Added to a refusal's message. */
  note?: string;
}

const Key = z
  .string()
  .refine(
    (key) => key.isWellFormed() && Buffer.byteLength(key) <= LIMITS.kvKeyBytes,
    `expected well-formed text of at most ${LIMITS.kvKeyBytes} bytes`,
  );
const KvArgs = z.object({
  key: Key.optional(),
  prefix: Key.default(""),
  json: z.string().optional(),
  change: z.unknown().optional(),
});

const FetchArgs = z.object({
  id: z.number(),
  url: z.string().max(32_768),
  method: z.string().regex(/^(?!CONNECT$)[A-Za-z-]{1,20}$/i),
  headers: z.array(z.tuple([z.string().max(200), z.string().max(32_768)])).max(200),
  body: z
    .instanceof(ArrayBuffer)
    .refine(({ byteLength }) => byteLength <= LIMITS.requestBytes, `at most ${formatBytes(LIMITS.requestBytes)}`)
    .nullable(),
  redirect: z.string(),
});

const TranscriptArgs = z.object({ limit: z.int().min(1).default(20), query: z.string().default("") });

const denied = (message: string): Refused => new Refused("denied", message);

export class Bridge {
  readonly #atEnd = new Set<() => void>();
  readonly #requests = new Map<unknown, AbortController>();
  #hasEnded = false;
  #uses = 0;
  #fetches = 0;

  constructor(
    private readonly world: World,
    private readonly authority: Authority,
  ) {}

  readonly host: Host = async (capability, method, args): Promise<Reply> => {
    try {
      if (this.#hasEnded) throw new WhittleError("denied", "The call has ended.");
      if (++this.#uses > LIMITS.hostCalls)
        throw new WhittleError("limit_exceeded", `One call uses ctx at most ${LIMITS.hostCalls} times.`);
      return { ok: true, value: checkCrossing(await this.#use(capability, String(method).slice(0, 100), args)) };
    } catch (error) {
      const { code, message } = toErrorBody(error);
      // A rule's refusal is recorded by the gate. These are the grant's.
      if (!(error instanceof Refused && code === "denied")) return { ok: false, error: { code, message } };
      this.authority.record("capability.denied", {
        capability: String(capability).slice(0, 20),
        reason: message.slice(0, 1500),
      });
      return { ok: false, error: { code, message: message + (this.authority.note ?? "") } };
    }
  };

  /** Requests still open are cut off, and the host refuses all that follow. */
  close(): void {
    this.#hasEnded = true;
    for (const end of this.#atEnd) end();
    for (const request of this.#requests.values()) request.abort();
  }

  #use(capability: string, method: string, args: unknown): Promise<unknown> {
    if (capability === "net")
      return method === "abort" ? Promise.resolve(this.#requests.get(args)?.abort()) : this.#fetch(args);
    if (capability === "kv") return this.#kv(method, args);
    if (capability === "state") return this.#state(method, args);
    if (capability === "tools") return this.#tool(method, args);
    if (capability === "transcript") return this.#transcript(method, args);
    throw denied("There is no such capability.");
  }

  #require(kind: Permission["kind"], target: string, declaration: string): void {
    if (!holds(this.authority.permissions(), { kind, target }))
      throw denied(`The grant does not give this. Declare \`${declaration}\` in \`capabilities\`.`);
  }

  #fetch(args: unknown): Promise<unknown> {
    const { network, secrets } = this.world;
    const request = parseInput(FetchArgs, args, "fetch: ");
    const aborted = new AbortController();
    this.#requests.set(request.id, aborted);
    return fetchFor(request, {
      network,
      secrets: secrets.opened(),
      signal: aborted.signal,
      hosts: () => this.authority.permissions().flatMap(({ kind, target }) => (kind === "net" ? [target] : [])),
      requireSecret: (name) => this.#require("secrets", name, `secrets: ["${name}"]`),
      beforeHop: (hop) => {
        if (++this.#fetches > LIMITS.fetches)
          throw new WhittleError("limit_exceeded", `One call makes at most ${LIMITS.fetches} requests.`);
        this.authority.record("capability.used", { capability: "net", ...hop, url: hop.url.slice(0, 1000) });
      },
    });
  }

  async #kv(method: string, args: unknown): Promise<unknown> {
    const { db, kv, kvLocks } = this.world;
    const owner = this.authority.kvOwner;
    const use = <T>(key: string, work: () => T): T =>
      db.transaction(() => {
        this.#require("kv", "", "kv: true");
        this.authority.record("capability.used", { capability: "kv", method, key });
        return work();
      });
    this.#require("kv", "", "kv: true");
    const { key, prefix, json, change } = parseInput(KvArgs, args, `kv.${method}: `);
    if (method === "list") return use(prefix, () => kv.keys(owner, prefix));
    if (method === "entries") return use(prefix, () => kv.entries(owner, prefix));
    if (key === undefined) throw new WhittleError("invalid_input", `kv.${method} needs a key.`);
    if (method === "get") return use(key, () => kv.get(owner, key));
    if (method === "put" || method === "delete")
      return use(key, () => kv.put(owner, key, method === "put" ? json : undefined));
    if (method !== "update" || typeof change !== "function")
      throw new WhittleError("not_found", `kv.${method} does not exist.`);

    // The lock keeps updates from starving each other. A plain `put` does not take it, hence the comparison.
    return kvLocks.with(`${owner}/${key}`, async () => {
      for (;;) {
        this.#require("kv", "", "kv: true");
        const before = kv.get(owner, key);
        const after = await this.#untilEnded((change as (json?: string) => Promise<unknown>)(before));
        if (typeof after !== "string" && after !== undefined) return undefined;
        if (kv.get(owner, key) !== before) continue;
        use(key, () => kv.put(owner, key, after));
        return after;
      }
    });
  }

  #untilEnded<T>(waiting: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const end = (): void => reject(new WhittleError("denied", "The call has ended."));
      this.#atEnd.add(end);
      waiting.then(resolve, end).finally(() => this.#atEnd.delete(end));
    });
  }

  async #state(method: string, args: unknown): Promise<unknown> {
    const { authority } = this;
    if (!authority.permissions().some(({ kind }) => kind.startsWith("state."))) {
      throw denied(
        'The grant does not give this. Declare `state: { read: ["/data"], write: ["/out"] }` in `capabilities`.',
      );
    }
    const { rules, paths, run } = prepareStateCall(method, args);
    let permissions: readonly Permission[] = [];
    return authority.files.transact({
      access: (mode, target) => holds(permissions, { kind: `state.${mode}`, target }),
      work: (draft) => {
        permissions = authority.permissions();
        authority.enforcePolicy({ call: `state.${method}`, rules });
        authority.trace.run();
        return run(draft);
      },
      record: (_, changes) => {
        authority.record("capability.used", { capability: "state", method, paths, changed: changes.length });
        authority.onChanges?.(changes);
      },
    });
  }

  async #transcript(method: string, args: unknown): Promise<unknown> {
    this.#require("transcript", "", "transcript: true");
    const { limit, query } = parseInput(TranscriptArgs, args, `transcript.${method}: `);
    const transcript = this.world.transcript();
    this.authority.record("capability.used", { capability: "transcript", method });
    const found =
      method === "search"
        ? transcript.search({ query, limit }).items
        : transcript.list({ limit, order: "newest", compacted: false }).items.reverse();
    return found.map(({ id, role, content, createdAt }) => ({ id, role, content, createdAt }));
  }

  async #tool(name: string, json: unknown): Promise<string> {
    if (name.includes("*")) throw new WhittleError("not_found", `There is no tool ${name}.`);
    this.#require("tools", name, `tools: ["${name}"]`);
    if (typeof json !== "string" || nestsDeeperThan(json, LIMITS.jsonDepth))
      throw new WhittleError("invalid_input", "A tool's input must be JSON.");
    this.authority.record("capability.used", { capability: "tools", tool: name });
    return JSON.stringify(await this.authority.callTool(name, JSON.parse(json)));
  }
}
