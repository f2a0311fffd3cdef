// The shell, written as an extension's tool. The build bundles and guards it as it would an npm dependency.
import { Bash } from "just-bash/browser";
import { OtherEncodings } from "./encodings.ts";
import { type Ask, workspaceFs } from "./files.ts";
import { mendRead } from "./read.ts";

type State = Record<string, (args: object) => Promise<unknown>>;

interface Command {
  command: string;
  cwd?: string;
  stdin?: string;
}

/** The guards and the clock are the limit, as for any other code. */
const UNCOUNTED = Object.fromEntries(
  ["maxCommandCount", "maxLoopIterations", "maxAwkIterations", "maxSedIterations", "maxJqIterations"].map((name) => [
    name,
    1e9,
  ]),
);

/** Under an isolate's memory. The default is above what workerd's zlib accepts, which breaks gzip. */
const LIVE_BYTES = 96 * 2 ** 20;

const isLimit = (error: unknown): error is Error => (error as { code?: string }).code === "limit_exceeded";

async function run({ command, cwd = "/", stdin }: Command, { state }: { state: State }): Promise<object> {
  // Many commands pass over a file that they cannot read, and part of an answer would look like all of it.
  let limit: Error | undefined;
  const ask: Ask = <T>(method: string, args: object) =>
    state[method]!(args).catch((error: unknown) => {
      if (isLimit(error)) limit = error;
      throw error;
    }) as Promise<T>;
  const paths = /["'\\].*[*?]/.test(command) ? await ask<string[]>("glob", { pattern: "/**" }).catch(() => []) : [];
  const unkept = new Set<string>();
  const others = new OtherEncodings();
  const bash = new Bash({
    fs: workspaceFs(ask, paths, unkept, others),
    cwd,
    env: { HOME: "/" },
    defenseInDepth: false,
    executionLimits: { ...UNCOUNTED, maxLiveBytes: LIVE_BYTES },
  });
  mendRead(bash);
  try {
    const { stdout, stderr, exitCode } = await bash.exec(command.replaceAll("\r\n", "\n"), { stdin });
    if (limit && !stderr.includes(limit.message)) throw limit;
    const warnings = [...unkept].map(
      (path) => `bash: ${path} is not kept: /bin, /usr, /dev and /proc are the shell's own\n`,
    );
    return { stdout, stderr: stderr + warnings.join("") + others.warnings(stderr), exitCode };
  } catch (error) {
    if (limit || isLimit(error)) throw limit ?? error;
    // A refused redirection is thrown. To a shell's user it is a command that failed.
    return { stdout: "", stderr: `bash: ${(error as Error).message}\n`, exitCode: 1 };
  }
}

export const shell = (): object => ({ run });
