// What the model has sent of a step that is not stored yet. It is logged as it comes, so a crash loses at most a moment of it.
import { consumeStream, createUIMessageStream, isToolUIPart, type UIMessage, type UIMessageChunk } from "ai";
import type { Database } from "../../storage/database.ts";

const LOG_EVERY_MS = 100;

/** A call counts once it is whole, and the SDK would parse its input anew for each piece. */
const isKept = ({ type }: UIMessageChunk): boolean =>
  /^(text-|reasoning-(?!file)|tool-(?!input-(start|delta)))/.test(type);

/** The parts of one step, however it ended. */
export async function partsFrom(chunks: UIMessageChunk[]): Promise<UIMessage["parts"]> {
  let parts: UIMessage["parts"] = [];
  const stream = createUIMessageStream({
    execute: ({ writer }) => chunks.filter(isKept).forEach((chunk) => writer.write(chunk)),
    onEnd: ({ responseMessage }) => void (parts = responseMessage.parts),
  });
  await consumeStream({ stream, onError: console.error });
  return parts
    .filter((part) => part.type !== "text" || part.text !== "")
    .map((part) => (!isToolUIPart(part) && "state" in part ? { ...part, state: "done" } : part));
}

export class ChunkLog {
  #waiting: UIMessageChunk[] = [];
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly db: Database,
    private readonly turnId: string,
  ) {}

  add(chunk: UIMessageChunk): void {
    if (!isKept(chunk)) return;
    this.#waiting.push(chunk);
    this.#timer ??= setTimeout(() => this.#write(), LOG_EVERY_MS);
  }

  read(): UIMessageChunk[] {
    return this.db
      .all<{ chunks: string }>("SELECT chunks FROM turn_chunks WHERE turn_id = ? ORDER BY seq", this.turnId)
      .flatMap(({ chunks }) => JSON.parse(this.db.unpack(chunks)) as UIMessageChunk[]);
  }

  /** Call within the transaction that stores the step. */
  clear(): void {
    const { db } = this;
    if (this.#timer) clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#waiting = [];
    const rows = db.all<{ chunks: string }>("DELETE FROM turn_chunks WHERE turn_id = ? RETURNING chunks", this.turnId);
    for (const { chunks } of rows) db.discard(chunks);
  }

  #write(): void {
    const { db } = this;
    const json = JSON.stringify(this.#waiting);
    this.#timer = undefined;
    this.#waiting = [];
    db.transaction(() => db.run("INSERT INTO turn_chunks VALUES (NULL, ?, ?)", this.turnId, db.pack(json)));
  }
}
