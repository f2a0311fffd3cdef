// A filter of the audit log. Every part of it rests on what is hashed, so an edit that hides an event also breaks the chain.
import { isWithin, normalizePath } from "../../../capabilities/paths.ts";
import { matchesWildcard } from "../../../capabilities/wildcard.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import { EVENT_TYPES } from "../../contract/events.ts";
import type { AuditFilter } from "../../contract/operations/audit.ts";
import type { Condition } from "../../storage/conditions.ts";
import type { Database } from "../../storage/database.ts";
import { type FactKind, factsOf, TOUCHING_TYPES } from "./facts.ts";
import type { Counted, Tally } from "./tallies.ts";

/** As the index has it. "@" stands for data that is too large for its row, and has to be read. */
const EXTENSION = "iif(data LIKE '@%', '@', data ->> 'extension')";
export const IS_PACKED = "(data LIKE '@%' OR ifnull(payload, '') LIKE '@%')";
const TEXT = "type || ' ' || json_quote(subject) || ' ' || data || ' ' || ifnull(payload, '')";

function typesMatching(patterns: string): string[] {
  return Object.keys(EVENT_TYPES).filter((type) =>
    patterns.split(",").some((pattern) => matchesWildcard(pattern.trim(), type)),
  );
}

/** So that a slip in a filter does not read as "nothing happened". */
export function warningAbout({ type }: AuditFilter): string | undefined {
  const unknown = type?.split(",").find((pattern) => typesMatching(pattern).length === 0);
  return unknown && `No event has the type "${unknown}".${didYouMean(unknown, Object.keys(EVENT_TYPES))}`;
}

/** People paste a URL, or leave the port out. */
function hostMatcher(given: string): (host: string) => boolean {
  const wanted = given.toLowerCase().replace(/^\w+:\/\/|\/.*$/g, "");
  return (host) => host === wanted || host.replace(/:\d+$/, "") === wanted;
}

/** An event that names a folder in place of its many files may have written any path in that. */
function pathMatcher(path: string): (written: string) => boolean {
  return (written) => isWithin(path, written) || (written.endsWith("/") && path.startsWith(written));
}

/** As it stands in JSON. */
const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);

/** An event is found if its text, in lower case, has all of them. */
export function wordsOf(search = ""): string[] {
  return search.toLowerCase().split(/\s+/).filter(Boolean).map(escaped);
}

export class EventFilter {
  /** No event outside these passes. */
  readonly first: number;
  readonly last: number;
  /** For the events that may pass. Unless `isExact`, `hasFacts` and `hasWords` have the last word. */
  readonly conditions: Condition[] = [];

  readonly #since: number;
  readonly #until: number;
  readonly #types: Set<string> | undefined;
  readonly #facts: [FactKind, (name: string) => boolean][] = [];
  readonly #words: string[];
  readonly #isSearchExact: boolean;

  constructor(
    private readonly db: Database,
    private readonly given: AuditFilter,
  ) {
    const { since, until, actor, extension, type, host, secret, path, search } = given;
    const { conditions } = this;
    this.#since = since ? Date.parse(since) : 0;
    this.#until = until ? Date.parse(until) : Number.MAX_SAFE_INTEGER;
    [this.first, this.last] = (since ?? until) ? this.#range() : [1, Number.MAX_SAFE_INTEGER];
    if (since ?? until) conditions.push(["at BETWEEN ? AND ?", this.#since, this.#until]);
    if (actor) conditions.push(["(subject = ? OR role = ?)", actor, actor]);
    if (extension) conditions.push(this.#aboutExtension(extension));
    this.#types = type ? new Set(typesMatching(type)) : undefined;
    if (this.#types) conditions.push([`type IN ('${[...this.#types].join("','")}')`]);
    if (host) this.#facts.push(["host", hostMatcher(host)]);
    if (secret) this.#facts.push(["secret", (name) => name === secret]);
    if (path) this.#facts.push(["file", pathMatcher(normalizePath(path))]);
    if (this.#facts.length > 0) conditions.push([`type IN ('${TOUCHING_TYPES.join("','")}')`]);
    this.#words = wordsOf(search);
    // SQLite knows the cases of ASCII alone, so it narrows by that part of each word.
    const parts = this.#words.flatMap((word) => /[ -~]+/.exec(word)?.[0] ?? []).slice(0, 10);
    for (const part of parts) conditions.push([`(instr(lower(${TEXT}), ?) OR ${IS_PACKED})`, part]);
    this.#isSearchExact = parts.join(" ") === this.#words.join(" ");
  }

  get isExact(): boolean {
    return this.#facts.length === 0 && this.#words.length === 0;
  }

  /** Whether an index finds its events, however few they are. */
  get isIndexed(): boolean {
    return this.isExact && !this.given.actor;
  }

  get asksForFacts(): boolean {
    return this.#facts.length > 0;
  }

  hasFacts(event: Pick<Counted, "type" | "data">): boolean {
    const facts = factsOf(event);
    return this.#facts.every(([kind, matches]) => facts[kind].some(matches));
  }

  /** For an event that meets the conditions. Its text is read only if those could not tell. */
  hasWords(isPacked: boolean, read: () => string): boolean {
    if (this.#words.length === 0 || (this.#isSearchExact && !isPacked)) return true;
    const text = read().toLowerCase();
    return this.#words.every((word) => text.includes(word));
  }

  /** The part of a tally that is about its extension and its types. */
  narrow(tally: Tally): Tally {
    const { extension } = this.given;
    return tally
      .filter(([name]) => !extension || name === extension)
      .map(([name, facts]) => [
        name,
        { ...facts, type: facts.type.filter(([type]) => this.#types?.has(type) ?? true) },
      ]);
  }

  /** False if no event of the tally's block passes. */
  mayBeIn(tally: Tally): boolean {
    return this.narrow(tally).some(
      ([, facts]) =>
        facts.type.length > 0 && this.#facts.every(([kind, matches]) => facts[kind].some(([name]) => matches(name))),
    );
  }

  /** Whether `narrow` counts exactly the events of the tally's block that pass. */
  isAnsweredBy(tally: Tally): boolean {
    const isInPeriod = (first: number, last: number): boolean => first >= this.#since && last <= this.#until;
    return (
      this.isIndexed && tally.every(([, { type }]) => type.every(([, [, first, last]]) => isInPeriod(first, last)))
    );
  }

  #aboutExtension(name: string): Condition {
    const large = this.db
      .all<{ seq: number; data: string }>(`SELECT seq, data FROM audit WHERE ${EXTENSION} = '@'`)
      .filter(({ data }) => (JSON.parse(this.db.unpack(data)) as Counted["data"]).extension === name)
      .map(({ seq }) => seq);
    if (large.length === 0) return [`${EXTENSION} = ? AND data NOT LIKE '@%'`, name];
    return [`(${EXTENSION} = ? OR seq IN (SELECT value FROM json_each(?)))`, name, JSON.stringify(large)];
  }

  /** Time runs backwards only at a `clock.corrected`, so between two of those a period is a range of `seq`. */
  #range(): [first: number, last: number] {
    const corrections = this.db.all<{ seq: number }>(
      "SELECT seq FROM audit WHERE type = 'clock.corrected' ORDER BY seq",
    );
    const starts = [1, ...corrections.map(({ seq }) => seq)];
    const end = (this.db.value<number>("SELECT max(seq) FROM audit") ?? 0) + 1;
    const ranges = starts
      .map((start, index) => {
        const next = starts[index + 1] ?? end;
        return {
          first: this.#firstFrom(this.#since, start, next),
          last: this.#firstFrom(this.#until + 1, start, next) - 1,
        };
      })
      .filter(({ first, last }) => first <= last);
    return ranges.length > 0 ? [ranges[0]!.first, ranges.at(-1)!.last] : [1, 0];
  }

  /** The first event from `start` and before `end` that is not earlier than `time`; or else `end`. */
  #firstFrom(time: number, start: number, end: number): number {
    let low = start;
    let high = end;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.db.value<number>("SELECT at FROM audit WHERE seq = ?", middle)! >= time) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
