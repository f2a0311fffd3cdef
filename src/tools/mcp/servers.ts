// The outside MCP servers of a session. Their tools are stored as last listed, so the session works while one is down.
import { LIMITS } from "../../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { WhittleError } from "../../contract/errors.ts";
import { checkExtensionName } from "../../contract/names.ts";
import type { Input } from "../../contract/operations.ts";
import type { McpServer } from "../../contract/operations/work.ts";
import { type Actor, SYSTEM } from "../../contract/roles.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import type { Vault } from "../../credentials/vault.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import type { ApprovalQueue } from "../../kernel/approvals.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { SessionPolicy } from "../../kernel/policy.ts";
import type { Database } from "../../storage/database.ts";
import { isoTime } from "../../storage/ids.ts";
import { type EmbeddedTool, type McpTool, subjectOf } from "../tool.ts";
import { credentialsOf } from "./credentials.ts";
import { type Definition, definitionsOf } from "./definitions.ts";
import { McpLink, type Target } from "./link.ts";

export interface McpDependencies {
  db: Database;
  audit: AuditLog;
  policy: SessionPolicy;
  approvals: ApprovalQueue;
  vault: Vault;
  catalog: Catalog;
  embedded: ReadonlyMap<string, EmbeddedTool>;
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
        const { url, headers, transport = "http" } = this.link(name).target;
        return {
          name,
          origin: new URL(url).origin,
          transport,
          headers: Object.keys(headers),
          tools: [...this.#digests(name).keys()],
          listedAt: isoTime(listed_at),
        };
      });
  }

  async set({ name, url, headers }: Input<"mcpServers.set">, by: Actor): Promise<McpServer> {
    const { db, audit, vault, send, callMs } = this.deps;
    checkExtensionName(name, "an MCP server");
    if (db.value<number>("SELECT count(*) FROM mcp_servers WHERE name != ?", name)! >= LIMITS.mcpServers)
      throw new WhittleError("limit_exceeded", `A session has at most ${LIMITS.mcpServers} MCP servers. Detach one.`);
    const link = new McpLink({ url, headers }, send, callMs);
    const definitions = await this.#list(name, link);
    const taken = definitions.find((each) => this.#isTaken(each.name, name));
    if (taken)
      throw new WhittleError(
        "name_taken",
        `The tool name ${taken.name} is taken. Attach the server under another name.`,
      );
    db.transaction(() => {
      db.run(
        "INSERT OR REPLACE INTO mcp_servers VALUES (?, ?, ?)",
        name,
        vault.seal(`mcp/${name}`, JSON.stringify(link.target)),
        Date.now(),
      );
      this.#store(name, definitions);
      audit.append("mcp_server.set", by, {
        name,
        origin: new URL(url).origin,
        headers: Object.keys(headers),
        tools: definitions.length,
      });
    });
    this.#links.get(name)?.close();
    this.#links.set(name, link);
    return this.all().find((server) => server.name === name)!;
  }

  delete(name: string, by: Actor): void {
    const { db, audit } = this.deps;
    db.transaction(() => {
      if (!db.one("DELETE FROM mcp_servers WHERE name = ? RETURNING 1", name))
        throw new WhittleError("not_found", `No MCP server ${name} is attached. GET /mcp-servers lists them.`);
      this.#store(name, []);
      audit.append("mcp_server.deleted", by, { name });
    });
    this.#links.get(name)?.close();
    this.#links.delete(name);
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

  async #list(server: string, link: McpLink): Promise<Definition[]> {
    const scrubber = new Scrubber(credentialsOf(link.target));
    try {
      const json = scrubber.json(JSON.stringify(await link.list()));
      if (json.length > LIMITS.valueBytes || nestsDeeperThan(json, LIMITS.jsonDepth))
        throw new Error("its list of tools is too large");
      this.#checkedAt.set(server, Date.now());
      const named = [...this.#digests(server).keys()].map((name) => [this.find(name)!.spec.remote, name] as const);
      return definitionsOf(server, link.target.url, JSON.parse(json) as [], new Map(named));
    } catch (error) {
      const why = scrubber.text((error as Error).message).slice(0, 500);
      throw new WhittleError(
        "mcp_failed",
        `The MCP server ${server} did not list its tools, so nothing was done: ${why}. Check that it is up, and its URL and headers.`,
      );
    }
  }

  async #refresh(server: string): Promise<void> {
    const { db, audit } = this.deps;
    const link = this.link(server);
    const definitions = (await this.#list(server, link)).filter(({ name }) => !this.#isTaken(name, server));
    if (this.#links.get(server) !== link) return;
    db.transaction(() => {
      const changed = this.#store(server, definitions);
      if (changed.length === 0) return;
      db.run("UPDATE mcp_servers SET listed_at = ? WHERE name = ?", Date.now(), server);
      audit.append("mcp_server.changed", SYSTEM, { name: server, tools: changed });
    });
  }

  /** Gives the names of the tools that were added, changed or removed. */
  #store(server: string, definitions: Definition[]): string[] {
    const { db, policy, approvals } = this.deps;
    const before = this.#digests(server);
    const after = new Map(definitions.map((each) => [each.name, each]));
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
      (name) => before.get(name) !== after.get(name)?.digest,
    );
    for (const name of changed) {
      const definition = after.get(name);
      db.discard(db.value("DELETE FROM mcp_tools WHERE name = ? RETURNING json", name));
      if (definition)
        db.run(
          "INSERT INTO mcp_tools VALUES (?, ?, ?, ?)",
          name,
          server,
          definition.digest,
          db.pack(JSON.stringify(definition)),
        );
      if (!before.has(name)) continue;
      const call = `tools.${name}`;
      policy.remembered.forgetCall(call);
      approvals.endAll(approvals.pendingIdsOfCall(call), "withdrawn", SYSTEM, `${call} was changed or removed.`);
    }
    return changed;
  }

  #digests(server: string): Map<string, string> {
    return new Map(
      this.deps.db
        .all<Definition>("SELECT name, digest FROM mcp_tools WHERE server = ? ORDER BY name", server)
        .map(({ name, digest }) => [name, digest]),
    );
  }

  #isTaken(tool: string, server: string): boolean {
    const { embedded, catalog } = this.deps;
    return embedded.has(tool) || !!catalog.ownerOf(tool) || (this.find(tool)?.server ?? server) !== server;
  }

  find(tool: string): McpTool | undefined {
    const { db } = this.deps;
    const row = db.one<{ server: string; json: string }>("SELECT server, json FROM mcp_tools WHERE name = ?", tool);
    return row && { kind: "mcp", server: row.server, spec: JSON.parse(db.unpack(row.json)) as Definition };
  }

  link(server: string): McpLink {
    const { db, vault, send, callMs } = this.deps;
    if (!this.#links.has(server)) {
      const sealed = db.value<ArrayBuffer>("SELECT sealed FROM mcp_servers WHERE name = ?", server);
      const json = sealed && vault.open(`mcp/${server}`, sealed);
      if (!json)
        throw new WhittleError(
          "not_found",
          `The MCP server ${server} is not attached, or was under other keys. Attach it again.`,
        );
      this.#links.set(server, new McpLink(JSON.parse(json) as Target, send, callMs));
    }
    return this.#links.get(server)!;
  }
}
