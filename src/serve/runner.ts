// One runner or builder, as the supervisor sees it. Guards stop most runaway code from inside; this finds what they cannot.
import fs from "node:fs";
import http from "node:http";
import { LIMITS } from "../../capabilities/limits.ts";
import { BEAT, BEAT_MS, type Blame, type RunnerState } from "../../runtime/runner/supervision.ts";
import { usageOf } from "./child.ts";
import { type Confinement, confined, PID_LINE } from "./confine.ts";
import { Evidence } from "./evidence.ts";
import { QuietPipe } from "./quiet-pipe.ts";
import { MiB, type Sizes } from "./sizes.ts";
import { Workerd, workerdCommand } from "./workerd.ts";
import { type Layout, type RunnerName, runnerFolder, runnerSocket, writeRunnerConfig } from "./workerd-config.ts";

/**
 * Once it has run for this long with no beat, mostly for one session, it is blocked, and the others leave it. That costs
 * them a new isolate, which for the compiler is a second's work. On a busy machine all is slow, so only CPU time counts.
 */
const BLOCKED_MS = { runner: 200, builder: 1000 };
/** It is blocked too if it has printed nothing for this long, whatever the cause. */
const SILENT_MS = { runner: 2000, builder: 5000 };
/** One with nothing to do is measured only this often. */
const RESTING_MS = 1000;
/** How long calls that were on their way to a retiring runner may take to arrive. */
const ARRIVING_MS = 200;
/** A guest that has used this much CPU time with no word from a guard is past their reach. */
const HANG_MS = 6000;
/** A runner that is silent for this long, and hardly runs, has been frozen from outside. */
const FROZEN_MS = 30_000;
/** What the open calls of one extension or script may add to its memory: four times what an isolate may have on Cloudflare. A build may add more. */
const CALL_BYTES = { runner: 512 * MiB, builder: 1536 * MiB };
/** When memory runs out before any call gets that far, this much growth marks a call as the cause. */
const CULPRIT_BYTES = 192 * MiB;
/** A retiring runner's calls have this long to end. */
const RETIRING_MS = 130_000;
/** Its errors are not passed on, since a guest can word some. Those of this last moment explain a crash. */
const LAST_WORDS = { ms: 1000, lines: 20 };

const OUT_OF_MEMORY = "It used more memory than the server allows.";

/** Why a runner has to go. */
export interface Ending {
  why: string;
  blame?: Blame;
}

export interface RunnerOptions {
  layout: Layout;
  sizes: Sizes;
  /** Absent where the machine cannot confine it. */
  confinement?: Omit<Confinement, "own">;
}

let generations = 0;

export class Runner {
  /** Undefined until it has started. */
  state: RunnerState | undefined;
  /** When it last had a call. */
  busyAt = performance.now();
  readonly started: Promise<void>;
  readonly #workerd: Workerd;
  readonly #evidence = new Evidence(performance.now());
  readonly #output: QuietPipe;
  #errors: { line: string; at: number }[] = [];
  #pid: number;
  #hasEnded = false;
  #measuredAt = 0;
  #retiring: { since: number; why: string } | undefined;
  /** Its CPU time when it was last seen to have printed a line. */
  #spoke = { lineAt: 0, cpuMs: 0 };
  #beat = { beatAt: 0, cpuMs: 0 };

  constructor(
    readonly name: RunnerName,
    private readonly options: RunnerOptions,
  ) {
    const { layout, sizes, confinement } = options;
    // Every deploy and execution needs the first builder's compiler, which takes long to come up to speed.
    const idleMs = name.pool === "builder" && name.index === 0 ? Number.MAX_SAFE_INTEGER : sizes.idleMs;
    const command = workerdCommand(writeRunnerConfig(layout, name, idleMs), {});
    const own = runnerFolder(layout, name);
    this.#output = new QuietPipe(`${own}.out`);
    this.#workerd = new Workerd(confinement ? confined(command, { ...confinement, own }) : command, {
      output: this.#output.writing,
      onLine: (line) => this.#noteError(line),
    });
    fs.closeSync(this.#output.writing);
    this.#pid = this.#workerd.pid;
    void this.#workerd.ended.then(() => (this.#hasEnded = true));
    this.started = this.#workerd.started.then(
      () => {
        const pid = this.#output.readLines().find((line) => line.startsWith(PID_LINE));
        if (pid) this.#pid = Number(pid.slice(PID_LINE.length));
        http.get({ socketPath: runnerSocket(layout, name), agent: false }).on("error", () => undefined);
        this.#evidence.beatAt = this.#evidence.lineAt = performance.now();
        this.state = { ...name, generation: ++generations, isRetiring: false };
      },
      () =>
        Promise.reject(
          new Error(`A ${name.pool} did not start: ${JSON.stringify(this.#errors.map(({ line }) => line))}`),
        ),
    );
  }

  /** Whether any session could use it now, or soon. */
  get isFree(): boolean {
    return !this.state?.blocked && !this.#retiring;
  }

  /** Call this once, also for one that has ended by itself. */
  async kill(): Promise<void> {
    await this.#workerd.kill();
    this.#output.close();
  }

  /** It takes no more calls, and ends when it has none. */
  retire(why: string): void {
    this.#retiring ??= { since: performance.now(), why };
  }

  /** For after the supervisor itself stood still, as in a machine's sleep. That says nothing of the runner. */
  excuseSilence(): void {
    this.#evidence.beatAt = this.#evidence.lineAt = performance.now();
  }

  /** Brings `state` up to date, and says why the runner has to go, if it does. */
  inspect(): Ending | undefined {
    if (!this.state) return undefined;
    const now = performance.now();
    const evidence = this.#evidence;
    const isResting = this.#isResting(now);
    const early = isResting ? this.#output.readLines() : [];
    for (const line of early) evidence.read(line, now);
    if (isResting && early.every((line) => line === `${BEAT}0`)) return undefined;
    // Read first, so that whoever took this memory has spoken.
    const { bytes, cpuMs } = usageOf(this.#pid);
    this.#measuredAt = now;
    for (const line of this.#output.readLines()) evidence.read(line, now);
    if (this.#hasEnded) return this.#crash(now);
    evidence.readMemory(bytes);
    if (evidence.calls > 0 || evidence.holder) this.busyAt = now;
    if (evidence.lineAt !== this.#spoke.lineAt) this.#spoke = { lineAt: evidence.lineAt, cpuMs };
    if (evidence.beatAt !== this.#beat.beatAt) this.#beat = { beatAt: evidence.beatAt, cpuMs };
    if (bytes > this.options.sizes.retireBytes) this.retire(`It has grown to ${Math.round(bytes / MiB)} MB.`);
    this.state = {
      ...this.state,
      isRetiring: !!this.#retiring,
      blocked: this.#blockage(now, cpuMs - this.#beat.cpuMs),
    };
    return this.#overMemory(bytes) ?? this.#hang(now, cpuMs - this.#spoke.cpuMs) ?? this.#retired(now);
  }

  /** It has no call and beats on time, so it can have used next to nothing. Measuring it is most of an idle server's work. */
  #isResting(now: number): boolean {
    const { calls, holder, beatAt } = this.#evidence;
    const isOnTime = now - beatAt < 2 * BEAT_MS && now - this.#measuredAt < RESTING_MS;
    return isOnTime && calls === 0 && !holder && this.isFree && !this.#hasEnded;
  }

  #noteError(line: string): void {
    const now = performance.now();
    this.#errors = this.#errors.filter(({ at }) => now - at < LAST_WORDS.ms);
    if (this.#errors.length < LAST_WORDS.lines) this.#errors.push({ line: line.slice(0, 300), at: now });
  }

  #blockage(now: number, busyMs: number): RunnerState["blocked"] {
    const { pool } = this.name;
    const by = this.#evidence.hog(now);
    const isHogged = by !== undefined && busyMs >= BLOCKED_MS[pool];
    if (!isHogged && now - this.#evidence.lineAt < SILENT_MS[pool]) return undefined;
    return { since: this.state!.blocked?.since ?? Date.now(), by };
  }

  #overMemory(bytes: number): Ending | undefined {
    const callBytes = CALL_BYTES[this.name.pool];
    const evidence = this.#evidence;
    const isOver = evidence.hungriest("suspect", callBytes) || bytes > this.options.sizes.retireBytes + 1.5 * callBytes;
    if (!isOver) return undefined;
    const why = `It has grown to ${Math.round(bytes / MiB)} MB.`;
    const culprit = evidence.hungriest("suspect", CULPRIT_BYTES);
    const trace = culprit ?? evidence.hungriest("session", CULPRIT_BYTES);
    return { why, blame: trace ? { trace, reason: OUT_OF_MEMORY, isSessionOnly: !culprit } : undefined };
  }

  #hang(now: number, silentCpuMs: number): Ending | undefined {
    const { holder, lineAt } = this.#evidence;
    const limitMs = this.name.pool === "runner" ? HANG_MS : LIMITS.buildMs;
    const silentMs = now - lineAt;
    // On a busy machine a guest may get only a part of the time that passes. It is not blamed for the rest.
    if (silentMs > limitMs && silentCpuMs > limitMs / 2) {
      const example = this.name.pool === "runner" ? ", as a runaway regular expression does" : "";
      const reason = `It held a ${this.name.pool}'s thread for ${limitMs / 1000} s${example}.`;
      return blaming(holder, reason, `Its thread was held for ${limitMs / 1000} s.`);
    }
    const isFrozen = silentMs > FROZEN_MS && silentCpuMs < silentMs / 20;
    return isFrozen ? { why: `It has not run for ${FROZEN_MS / 1000} s.` } : undefined;
  }

  #retired(now: number): Ending | undefined {
    if (!this.#retiring) return undefined;
    const { since, why } = this.#retiring;
    // Calls that were on their way have arrived by then.
    const isEmpty = this.#evidence.calls === 0 && this.#evidence.beatAt > since + ARRIVING_MS;
    return isEmpty || now - since > RETIRING_MS ? { why } : undefined;
  }

  /** A runner that crashes says so as it goes. One that is killed from outside does not, and that is no one's fault. */
  #crash(now: number): Ending {
    const lastWords = this.#errors
      .filter(({ line, at }) => now - at < LAST_WORDS.ms && /fatal|received signal|out of memory/i.test(line))
      .map(({ line }) => line);
    if (lastWords.length === 0) return { why: "It was killed from outside." };
    const isOutOfMemory = lastWords.some((line) => /out of memory|\bOOM\b|invalid (size|array|table)/i.test(line));
    const reason = isOutOfMemory ? OUT_OF_MEMORY : `It crashed a ${this.name.pool}.`;
    return blaming(this.#evidence.holder, reason, `It crashed: ${JSON.stringify(lastWords)}.`);
  }
}

function blaming(trace: string | undefined, reason: string, why: string): Ending {
  return { why, blame: trace ? { trace, reason } : undefined };
}
