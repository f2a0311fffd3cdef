// Reads the feed a stretch at a time, and fetches payloads from their sessions as it goes.
import { LIMITS } from "../../capabilities/limits.ts";
import { matchesWildcard } from "../../capabilities/wildcard.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import type { ReportedEvent } from "../contract/membership.ts";
import { ACCOUNT } from "../contract/names.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { AccountEvent } from "../contract/operations/account.ts";
import { type Caller, coversSession } from "../contract/roles.ts";
import { EventFilter, warningAbout, wordsOf } from "../kernel/audit/filter.ts";
import { allOf } from "../storage/conditions.ts";
import type { Database } from "../storage/database.ts";
import { Pace } from "../storage/pace.ts";
import { numericCursor, pageSize } from "../storage/page.ts";
import { DAY_MS, isoTime } from "../storage/time.ts";
import type { Feed } from "./feed.ts";
import type { SessionIndex } from "./sessions.ts";
import { HEARTBEAT_MS } from "../kernel/scheduler.ts";

type Request = Input<"account.audit">;
type Row = ReportedEvent & { position: number; session: string; about: string | null };

export type AskForPayloads = (session: string, events: { seq: number; hash: string }[]) => Promise<(string | null)[]>;

const STRETCH = { positions: 20_000, rows: 500 };
/** After this long a page ends with what it has, and `next` goes on from there. */
const PAGE_MS = 5000;
/** A session that has been quiet takes a moment to say that it has something to report, and after a crash its alarm does. */
const UNHEARD_MS = HEARTBEAT_MS + 2000;
const BEHIND = { ms: 5000, shown: 20 };

/** The payloads of one stretch, asked of each session as they are needed. */
class Payloads {
  readonly #known = new Map<number, string | null>();

  constructor(
    private readonly rows: Row[],
    private readonly ask: AskForPayloads,
  ) {}

  async of(row: Row): Promise<string | undefined> {
    if (!this.#known.has(row.position)) {
      const later = this.rows.slice(this.rows.indexOf(row)).filter(({ session }) => session === row.session);
      const payloads = await this.ask(
        row.session,
        later.map(({ seq, hash }) => ({ seq, hash })),
      );
      for (const [index, payload] of payloads.entries()) this.#known.set(later[index]!.position, payload);
    }
    const payload = this.#known.get(row.position);
    this.#known.delete(row.position);
    return payload ?? undefined;
  }
}

function isFor(viewer: Caller, pattern: string | undefined, { session, about }: Row): boolean {
  return coversSession(viewer, about ?? ACCOUNT) && (!pattern || matchesWildcard(pattern, session));
}

function eventOf(row: Row, payload: string | undefined): AccountEvent {
  const { position, session, seq, at, type, role, subject, data, prev, hash } = row;
  return {
    position,
    session: session === ACCOUNT ? null : session,
    seq,
    at: isoTime(at),
    type,
    actor: { role, subject },
    data: JSON.parse(data) as AccountEvent["data"],
    prev,
    hash,
    payload: payload === undefined ? undefined : (JSON.parse(payload) as unknown),
  };
}

export class FeedReader {
  readonly #wokeAt = Date.now();
  /** A time at which the account is known to have been up before it woke. */
  readonly #upAt: number;

  constructor(
    private readonly db: Database,
    private readonly feed: Feed,
    private readonly sessions: SessionIndex,
    private readonly askForPayloads: AskForPayloads,
  ) {
    this.#upAt = db.value<number>("SELECT at FROM feed ORDER BY position DESC LIMIT 1") ?? this.#wokeAt;
  }

  async list(request: Request, viewer: Caller): Promise<Output<"account.audit">> {
    // First, so that it promises nothing about what arrives while the page is read.
    const progress = this.#progress(viewer);
    const size = pageSize(request, 100);
    const words = wordsOf(request.search);
    const slip = warningAbout(request) ?? this.#warningAboutSession(request, viewer);
    const warnings = new Set([slip, this.#warningAboutDropped(request, viewer)].filter((each) => each !== undefined));
    const ask: AskForPayloads = (session, wanted) => this.#payloads(session, wanted, warnings);
    const events: AccountEvent[] = [];
    const deadline = Date.now() + PAGE_MS;
    let characters = 0;
    let cursor = numericCursor(request) ?? 0;
    const page = (isEnd: boolean): Output<"account.audit"> => ({
      events,
      next: isEnd ? null : String(cursor),
      cursor: String(cursor),
      ...progress,
      warning: [...warnings].join(" ") || undefined,
    });

    for await (const { rows, end } of this.#stretches(request, viewer)) {
      const payloads = new Payloads(rows, ask);
      for (const row of rows) {
        const data = this.db.unpack(row.data);
        const text = `${row.type} ${JSON.stringify(row.subject)} ${data}`.toLowerCase();
        const missing = words.filter((word) => !text.includes(word));
        if (missing.length === 0 && events.length === size) return page(false);
        const isNeeded = (request.payloads || missing.length > 0) && data.includes('"payloadDigest"');
        const payload = isNeeded ? await payloads.of(row) : undefined;
        const searched = missing.length > 0 ? (payload?.toLowerCase() ?? "") : "";
        if (missing.every((word) => searched.includes(word))) {
          if (events.length === size) return page(false);
          events.push(eventOf({ ...row, data }, request.payloads ? payload : undefined));
          characters += data.length + (payload?.length ?? 0);
        }
        cursor = row.position;
        if (characters > LIMITS.pageBytes || Date.now() > deadline) return page(false);
      }
      cursor = end;
      if (Date.now() > deadline) return page(false);
    }
    return page(true);
  }

  /** The rows that pass all but the search. `end` is the last position that a stretch has looked at. */
  async *#stretches(request: Request, viewer: Caller): AsyncGenerator<{ rows: Row[]; end: number }> {
    const { db } = this;
    const { type, actor, host, secret, path, extension, session } = request;
    const filter = new EventFilter(db, { type, actor, host, secret, path });
    const since = request.since ? Date.parse(request.since) : 0;
    const until = request.until ? Date.parse(request.until) : Number.MAX_SAFE_INTEGER;
    const isNewestFirst = request.order === "newest";
    let [low, high] = this.#rangeOf(request, since);
    for (const pace = new Pace(); low <= high; await pace.step()) {
      const from = isNewestFirst ? Math.max(low, high - STRETCH.positions) : low;
      const to = isNewestFirst ? high : Math.min(high, low + STRETCH.positions);
      const { sql, bindings } = allOf([
        ["position BETWEEN ? AND ? AND +at BETWEEN ? AND ?", from, to, since, until],
        !!session && !session.includes("*") && ["session = ?", session],
        !!extension && ["extension = ?", extension],
        ...filter.conditions,
      ]);
      const found = db.all<Row>(
        `SELECT * FROM feed WHERE ${sql} ORDER BY position ${isNewestFirst ? "DESC" : ""} LIMIT ${STRETCH.rows}`,
        ...bindings,
      );
      const end = found.length === STRETCH.rows ? found.at(-1)!.position : isNewestFirst ? from : to;
      const hasFacts = (row: Row): boolean =>
        !filter.asksForFacts || filter.hasFacts(eventOf({ ...row, data: db.unpack(row.data) }, undefined));
      yield { rows: found.filter((row) => isFor(viewer, session, row) && hasFacts(row)), end };
      if (isNewestFirst) high = end - 1;
      else low = end + 1;
    }
  }

  #rangeOf(request: Request, since: number): [low: number, high: number] {
    const { head } = this.feed;
    const after = numericCursor(request);
    if (after !== undefined && after > head + 1)
      throw new WhittleError(
        "invalid_input",
        `after: the log ends at position ${head}, so ${after} is not one of its positions. Send one that this account gave.`,
      );
    const isNewestFirst = request.order === "newest";
    if (after && !isNewestFirst && after < head - LIMITS.accountEvents && request.session !== ACCOUNT)
      throw new WhittleError(
        "conflict",
        `The account keeps the latest ${LIMITS.accountEvents} events, and some after ${after} are gone. Read them from their sessions, and go on with no \`after\`.`,
      );
    const sql = "SELECT min(position) FROM feed INDEXED BY feed_by_time WHERE at >= ?";
    const first = since > 0 ? (this.db.value<number>(sql, since) ?? head) : 1;
    if (after === undefined) return [first, head];
    return isNewestFirst ? [first, after - 1] : [Math.max(first, after + 1), head];
  }

  /** A session that is only out of reach fails the page, so that no reader takes an event without its payload. */
  async #payloads(
    session: string,
    events: { seq: number; hash: string }[],
    warnings: Set<string>,
  ): Promise<(string | null)[]> {
    if (!this.sessions.find(session)) return events.map(() => null);
    return this.askForPayloads(session, events).catch((error: unknown) => {
      if (toWhittleError(error).code !== "storage_damaged") throw error;
      warnings.add(`The session ${session} is damaged, so its payloads are left out.`);
      return events.map(() => null);
    });
  }

  /** So that a slip in a name does not read as "nothing happened". */
  #warningAboutSession({ session }: Request, viewer: Caller): string | undefined {
    if (!session || session.includes("*") || session === ACCOUNT) return undefined;
    if (!coversSession(viewer, session))
      throw new WhittleError(
        "forbidden",
        `This token is for ${viewer.sessions!.join(", ")}, and not for "${session}".`,
      );
    const isKnown = this.sessions.find(session) ?? this.db.one("SELECT 1 FROM feed WHERE session = ? LIMIT 1", session);
    return isKnown ? undefined : `There is no session "${session}".`;
  }

  #warningAboutDropped(request: Request, viewer: Caller): string | undefined {
    const after = numericCursor(request);
    if (!after || request.order === "newest") return undefined;
    const dropped = this.db.all<Row>(
      "SELECT about FROM feed WHERE session = ? AND position > ? AND +at < ? AND type = 'session.deleted'",
      ACCOUNT,
      after,
      Date.now() - LIMITS.deletedEventDays * DAY_MS,
    );
    const names = dropped.flatMap((row) =>
      isFor(viewer, request.session, { ...row, session: row.about! }) ? row.about! : [],
    );
    if (names.length === 0) return undefined;
    return `Sessions that were deleted over ${LIMITS.deletedEventDays} days ago have no events here any more: ${names.slice(0, BEHIND.shown).join(", ")}.`;
  }

  #progress(viewer: Caller): Pick<Output<"account.audit">, "completeThrough" | "behind"> {
    const open: { name: string; complete_at: number }[] = [];
    const sql = "SELECT name, complete_at FROM sessions WHERE complete_at IS NOT NULL ORDER BY complete_at";
    for (const row of this.db.each<(typeof open)[number]>(sql)) {
      if (coversSession(viewer, row.name)) open.push(row);
      if (open.length === BEHIND.shown) break;
    }
    // If the whole server was down, no alarm could go off meanwhile.
    const upAt = Date.now() - this.#wokeAt < UNHEARD_MS ? Math.min(this.#upAt, Date.now()) : Date.now();
    return {
      completeThrough: isoTime(Math.min(upAt - UNHEARD_MS, open[0]?.complete_at ?? Infinity)),
      behind: open.filter(({ complete_at }) => complete_at < Date.now() - BEHIND.ms).map(({ name }) => name),
    };
  }
}
