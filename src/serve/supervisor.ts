// Keeps one workerd running. Guards stop most runaway code from inside; this deals with what they cannot.
import { setTimeout as sleep } from "node:timers/promises";
import type { Suspect } from "../../runtime/sandbox/trace.ts";
import type { DataFolder } from "./data-folder.ts";
import type { Front } from "./front.ts";
import { Problem } from "./problem.ts";
import { Workerd } from "./workerd.ts";
import type { Layout } from "./workerd-config.ts";

const MiB = 1024 * 1024;
const TICK_MS = process.platform === "linux" ? 25 : 250;
const PROBE_MS = 500;
/** This long with no answer to a probe and no word from a guard is a hang. */
const HANG_MS = 6000;
/** What one call may add to workerd's memory: four times what an isolate may have on Cloudflare. */
const CALL_BYTES = 512 * MiB;
/** When memory runs out before any call gets that far, this much growth marks a guest as the cause. */
const CULPRIT_BYTES = 192 * MiB;
/** To replace workerd, new requests are held while the others finish: this long at a try, or longer once memory is short. */
const BRIEF_HOLD_MS = 500;
const LONG_HOLD_MS = 130_000;
const BETWEEN_HOLDS_MS = 3000;
/** V8 takes dozens of compiles to bring the compiler up to speed. The first few count most, and the rest are spread out. */
const WARM_UP = { rounds: 80, eager: 12, pauseMs: 500 };

export interface Incident {
  suspect: Suspect;
  reason: string;
}

export interface SupervisorOptions {
  layout: Layout;
  data: DataFolder;
  front: Front;
  variables: Record<string, string>;
  /** Past this, workerd is replaced between requests. At twice this, it is killed. */
  recycleBytes: number;
}

export class Supervisor {
  #workerd: Workerd | undefined;
  #stopping = false;

  constructor(private readonly options: SupervisorOptions) {}

  /** Resolves once requests are being served. `running` then rejects only if workerd can no longer be started. */
  async start(): Promise<{ running: Promise<void> }> {
    let workerd = await this.#launch();
    const keepRunning = async (): Promise<void> => {
      for (;;) {
        const incident = await this.#watch(workerd);
        this.options.front.sendTo(undefined);
        await workerd.kill();
        if (this.#stopping) return;
        // On disk first: the culprit must be named even if this process dies before the session hears of it.
        if (incident) this.options.data.write("incidents.json", JSON.stringify([...this.#incidents(), incident]));
        workerd = await this.#launch();
      }
    };
    return { running: keepRunning() };
  }

  async stop(patienceMs: number): Promise<void> {
    this.#stopping = true;
    this.options.front.sendTo(undefined);
    await this.options.front.drained(patienceMs);
    await this.#workerd?.kill();
  }

  /** Runs `work` while workerd stands still. It is synchronous, so the watch does not take that for a hang. */
  whileFrozen<T>(work: () => T): T {
    this.#workerd?.signal("SIGSTOP");
    try {
      // A write that the kernel has begun may still finish.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
      return work();
    } finally {
      this.#workerd?.signal("SIGCONT");
    }
  }

  #incidents(): Incident[] {
    return JSON.parse(this.options.data.read("incidents.json") || "[]") as Incident[];
  }

  /** Reports go in before any request does, so a culprit cannot be called a second time. */
  async #launch(): Promise<Workerd> {
    const { layout, variables, data, front } = this.options;
    const workerd = (this.#workerd = new Workerd(layout, variables));
    await workerd.started;
    await workerd.ask("/health").catch(({ message }: Error) => {
      throw new Problem(/"message":"(.*)"/.exec(message)?.[1]?.replaceAll('\\"', '"') ?? message);
    });
    const unreported: Incident[] = [];
    const incidents = this.#incidents();
    for (const incident of incidents)
      await workerd.ask("/supervisor/incident", incident).catch(({ message }: Error) => {
        console.error(`whittle: could not record an incident, and will try again at the next start: ${message}`);
        unreported.push(incident);
      });
    if (incidents.length > 0) data.write("incidents.json", JSON.stringify(unreported));
    if (!this.#stopping) front.sendTo(workerd);
    this.#warmUp(workerd).catch(() => undefined);
    return workerd;
  }

  /** The compiler takes the one thread for a moment as it starts, so it does that when nothing else wants it. */
  async #warmUp(workerd: Workerd): Promise<void> {
    for (let round = 0; round < WARM_UP.rounds && workerd === this.#workerd; round++) {
      do await sleep(round === 0 ? 50 : round < WARM_UP.eager ? 1 : WARM_UP.pauseMs, undefined, { ref: false });
      while (this.options.front.quietMs < 50);
      await workerd.ask("/supervisor/warm-up", {});
    }
  }

  /** Resolves when this workerd has to go, with the guest to blame if there is one. */
  async #watch(workerd: Workerd): Promise<Incident | undefined> {
    const { front, recycleBytes } = this.options;
    const { blame } = workerd;
    const state = { ended: false, probing: false, recycling: false, drained: false, nextHoldAt: 0 };
    void workerd.ended.finally(() => {
      state.ended = true;
      front.sendTo(undefined);
    });
    const report = (suspect: Suspect | undefined, reason: string): Incident | undefined => {
      console.error(
        `whittle: restarting workerd. ${suspect ? `${reason} The code: ${JSON.stringify(suspect)}` : "No guest is to blame."}`,
      );
      return suspect && { suspect, reason };
    };
    const outOfMemory = "It used more memory than the server allows.";

    for (let lastTick = performance.now(); ; lastTick = performance.now()) {
      await sleep(TICK_MS);
      const now = performance.now();
      // This process was paused itself, as in a machine's sleep. That says nothing of workerd.
      if (now - lastTick > HANG_MS / 2) workerd.lastSign = now;
      if (this.#stopping && state.ended) return undefined;
      const bytes = workerd.residentBytes;
      blame.sampleMemory(bytes);
      if (state.ended || bytes > 2 * recycleBytes || blame.hungriest(CALL_BYTES))
        return report(blame.hungriest(CULPRIT_BYTES), outOfMemory);
      if (now - workerd.lastSign > HANG_MS)
        return report(
          blame.running(),
          `It held the server's thread for ${HANG_MS / 1000} s, as a runaway regular expression does.`,
        );
      if (state.drained) return undefined;
      const urgent = bytes > 1.3 * recycleBytes;
      if (!state.recycling && (urgent || (bytes > recycleBytes && now > state.nextHoldAt))) {
        state.recycling = true;
        front.sendTo(undefined);
        void front.drained(urgent ? LONG_HOLD_MS : BRIEF_HOLD_MS).then((drained) => {
          state.drained = drained || urgent;
          if (state.drained || state.ended || this.#stopping || workerd !== this.#workerd) return;
          front.sendTo(workerd);
          state.nextHoldAt = performance.now() + BETWEEN_HOLDS_MS;
          state.recycling = false;
        });
      }
      if (now - workerd.lastSign > PROBE_MS && !state.probing) {
        state.probing = true;
        workerd
          .ask("/health")
          .catch(() => undefined)
          .finally(() => (state.probing = false));
      }
    }
  }
}
