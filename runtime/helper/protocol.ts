// What the host and the helper's isolate say to each other. The helper runs Whittle's own code on a guest's patterns and
// data, which can take any time at all. It reaches files only through the host, which checks each path.
import type { Reply } from "../guest/protocol.ts";

export interface ValidateRequest {
  /** Both are JSON. */
  schema: string;
  json: string;
}

export interface FilesRequest {
  /** One of @cloudflare/shell's state methods, and its arguments. */
  method: string;
  values: unknown[];
}

export type FileEntry = [path: string, isFolder: boolean, size: number, modified: number];

/** A page of entries, in the order of their paths. `next` is the `after` of the page that follows. */
export interface FilePage {
  entries: FileEntry[];
  next?: string;
}

export type FileOperation =
  | { name: "stat" | "read" | "mkdir" | "remove" | "visible"; path: string }
  | { name: "children" | "descendants"; path: string; after: string }
  | { name: "write"; path: string; bytes: Uint8Array };

/** Performs operations in order. It stops after one that fails, and before a read once it has read enough. */
export type FileExchange = (operations: FileOperation[]) => Promise<Reply[]>;

/** About how much one exchange carries, either way. */
export const BATCH = { operations: 200, bytes: 1024 * 1024 };
