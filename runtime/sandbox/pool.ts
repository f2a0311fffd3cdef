// What the sessions' process knows of the runners, and which of them each session's guests are on.
import { LRUCache } from "lru-cache";
import { isDeepStrictEqual } from "node:util";
import type { Blame, PoolName, RunnerState } from "../runner/supervision.ts";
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
  /** The tag of the session that last blocked it. */
  wasBlockedBy?: string;
  /** The isolates whose code it has been sent. It may have freed them since. */
  isolates: LRUCache<string, true>;
}

/** One try of a job. */
export interface Try {
  readonly trace: string;
  readonly suspect: Suspect;
  readonly runner: Runner;
  /** Set if its runner ended because of it. Gives the reason, once that is on record. */
  blamed?: Promise<string>;
}

const keyOf = ({ pool, index, generation }: RunnerState): string => `${pool} ${index} ${generation}`;

const isShunned = ({ wasBlockedAt }: Runner): boolean => Date.now() - wasBlockedAt < SHUNNED_MS;
const randomTag = (): string => crypto.randomUUID().slice(-12);

class Pool {
  #runners = new Map<string, Runner>();
  readonly #tenants = new LRUCache<string, Tenant>({
    max: REMEMBERED_SESSIONS,
    dispose: ({ home }) => {
      if (home) home.tenants--;
    },
  });
  readonly #tries = new Map<string, Try>();
  readonly #suspectTags = new WeakMap<Suspect, string>();
  /** With the session that each is for. */
  readonly #listeners = new Map<() => void, string>();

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
      runner.wasBlockedBy = state.blocked?.by ?? runner.wasBlockedBy;
      runner.state = state;
      this.#runners.set(keyOf(state), runner);
    }
    for (const [key, runner] of before) runner.hasEnded = !this.#runners.has(key);
    for (const listener of this.#listeners.keys()) listener();
  }

  /** `listener` runs in the supervisor's request, so it may only settle a promise. The result removes it. */
  onUpdate(session: string, listener: () => void): () => void {
    this.#listeners.set(listener, session);
    return () => this.#listeners.delete(listener);
  }

  /** For a session whose object has ended. Its jobs ended with it, and had no turn in which to clean up. */
  forget(session: string): void {
    for (const [listener, name] of this.#listeners) if (name === session) this.#listeners.delete(listener);
    for (const [trace, { suspect }] of this.#tries) if (suspect.session === session) this.#tries.delete(trace);
  }

  /** Gives the suspect, if its job is still under way. Its other jobs share the blame, or each would hang a runner in turn. */
  blame({ trace, reason, isSessionOnly }: Blame, record: (suspect: Suspect) => Promise<void>): Suspect | undefined {
    const culprit = this.#tries.get(trace);
    if (!culprit) return undefined;
    const suspect: Suspect = isSessionOnly ? { kind: "request", session: culprit.suspect.session } : culprit.suspect;
    const sharesBlame = (each: Try): boolean =>
      isSessionOnly
        ? each.runner === culprit.runner && each.suspect.session === suspect.session
        : suspect.kind !== "request" && isDeepStrictEqual(each.suspect, suspect);
    culprit.blamed = record(suspect).then(() => reason);
    for (const each of this.#tries.values().filter(sharesBlame)) each.blamed = culprit.blamed;
    return suspect;
  }

  begin(suspect: Suspect, runner: Runner): Try {
    if (!this.#suspectTags.has(suspect)) this.#suspectTags.set(suspect, randomTag());
    const trace = [this.#tenant(suspect.session).tag, this.#suspectTags.get(suspect), randomTag()].join(".");
    const attempt = { trace, suspect, runner };
    this.#tries.set(trace, attempt);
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
    if (lane !== "guest") {
      const builders = this.#openTo(session, "builder");
      return lane === "small build" ? builders[0] : builders.find(({ state }) => state.index > 0);
    }
    const tenant = this.#tenant(session);
    const open = this.#openTo(session, "runner");
    if (tenant.home && open.includes(tenant.home)) return this.#stayOrMakeWay(session, tenant.home, open);
    const [home] = open.sort((a, b) => Number(isShunned(a)) - Number(isShunned(b)) || a.tenants - b.tenants);
    return home && this.#move(tenant, home);
  }

  placeOf(session: string): string {
    const { tag, moves } = this.#tenant(session);
    return `${tag}/${Math.max(1, moves)}`;
  }

  /** One that is retiring is better than none. */
  #openTo(session: string, name: PoolName): Runner[] {
    const usable = [...this.#runners.values()].filter(
      (each) => each.state.pool === name && !this.isBlockedFor(session, each),
    );
    const lasting = usable.filter(({ state }) => !state.isRetiring);
    return lasting.length > 0 ? lasting : usable;
  }

  /** Some calls cannot leave a runner, so a session that has just blocked one with them on it leaves instead. */
  #stayOrMakeWay(session: string, home: Runner, open: Runner[]): Runner {
    const tenant = this.#tenant(session);
    if (home.wasBlockedBy !== tenant.tag || !(home.state.blocked || isShunned(home))) return home;
    const others = this.#tries.values().filter(({ suspect }) => suspect.session !== session);
    const shared = new Set(others.map(({ runner }) => runner));
    const empty = shared.has(home) && open.find((runner) => !shared.has(runner));
    return empty ? this.#move(tenant, empty) : home;
  }

  #move(tenant: Tenant, home: Runner): Runner {
    if (tenant.home) tenant.home.tenants--;
    home.tenants++;
    tenant.home = home;
    tenant.moves++;
    return home;
  }

  #tenant(session: string): Tenant {
    let tenant = this.#tenants.get(session);
    if (!tenant) {
      tenant = { tag: randomTag(), moves: 0 };
      this.#tenants.set(session, tenant);
    }
    return tenant;
  }
}

/** All sessions of a process are in one isolate, and share this. */
export const pool = new Pool();
