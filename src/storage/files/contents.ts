// The bytes of files. A content never changes, and is counted by reference, so a copy, a move or a record of what a
// write replaced costs one row. A large one is a list of blocks, which it shares with every content that has the same.
import { Buffer } from "node:buffer";
import { WhittleError } from "../../contract/errors.ts";
import { CHUNK_BYTES, type Database } from "../database.ts";
import { sha256 } from "../ids.ts";
import { Pace } from "../pace.ts";
import { blocksOf, MAX_BLOCK_BYTES, MIN_BLOCK_BYTES } from "./blocks.ts";

const BUCKET_THRESHOLD = 1024 * 1024;

/** A content that has bytes of its own, and how many. */
type Part = [id: string, size: number];

/** A content that is not stored yet: `bytes`, after those of a stored one if it was made by appending. */
export interface NewContent {
  base?: { id: string; size: number };
  bytes: Uint8Array;
}

export class Contents {
  constructor(
    private readonly db: Database,
    private readonly session: string,
    private readonly bucket?: R2Bucket,
  ) {}

  async read(id: string): Promise<Uint8Array> {
    const parts = this.#partsOf(id);
    if (!parts) return this.#readOwn(id);
    const pieces: Uint8Array[] = [];
    const pace = new Pace();
    for (const [part] of parts) {
      await pace.step();
      pieces.push(await this.#readOwn(part));
    }
    return new Uint8Array(Buffer.concat(pieces));
  }

  start(id: string): Promise<Uint8Array> {
    return this.#readOwn(this.#partsOf(id)?.[0]?.[0] ?? id, { range: { length: MAX_BLOCK_BYTES } });
  }

  /** Puts large bytes in the bucket, ahead of the transaction that refers to them. Gives their id there, if it did. */
  async upload({ bytes }: NewContent): Promise<string | undefined> {
    if (!this.bucket || bytes.length < BUCKET_THRESHOLD) return undefined;
    const id = crypto.randomUUID();
    await this.bucket.put(this.#key(id), bytes);
    return id;
  }

  /** An object that is left behind costs space and nothing else, so a failure here is only logged. */
  deleteUpload(id: string): void {
    this.bucket?.delete(this.#key(id)).catch(console.error);
  }

  /** Iterate this within a transaction, which must then retain it. */
  *add(id: string, { base, bytes }: NewContent, uploaded: string | undefined): Generator<void> {
    if (!base && !uploaded && bytes.length <= MAX_BLOCK_BYTES) return this.#addBlock(id, bytes);
    const parts: Part[] = base ? (this.#partsOf(base.id) ?? [[base.id, base.size]]) : [];
    if (uploaded) {
      this.db.run("INSERT INTO contents VALUES (?, 0, 1, NULL)", uploaded);
      parts.push([uploaded, bytes.length]);
    } else {
      // A short last block is written again with what follows it, or many small appends would make a long list.
      const short = (parts.at(-1)?.[1] ?? Infinity) < MIN_BLOCK_BYTES ? parts.pop() : undefined;
      for (const block of blocksOf(short ? Buffer.concat([this.db.readChunks(short[0]), bytes]) : bytes)) {
        const digest = sha256(block).slice(0, 32);
        this.#addBlock(digest, block);
        parts.push([digest, block.length]);
        yield;
      }
    }
    const json = JSON.stringify(parts);
    this.db.run("INSERT INTO contents VALUES (?, 0, 0, ?)", id, json);
    this.#countParts(json, 1);
  }

  retain(id: string | null | undefined): void {
    if (id) this.db.run("UPDATE contents SET refs = refs + 1 WHERE id = ?", id);
  }

  release(id: string | null | undefined): void {
    if (id && !this.db.value("UPDATE contents SET refs = refs - 1 WHERE id = ? RETURNING refs", id)) this.#delete(id);
  }

  /** For a session that is being deleted. */
  async emptyBucket(): Promise<void> {
    while (this.bucket) {
      const { objects } = await this.bucket.list({ prefix: this.#key("") });
      if (objects.length === 0) return;
      await this.bucket.delete(objects.map(({ key }) => key));
    }
  }

  /** For a move: an upload in the pieces that the database would keep it in. Undefined past its end. */
  async uploadedChunk(id: string, n: number): Promise<Uint8Array | undefined> {
    const offset = n * CHUNK_BYTES;
    const size = (await this.bucket?.head(this.#key(id)))?.size;
    if (size !== undefined && offset >= size) return undefined;
    return this.#readOwn(id, { range: { offset, length: Math.min(CHUNK_BYTES, (size ?? Infinity) - offset) } });
  }

  /** Once all those pieces have arrived. */
  keepUploadsInDatabase(): void {
    this.db.run("UPDATE contents SET in_bucket = 0 WHERE in_bucket");
  }

  #partsOf(id: string): Part[] | undefined {
    return this.db.json<Part[]>("SELECT parts FROM contents WHERE id = ?", id);
  }

  #countParts(json: string, change: 1 | -1): { id: string; refs: number }[] {
    return this.db.all(
      "UPDATE contents SET refs = refs + ? WHERE id IN (SELECT value ->> 0 FROM json_each(?)) RETURNING id, refs",
      change,
      json,
    );
  }

  #addBlock(id: string, bytes: Uint8Array): void {
    if (this.db.one("INSERT OR IGNORE INTO contents VALUES (?, 0, 0, NULL) RETURNING 1", id))
      this.db.writeChunks(id, bytes);
  }

  #delete(id: string): void {
    const row = this.db.one<{ in_bucket: number; parts: string | null }>(
      "DELETE FROM contents WHERE id = ? RETURNING in_bucket, parts",
      id,
    );
    if (row?.parts) {
      for (const part of this.#countParts(row.parts, -1)) if (part.refs === 0) this.#delete(part.id);
    } else if (row?.in_bucket) this.db.afterCommit(() => this.deleteUpload(id));
    else this.db.deleteChunks(id);
  }

  async #readOwn(id: string, options?: Pick<R2GetOptions, "range">): Promise<Uint8Array> {
    if (!this.db.value("SELECT in_bucket FROM contents WHERE id = ?", id))
      return new Uint8Array(this.db.readChunks(id));
    const object = await this.bucket?.get(this.#key(id), options);
    if (!object)
      throw new WhittleError("unavailable", "This file is kept in R2, and the bucket is not bound or has lost it.");
    return new Uint8Array(await object.arrayBuffer());
  }

  #key(id: string): string {
    return `${this.session}/${id}`;
  }
}
