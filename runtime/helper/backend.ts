// @cloudflare/shell's state methods, mended where they trust a guest's input too far.
import { FileSystemStateBackend } from "@cloudflare/shell";
import { createPatch } from "diff";
import { gunzipSync } from "node:zlib";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../../capabilities/errors.ts";
import { checkNumbersOfFile, inexactNumberIn } from "../json/numbers.ts";
import { JsonDocument, type Update } from "./json-document.ts";

const TAR_BLOCK = 512;

export class Backend extends FileSystemStateBackend {
  /** A number that cannot be held matters only if it is asked for. */
  override async queryJson(path: string, query: string): Promise<unknown> {
    const text = await this.readFile(path);
    const json = await new JsonDocument(path, text, !!inexactNumberIn(text, path)).query(query);
    if (json === undefined) return undefined;
    checkNumbersOfFile(json, path, query);
    return JSON.parse(json);
  }

  override async updateJson(path: string, operations: Update): ReturnType<FileSystemStateBackend["updateJson"]> {
    const before = await this.readFile(path);
    const document = new JsonDocument(path, before, true);
    const content = operations.length > 0 ? await document.update(operations) : before;
    // The result holds the whole value.
    checkNumbersOfFile(content, path);
    if (operations.length > 0) await this.writeFile(path, content);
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
