// One workerd process, from its start to its end.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { Blame } from "./blame.ts";
import { killGroup, residentBytes, spawnOwned } from "./child.ts";
import { Problem } from "./problem.ts";
import { isRoutine } from "./workerd-log.ts";
import { type Layout, workerSocket, writeWorkerdConfig } from "./workerd-config.ts";

export class Workerd {
  readonly blame = new Blame();
  /** Its own pool, so that no request goes out on a connection to the process before it. */
  readonly agent = new http.Agent({ keepAlive: true, timeout: 3000 });
  readonly socketPath: string;
  readonly started: Promise<void>;
  readonly ended: Promise<unknown>;
  /** When it last showed that its thread moves. */
  lastSign = performance.now();
  readonly #child: ChildProcess;

  constructor(
    layout: Layout,
    private readonly variables: Record<string, string>,
  ) {
    this.socketPath = workerSocket(layout);
    fs.rmSync(this.socketPath, { force: true });
    const binary = (createRequire(import.meta.url)("workerd") as { default: string }).default;
    const args = ["serve", writeWorkerdConfig(layout, Object.keys(variables)), "--experimental", "--control-fd=3"];
    const { SSL_CERT_FILE, SSL_CERT_DIR } = process.env;
    const env = { ...variables, TZ: "UTC", SSL_CERT_FILE, SSL_CERT_DIR };
    const child = (this.#child = spawnOwned(
      binary,
      args,
      { env, stdio: ["ignore", "pipe", "pipe", "pipe"] },
      layout.run,
    ));
    createInterface(child.stdout!).on("line", (line) => {
      this.lastSign = performance.now();
      if (!this.blame.read(line)) console.error(line);
    });
    createInterface(child.stderr!).on("line", (line) => isRoutine(line) || console.error(line));
    this.ended = once(child, "close").finally(() => this.agent.destroy());
    const failed = this.ended.then(() => Promise.reject(new Problem("workerd did not start; its message is above.")));
    this.started = Promise.race([once(child.stdio[3] as Readable, "data"), failed]).then(
      () => void (this.lastSign = performance.now()),
    );
  }

  get residentBytes(): number {
    return residentBytes(this.#child.pid ?? 0);
  }

  signal(name: "SIGSTOP" | "SIGCONT"): void {
    this.#child.kill(name);
  }

  /** Whatever it has acknowledged is on disk, so it needs no warning. */
  async kill(): Promise<void> {
    killGroup(this.#child);
    await this.ended;
  }

  /** A request of the supervisor's own. Rejects unless it is answered with a success. */
  ask(path: string, body?: object): Promise<void> {
    const headers = { authorization: `Bearer ${this.variables.WHITTLE_SUPERVISOR_KEY}` };
    const options = { socketPath: this.socketPath, agent: this.agent, path, headers, method: body ? "POST" : "GET" };
    return new Promise((resolve, reject) => {
      const request = http.request(options, (response) => {
        this.lastSign = performance.now();
        let text = "";
        response.on("data", (chunk) => (text += chunk));
        response
          .on("error", reject)
          .on("end", () => ((response.statusCode ?? 500) < 300 ? resolve() : reject(new Error(text))));
      });
      request.on("error", reject).end(body && JSON.stringify(body));
    });
  }
}
