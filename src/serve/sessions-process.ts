// The process that holds the sessions, the keys and the disk. It is started again only if it dies or stops answering.
import fs from "node:fs";
import http from "node:http";
import type { Cluster } from "./cluster/settings.ts";
import { Problem } from "./problem.ts";
import { requestTo } from "./unix-request.ts";
import { certificateSettings, Workerd, workerdCommand } from "./workerd.ts";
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
  cluster?: Cluster;
}

export class SessionsProcess extends Workerd {
  /** Its own pool, so that no request goes out on a connection to the process before it. */
  readonly #agent = new http.Agent({ keepAlive: true, timeout: 3000 });
  readonly #options: SessionsOptions;

  constructor(options: SessionsOptions) {
    const { layout, variables, runners, socket, tracedShare, cluster } = options;
    fs.rmSync(workerSocket(layout), { force: true });
    // With this, workerd closes its databases as it exits.
    const env = { ...variables, ...cluster?.env, ...certificateSettings(), KJ_CLEAN_SHUTDOWN: "1" };
    const config = writeSessionsConfig(layout, Object.keys(variables), runners, { tracedShare, cluster });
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
    await Promise.all([this.started, this.whenListening("private")]);
    await this.ask("/health").catch(({ message }: Error) => {
      throw new Problem(message);
    });
  }

  /** A request of the supervisor's own. Rejects unless it is answered with a success. */
  async ask<Answer>(path: string, body?: object): Promise<Answer> {
    const { layout, variables } = this.#options;
    const options = {
      agent: this.#agent,
      path,
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${variables.WHITTLE_SUPERVISOR_KEY}` },
    };
    const { text } = await requestTo(workerSocket(layout), options, body && JSON.stringify(body));
    const answer = JSON.parse(text) as Answer & { error?: { message: string } };
    if (answer.error) throw new Error(answer.error.message);
    return answer;
  }
}
