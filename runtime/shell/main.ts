// The shell, written as an extension's tool. The build bundles and guards it as it would an npm dependency.
import { Bash } from "just-bash/browser";
import { type State, workspaceFs } from "./files.ts";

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

async function run({ command, cwd = "/", stdin }: Command, { state }: { state: State }): Promise<object> {
  const paths = /["'\\].*[*?]/.test(command)
    ? ((await state.glob!({ pattern: "/**" }).catch(() => [])) as string[])
    : [];
  const unkept = new Set<string>();
  const bash = new Bash({
    fs: workspaceFs(state, paths, unkept),
    cwd,
    env: { HOME: "/" },
    defenseInDepth: false,
    executionLimits: { ...UNCOUNTED, maxLiveBytes: LIVE_BYTES },
  });
  try {
    const { stdout, stderr, exitCode } = await bash.exec(command.replaceAll("\r\n", "\n"), { stdin });
    const warnings = [...unkept].map(
      (path) => `bash: ${path} is not kept: /bin, /usr, /dev and /proc are the shell's own\n`,
    );
    return { stdout, stderr: stderr + warnings.join(""), exitCode };
  } catch (error) {
    // A refused redirection is thrown. To a shell's user it is a command that failed.
    if ((error as { code?: string }).code === "limit_exceeded") throw error;
    return { stdout: "", stderr: `bash: ${(error as Error).message}\n`, exitCode: 1 };
  }
}

export const shell = (): object => ({ run });
