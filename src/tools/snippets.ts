import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Snippet } from "../contract/operations/executions.ts";
import type { Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { sha256 } from "../storage/ids.ts";
import { type Page, pageByName, type PageRequest } from "../storage/page.ts";
import { isoTime } from "../storage/time.ts";

export type SnippetSources = Record<string, string>;

const ADMIN = "admin";

/** Those that `code` may run, directly or through each other. They are compiled with it, so a pause pins them too. */
export function reachableFrom(code: string, sources: () => SnippetSources): SnippetSources {
  if (!code.includes("codemode") || !code.includes("run")) return {};
  const all = Object.entries(sources());
  const found = new Map<string, string>();
  const texts = [code];
  for (const text of texts) {
    const byComputedName = /\brun\(\s*(?!["'][\w-]+["']\s*[,)])/.test(text);
    for (const [name, saved] of all) {
      if (found.has(name) || !(byComputedName || text.includes(name))) continue;
      found.set(name, saved);
      texts.push(saved);
    }
  }
  return Object.fromEntries(found);
}

/** Saved scripts. One has no authority of its own: it runs as part of the execution that calls it. */
export class Snippets {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  all(): Snippet[] {
    return this.db.all("SELECT name, description, code, savedAt FROM snippets ORDER BY name");
  }

  list(request: PageRequest): Page<Snippet> {
    return pageByName(this.all(), request);
  }

  /** Each one's code, by name. */
  sources(): SnippetSources {
    return Object.fromEntries(this.all().map(({ name, code }) => [name, code]));
  }

  /**
   * The same, for work that runs later with `owner`'s authority. Only the owner and the admin choose its code, so a
   * snippet that anyone else saved last stays as it is in `kept`.
   */
  sourcesFor(owner: Caller, kept: SnippetSources): SnippetSources {
    const rows = this.db.all<{ name: string; code: string; saved_by: string | null }>(
      "SELECT * FROM snippets ORDER BY name",
    );
    return Object.fromEntries(
      rows.flatMap(({ name, code, saved_by }) => {
        if (saved_by === ADMIN || saved_by === owner.tokenId) return [[name, code]];
        return Object.hasOwn(kept, name) ? [[name, kept[name]!]] : [];
      }),
    );
  }

  save({ name, description, code }: Omit<Snippet, "savedAt">, by: Caller): Snippet {
    if (
      Buffer.byteLength(code) > LIMITS.snippetBytes ||
      this.db.value<number>("SELECT count(*) FROM snippets WHERE name != ?", name)! >= LIMITS.snippets
    ) {
      const limit = `${LIMITS.snippets} snippets of at most ${formatBytes(LIMITS.snippetBytes)}`;
      throw new WhittleError(
        "limit_exceeded",
        `A session has at most ${limit}. Delete one, or deploy the code as an extension.`,
      );
    }
    const savedAt = isoTime(Date.now());
    this.db.transaction(() => {
      this.db.run(
        "INSERT OR REPLACE INTO snippets VALUES (?, ?, ?, ?, ?)",
        name,
        description,
        code,
        savedAt,
        by.tokenId ?? ADMIN,
      );
      this.audit.append("snippet.saved", by, { name, digest: sha256(code) }, { code });
    });
    return { name, description, code, savedAt };
  }

  delete(name: string, by: Caller): void {
    this.db.transaction(() => {
      if (!this.db.one("DELETE FROM snippets WHERE name = ? RETURNING 1", name))
        throw new WhittleError("not_found", `There is no snippet ${name}.`);
      this.audit.append("snippet.deleted", by, { name });
    });
  }
}
