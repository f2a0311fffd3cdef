import { LRUCache } from "lru-cache";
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

export interface Usage {
  /** Resident memory. */
  bytes: number;
  /** On Linux, of its main thread alone. */
  cpuMs: number;
}

const TICK_MS = 10;

function linuxUsage(pid: number): Usage {
  const fields = fs
    .readFileSync(`/proc/${pid}/task/${pid}/stat`, "latin1")
    .replace(/^.*\) /s, "")
    .split(" ");
  const kib = /VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "latin1"))?.[1];
  return { bytes: Number(kib ?? 0) * 1024, cpuMs: (Number(fields[11]) + Number(fields[12])) * TICK_MS };
}

function psUsage(pid: number): Usage {
  const printed = execFileSync("ps", ["-o", "rss=,time=", "-p", String(pid)], { encoding: "utf8" });
  const [kib, time = ""] = printed.trim().split(/\s+/);
  const seconds = time.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
  return { bytes: Number(kib) * 1024, cpuMs: seconds * 1000 };
}

/** `ps` is too slow to ask at every look. */
const fromPs = new LRUCache<number, Usage>({ max: 100, ttl: 500, memoMethod: psUsage });

/** Zeroes for a process that has gone. */
export function usageOf(pid: number): Usage {
  try {
    return process.platform === "linux" ? linuxUsage(pid) : fromPs.memo(pid);
  } catch {
    return { bytes: 0, cpuMs: 0 };
  }
}
