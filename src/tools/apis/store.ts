// The tools of the session's APIs. There may be thousands, so an operation is read only when it is wanted.
import { LRUCache } from "lru-cache";
import { LIMITS } from "../../../capabilities/limits.ts";
import { liberalSchema } from "../../../runtime/json/liberal.ts";
import type { ApiOperation } from "../../../runtime/openapi/protocol.ts";
import type { Database } from "../../storage/database.ts";
import type { ApiTarget, ApiTool } from "../tool.ts";

export interface StoredApi extends ApiTarget {
  title: string;
  version: string;
  updatedAt: string;
}

/** What is kept in memory of each tool. */
export interface ToolHead {
  name: string;
  api: string;
  method: string;
  digest: string;
  summary: string;
}

export class ApiStore {
  #index: { heads: Map<string, ToolHead>; byApi: Map<string, ToolHead[]> } | undefined;
  /** By name and digest. */
  readonly #tools = new LRUCache<string, ApiTool>({ max: 50 });

  constructor(private readonly db: Database) {}

  get #known(): { heads: Map<string, ToolHead>; byApi: Map<string, ToolHead[]> } {
    if (this.#index) return this.#index;
    const rows = this.db.all<ToolHead>("SELECT api, name, method, digest, summary FROM api_tools ORDER BY api, name");
    const index = { heads: new Map(rows.map((row) => [row.name, row])), byApi: Map.groupBy(rows, ({ api }) => api) };
    if (!this.db.inTransaction) this.#index = index;
    return index;
  }

  names(): string[] {
    return [...this.#known.heads.keys()];
  }

  head(name: string): ToolHead | undefined {
    return this.#known.heads.get(name);
  }

  headsOf(api: string): ToolHead[] {
    return this.#known.byApi.get(api) ?? [];
  }

  /** Whether it is one of too many to show a model unasked. */
  isUnlisted(name: string): boolean {
    return this.headsOf(this.head(name)?.api ?? "").length > LIMITS.listedApiTools;
  }

  apis(): StoredApi[] {
    return this.db
      .all<{ json: string }>("SELECT json FROM apis ORDER BY name")
      .map(({ json }) => JSON.parse(json) as StoredApi);
  }

  find(name: string): ApiTool | undefined {
    const head = this.head(name);
    if (!head) return undefined;
    const key = `${name} ${head.digest}`;
    if (!this.#tools.has(key)) this.#tools.set(key, this.#read(head));
    return this.#tools.get(key);
  }

  /** The steps of one transaction. With no `api`, they only remove. */
  *replace(name: string, api?: StoredApi, tools: Iterable<ToolHead & { json: string }> = []): Iterable<void> {
    const { db } = this;
    db.afterCommit(() => (this.#index = undefined));
    db.run("DELETE FROM apis WHERE name = ?", name);
    for (const head of this.headsOf(name)) {
      db.discard(db.value("DELETE FROM api_tools WHERE name = ? RETURNING json", head.name));
      yield;
    }
    if (api) db.run("INSERT INTO apis VALUES (?, ?)", name, JSON.stringify(api));
    for (const { name: tool, method, digest, summary, json } of tools) {
      db.run("INSERT INTO api_tools VALUES (?, ?, ?, ?, ?, ?)", tool, name, method, digest, summary, db.pack(json));
      yield;
    }
  }

  #read({ name, api, digest }: ToolHead): ApiTool {
    const operation = this.db.json<ApiOperation>("SELECT json FROM api_tools WHERE name = ?", name)!;
    const { description, inputSchema, outputSchema } = operation;
    const spec = {
      name,
      description,
      inputSchema: { ...liberalSchema(inputSchema, "input"), type: "object" },
      outputSchema: outputSchema && liberalSchema(outputSchema, "output"),
    };
    const checkedSchema = { ...liberalSchema(inputSchema, "check"), type: "object" };
    return {
      kind: "api",
      spec,
      checkedSchema,
      operation,
      digest,
      api: this.db.json("SELECT json FROM apis WHERE name = ?", api)!,
    };
  }
}
