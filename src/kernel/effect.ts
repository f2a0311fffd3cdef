// What the kernel and the drivers know of each other. It is the only file of the kernel that a driver may import.
import type { Permission } from "../../capabilities/compare.ts";
import type { Reading } from "../../capabilities/request.ts";
import type { Suspect } from "../../runtime/sandbox/job.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { GuestHost } from "../../runtime/sandbox/sandboxes.ts";
import type { WhittleError } from "../contract/errors.ts";
import type { EventData, EventType } from "../contract/events.ts";
import type { Caller } from "../contract/roles.ts";
import type { Approval, Log, SentRequest } from "../contract/shapes.ts";

/** Something that a run wants done. `name` is its family, and after a dot its method: "state.writeFile". */
export interface Effect {
  name: string;
  args: unknown;
  /** For a durable call that goes on after a pause: the code that it began on. */
  pinned?: Pinned;
}

export interface Pinned {
  extension: string;
  version: number;
  digest: string;
}

/** What an effect that runs an extension's tool says of it. */
export interface ToolCode extends Pinned {
  tool: string;
  /** Its call is durable if it is tagged so, or if a request to one of its hosts could need a person. */
  isTagged: boolean;
  hosts: readonly string[];
  callsTools: boolean;
  /** The author's own line in a stack from its sandbox. */
  locate: (stack: string) => Pick<NonNullable<Approval["origin"]>, "file" | "line" | "code">;
}

/**
 * A `read` changes nothing, a `local` effect commits with its audit event, and an `external` one leaves the session.
 * Running guest code is a read: what that code does are effects of its own run.
 */
export type EffectClass = "read" | "local" | "external";

export interface RequestAnswers {
  /** Throws if the example lists no such request. */
  answer(method: string, url: URL): { status: number; headers: [string, string][]; text: string };
}

/** What a run may do. */
export interface Grant {
  families: readonly string[];
  /** What it gives at this moment. Throws `denied` once it has ended. */
  permissions(): readonly Permission[];
  /** The code that it was given to. */
  extension?: string;
  version?: number;
  digest?: string;
  /** For examples. Runs with the same one share a kv and a workspace that are thrown away, under no policy and no log. */
  scratch?: object;
  /** For an example, whose requests are answered from here and never sent. */
  answers?: RequestAnswers;
  /** For an example of a durable tool. It runs warm, with a durable call's limits. */
  standsForDurable?: boolean;
  /** For the shell. Its effects count as parts of the call that started it: that call's approval covers them, and its event their reads. */
  isPartOfCall?: boolean;
  /** For an API's tool. Its request was judged with its call, so that call's approval covers it, though no redirect of it. */
  sendsForCall?: boolean;
}

export interface RequestSubject {
  url: URL;
  /** Its method and URL, without the query. */
  label: string;
  secrets: string[];
  read: () => Reading;
  isRedirected?: boolean;
}

/** An effect, as far as the policy cares. */
export interface PolicySubject {
  /** As the caller wrote it: "state.writeFile". */
  call: string;
  /** The names that rules know it by: ["state.write"]. All must allow it. */
  rules: string[];
  /** The names of what it may go on to do. It cannot pause then, so a rule that asks about one of these asks now. */
  laterRules?: string[];
  /** What a condition sees as `args`. */
  args?: unknown;
  /** For a fetch, which has no `rules`. */
  request?: RequestSubject;
  /** For a call of an API's tool, the request that it will make. */
  sends?: RequestSubject;
  /** Whether its author asked for a person. */
  tagged?: boolean;
  /** It needs a person unless a rule allows it. */
  asksByDefault?: boolean;
  sparesAdmin?: boolean;
  extension?: string;
  /** For a proposal of the conductor's, what it would change. Each of those needs a person. */
  diff?: string;
  /** The code that would run, where that can change; or for a proposal, the change. */
  digest?: string;
}

/** What explains a tool's call, beside its event. It is no part of the audit log. */
export interface CallTrace {
  error?: { message: string; stack?: string; cause?: string };
  logs?: Log[];
  /** The kernel adds these. */
  requests?: SentRequest[];
}

/** Is told a request's status, or why it has none. */
export type Answered = (answer: number | string) => void;

/** The kernel adds who did it, and in which call, extension and execution. */
export interface EffectEvent {
  type: EventType;
  data: EventData;
  payload?: unknown;
  trace?: CallTrace;
}

export type Outcome = { ok: true; value: unknown; logs?: Log[] } | { ok: false; error: WhittleError };

/** What a driver may know of a run. */
export interface RunView {
  readonly caller: Caller;
  readonly grant: Grant;
  readonly callId?: string;
  readonly executionId?: string;
  /** In a preview, whose local writes a driver keeps apart under this key, and never stores. */
  readonly preview?: { readonly id: string };
  /** Its effects are journaled, so their arguments and results are whole values, with no streams. */
  readonly isDurable: boolean;
  /** Its call's input is a sender's, who adds fields as they please. So those that the tool does not name are let through. */
  readonly isDelivery: boolean;
  /** How many guests are waiting for its effects, its own included. */
  readonly depth: number;
  /** How often its code has started again on another runner. */
  readonly restarts: number;
  /** Who is to blame if work that is done on its say, such as running its regular expression, hangs a runner. */
  readonly suspect?: Suspect;
  /** Aborts once it may have no more effects. */
  readonly signal: AbortSignal;
  /** Aborts once its code has ended too, and nothing waits for the effects that it left in flight. */
  readonly ended: AbortSignal;
}

/** What the kernel lends a driver while that performs one effect. */
export interface Scope {
  readonly callId: string;
  readonly caller: Caller;
  /** Throws unless the effect may still happen. Call it after any wait, just before something leaves. */
  check(): void;
  /** Starts a run below this effect. It lasts as long as `work`, and `host` performs its effects. */
  runGuest(grant: Grant, suspect: Suspect, work: (host: GuestHost) => Promise<GuestOutcome>): Promise<GuestOutcome>;
  /** For an external effect that did not go well: it certainly did not happen, or there is no telling. */
  reportImpact(impact: "none" | "unknown"): void;
  /** For something that the grant stopped, without that failing the effect. */
  reportRefusal(reason: string): void;
  /** For a request that is about to leave. */
  reportRequest(method: string, url: string): Answered;
}

export interface Performed {
  value?: unknown;
  logs?: Log[];
  /** A local effect's writes. They run in the transaction of its outcome, and only if it still passes the checks. */
  write?: () => void;
  /** Writes that are too many for one turn of the thread. They come first in that transaction, a step at a time. */
  longWrite?: Iterable<unknown>;
  /** Called after that transaction, or in its place. */
  release?(committed: boolean): void;
  /** Another effect, whose result is to be this one's: a redirect's next hop. */
  next?: Effect;
}

/** An effect whose arguments are valid. Nothing has happened yet. */
export interface PreparedEffect {
  class: EffectClass;
  /** An external effect that does no harm if it happens twice, such as a GET. */
  isRepeatable?: boolean;
  /** An external effect that only asks, so a preview performs it. */
  isQuery?: boolean;
  /** What a preview gives in place of performing it. By default, null. */
  standIn?(): unknown;
  /** Its arguments as a person is to see them, if that is not as they were given. */
  shown?(): unknown;
  /** Its run pauses for this long first. */
  delayMs?: number;
  code?: ToolCode;
  /** It has a `callId` of its own, and not that of its run. */
  isCall?: boolean;
  /** Absent if no rule can be about it. */
  subject?: PolicySubject;
  /** The isolate that it needs a slot for. */
  isolate?: string;
  /** False once what it was prepared against has been replaced. */
  isCurrent?(): boolean;
  /** Why the grant does not allow these arguments. */
  refusal?(permissions: readonly Permission[]): string | undefined;
  /** The event that commits before it starts. */
  opening?: EffectEvent;
  /** The event that commits with its outcome. */
  closing?(outcome: Outcome): EffectEvent | undefined;
  /** An error with the code `denied` is logged as the grant's refusal. */
  perform(scope: Scope): Promise<Performed>;
}

/** Parses and performs one family of effects. */
export interface Driver {
  /** Its name in `capability.*` events, if that is not its family's. */
  readonly capability?: string;
  /** Why the grant does not give this method at all. It is asked before the arguments are read. */
  refusal?(method: string, permissions: readonly Permission[]): string | undefined;
  /** Throws `not_found` or `invalid_input`. */
  prepare(method: string, args: unknown, run: RunView, pinned?: Pinned): PreparedEffect | Promise<PreparedEffect>;
  /** The event for an effect that `prepare` refused, where no journal keeps that. */
  unprepared?(method: string, error: WhittleError): EffectEvent;
  /** Frees what it holds for an execution that has ended. */
  release?(executionId: string): Promise<void>;
}

export type Drivers = ReadonlyMap<string, Driver>;
