import { createTarDecoder } from "modern-tar";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { insteadOfNative } from "./advice.ts";
import { nameOf } from "./protocol.ts";

export class BadPackage extends Error {}

/**
 * Reads a package's tarball as a stream, and gives the files whose paths are `wanted`. Nothing is written anywhere and no
 * script is run; links are passed over. It stops once it has `most` files.
 */
export async function unpack(
  id: string,
  tarball: Uint8Array,
  wanted: (path: string) => boolean,
  most = Infinity,
): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  let bytes = 0;
  let entries = 0;
  const tooLarge = (): BadPackage =>
    new BadPackage(
      `${id} unpacks to more than ${formatBytes(LIMITS.unpackedBytes)} or ${LIMITS.packageFiles} files. Use a smaller package.`,
    );
  const counted = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller): void {
      if ((bytes += chunk.length) > LIMITS.unpackedBytes + 1024 * entries) throw tooLarge();
      controller.enqueue(chunk);
    },
  });
  try {
    const archive = new Blob([tarball]).stream().pipeThrough(new DecompressionStream("gzip")).pipeThrough(counted);
    for await (const { header, body } of archive.pipeThrough(createTarDecoder({ strict: true }))) {
      const parts = header.name.split(/[/\\]/);
      if (parts.includes("..") || /^([/\\]|\w:)/.test(header.name))
        throw new BadPackage(
          `The archive of ${id} has a path that escapes it: ${JSON.stringify(header.name.slice(0, 200))}. Do not use this package.`,
        );
      if (++entries > LIMITS.packageFiles || header.size > LIMITS.unpackedBytes) throw tooLarge();
      const path = parts
        .filter((part) => part !== "" && part !== ".")
        .slice(1)
        .join("/");
      if (path === "binding.gyp" || path.endsWith(".node"))
        throw new BadPackage(
          `${id} is a native addon (it has ${path}), which a sandbox cannot run. ${insteadOfNative(nameOf(id))}`,
        );
      if (header.type === "file" && wanted(path))
        files.set(path, new Uint8Array(await new Response(body).arrayBuffer()));
      else await body.cancel();
      if (files.size >= most) break;
    }
  } catch (error) {
    throw error instanceof BadPackage
      ? error
      : new BadPackage(`The archive of ${id} cannot be read: ${(error as Error).message}`);
  }
  return files;
}
