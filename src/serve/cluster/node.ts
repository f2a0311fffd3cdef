// The sessions' process as a node of a cluster.
import { setTimeout as sleep } from "node:timers/promises";
import type { BrowserService } from "../browser.ts";
import type { DataFolder } from "../data-folder.ts";
import { EXIT_MS, type Hosting, inTime, type Launcher } from "../hosting.ts";
import type { HeldPort } from "../port.ts";
import type { SessionsProcess } from "../sessions-process.ts";
import { Bucket } from "./bucket.ts";
import { register, WrongNode } from "./installation.ts";
import type { Cluster } from "./settings.ts";

const REJOIN_MS = 1000;

export interface NodeOptions {
  cluster: Cluster;
  data: DataFolder;
  /** This run's private folder. */
  run: string;
  port: HeldPort;
  browser?: BrowserService;
}

export class ClusterNode implements Hosting {
  constructor(private readonly options: NodeOptions) {}

  /** By then it has lost its sessions. */
  get hangMs(): number {
    return this.options.cluster.leaseMs;
  }

  async start(launcher: Launcher): Promise<void> {
    const stopRefusing = this.options.port.refuse();
    await this.#join(launcher);
    await stopRefusing();
  }

  /** workerd ends when it loses its lease, and cannot start without the bucket. That may be away for any time. */
  async restart(launcher: Launcher): Promise<void> {
    const { port, browser } = this.options;
    const stopRefusing = port.refuse();
    // Its sessions have gone to other nodes, and nothing else would close their pages.
    await browser?.stop();
    let lastSaid = "";
    while (!launcher.isStopping) {
      try {
        await this.#join(launcher);
        await stopRefusing();
        return console.error("whittle: this node is back in its cluster.");
      } catch (error) {
        if (error instanceof WrongNode) throw error;
        await launcher.kill();
        const { message } = error as Error;
        if (message !== lastSaid) console.error(`whittle: ${message} This node answers 503, and goes on trying.`);
        lastSaid = message;
      }
      await sleep(REJOIN_MS);
    }
  }

  /** It is checked again once it listens, so that of two that start together with different keys, one sees the other. */
  async #join(launcher: Launcher): Promise<void> {
    const { cluster, data, run } = this.options;
    const bucket = new Bucket(cluster, run);
    try {
      await register(cluster, bucket, data, { isServing: false });
      if (launcher.isStopping) return;
      await launcher.launch();
      await register(cluster, bucket, data, { isServing: true });
    } finally {
      bucket.close();
    }
  }

  /** workerd lets each session finish its work, and then gives it to the next node that is asked for it. */
  async drain(sessions: SessionsProcess, hurry: Promise<unknown>): Promise<void> {
    const leave = async (): Promise<void> => {
      await sessions.ask("/supervisor/leave", {}).catch(() => undefined);
      sessions.signal("SIGTERM");
      await sessions.ended;
    };
    await inTime(Promise.race([leave(), hurry]), this.options.cluster.stopMs + EXIT_MS);
  }

  /** Its databases are workerd's copies, and are left as they are. */
  async cleanUp(): Promise<void> {}
}
