// Starts, watches and stops the processes of `whittle serve`. No request passes through it.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Bucket } from "./bucket.ts";
import { foldLogs } from "./checkpoint.ts";
import type { Cluster } from "./cluster.ts";
import { whyNotConfined } from "./confine.ts";
import type { DataFolder } from "./data-folder.ts";
import { register, WrongNode } from "./installation.ts";
import type { HeldPort } from "./port.ts";
import { everyRunner, Runners } from "./runners.ts";
import { type SessionsOptions, SessionsProcess } from "./sessions-process.ts";
import type { Sizes } from "./sizes.ts";
import { WORKERD } from "./workerd.ts";
import { runtimeFolder } from "./workerd-config.ts";

const TICK_MS = 25;
/** A tick this late means that the supervisor itself stood still. */
const PAUSED_MS = 1000;
const PROBE_MS = 5000;
/** The sessions' process runs no guest, so only a fault of Whittle's own could keep it from answering for this long. */
const SESSIONS_HANG_MS = 120_000;
/** Once the work has ended, this long for its answers to leave and the databases to close. */
const EXIT_MS = 2000;
const REJOIN_MS = 1000;
/** The first few rounds count most, and the rest are spread out. */
const WARM_UP = { eager: 12, pauseMs: 500 };

export interface SupervisorOptions extends Omit<SessionsOptions, "runners" | "socket"> {
  port: HeldPort;
  onLeaseLost(): Promise<void>;
  data: DataFolder;
  sizes: Sizes;
}

export interface Started {
  /** Rejects only if the sessions' process can no longer be started. */
  running: Promise<void>;
  /** Why the OS does not confine the runners, if it does not. */
  whyNotConfined?: string;
}

const inTime = (work: Promise<unknown>, ms: number): Promise<boolean> =>
  Promise.race([work.then(() => true), sleep(ms, false, { ref: false })]);

export class Supervisor {
  #sessions: SessionsProcess | undefined;
  #runners: Runners | undefined;
  #watch: NodeJS.Timeout | undefined;
  #isServing = false;
  #isStopping = false;

  constructor(private readonly options: SupervisorOptions) {}

  /** Resolves once requests are being served. */
  async start(): Promise<Started> {
    const [sessions, runners] = await Promise.allSettled([this.#start(), this.#startRunners()]);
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
    const { cluster } = this.options;
    if (sessions && this.#isServing)
      await (cluster ? this.#handOver(sessions, cluster, hurry) : this.#drain(sessions, hurry));
    clearInterval(this.#watch);
    await sessions?.kill();
    await this.#runners?.stop();
    if (!cluster) await foldLogs(this.options.layout.objects);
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

  async #drain(sessions: SessionsProcess, hurry: Promise<unknown>): Promise<void> {
    const ms = this.options.sizes.drainMs;
    const cutShort = Promise.race([hurry, sleep(ms + EXIT_MS, undefined, { ref: false })]);
    const { unfinished } = await Promise.race([
      sessions.ask<{ unfinished?: string[] }>("/supervisor/drain", { ms }).catch(() => ({ unfinished: [] })),
      cutShort.then(() => ({ unfinished: [] })),
    ]);
    if (!unfinished) {
      sessions.signal("SIGTERM");
      await inTime(sessions.ended, EXIT_MS);
      return;
    }
    const where = unfinished.length > 0 ? `, in the sessions ${unfinished.slice(0, 20).join(", ")}` : "";
    console.error(`whittle: stopping with work unfinished${where}. It is settled at the next start, as after a crash.`);
  }

  /** workerd lets each session finish its work, and then gives it to the next node that is asked for it. */
  async #handOver(sessions: SessionsProcess, { stopMs }: Cluster, hurry: Promise<unknown>): Promise<void> {
    const leave = async (): Promise<void> => {
      await sessions.ask("/supervisor/leave", {}).catch(() => undefined);
      sessions.signal("SIGTERM");
      await sessions.ended;
    };
    await inTime(Promise.race([leave(), hurry]), stopMs + EXIT_MS);
  }

  /** A node is checked again once it listens, so that of two that start together with different keys, one sees the other. */
  async #start(): Promise<void> {
    const { cluster, layout, data } = this.options;
    if (!cluster) return this.#startSessions();
    const bucket = new Bucket(cluster, layout.run);
    try {
      await register(cluster, bucket, data);
      if (this.#isStopping) return;
      await this.#startSessions();
      await register(cluster, bucket, data);
    } finally {
      bucket.close();
    }
  }

  async #restart(): Promise<void> {
    await this.#start().catch(async (error: unknown) => {
      const wasKilled = (await inTime(this.#sessions!.ended, EXIT_MS)) && (await this.#sessions!.ended) === "SIGKILL";
      if (!wasKilled) throw error;
    });
  }

  /** workerd ends when it loses its lease, and cannot start without the bucket. That may be away for any time. */
  async #rejoin(): Promise<void> {
    const stopRefusing = this.options.port.refuse();
    await this.options.onLeaseLost();
    for (let said = ""; !this.#isStopping; await sleep(REJOIN_MS)) {
      try {
        await this.#start();
        console.error("whittle: this node is back in its cluster.");
        break;
      } catch (error) {
        if (error instanceof WrongNode) throw error;
        this.#isServing = false;
        await this.#sessions!.kill();
        const { message } = error as Error;
        if (message !== said) console.error(`whittle: ${message} This node answers 503, and goes on trying.`);
        said = message;
      }
    }
    stopRefusing();
  }

  async #startSessions(): Promise<void> {
    const sessions = (this.#sessions = new SessionsProcess({
      ...this.options,
      socket: this.options.port.fd,
      runners: everyRunner(this.options.sizes),
    }));
    await sessions.whenHealthy();
    this.#isServing = true;
    await this.#reportIncidents(sessions);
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
    const [root, own] = [path.join(layout.run, "root"), path.join(layout.run, "probe")];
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
      this.#isServing = false;
      console.error(`whittle: restarting the sessions' process. ${why} No guest is to blame.`);
      await sessions.kill();
      await (this.options.cluster ? this.#rejoin() : this.#restart());
      await this.#runners!.tell();
    }
  }

  async #whenHung(sessions: SessionsProcess): Promise<string> {
    // A node that is silent for its lease has lost its sessions already.
    const hangMs = this.options.cluster?.leaseMs ?? SESSIONS_HANG_MS;
    const probeMs = Math.min(PROBE_MS, hangMs / 5);
    let missed = 0;
    while (sessions === this.#sessions && missed * probeMs < hangMs) {
      const answered = sessions.ask("/health").catch(() => undefined);
      // Counted, and not timed, so that a machine's sleep is one miss.
      for (missed = 0; missed * probeMs < hangMs && !(await inTime(answered, probeMs));) missed++;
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
