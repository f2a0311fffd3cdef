// The workspace as just-bash's file system. The shell's own folders live in memory, and never reach the workspace.
import { type FsStat, type IFileSystem, InMemoryFs } from "just-bash/browser";
import { Buffer } from "node:buffer";
import type { OtherEncodings } from "./encodings.ts";

/** Calls a method of `ctx.state`. */
export type Ask = <T = void>(method: string, args: object) => Promise<T>;

type Encoding = BufferEncoding | { encoding?: BufferEncoding | null } | undefined;

const isSynthetic = (path: string): boolean => /^\/(bin|usr|dev|proc)(\/|$)/.test(path);
const encodingOf = (options: Encoding): BufferEncoding =>
  (typeof options === "string" ? options : options?.encoding) ?? "utf8";
const bytesOf = (content: string | Uint8Array, options: Encoding): Uint8Array =>
  new Uint8Array(typeof content === "string" ? Buffer.from(content, encodingOf(options)) : content);
const noLinks = (): Promise<never> => Promise.reject(new Error("EPERM: the workspace has no links"));

/** `paths` is for the one method that cannot wait. `unkept` gets the files that were written to memory. */
export function workspaceFs(ask: Ask, paths: string[], unkept: Set<string>, others: OtherEncodings): IFileSystem {
  const memory = new InMemoryFs();
  const write = (method: string, path: string, content: Uint8Array): Promise<void> => {
    others.checkWrite(path, content);
    return ask(method, { path, content });
  };
  const stat = async (path: string): Promise<FsStat> => {
    const found = await ask<{ type: string; size: number; mtime: Date } | null>("stat", { path });
    if (!found) throw new Error(`ENOENT: no such file or directory, stat '${path}'`);
    const isFile = found.type === "file";
    return { isFile, isDirectory: !isFile, isSymbolicLink: false, mode: 0o755, size: found.size, mtime: found.mtime };
  };
  const workspace: Omit<IFileSystem, "resolvePath" | "getAllPaths"> = {
    stat,
    lstat: stat,
    symlink: noLinks,
    link: noLinks,
    readlink: noLinks,
    async readFile(path, options) {
      const bytes = await ask<Uint8Array>("readFileBytes", { path });
      others.noteRead(path, bytes, /^utf-?8$/.test(encodingOf(options)));
      return Buffer.from(bytes).toString(encodingOf(options));
    },
    async readFileBuffer(path) {
      const bytes = await ask<Uint8Array>("readFileBytes", { path });
      others.noteRead(path, bytes, false);
      return bytes;
    },
    writeFile: (path, content, options) => write("writeFileBytes", path, bytesOf(content, options)),
    appendFile: (path, content, options) => write("appendFile", path, bytesOf(content, options)),
    exists: (path) => ask("exists", { path }),
    mkdir: (path, options) => ask("mkdir", { path, options }),
    readdir: (path) => ask("readdir", { path }),
    // With this, a walk asks once for each folder, and not for each file.
    readdirWithFileTypes: async (path) =>
      (await ask<{ name: string; type: string }[]>("readdirWithFileTypes", { path })).map(({ name, type }) => ({
        name,
        isFile: type === "file",
        isDirectory: type !== "file",
        isSymbolicLink: false,
      })),
    rm: (path, options) => ask("rm", { path, options }),
    cp: (src, dest, options) => ask("cp", { src, dest, options }),
    mv: (src, dest) => ask("mv", { src, dest }),
    realpath: (path) => ask("realpath", { path }),
    // The workspace keeps no modes, and sets its own times.
    chmod: async (path) => void (await stat(path)),
    utimes: async (path) => void (await stat(path)),
  };

  const route =
    (method: keyof typeof workspace) =>
    async (given: string, ...rest: unknown[]): Promise<unknown> => {
      const path = memory.resolvePath("/", given);
      if (path === "/dev/null" && /^(write|append)File$/.test(method)) return undefined;
      if (/^(write|append)File$/.test(method) && isSynthetic(path) && !/^\/dev\/(std|fd\/)/.test(path))
        unkept.add(path);
      const to = method === "cp" || method === "mv" ? memory.resolvePath("/", rest[0] as string) : path;
      if (isSynthetic(path) === isSynthetic(to))
        return Reflect.apply((isSynthetic(path) ? memory : workspace)[method]!, memory, [path, ...rest]) as unknown;
      if (method === "cp" && path === "/dev/null") return workspace.writeFile(to, "");
      throw new Error("EXDEV: /bin, /usr, /dev and /proc are the shell's own, and apart from the workspace");
    };
  return {
    ...Object.fromEntries(Object.keys(workspace).map((method) => [method, route(method as keyof typeof workspace)])),
    resolvePath: (base: string, path: string) => memory.resolvePath(base, path),
    getAllPaths: () => paths,
    // With these two, just-bash lays out its own folders.
    mkdirSync: (path: string, options: object) => isSynthetic(path) && memory.mkdirSync(path, options),
    writeFileSync: (path: string, content: string) =>
      // Its /dev/stdin is always empty, which would pass for no input.
      isSynthetic(path) && path !== "/dev/stdin" && memory.writeFileSync(path, content),
  } as unknown as IFileSystem;
}
