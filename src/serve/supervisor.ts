// Starts, watches and stops the processes of `whittle serve`. No request passes through it.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { whyNotConfined } from "./confine.ts";
import type { DataFolder } from "./data-folder.ts";
import { type Hosting, inTime, type Launcher } from "./hosting.ts";
import { everyRunner, Runners } from "./runners.ts";
import { type SessionsOptions, SessionsProcess } from "./sessions-process.ts";
import type { Sizes } from "./sizes.ts";
import { WORKERD } from "./workerd.ts";
import { runtimeFolder } from "./workerd-config.ts";

const TICK_MS = 25;
/** A tick this late means that the supervisor itself stood still. */
const PAUSED_MS = 1000;
const PROBE_MS = 5000;
/** The first few rounds count most, and the rest are spread out. */
const WARM_UP = { eager: 12, pauseMs: 500 };

export interface SupervisorOptions extends Omit<SessionsOptions, "runners"> {
  hosting: Hosting;
  data: DataFolder;
  sizes: Sizes;
}

export interface Started {
  /** Rejects only if the sessions' process can no longer be started. */
  running: Promise<void>;
  /** Why the OS does not confine the runners, if it does not. */
  whyNotConfined?: string;
}

export class Supervisor implements Launcher {
  #sessions: SessionsProcess | undefined;
  #runners: Runners | undefined;
  #watch: NodeJS.Timeout | undefined;
  #isServing = false;
  #isStopping = false;

  constructor(private readonly options: SupervisorOptions) {}

  get sessions(): SessionsProcess | undefined {
    return this.#sessions;
  }

  get isStopping(): boolean {
    return this.#isStopping;
  }

  /** Resolves once requests are being served. */
  async start(): Promise<Started> {
    const [sessions, runners] = await Promise.allSettled([this.options.hosting.start(this), this.#startRunners()]);
    if (sessions.status === "rejected") throw sessions.reason;
    if (runners.status === "rejected") throw runners.reason;
    await this.#runners!.tell();
    this.#watchRunners();
    void this.#warmUp();
    return { running: this.#keepSessionsRunning(), whyNotConfined: runners.value };
  }

  /** New work is refused, and the rest has the drain's time to end, or until `hurry` resolves. */
  async stop(hurry: Promise<unknown> = new Promise(() => undefined)): Promise<void> {
    this.#isStopping = true;
    const sessions = this.#sessions;
    const { hosting } = this.options;
    if (sessions && this.#isServing) await hosting.drain(sessions, hurry);
    clearInterval(this.#watch);
    await sessions?.kill();
    await this.#runners?.stop();
    await hosting.cleanUp();
  }

  /** Runs `work` while the sessions' process stands still. It is synchronous, so no watch takes that for a hang. */
  whileFrozen<T>(work: () => T): T {
    this.#sessions?.signal("SIGSTOP");
    try {
      // A write that the kernel has begun may still finish.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      return work();
    } finally {
      this.#sessions?.signal("SIGCONT");
    }
  }

  async launch(): Promise<void> {
    const sessions = (this.#sessions = new SessionsProcess({
      ...this.options,
      runners: everyRunner(this.options.sizes),
    }));
    await sessions.whenHealthy();
    this.#isServing = true;
    await this.#reportIncidents(sessions);
  }

  async kill(): Promise<void> {
    this.#isServing = false;
    await this.#sessions?.kill();
  }

  /** An earlier release may have left culprits in a file, which their sessions have not heard of. */
  async #reportIncidents(sessions: SessionsProcess): Promise<void> {
    const { data } = this.options;
    const incidents = JSON.parse(data.read("incidents.json") || "[]") as object[];
    const unreported: object[] = [];
    for (const incident of incidents)
      await sessions.ask("/supervisor/incident", incident).catch(({ message }: Error) => {
        console.error(`whittle: could not record an incident, and will try again at the next start: ${message}`);
        unreported.push(incident);
      });
    if (incidents.length > 0) data.write("incidents.json", JSON.stringify(unreported));
  }

  async #startRunners(): Promise<string | undefined> {
    const { layout, sizes } = this.options;
    const root = path.join(layout.run, "root");
    const own = path.join(layout.run, "probe");
    for (const folder of [root, own]) fs.mkdirSync(folder);
    const confinement = { root, readable: [runtimeFolder(layout)] };
    const refusal = await whyNotConfined(WORKERD, { ...confinement, own });
    this.#runners = new Runners({ layout, sizes, confinement: refusal ? undefined : confinement }, async (notice) => {
      if (!this.#isServing) throw new Error("There is no one to tell.");
      return (await this.#sessions!.ask<{ suspect?: object }>("/supervisor/runners", notice)).suspect;
    });
    await this.#runners.start();
    return refusal;
  }

  #watchRunners(): void {
    let tickedAt = performance.now();
    this.#watch = setInterval(() => {
      const wasPaused = performance.now() - tickedAt > PAUSED_MS;
      tickedAt = performance.now();
      this.#runners!.inspect(wasPaused);
    }, TICK_MS);
  }

  async #keepSessionsRunning(): Promise<void> {
    for (;;) {
      const sessions = this.#sessions!;
      const why = await Promise.race([sessions.ended.then((exit) => `It ended (${exit}).`), this.#whenHung(sessions)]);
      if (this.#isStopping) return;
      console.error(`whittle: restarting the sessions' process. ${why} No guest is to blame.`);
      await this.kill();
      await this.options.hosting.restart(this);
      await this.#runners!.tell();
    }
  }

  async #whenHung(sessions: SessionsProcess): Promise<string> {
    const { hangMs } = this.options.hosting;
    const probeMs = Math.min(PROBE_MS, hangMs / 5);
    while (sessions === this.#sessions) {
      const answered = sessions.ask("/health").catch(() => undefined);
      // Counted, and not timed, so that a machine's sleep is one miss.
      let missedMs = 0;
      while (missedMs < hangMs && !(await inTime(answered, probeMs))) missedMs += probeMs;
      if (missedMs >= hangMs) break;
      await sleep(probeMs, undefined, { ref: false });
    }
    return `It has not answered for ${hangMs / 1000} s.`;
  }

  async #warmUp(): Promise<void> {
    for (let rounds = 0; rounds < this.options.sizes.warmUpRounds && !this.#isStopping;) {
      const asked = this.#sessions!.ask<{ isDone: boolean }>("/supervisor/warm-up", {});
      const { isDone } = await asked.catch(() => ({ isDone: false }));
      if (isDone) rounds++;
      await sleep(isDone && rounds < WARM_UP.eager ? 1 : WARM_UP.pauseMs, undefined, { ref: false });
    }
  }
}
