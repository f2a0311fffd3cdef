// The port that clients connect to. The sessions' process accepts on it directly. It is held here, so that connections
// wait while that process starts, and are not refused.
import { once } from "node:events";
import path from "node:path";
import { Worker } from "node:worker_threads";
import { Problem } from "./problem.ts";

export interface HeldPort {
  port: number;
  fd: number;
  /** For a long wait: requests are answered with 503, until the result is called. */
  refuse(): () => Promise<void>;
  close(): Promise<unknown>;
}

export async function holdPort(dist: string, port: number, host: string): Promise<HeldPort> {
  const isRefusing = new Int32Array(new SharedArrayBuffer(4));
  const thread = new Worker(path.join(dist, "port-thread.js"), { workerData: { port, host, isRefusing } });
  const refuse = (): (() => Promise<void>) => {
    Atomics.store(isRefusing, 0, 1);
    Atomics.notify(isRefusing, 0);
    return async () => {
      Atomics.store(isRefusing, 0, 0);
      thread.postMessage("stand still");
      await once(thread, "message");
    };
  };
  try {
    const [held] = (await once(thread, "message")) as [Pick<HeldPort, "port" | "fd">];
    return { ...held, refuse, close: () => thread.terminate() };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Problem(
      code === "EADDRINUSE"
        ? `Port ${port} is already in use. Stop what is listening there, or choose another with --port.`
        : `Cannot listen on ${host}:${port}: ${message}`,
    );
  }
}
