// Keeps enough runners and builders free, replaces those that have to go, and tells the sessions' process.
import { setTimeout as sleep } from "node:timers/promises";
import type { Blame, Notice, PoolName } from "../../runtime/runner/supervision.ts";
import { type Ending, Runner, type RunnerOptions } from "./runner.ts";
import type { Sizes } from "./sizes.ts";
import type { RunnerName } from "./workerd-config.ts";

const POOLS: PoolName[] = ["runner", "builder"];
/** A runner that fails to start is tried again after this long. */
const RETRY_MS = 1000;
const SPARE = "It was a spare, and is no longer needed.";

/** Gives the culprit's name, if there is one. */
export type Notify = (notice: Notice) => Promise<object | undefined>;

export function everyRunner(sizes: Sizes): RunnerName[] {
  return POOLS.flatMap((pool) => Array.from({ length: sizes[pool].most }, (_, index) => ({ pool, index })));
}

const labelOf = ({ pool, index }: RunnerName): string => `${pool} ${index}`;

export class Runners {
  readonly #running = new Map<string, Runner>();
  /** Those that are being killed, or that failed to start just now. */
  readonly #barred = new Set<string>();
  #hasStopped = false;
  #told = "";
  #telling: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: RunnerOptions,
    private readonly notify: Notify,
  ) {}

  /** Rejects if one of the first cannot be started. */
  async start(): Promise<void> {
    this.#startMissing();
    await Promise.all([...this.#running.values()].map(({ started }) => started));
  }

  async stop(): Promise<void> {
    this.#hasStopped = true;
    await Promise.all([...this.#running.values()].map((runner) => runner.kill()));
  }

  /** Call this often. `wasPaused` says that the supervisor itself has stood still. */
  inspect(wasPaused: boolean): void {
    if (this.#hasStopped) return;
    for (const runner of [...this.#running.values()]) {
      if (wasPaused) runner.excuseSilence();
      const ending = runner.inspect();
      if (ending) this.#end(runner, ending);
    }
    this.#retireSpares();
    this.#startMissing();
    if (JSON.stringify(this.#states()) !== this.#told) void this.tell();
  }

  /** Notices go one at a time, so none overtakes another. One that fails is made good by the next. */
  tell(blame?: Blame): Promise<object | undefined> {
    const runners = this.#states();
    this.#told = JSON.stringify(runners);
    const told = this.#telling
      .then(() => this.notify({ runners, blame }))
      .catch(() => {
        this.#told = "";
        return undefined;
      });
    this.#telling = told;
    return told;
  }

  #states(): Notice["runners"] {
    return [...this.#running.values()].flatMap(({ state }) => state ?? []);
  }

  #free(pool: PoolName): Runner[] {
    return [...this.#running.values()].filter((runner) => runner.name.pool === pool && runner.isFree);
  }

  #startMissing(): void {
    const { sizes } = this.options;
    for (const name of everyRunner(sizes)) {
      const label = labelOf(name);
      const { free } = sizes[name.pool];
      // One that is being killed is back in a moment, and needs no spare.
      const comingBack = [...this.#barred].filter((each) => each.startsWith(name.pool)).length;
      const isNeeded = name.index < free || this.#free(name.pool).length + comingBack < free;
      if (!isNeeded || this.#running.has(label) || this.#barred.has(label)) continue;
      const runner = new Runner(name, this.options);
      this.#running.set(label, runner);
      runner.started.catch(({ message }: Error) => {
        if (this.#hasStopped) return;
        console.error(`whittle: ${message}`);
        this.#remove(runner, Promise.all([runner.kill(), sleep(RETRY_MS, undefined, { ref: false })]));
      });
    }
  }

  #retireSpares(): void {
    const { sizes } = this.options;
    for (const pool of POOLS) {
      const free = this.#free(pool);
      const isUnused = ({ name, busyAt }: Runner): boolean =>
        name.index >= sizes[pool].free && performance.now() - busyAt > sizes.idleMs;
      if (free.length > sizes[pool].free) free.find(isUnused)?.retire(SPARE);
    }
  }

  #end(runner: Runner, { why, blame }: Ending): void {
    this.#remove(runner, runner.kill());
    void this.tell(blame).then((suspect) => {
      if (why === SPARE) return;
      const verdict = suspect
        ? `${blame!.reason} The code: ${JSON.stringify(suspect)}`
        : `${why} No guest is to blame.`;
      console.error(`whittle: restarting ${labelOf(runner.name)}. ${verdict}`);
    });
  }

  #remove({ name }: Runner, barredUntil: Promise<unknown>): void {
    const label = labelOf(name);
    this.#running.delete(label);
    this.#barred.add(label);
    void barredUntil.finally(() => this.#barred.delete(label));
  }
}
