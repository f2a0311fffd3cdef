// The port that clients connect to. The sessions' process accepts on it directly. It is held here, so that connections
// wait while that process starts, and are not refused.
import { once } from "node:events";
import path from "node:path";
import { Worker } from "node:worker_threads";
import { Problem } from "./problem.ts";

export interface HeldPort {
  port: number;
  fd: number;
  close(): Promise<unknown>;
}

export async function holdPort(dist: string, port: number, host: string): Promise<HeldPort> {
  const thread = new Worker(path.join(dist, "port-thread.js"), { workerData: { port, host } });
  try {
    const [held] = (await once(thread, "message")) as [Omit<HeldPort, "close">];
    return { ...held, close: () => thread.terminate() };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Problem(
      code === "EADDRINUSE"
        ? `Port ${port} is already in use. Stop what is listening there, or choose another with --port.`
        : `Cannot listen on ${host}:${port}: ${message}`,
    );
  }
}
