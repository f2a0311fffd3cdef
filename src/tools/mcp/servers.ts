// The outside MCP servers of a session. Their tools are stored as last listed, so the session works while one is down.
import { LIMITS } from "../../../capabilities/limits.ts";
import { secretPlaceholder } from "../../../runtime/guest/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { checkExtensionName } from "../../contract/names.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { McpServer, SkippedTool } from "../../contract/operations/mcp-servers.ts";
import { type Actor, SYSTEM } from "../../contract/roles.ts";
import type { Credentials } from "../../credentials/authorize.ts";
import type { Scrubber } from "../../credentials/scrubber.ts";
import type { Vault } from "../../credentials/vault.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import type { ApprovalQueue } from "../../kernel/approvals.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { SessionPolicy } from "../../kernel/policy.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime } from "../../storage/time.ts";
import type { ApiStore } from "../apis/store.ts";
import { withdrawApprovals } from "../approvals.ts";
import type { Embedded } from "../embedded.ts";
import { type McpTool, subjectOf } from "../tool.ts";
import type { Target } from "./connection.ts";
import { scrubberFor, secretsOf, withSecrets } from "./credentials.ts";
import { definitionOf, definitionsOf, type StoredDefinition } from "./definitions.ts";
import { McpLink } from "./link.ts";
import { listTools } from "./listing.ts";

export interface McpDependencies {
  /** Whittle's own session is. */
  isStopping: () => boolean;
  db: Database;
  audit: AuditLog;
  policy: SessionPolicy;
  approvals: ApprovalQueue;
  vault: Vault;
  credentials: Credentials;
  privateHosts: readonly string[];
  catalog: Catalog;
  embedded: Embedded;
  apis: ApiStore;
  send: typeof fetch;
  callMs: number;
}

const FRESH_MS = 60_000;

export class McpServers {
  readonly #links = new Map<string, McpLink>();
  readonly #listing = new Map<string, Promise<void>>();
  readonly #checkedAt = new Map<string, number>();

  constructor(private readonly deps: McpDependencies) {}

  names(after = ""): string[] {
    return this.deps.db
      .all<{ name: string }>("SELECT name FROM mcp_tools WHERE name > ?", after)
      .map(({ name }) => name);
  }

  all(): McpServer[] {
    return this.deps.db
      .all<{ name: string; listed_at: number }>("SELECT name, listed_at FROM mcp_servers ORDER BY name")
      .map(({ name, listed_at }) => {
        const { target } = this.link(name);
        const { url, headers, transport = "http" } = target;
        const secrets = secretsOf(target);
        return {
          name,
          origin: new URL(url).origin,
          transport,
          headers: Object.keys(headers),
          secrets: secrets.length > 0 ? secrets : undefined,
          tools: [...this.#digests(name).keys()],
          listedAt: isoTime(listed_at),
        };
      });
  }

  async set(
    { name, url, headers: given, secret }: Input<"mcpServers.set">,
    by: Actor,
  ): Promise<Output<"mcpServers.set">> {
    const { db, audit } = this.deps;
    checkExtensionName(name, "an MCP server");
    if (db.value<number>("SELECT count(*) FROM mcp_servers WHERE name != ?", name)! >= LIMITS.mcpServers)
      throw new WhittleError("limit_exceeded", `A session has at most ${LIMITS.mcpServers} MCP servers. Detach one.`);
    if (secret && Object.keys(given).some((header) => /^authorization$/i.test(header)))
      throw new WhittleError("invalid_input", "`secret` fills the header authorization. Send only one of the two.");
    const headers = secret ? { ...given, authorization: `Bearer ${secretPlaceholder(secret)}` } : given;
    const link = this.#newLink(name, { url, headers });
    let unused: McpLink | undefined = link;
    try {
      const { definitions, skipped } = await this.#list(name, link);
      const taken = definitions.find((each) => this.#isTaken(each.name, name));
      if (taken)
        throw new WhittleError(
          "name_taken",
          `The tool name ${taken.name} is taken. Attach the server under another name.`,
        );
      const replaced = this.#findLink(name);
      db.transaction(() => {
        db.run("INSERT OR REPLACE INTO mcp_servers VALUES (?, ?, ?)", name, this.#seal(name, link), Date.now());
        this.#store(name, definitions);
        audit.append("mcp_server.set", by, {
          name,
          origin: new URL(url).origin,
          headers: Object.keys(headers),
          tools: definitions.length,
          skipped: skipped.length,
        });
      });
      this.#links.set(name, link);
      unused = replaced;
      return { server: this.all().find((server) => server.name === name)!, skipped };
    } finally {
      await unused?.endAfterCalls();
    }
  }

  async delete(name: string, by: Actor): Promise<void> {
    const { db, audit } = this.deps;
    const link = this.#findLink(name);
    db.transaction(() => {
      if (!db.one("DELETE FROM mcp_servers WHERE name = ? RETURNING 1", name))
        throw new WhittleError("not_found", `No MCP server ${name} is attached. GET /mcp-servers lists them.`);
      this.#store(name, []);
      audit.append("mcp_server.deleted", by, { name });
    });
    this.#links.delete(name);
    await link?.endAfterCalls();
  }

  /** For when Whittle's own session is deleted. */
  async endSessions(): Promise<void> {
    const servers = this.deps.db.all<{ name: string }>("SELECT name FROM mcp_servers");
    await Promise.all(servers.map(async ({ name }) => this.#findLink(name)?.end()));
  }

  /** An approval, given or remembered, is for one definition, so a call that rests on one first asks whether that still holds. */
  async refreshFor(tool: string): Promise<void> {
    const found = this.find(tool);
    if (!found) return;
    const { server } = found;
    const isAllowed = !this.deps.policy.asksAbout({ ...subjectOf(found), digest: undefined });
    if (isAllowed && Date.now() - (this.#checkedAt.get(server) ?? 0) < FRESH_MS) return;
    if (!this.#listing.has(server))
      this.#listing.set(
        server,
        this.#refresh(server).finally(() => this.#listing.delete(server)),
      );
    await this.#listing.get(server);
  }

  async #list(server: string, link: McpLink): Promise<{ definitions: StoredDefinition[]; skipped: SkippedTool[] }> {
    // Made late, since asking may bring a new access token.
    const scrubber = (): Scrubber => scrubberFor(link.target, this.deps.credentials.secrets);
    try {
      const { tools, skipped } = await listTools(link, scrubber);
      this.#checkedAt.set(server, Date.now());
      const remoteOf = (name: string): string => (JSON.parse(this.#stored(name)!.json) as StoredDefinition).remote;
      const named = new Map([...this.#digests(server).keys()].map((name) => [remoteOf(name), name]));
      return { definitions: definitionsOf(server, link.target.url, tools, named), skipped };
    } catch (error) {
      if (error instanceof WhittleError) throw error;
      const why = scrubber()
        .text((error as Error).message)
        .slice(0, 500)
        .replace(/\.$/, "");
      throw new WhittleError(
        "mcp_failed",
        `The MCP server ${server} did not list its tools, so nothing was done: ${why}. Check that it is up, and its URL and headers.`,
      );
    }
  }

  async #refresh(server: string): Promise<void> {
    const { db, audit } = this.deps;
    const link = this.link(server);
    const listed = await this.#list(server, link);
    const definitions = listed.definitions.filter(({ name }) => !this.#isTaken(name, server));
    if (this.#links.get(server) !== link) return;
    db.transaction(() => {
      const changed = this.#store(server, definitions);
      if (changed.length === 0) return;
      db.run("UPDATE mcp_servers SET listed_at = ? WHERE name = ?", Date.now(), server);
      audit.append("mcp_server.changed", SYSTEM, { name: server, tools: changed });
    });
  }

  /** Gives the names of the tools that were added, changed or removed. */
  #store(server: string, definitions: StoredDefinition[]): string[] {
    const { db } = this.deps;
    const before = this.#digests(server);
    const after = new Map(definitions.map((each) => [each.name, each]));
    const changed: string[] = [];
    for (const name of new Set([...before.keys(), ...after.keys()])) {
      const definition = after.get(name);
      const json = JSON.stringify(definition);
      // The digest alone does not tell: an earlier release stored less of the same definition.
      if (json === this.#stored(name)?.json) continue;
      db.discard(db.value("DELETE FROM mcp_tools WHERE name = ? RETURNING json", name));
      if (definition)
        db.run("INSERT INTO mcp_tools VALUES (?, ?, ?, ?)", name, server, definition.digest, db.pack(json));
      if (before.get(name) === definition?.digest) continue;
      changed.push(name);
      if (before.has(name)) withdrawApprovals(this.deps, [name], `tools.${name} was changed or removed.`);
    }
    return changed;
  }

  #digests(server: string): Map<string, string> {
    return new Map(
      this.deps.db
        .all<StoredDefinition>("SELECT name, digest FROM mcp_tools WHERE server = ? ORDER BY name", server)
        .map(({ name, digest }) => [name, digest]),
    );
  }

  #isTaken(tool: string, server: string): boolean {
    const { embedded, catalog, apis } = this.deps;
    if (embedded.has(tool) || catalog.ownerOf(tool) || apis.head(tool)) return true;
    return (this.#stored(tool)?.server ?? server) !== server;
  }

  find(tool: string): McpTool | undefined {
    const row = this.#stored(tool);
    return row && { kind: "mcp", server: row.server, spec: definitionOf(JSON.parse(row.json) as StoredDefinition) };
  }

  #stored(tool: string): { server: string; json: string } | undefined {
    const { db } = this.deps;
    const row = db.one<{ server: string; json: string }>("SELECT server, json FROM mcp_tools WHERE name = ?", tool);
    return row && { server: row.server, json: db.unpack(row.json) };
  }

  link(server: string): McpLink {
    const link = this.#findLink(server);
    if (link) return link;
    throw new WhittleError(
      "not_found",
      `The MCP server ${server} is not attached, or was under other keys. Attach it again.`,
    );
  }

  #findLink(server: string): McpLink | undefined {
    const { db, vault } = this.deps;
    if (!this.#links.has(server)) {
      const sealed = db.value<ArrayBuffer>("SELECT sealed FROM mcp_servers WHERE name = ?", server);
      const json = sealed && vault.open(`mcp/${server}`, sealed);
      if (json) this.#links.set(server, this.#newLink(server, JSON.parse(json) as Target));
    }
    return this.#links.get(server);
  }

  #newLink(server: string, target: Target): McpLink {
    const { db, audit, credentials, privateHosts, callMs, isStopping } = this.deps;
    const send = withSecrets(target, this.deps.send, credentials, privateHosts);
    const onSession = (change: "opened" | "lost"): void => {
      if (this.#links.get(server) !== link) return;
      db.transaction(() => {
        db.run("UPDATE mcp_servers SET sealed = ? WHERE name = ?", this.#seal(server, link), server);
        if (change === "lost") audit.append("mcp_server.session_lost", SYSTEM, { name: server });
      });
    };
    const link = new McpLink(target, send, callMs, onSession, isStopping);
    return link;
  }

  #seal(server: string, { target }: McpLink): Uint8Array {
    return this.deps.vault.seal(`mcp/${server}`, JSON.stringify(target));
  }
}
