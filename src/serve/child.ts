import { type ChildProcess, execFileSync, spawn, type SpawnOptions } from "node:child_process";
import fs from "node:fs";

/** Waits for its standard input to close, which happens however the supervisor ends, SIGKILL included. */
const REAPER = 'read _; kill -9 "-$1" 2>/dev/null; [ -z "$2" ] || { sleep 0.2; rm -rf "$2"; }';

/** Starts a process group that cannot outlive this process. `scratch` is a folder to remove if this process is killed. */
export function spawnOwned(command: string, args: string[], options: SpawnOptions, scratch = ""): ChildProcess {
  const child = spawn(command, args, { ...options, detached: true });
  if (child.pid === undefined) return child;
  const reaper = spawn("/bin/sh", ["-c", REAPER, "whittle-reaper", String(child.pid), scratch], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  child.once("exit", () => {
    killGroup(child);
    reaper.kill("SIGKILL");
  });
  return child;
}

export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // It has gone already.
  }
}

/** A process's resident memory in bytes, or 0 if it has gone. */
export function residentBytes(pid: number): number {
  try {
    const kib =
      process.platform === "linux"
        ? /VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]
        : execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" });
    return Number(kib ?? 0) * 1024;
  } catch {
    return 0;
  }
}
