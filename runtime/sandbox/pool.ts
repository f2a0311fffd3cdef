// What the sessions' process knows of the runners, and which of them each session's guests are on.
import { LRUCache } from "lru-cache";
import { randomBytes } from "node:crypto";
import type { Blame, RunnerState } from "../runner/supervision.ts";
import type { Job, Suspect } from "./job.ts";

/** A session that was last seen this many sessions ago has no isolates left. */
const REMEMBERED_SESSIONS = 100_000;
/** For this long after it was blocked, a runner is the last to be given a new session. */
const SHUNNED_MS = 5000;

interface Tenant {
  tag: string;
  home?: Runner;
  /** Counts its homes, so that an isolate which it left behind is never used again. */
  moves: number;
}

export interface Runner {
  state: RunnerState;
  hasEnded: boolean;
  /** How many sessions it is the home of. */
  tenants: number;
  wasBlockedAt: number;
  /** The isolates whose code it has been sent. It may have freed them since. */
  isolates: LRUCache<string, true>;
}

/** One try of a job. */
export interface Try {
  readonly trace: string;
  readonly suspect: Suspect;
  /** Set if its runner ended because of it. Gives the reason, once that is on record. */
  blamed?: Promise<string>;
}

const keyOf = ({ pool, index, generation }: RunnerState): string => `${pool} ${index} ${generation}`;

class Pool {
  #runners = new Map<string, Runner>();
  readonly #tenants = new LRUCache<string, Tenant>({
    max: REMEMBERED_SESSIONS,
    dispose: ({ home }) => home && home.tenants--,
  });
  readonly #tries = new Map<string, Try>();
  readonly #listeners = new Set<() => void>();

  /** Takes the supervisor's word on which runners there are. */
  update(states: RunnerState[]): void {
    const before = this.#runners;
    this.#runners = new Map();
    for (const state of states.toSorted((a, b) => a.index - b.index)) {
      const runner = before.get(keyOf(state)) ?? {
        state,
        hasEnded: false,
        tenants: 0,
        wasBlockedAt: 0,
        isolates: new LRUCache<string, true>({ max: 5000 }),
      };
      if (state.blocked ?? runner.state.blocked) runner.wasBlockedAt = Date.now();
      runner.state = state;
      this.#runners.set(keyOf(state), runner);
    }
    for (const [key, runner] of before) runner.hasEnded = !this.#runners.has(key);
    for (const listener of this.#listeners) listener();
  }

  /** `listener` runs in the supervisor's request, so it may only settle a promise. The result removes it. */
  onUpdate(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Gives the suspect, if its job is still under way. Its other jobs share the blame, or each would hang a runner in turn. */
  blame({ trace, reason }: Blame, record: (suspect: Suspect) => Promise<void>): Suspect | undefined {
    const culprit = this.#tries.get(trace);
    if (!culprit) return undefined;
    const { suspect } = culprit;
    culprit.blamed = record(suspect).then(() => reason);
    const name = JSON.stringify(suspect);
    for (const each of this.#tries.values())
      if (suspect.kind !== "request" && JSON.stringify(each.suspect) === name) each.blamed = culprit.blamed;
    return suspect;
  }

  begin(suspect: Suspect): Try {
    const attempt = { trace: `${this.#tenant(suspect.session).tag}.${crypto.randomUUID().slice(-12)}`, suspect };
    this.#tries.set(attempt.trace, attempt);
    return attempt;
  }

  end({ trace }: Try): void {
    this.#tries.delete(trace);
  }

  /** Whether a runner is held by anything but this session's own work. */
  isBlockedFor(session: string, { state: { blocked } }: Runner): boolean {
    return !!blocked && blocked.by !== this.#tenant(session).tag;
  }

  /** Where a job is to go, or nowhere if it has to wait. */
  choose({ lane, suspect: { session } }: Job): Runner | undefined {
    const isOpen = (runner: Runner): boolean =>
      !runner.hasEnded && !runner.state.isRetiring && !this.isBlockedFor(session, runner);
    const openIn = (pool: string): Runner[] =>
      [...this.#runners.values()].filter((runner) => runner.state.pool === pool && isOpen(runner));
    if (lane === "large build") return openIn("builder").find(({ state }) => state.index > 0);
    if (lane === "small build") return openIn("builder")[0];

    const tenant = this.#tenant(session);
    if (tenant.home && isOpen(tenant.home)) return tenant.home;
    const isShunned = (runner: Runner): number => Number(Date.now() - runner.wasBlockedAt < SHUNNED_MS);
    const [home] = openIn("runner").sort((a, b) => isShunned(a) - isShunned(b) || a.tenants - b.tenants);
    if (!home) return undefined;
    if (tenant.home) tenant.home.tenants--;
    home.tenants++;
    tenant.home = home;
    tenant.moves++;
    return home;
  }

  placeOf(session: string): string {
    const { tag, moves } = this.#tenant(session);
    return `${tag}/${Math.max(1, moves)}`;
  }

  #tenant(session: string): Tenant {
    let tenant = this.#tenants.get(session);
    if (!tenant) this.#tenants.set(session, (tenant = { tag: randomBytes(6).toString("hex"), moves: 0 }));
    return tenant;
  }
}

/** All sessions of a process are in one isolate, and share this. */
export const pool = new Pool();
