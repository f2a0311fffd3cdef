// Setting and removing the session's APIs.
import { type NetworkRules, refusalOf } from "../../../capabilities/hosts.ts";
import { LIMITS } from "../../../capabilities/limits.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import type { ApiDocument, ListedOperation } from "../../../runtime/openapi/protocol.ts";
import type { Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../../contract/errors.ts";
import { checkExtensionName, toolName } from "../../contract/names.ts";
import type { Input, Output } from "../../contract/operations.ts";
import { type Api, ApiSettings } from "../../contract/operations/apis.ts";
import { parseInput } from "../../contract/parse.ts";
import type { Actor } from "../../contract/roles.ts";
import { decodeText } from "../../contract/text.ts";
import { namesOf, secretRefusal, secretsNamedIn, usesInHead } from "../../credentials/placeholders.ts";
import { looksLikeName, type SecretValues } from "../../credentials/secret.ts";
import type { ApprovalQueue } from "../../kernel/approvals.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { SessionPolicy } from "../../kernel/policy.ts";
import type { Database } from "../../storage/database.ts";
import { sha256 } from "../../storage/ids.ts";
import { Locks } from "../../storage/locks.ts";
import { isoTime } from "../../storage/time.ts";
import { withdrawApprovals } from "../approvals.ts";
import type { ToolDirectory } from "../directory.ts";
import type { ApiStore, StoredApi, ToolHead } from "./store.ts";
import { headOf, hostOf, preferenceOf } from "./target.ts";

export interface ApiDependencies {
  db: Database;
  audit: AuditLog;
  policy: SessionPolicy;
  approvals: ApprovalQueue;
  sandboxes: Sandboxes;
  secrets: SecretValues;
  network: NetworkRules;
  store: ApiStore;
  tools: ToolDirectory;
}

type Warnings = Output<"apis.set">["warnings"];

const SEVERAL_KEYS =
  "The document wants more than one key. Write each as {{secret:NAME}}, in `headers` or in the query of `baseUrl`.";

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

/** Where names would be too long or alike, each ends in a hash of its method and path. So none takes over another's rule. */
function toolNamesOf(api: string, operations: ListedOperation[]): string[] {
  const plain = operations.map(({ id }) => toolName(api, id.replace(/[\W_]+/g, "_").replace(/^_|_$/g, "")));
  const alike = Map.groupBy(plain, (name) => name);
  return plain.map((name, index) => {
    if (name.length <= LIMITS.toolNameLength && alike.get(name)!.length === 1 && !name.endsWith("_")) return name;
    const { method, path } = operations[index]!;
    return `${name.slice(0, LIMITS.toolNameLength - 9)}_${sha256(`${method} ${path}`).slice(0, 8)}`;
  });
}

export class Apis {
  readonly #locks = new Locks();

  constructor(private readonly deps: ApiDependencies) {}

  all(viewer: Actor): Api[] {
    return this.deps.store.apis().map((api) => this.#view(api, viewer));
  }

  set({ name, content, spec: _, ...inQuery }: Input<"apis.set">, by: Actor): Promise<Output<"apis.set">> {
    const { db, audit, sandboxes, store } = this.deps;
    checkExtensionName(name, "an API");
    return this.#locks.with("apis", async () => {
      const document = await sandboxes.readOpenApi(
        decodeText(content ?? new Uint8Array(), "The document", undefined, "Save it as UTF-8"),
      );
      const api = this.#apiOf(name, document, inQuery);
      const warnings = this.#check(api, document);
      const names = toolNamesOf(name, document.operations);
      this.#checkRoom(name, names);
      const before = store.headsOf(name);
      const digests = new Map<string, string>();
      function* tools(): Iterable<ToolHead & { json: string }> {
        for (const [index, operation] of document.operations.entries()) {
          const { method, summary, json } = operation;
          const digest = sha256(JSON.stringify(headOf(api, operation)) + json);
          digests.set(names[index]!, digest);
          yield { name: names[index]!, api: name, method, digest, summary, json };
        }
      }
      await db.longTransaction(store.replace(name, api, tools()), () => {
        this.#withdrawApprovals(before.filter((tool) => digests.get(tool.name) !== tool.digest));
        const { title, version, secret, baseUrl } = api;
        const counts = { tools: names.length, skipped: document.skipped.length };
        audit.append("api.set", by, {
          name,
          origin: new URL(baseUrl).origin,
          secret,
          title,
          apiVersion: version,
          ...counts,
        });
      });
      return { api: this.#view(api, by), skipped: document.skipped, warnings };
    });
  }

  delete(name: string, by: Actor): Promise<void> {
    const { db, audit, store } = this.deps;
    return this.#locks.with("apis", async () => {
      const before = store.headsOf(name);
      if (before.length === 0) throw new WhittleError("not_found", `There is no API ${name}. GET /apis lists them.`);
      await db.longTransaction(store.replace(name), () => {
        this.#withdrawApprovals(before);
        audit.append("api.deleted", by, { name });
      });
    });
  }

  #apiOf(name: string, { fields, server, title, version }: ApiDocument, inQuery: object): StoredApi {
    const { baseUrl: given, secret, headers: more = {} } = parseInput(ApiSettings, { ...inQuery, ...fields });
    const baseUrl = given ?? server ?? "";
    if (!given && (!/^https?:\/\/[^{}]+$/i.test(baseUrl) || !URL.canParse(baseUrl))) {
      const why = server
        ? `The document's server, ${JSON.stringify(server.slice(0, 200))}, is no whole URL.`
        : "The document names no server.";
      throw invalid(`${why} Send \`baseUrl\`, such as https://api.example.com/v1.`);
    }
    const found = this.deps.secrets.find(secret ?? "");
    // What is given here is stored as it is, and logged.
    if (secret && !found && !looksLikeName(secret))
      throw invalid(
        "`secret` is the name of a secret, and none is set under it. Set the value with PUT /secrets/{NAME} first.",
      );
    const headers = Object.fromEntries(Object.entries(more).map(([header, value]) => [header.toLowerCase(), value]));
    const bare = Object.keys(headers).find(
      (header) => /auth|key|token|secret|cookie/.test(header) && secretsNamedIn(headers[header]!).length === 0,
    );
    if (bare)
      throw invalid(`headers.${bare} looks like a credential. Set that as a secret, and write {{secret:NAME}} here.`);
    const target = { name, baseUrl, isBaseGiven: !!given, secret, prefers: preferenceOf(found), headers };
    return { ...target, title, version, updatedAt: isoTime(Date.now()) };
  }

  /** Throws if no call could work. What may yet be put right, or concerns only some operations, is a warning. */
  #check(api: StoredApi, { operations }: ApiDocument): Warnings {
    const { secrets, network } = this.deps;
    const { secret } = api;
    const main = new URL(api.baseUrl);
    const refusal = refusalOf([hostOf(main)], main, network);
    if (refusal) throw invalid(`baseUrl: ${refusal}`);
    if (secret && !secrets.find(secret)) {
      const meant = didYouMean(
        secret,
        secrets.opened().map(({ name }) => name),
      );
      const message = `The secret that it names is not set, so its calls will be refused.${meant} Set it with PUT /secrets/${secret}.`;
      return [{ code: "secret_not_set", message }];
    }
    const problems = operations.flatMap((operation) => {
      const { url, headers } = headOf(api, operation);
      const uses = usesInHead({ url, headers });
      const refusals = [
        refusalOf([hostOf(url)], url, network),
        ...uses.map((use) => secretRefusal(secrets, use, url, network.privateHosts)),
      ];
      const lacksKey = operation.needsSeveralKeys && namesOf(uses).length === 1;
      return refusals.find(Boolean) ?? (lacksKey ? SEVERAL_KEYS : []);
    });
    return Array.from(
      Map.groupBy(problems, (each) => each),
      ([message, { length }]) => ({
        code: "tools_will_fail",
        message: `${length} of its ${operations.length} tools will be refused. ${message}`,
      }),
    ).slice(0, LIMITS.diagnostics);
  }

  #checkRoom(name: string, names: string[]): void {
    const { store, tools } = this.deps;
    if (store.apis().filter((api) => api.name !== name).length >= LIMITS.apis)
      throw new WhittleError("limit_exceeded", `A session has at most ${LIMITS.apis} APIs. Remove one first.`);
    if (store.names().length - store.headsOf(name).length + names.length > LIMITS.apiOperations)
      throw new WhittleError(
        "limit_exceeded",
        `A session's APIs have at most ${LIMITS.apiOperations} operations in all. Remove one, or cut the document down.`,
      );
    const others = new Set(tools.names().filter((tool) => store.head(tool)?.api !== name));
    const taken = names.find((tool) => others.has(tool));
    if (taken) throw new WhittleError("name_taken", `The tool name ${taken} is taken. Set the API under another name.`);
  }

  #withdrawApprovals(changed: ToolHead[]): void {
    const names = changed.map(({ name }) => name);
    withdrawApprovals(this.deps, names, "Its operation was changed or removed.");
  }

  #view({ name, title, version, baseUrl, isBaseGiven, headers, secret, updatedAt }: StoredApi, viewer: Actor): Api {
    const tools = this.deps.store.headsOf(name).map((tool) => tool.name);
    const given = viewer.role === "admin" && { baseUrl: isBaseGiven ? baseUrl : undefined, headers };
    return { name, title, version, origin: new URL(baseUrl).origin, secret, ...given, tools, updatedAt };
  }
}
