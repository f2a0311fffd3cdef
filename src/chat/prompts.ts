// What a model has been sent is never rewritten, so that its provider's prompt cache keeps hitting. The first turn
// records a snapshot of the blocks and tools on its user message; later turns open with that, and record on their own
// user message what they add. Records have a table of their own, which no client input reaches.
import type { ModelTool } from "../contract/operations/model.ts";
import type { Block } from "../contract/operations/transcript.ts";
import type { ContextBlocks } from "./context-blocks.ts";
import type { Database } from "../storage/database.ts";
import { sha256 } from "../storage/ids.ts";
import type { Messages, Node } from "./transcript/messages.ts";

const INSTRUCTIONS = `You are an assistant on Whittle, where you write your own tools. When no tool fits a task that will come up again, deploy one with whittle_deploy and call it with whittle_call. For one-off work, use whittle_execute.
When a result says "paused", a person must decide first: give the user the url and end your turn. The conversation goes on by itself with the outcome.`;

export interface Snapshot {
  system: string;
  tools: ModelTool[];
}

interface TurnRecord {
  snapshot: string;
  generation: number;
  /** The digest of each `remind` block as the model last saw it. */
  seen: Record<string, string>;
  /** For each block that has changed since the snapshot, the message whose reminder last told of it. */
  toldAt: Record<string, number>;
  /** What follows the user message. */
  reminder?: string;
}

export interface Prompt extends Snapshot {
  /** What follows the user message of this turn, recorded or not. */
  reminder?: string;
}

/** What a turn starts from, beside the stored blocks. */
export interface Additions {
  tools: () => ModelTool[];
  blocks: Block[];
  notes: string[];
}

function render({ label, description, content, writable, searchable, maxTokens }: Block): string {
  const traits = [
    searchable && "search it with whittle_search_context",
    writable ? `writable${maxTokens ? `, up to ${maxTokens} tokens` : ""}` : "read-only",
    description,
  ];
  // A block's text cannot close its own tag, and so pass for another block.
  return `<context label="${label}" about=${JSON.stringify(traits.filter(Boolean).join("; "))}>\n${content.replace(/<(\/?context)/gi, "&lt;$1")}\n</context>`;
}

export class Prompts {
  constructor(
    private readonly db: Database,
    private readonly messages: Messages,
    private readonly blocks: ContextBlocks,
    private readonly instructions = INSTRUCTIONS,
  ) {}

  reminderOn({ seq, record }: Node): string | undefined {
    return record === seq ? this.#record(seq)!.reminder : undefined;
  }

  /** The reminders at or above a cut that still hold for the turn that answers `asked`. */
  remindersAbove(cut: Node, asked: Node): string[] {
    const record = this.#record(cut.record);
    if (!record || record.generation !== this.#record(asked.record)?.generation) return [];
    return [...new Set(Object.values(record.toldAt))]
      .sort((a, b) => a - b)
      .flatMap((seq) => this.#record(seq)?.reminder ?? []);
  }

  /** For a turn whose user message has its record. */
  recorded({ seq }: Node): Prompt {
    const { snapshot, reminder } = this.#record(seq)!;
    return { ...this.#snapshot(snapshot), reminder };
  }

  /** For a turn that answers `asked`. What is new is recorded on it, unless it has an answer already. */
  begin(asked: Node, { tools, blocks: added, notes }: Additions): Prompt {
    const { db, messages } = this;
    const { generation } = this.blocks;
    const blocks = [...this.blocks.forPrompt(), ...added];
    const before = this.#record(asked.record);
    const kept = before?.generation === generation ? before : undefined;
    const snapshot = kept
      ? this.#snapshot(kept.snapshot)
      : { system: [this.instructions, ...blocks.map(render)].join("\n\n"), tools: tools() };

    const watched = blocks.filter(({ whenChanged }) => whenChanged === "remind");
    const seen = Object.fromEntries(watched.map((block) => [block.label, sha256(render(block))]));
    const changed = kept ? watched.filter(({ label }) => kept.seen[label] !== seen[label]) : [];
    const gone = Object.keys(kept?.seen ?? {}).filter((label) => !blocks.some((block) => block.label === label));
    const reminder =
      [
        asked.record === asked.seq && kept?.reminder,
        ...changed.map((block) => `This context block has changed, and is now:\n${render(block)}`),
        ...gone.map((label) => `The context block "${label}" was removed.`),
        ...notes,
      ]
        .filter(Boolean)
        .join("\n\n") || undefined;

    if (asked.record !== asked.seq && messages.children(asked).length === 0) {
      const toldAt = { ...kept?.toldAt };
      for (const label of [...changed.map((block) => block.label), ...gone]) toldAt[label] = asked.seq;
      db.transaction(() => {
        const record: TurnRecord = {
          snapshot: kept?.snapshot ?? this.#keep(snapshot),
          generation,
          seen,
          toldAt,
          reminder,
        };
        db.run("INSERT INTO turn_records VALUES (?, ?)", asked.seq, db.pack(JSON.stringify(record)));
        messages.markRecorded(asked);
      });
    }
    return { ...snapshot, reminder };
  }

  #keep(snapshot: Snapshot): string {
    const json = JSON.stringify(snapshot);
    const digest = sha256(json);
    if (!this.db.one("SELECT 1 FROM snapshots WHERE digest = ?", digest))
      this.db.run("INSERT INTO snapshots VALUES (?, ?)", digest, this.db.pack(json));
    return digest;
  }

  #snapshot(digest: string): Snapshot {
    return this.db.json<Snapshot>("SELECT json FROM snapshots WHERE digest = ?", digest)!;
  }

  #record(seq: number | null): TurnRecord | undefined {
    return this.db.json<TurnRecord>("SELECT json FROM turn_records WHERE seq = ?", seq);
  }
}
