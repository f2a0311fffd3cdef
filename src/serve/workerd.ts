// One workerd process, from its start to its end.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface, type Interface } from "node:readline";
import type { Readable } from "node:stream";
import { killGroup, spawnOwned } from "./child.ts";
import type { Command } from "./confine.ts";
import { Problem } from "./problem.ts";

export const WORKERD = (createRequire(import.meta.url)("workerd") as { default: string }).default;

export function workerdCommand(config: string, env: Command["env"], ...more: string[]): Command {
  const args = ["serve", config, "--experimental", "--control-fd=3", ...more];
  return { program: WORKERD, args, env: { ...env, TZ: "UTC" } };
}

/** For a workerd that reaches the network. */
export function certificateSettings(): Command["env"] {
  const { SSL_CERT_FILE, SSL_CERT_DIR } = process.env;
  return { SSL_CERT_FILE, SSL_CERT_DIR };
}

export interface WorkerdOptions {
  /** Removed if the supervisor is killed. */
  scratch?: string;
  /** A listening socket, which becomes its descriptor 4. */
  socket?: number;
  /** Where its output goes, if not to `onLine`. */
  output?: number;
  /** Hears each line of its output and its errors. */
  onLine(line: string): void;
}

export class Workerd {
  readonly started: Promise<void>;
  /** Gives its signal, or its exit code. */
  readonly ended: Promise<string | number>;
  readonly #child: ChildProcess;
  /** It reports each socket that it has opened. */
  readonly #reports: Interface;
  readonly #listening = new Set<string | undefined>();

  constructor({ program, args, env }: Command, options: WorkerdOptions) {
    const { scratch, socket, output = "pipe" } = options;
    const stdio = ["ignore", output, "pipe", "pipe", ...(socket === undefined ? [] : [socket])] as const;
    const child = (this.#child = spawnOwned(program, args, { env, stdio: [...stdio] }, scratch));
    for (const stream of [child.stdout, child.stderr])
      if (stream) createInterface(stream).on("line", (line) => options.onLine(line));
    this.ended = once(child, "close").then(([code, signal]) => (signal ?? code) as string | number);
    this.#reports = createInterface(child.stdio[3] as Readable);
    this.#reports.on("line", (line) => this.#listening.add((JSON.parse(line) as { socket?: string }).socket));
    this.started = this.#nextReport();
  }

  async whenListening(socket: string): Promise<void> {
    while (!this.#listening.has(socket)) await this.#nextReport();
  }

  get pid(): number {
    return this.#child.pid ?? 0;
  }

  signal(name: NodeJS.Signals): void {
    this.#child.kill(name);
  }

  async kill(): Promise<void> {
    if (this.#child.exitCode === null && this.#child.signalCode === null) killGroup(this.#child);
    await this.ended;
  }

  async #nextReport(): Promise<void> {
    const failed = this.ended.then(() => Promise.reject(new Problem("workerd did not start; its message is above.")));
    await Promise.race([once(this.#reports, "line"), failed]);
  }
}
