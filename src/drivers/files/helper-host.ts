// The host's side of a state method that runs in the helper. What it asks for goes through the overlay's checks, like
// any other use of the workspace.
import * as z from "zod";
import type { Reply } from "../../../runtime/guest/protocol.ts";
import {
  BATCH,
  type FileEntry,
  type FileExchange,
  type FileOperation,
  type FilePage,
} from "../../../runtime/helper/protocol.ts";
import type { Host } from "../../../runtime/sandbox/job.ts";
import { toErrorBody } from "../../contract/errors.ts";
import { Bytes } from "../../contract/operation.ts";
import type { StoredFile } from "../../storage/files/tree.ts";
import { Pace } from "../../storage/pace.ts";
import type { Overlay } from "./overlay.ts";

const path = z.string();
const Operations: z.ZodType<FileOperation[]> = z
  .array(
    z.discriminatedUnion("name", [
      z.object({ name: z.enum(["stat", "read", "mkdir", "remove", "visible"]), path }),
      z.object({ name: z.enum(["children", "descendants"]), path, after: path }),
      z.object({ name: z.literal("write"), path, bytes: Bytes }),
    ]),
  )
  .max(2 * BATCH.operations);

const entryOf = ({ path, content, size, modified }: StoredFile): FileEntry => [path, content === null, size, modified];

export class HelperHost implements Host<FileExchange> {
  readonly restart = "harmless";
  readonly #undo: () => void;
  #tries = 0;

  constructor(private readonly overlay: Overlay) {
    this.#undo = overlay.mark();
  }

  rewind(): void {
    this.#tries++;
    this.#undo();
  }

  /** Stops the batch that is under way, if any. The overlay is another effect's from now on. */
  close(): void {
    this.#tries++;
  }

  readonly exchange: FileExchange = async (given) => {
    const replies: Reply[] = [];
    const pace = new Pace();
    const ownTry = this.#tries;
    let bytesRead = 0;
    for (const operation of Operations.parse(given)) {
      await pace.step();
      if (ownTry !== this.#tries || bytesRead >= BATCH.bytes) break;
      try {
        const value = await this.#perform(operation);
        if (value instanceof Uint8Array) bytesRead += value.length;
        replies.push({ ok: true, value });
      } catch (error) {
        replies.push({ ok: false, error: toErrorBody(error) });
        break;
      }
    }
    return replies;
  };

  async #perform(operation: FileOperation): Promise<unknown> {
    const { overlay } = this;
    const { path } = operation;
    switch (operation.name) {
      case "stat":
        return entryOf(overlay.readable(path));
      case "visible":
        return overlay.isVisible(path);
      case "read":
        return overlay.readFileBytes(path);
      case "write":
        return overlay.writeFileBytes(path, operation.bytes);
      case "mkdir":
        return overlay.mkdir(path, { recursive: true });
      case "remove":
        return overlay.rm(path, { force: true });
      case "children":
      case "descendants": {
        const { entries, next } = overlay[operation.name](path, operation.after);
        return { entries: entries.map(entryOf), next } satisfies FilePage;
      }
    }
  }
}
