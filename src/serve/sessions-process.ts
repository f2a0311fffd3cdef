// The process that holds the sessions, the keys and the disk. It is started again only if it dies or stops answering.
import fs from "node:fs";
import http from "node:http";
import { text } from "node:stream/consumers";
import { Problem } from "./problem.ts";
import { Workerd, workerdCommand } from "./workerd.ts";
import { type Layout, type RunnerName, workerSocket, writeSessionsConfig } from "./workerd-config.ts";
import { isRoutine } from "./workerd-log.ts";

export interface SessionsOptions {
  layout: Layout;
  variables: Record<string, string>;
  /** Every runner that may ever be started. */
  runners: RunnerName[];
  /** The listening socket of the public port. */
  socket: number;
  /** The share of traces to export, if there is a collector. */
  tracedShare?: number;
}

export class SessionsProcess extends Workerd {
  /** Its own pool, so that no request goes out on a connection to the process before it. */
  readonly #agent = new http.Agent({ keepAlive: true, timeout: 3000 });
  readonly #options: SessionsOptions;

  constructor(options: SessionsOptions) {
    const { layout, variables, runners, socket, tracedShare } = options;
    fs.rmSync(workerSocket(layout), { force: true });
    const { SSL_CERT_FILE, SSL_CERT_DIR } = process.env;
    // With this, workerd closes its databases as it exits.
    const env = { ...variables, SSL_CERT_FILE, SSL_CERT_DIR, KJ_CLEAN_SHUTDOWN: "1" };
    const config = writeSessionsConfig(layout, Object.keys(variables), runners, tracedShare);
    super(workerdCommand(config, env, "--socket-fd=http=4"), {
      scratch: layout.run,
      socket,
      onLine: (line) => isRoutine(line) || console.error(line),
    });
    this.#options = options;
    void this.ended.finally(() => this.#agent.destroy());
  }

  /** Rejects with a `Problem` if it does not start, or its settings are wrong. */
  async whenHealthy(): Promise<void> {
    await this.started;
    // Its two sockets open one after the other.
    for (let tries = 0; !fs.existsSync(workerSocket(this.#options.layout)) && tries < 1000; tries++)
      await new Promise((resolve) => setTimeout(resolve, 5));
    await this.ask("/health").catch(({ message }: Error) => {
      throw new Problem(message);
    });
  }

  /** A request of the supervisor's own. Rejects unless it is answered with a success. */
  async ask<Answer>(path: string, body?: object): Promise<Answer> {
    const { layout, variables } = this.#options;
    const options = {
      socketPath: workerSocket(layout),
      agent: this.#agent,
      path,
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${variables.WHITTLE_SUPERVISOR_KEY}` },
    };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      http
        .request(options, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
    const answer = JSON.parse(await text(response)) as Answer & { error?: { message: string } };
    if (answer.error) throw new Error(answer.error.message);
    return answer;
  }
}
