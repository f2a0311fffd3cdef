// `state.*`: the workspace, for a script, an extension or the shell.
import { type FileSystem, FileSystemStateBackend } from "@cloudflare/shell";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { checkNumbersOfFile } from "../../../runtime/json/numbers.ts";
import { checkFitsCloudflare, checkResultSize, sizeOf } from "../../../runtime/json/size.ts";
import type { Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { parseStateCall } from "../../contract/connectors/state.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Driver, RunView } from "../../kernel/effect.ts";
import { undeclared } from "../permissions.ts";
import { HelperHost } from "./helper-host.ts";
import type { Overlay } from "./overlay.ts";
import type { Staged, Workspace } from "./workspace.ts";

type Methods = Record<string, (...values: unknown[]) => Promise<unknown>>;

const DECLARATION = 'state: { read: ["/data"], write: ["/out"] }';

/** These only move bytes and entries. The rest match, compare or unpack, and run in the helper. */
const PLAIN = new Set([
  "readFile",
  "readFileBytes",
  "writeFile",
  "writeFileBytes",
  "writeJson",
  "appendFile",
  "exists",
  "stat",
  "lstat",
  "realpath",
  "resolvePath",
  "readdir",
  "readdirWithFileTypes",
  "mkdir",
  "rm",
  "removeTree",
  "mv",
  "moveTree",
  "cp",
  "copyTree",
]);

async function readJson(overlay: Overlay, path: string): Promise<unknown> {
  const text = await overlay.readFile(path);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new WhittleError("invalid_input", `Invalid JSON in ${path}: ${(error as Error).message}`);
  }
  checkNumbersOfFile(text, path);
  return value;
}

/** Indenting can multiply a value's size many times over, so that is counted before it is done. */
function checkFitsFile([, value, options]: unknown[]): void {
  const { spaces = 2 } = (options ?? {}) as { spaces?: unknown };
  const indent = Math.min(10, Math.max(0, typeof spaces === "string" ? spaces.length : Number(spaces) || 0));
  if (sizeOf(value, 2 * LIMITS.fileBytes, indent) > 2 * LIMITS.fileBytes)
    throw new WhittleError(
      "limit_exceeded",
      `A file is at most ${formatBytes(LIMITS.fileBytes)}, and this JSON would be far larger.`,
    );
}

/** For a method that a preview may not perform, since reading needs a person. */
function standInFor(method: string): unknown {
  if (method === "readFileBytes") return new Uint8Array();
  if (method === "exists") return false;
  if (/^(readFile|diff|hashFile|realpath|resolvePath)/.test(method)) return "";
  return /^(readdir|find|glob|search|listArchive)/.test(method) ? [] : {};
}

export function stateDriver(workspace: Workspace, sandboxes: Sandboxes): Driver {
  async function call(overlay: Overlay, method: string, values: unknown[], run: RunView): Promise<unknown> {
    if (method === "writeJson") checkFitsFile(values);
    if (method === "readJson") return checkResultSize(await readJson(overlay, values[0] as string));
    if (PLAIN.has(method)) {
      const backend = new FileSystemStateBackend({ fs: overlay as unknown as FileSystem });
      return checkResultSize(await (backend as unknown as Methods)[method]!(...values));
    }
    const host = new HelperHost(overlay);
    return sandboxes.workOnFiles({ method, values }, host, run.suspect).finally(() => host.close());
  }

  async function callFromScript(overlay: Overlay, method: string, values: unknown[], run: RunView): Promise<unknown> {
    if (/^read(File|Json)/.test(method)) checkFitsCloudflare(overlay.readable(values[0] as string).size);
    const value = await call(overlay, method, values, run);
    checkFitsCloudflare(sizeOf(value, LIMITS.crossingBytes));
    return value;
  }

  return {
    refusal: (_, permissions) =>
      permissions.some(({ kind }) => kind.startsWith("state.")) ? undefined : undeclared(DECLARATION),
    prepare(method, given, run) {
      const { rules, paths, args, values } = parseStateCall(method, given);
      let changes: Pick<Staged<unknown>, "changed" | "written"> = { changed: 0 };
      return {
        class: rules.includes("state.write") ? "local" : "read",
        subject: { call: `state.${method}`, rules, args },
        standIn: () => standInFor(method),
        closing: ({ ok }) =>
          ok ? { type: "capability.used", data: { capability: "state", method, paths, ...changes } } : undefined,
        async perform() {
          const isScript = !run.grant.extension && !run.grant.isPartOfCall;
          const work = isScript && sandboxes.isOnCloudflare ? callFromScript : call;
          const staged = await workspace.stage(run, (overlay) => work(overlay, method, values, run));
          changes = { changed: staged.changed, written: staged.written };
          return staged;
        },
      };
    },
  };
}
