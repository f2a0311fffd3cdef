// @cloudflare/shell's state methods, mended where they trust a guest's input too far.
import { FileSystemStateBackend } from "@cloudflare/shell";
import { createPatch } from "diff";
import { gunzipSync } from "node:zlib";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../../capabilities/errors.ts";

const TAR_BLOCK = 512;

/** The shell walks inherited properties too, so `constructor.keys` would lead it out of the document into the host. */
function checkStaysInside(document: unknown, query: string): void {
  let node = document;
  for (const key of query
    .trim()
    .split(/[.[\]]/)
    .filter(Boolean)) {
    const holder = Object(node ?? {}) as Record<string, unknown>;
    if (key in holder && !Object.hasOwn(holder, key))
      throw new WhittleError("invalid_input", `A JSON path cannot go through "${key}".`);
    node = holder[key];
  }
}

type Update = Parameters<FileSystemStateBackend["updateJson"]>[1];

export class Backend extends FileSystemStateBackend {
  override async queryJson(path: string, query: string): Promise<unknown> {
    checkStaysInside(await this.readJson(path), query);
    return super.queryJson(path, query);
  }

  /** One operation at a time, since each changes what the next one's path leads to. */
  override async updateJson(path: string, operations: Update): ReturnType<FileSystemStateBackend["updateJson"]> {
    const before = await this.readFile(path);
    for (const operation of operations) {
      checkStaysInside(await this.readJson(path), operation.path);
      await super.updateJson(path, [operation]);
    }
    const content = await this.readFile(path);
    return {
      value: JSON.parse(content),
      content,
      diff: createPatch(path, before, content, undefined, undefined, { maxEditLength: 1000 }) ?? "",
      operationsApplied: operations.length,
    };
  }

  /** The shell would inflate a gzip bomb whole before anything could refuse it. */
  override async decompressFile(
    path: string,
    destination = path.replace(/\.gz$/i, ""),
  ): ReturnType<FileSystemStateBackend["decompressFile"]> {
    const packed = await this.readFileBytes(path);
    let bytes: Uint8Array;
    try {
      bytes = gunzipSync(packed, { maxOutputLength: LIMITS.fileBytes });
    } catch {
      throw new WhittleError(
        "invalid_input",
        `${path} is not gzip, or holds more than ${formatBytes(LIMITS.fileBytes)}.`,
      );
    }
    await this.writeFileBytes(destination, bytes);
    return { path, destination, bytesWritten: bytes.length };
  }

  override async listArchive(path: string): ReturnType<FileSystemStateBackend["listArchive"]> {
    await this.#checkTar(path);
    return super.listArchive(path);
  }

  override async extractArchive(
    path: string,
    destination: string,
  ): ReturnType<FileSystemStateBackend["extractArchive"]> {
    await this.#checkTar(path);
    return super.extractArchive(path, destination);
  }

  /** A negative size in a header would send the shell's reader round in circles. */
  async #checkTar(path: string): Promise<void> {
    const bytes = await this.readFileBytes(path);
    for (let at = 0; at + TAR_BLOCK <= bytes.length && bytes.subarray(at, at + TAR_BLOCK).some(Boolean);) {
      const size = /^ *([0-7]+)[\0 ]*$/.exec(String.fromCharCode(...bytes.subarray(at + 124, at + 136)))?.[1];
      if (size === undefined)
        throw new WhittleError(
          "invalid_input",
          `${path} is not a tar archive. If it is gzipped, use decompressFile first.`,
        );
      at += TAR_BLOCK * (1 + Math.ceil(parseInt(size, 8) / TAR_BLOCK));
    }
  }
}
