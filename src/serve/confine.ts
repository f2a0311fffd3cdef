// On Linux a runner gets namespaces of its own: no network, no other process, no privilege, and of the file system only
// what it needs to start.
import { execFile } from "node:child_process";
import { promisify } from "node:util";

const NAMESPACES = ["--user", "--map-root-user", "--net", "--mount", "--ipc", "--pid", "--fork", "--kill-child"];
const SYSTEM = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/dev/urandom"];
const PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

/** The script prints this and its process id, as that is known outside. */
export const PID_LINE = "whittle-pid ";

/**
 * A mount is made read-only in a second step, which keeps the flags that it may not drop, such as nosuid. The last
 * `unshare` maps no user, so the program starts with no capability, and cannot leave its root.
 */
const SCRIPT = `set -e
read pid _ </proc/self/stat
echo "${PID_LINE}$pid"
root=$1; own=$2; shift 2
mount -t tmpfs -o size=1m,mode=755 whittle "$root"
show() {
  if [ -d "$1" ]; then mkdir -p "$root$1"; elif [ ! -e "$root$1" ]; then mkdir -p "$root\${1%/*}"; : >"$root$1"; fi
  mount --rbind "$1" "$root$1"
}
while [ "$1" != -- ]; do
  if [ -e "$1" ]; then show "$1"; mount -o remount,bind,ro "$root$1"; fi
  shift
done
shift
show "$own"
mount -o remount,bind,ro "$root"
exec unshare --user --root="$root" --wd=/ "$@"`;

export interface Confinement {
  /** An empty folder, which becomes the root. */
  root: string;
  /** The one folder that it may write to. */
  own: string;
  readable: string[];
}

export interface Command {
  program: string;
  args: string[];
  env: Record<string, string | undefined>;
}

export function confined({ program, args, env }: Command, { root, own, readable }: Confinement): Command {
  const script = ["/bin/sh", "-c", SCRIPT, "whittle-runner", root, own, ...SYSTEM, program, ...readable, "--"];
  return { program: "unshare", args: [...NAMESPACES, ...script, program, ...args], env: { ...env, PATH } };
}

/** Why this machine cannot confine a program, if it cannot. */
export async function whyNotConfined(program: string, confinement: Confinement): Promise<string | undefined> {
  if (process.platform !== "linux") return "that needs Linux";
  const probe = confined({ program, args: ["--version"], env: {} }, confinement);
  try {
    await promisify(execFile)(probe.program, probe.args, { env: probe.env, timeout: 20_000 });
    return undefined;
  } catch (error) {
    const { code, stderr } = error as { code?: string; stderr?: string };
    return code === "ENOENT"
      ? "util-linux's unshare is not installed"
      : (stderr ?? "").trim().split("\n")[0] || "unshare failed";
  }
}
