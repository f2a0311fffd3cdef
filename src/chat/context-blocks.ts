// Context blocks: what a model is told beside the transcript. chat/prompts.ts decides when it is told.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import type { Block } from "../contract/operations/transcript.ts";
import type { Actor } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Database } from "../storage/database.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { indexable, matchOf } from "../storage/words.ts";

type Settings = Omit<Block, "content">;

const USUAL_BUDGET = 2000;
const PASSAGE_CHARACTERS = 1500;

/** No tokenizer is shared by the providers. Four bytes to a token is about right for English, and for other scripts. */
export const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / 4);

function passagesOf(content: string): string[] {
  const pieces = new RegExp(`[^]{1,${PASSAGE_CHARACTERS}}(?:\\s|$)|[^]{1,${PASSAGE_CHARACTERS}}`, "gu");
  const passages: string[] = [];
  for (const piece of content.split(/\r?\n[ \t]*\r?\n/).flatMap((paragraph) => paragraph.match(pieces) ?? [])) {
    // A heading alone would be found, and say nothing.
    if (passages.length > 0 && passages.at(-1)!.length < 30) passages[passages.length - 1] += `\n\n${piece}`;
    else passages.push(piece);
  }
  return passages;
}

export class ContextBlocks {
  constructor(
    private readonly db: Database,
    private readonly audit: AuditLog,
  ) {}

  /** A snapshot that was taken under an earlier generation is due to be replaced. */
  get generation(): number {
    return this.db.value("SELECT n FROM context_generation")!;
  }

  outdateSnapshots(): void {
    this.db.run("UPDATE context_generation SET n = n + 1");
  }

  refresh(by: Actor): void {
    this.db.transaction(() => {
      this.outdateSnapshots();
      this.audit.append("context.refreshed", by, {});
    });
  }

  /** With the content of the searchable ones left out. */
  forPrompt(): Block[] {
    return this.#settings().map((settings) => ({
      ...settings,
      content: settings.searchable ? "" : this.#content(settings.label),
    }));
  }

  list(request: PageRequest): Page<Block> {
    const all = new Map(this.#settings().map((settings) => [settings.label, settings]));
    const labels = [...all.keys()].filter((label) => label > (request.after ?? ""));
    return fillPage(labels, pageSize(request), (label) => ({ ...all.get(label)!, content: this.#content(label) }));
  }

  set({ content: given, append, ...fields }: Input<"context.set">, by: Actor): Block {
    const { db } = this;
    const { label } = fields;
    const all = this.#settings();
    const before = all.find((each) => each.label === label);
    const isAdmin = by.role === "admin";
    const usual = {
      description: "",
      writable: !isAdmin || fields.maxTokens !== undefined,
      searchable: false,
      whenChanged: "wait" as const,
    };
    const old = before ? this.#content(label) : "";
    const content = (append && old ? `${old}\n${given ?? ""}` : (given ?? old)).replace(/^\uFEFF/, "").toWellFormed();
    const settings: Settings = { ...usual, ...before, ...fields, tokens: tokensIn(content) };
    if (settings.writable && !settings.searchable) settings.maxTokens ??= USUAL_BUDGET;
    if (!isAdmin) checkAgentMay(before, settings);
    checkFits(
      settings,
      content,
      all.filter((each) => each !== before),
    );
    db.transaction(() => {
      this.#erase(label);
      db.run("INSERT INTO blocks VALUES (?, ?, ?)", label, JSON.stringify(settings), db.pack(JSON.stringify(content)));
      for (const text of settings.searchable ? passagesOf(content) : [])
        db.run("INSERT INTO passages VALUES (?, ?, ?)", indexable(text), label, text);
      this.audit.append("context.set", by, { label, tokens: settings.tokens, append }, { content: given });
    });
    return { ...settings, content };
  }

  delete(label: string, by: Actor): void {
    this.db.transaction(() => {
      if (!this.#erase(label)) throw this.#missing(label);
      this.audit.append("context.deleted", by, { label });
    });
  }

  search(query: string, label?: string): { label: string; text: string }[] {
    if (label !== undefined && !this.#settings().some((each) => each.label === label && each.searchable))
      throw this.#missing(label, "searchable ");
    const match = matchOf(query, "OR");
    return match
      ? this.db.all(
          "SELECT label, text FROM passages WHERE passages MATCH ?1 AND label = ifnull(?2, label) ORDER BY rank LIMIT 8",
          match,
          label,
        )
      : [];
  }

  #settings(): Settings[] {
    return this.db
      .all<{ settings: string }>("SELECT settings FROM blocks ORDER BY label")
      .map(({ settings }) => JSON.parse(settings) as Settings);
  }

  #content(label: string): string {
    return this.db.json<string>("SELECT content FROM blocks WHERE label = ?", label)!;
  }

  #erase(label: string): boolean {
    const row = this.db.one<{ settings: string; content: string }>(
      "DELETE FROM blocks WHERE label = ? RETURNING *",
      label,
    );
    this.db.discard(row?.content);
    if (row && (JSON.parse(row.settings) as Settings).searchable)
      this.db.run("DELETE FROM passages WHERE label = ?", label);
    return !!row;
  }

  #missing(label: string, kind = ""): WhittleError {
    const labels = this.#settings()
      .map((each) => each.label)
      .filter((each) => each !== label);
    return new WhittleError(
      "not_found",
      `There is no ${kind}context block ${JSON.stringify(label.slice(0, 80))}.${didYouMean(label, labels)}`,
    );
  }
}

function checkAgentMay(before: Settings | undefined, after: Settings): void {
  if (before && !before.writable)
    throw new WhittleError("forbidden", `The block ${after.label} is read-only. Write under another label.`);
  const settled = ["writable", "searchable", "maxTokens", "whenChanged", "description"] as const;
  const changed = before ? settled.find((field) => before[field] !== after[field]) : !after.writable && "writable";
  if (changed)
    throw new WhittleError("forbidden", `Only the admin sets a block's \`${changed}\`. Send \`content\` alone.`);
}

function checkFits(
  { label, tokens, maxTokens = Infinity, searchable }: Settings,
  content: string,
  others: Settings[],
): void {
  const refuse = (message: string): never => {
    throw new WhittleError("limit_exceeded", `${message} Nothing was changed.`);
  };
  if (others.length >= LIMITS.contextBlocks)
    refuse(`A session has at most ${LIMITS.contextBlocks} context blocks. Delete one.`);
  if (tokens > maxTokens)
    refuse(`${label} would hold about ${tokens} tokens, and its budget is ${maxTokens}. Write it shorter.`);
  if (Buffer.byteLength(content) > LIMITS.blockBytes)
    refuse(`A block holds at most ${formatBytes(LIMITS.blockBytes)}. Split it.`);
  const inPrompt = others.reduce((sum, other) => sum + (other.searchable ? 0 : other.tokens), searchable ? 0 : tokens);
  if (inPrompt > LIMITS.contextTokens)
    refuse(`The blocks in the prompt hold at most ${LIMITS.contextTokens} tokens in all. Make a large one searchable.`);
}
