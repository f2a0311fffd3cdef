// A run is a piece of running work: a request, a turn of the chat, a pass of an execution, a tool's call or a hook's.
// Runs form trees, and live in memory alone. Stopping one stops all below it.
import { permissionsOf } from "../../capabilities/compare.ts";
import type { Suspect } from "../../runtime/sandbox/job.ts";
import { WhittleError } from "../contract/errors.ts";
import { type Caller, SYSTEM } from "../contract/roles.ts";
import { newId } from "../storage/ids.ts";
import type { Attempt } from "./attempt.ts";
import type { Grant, RunView } from "./effect.ts";
import type { PreviewRecord } from "./preview.ts";
import { shutdown } from "./shutdown.ts";
import type { Slot } from "./slots.ts";
import { tokenEnded, type Tokens } from "./tokens.ts";

const SESSION_PERMISSIONS = permissionsOf({ state: { write: ["/"] }, tools: ["*"] });

/** For runs of Whittle's own code. The caller's role has decided which operations reach one. */
export const HOST_GRANT: Grant = {
  families: ["files", "tools", "shell", "hook", "example", "revert"],
  permissions: () => SESSION_PERMISSIONS,
};

/** What is left out is the parent's. */
export interface RunOptions {
  caller?: Caller;
  grant?: Grant;
  executionId?: string;
  depth?: number;
  /** The call whose code this run is. */
  call?: Attempt;
  slot?: Slot;
  suspect?: Suspect;
  preview?: PreviewRecord;
  /** Not inherited. */
  isDurable?: boolean;
}

export const stopped = (why: string): WhittleError => new WhittleError("denied", why);

const ENDED = stopped("The call has ended.");

export class Run implements RunView {
  readonly caller: Caller;
  readonly grant: Grant;
  readonly executionId?: string;
  readonly depth: number;
  readonly call?: Attempt;
  readonly suspect?: Suspect;
  readonly preview?: PreviewRecord;
  readonly isDurable: boolean;
  /** The slot that it, or the nearest guest above it, holds. */
  slot?: Slot;
  restarts = 0;
  onEnd?: () => void;

  readonly #children = new Set<Run>();
  #stopReason: WhittleError | undefined;
  #hasEnded = false;
  #calls = 0;
  // Most runs are never asked for these.
  #stopping: AbortController | undefined;
  #ending: AbortController | undefined;

  /** `checkToken` throws unless a token may still act. */
  constructor(
    private readonly checkToken: (tokenId: string) => void,
    private readonly parent: Run | undefined,
    options: RunOptions & { caller: Caller },
  ) {
    this.caller = options.caller;
    this.grant = options.grant ?? HOST_GRANT;
    this.executionId = options.executionId ?? parent?.executionId;
    this.depth = options.depth ?? parent?.depth ?? 0;
    this.call = options.call;
    this.suspect = options.suspect ?? parent?.suspect;
    this.preview = options.preview ?? parent?.preview;
    this.isDurable = options.isDurable ?? false;
    this.slot = options.slot ?? parent?.slot;
    if (!parent) return;
    parent.#children.add(this);
    this.#stopReason = parent.#stopReason;
  }

  get callId(): string | undefined {
    return this.call?.callId;
  }

  get isDelivery(): boolean {
    return this.caller.trigger !== undefined && this.depth === 0;
  }

  get isStopped(): boolean {
    return this.#stopReason !== undefined;
  }

  get signal(): AbortSignal {
    this.#stopping ??= new AbortController();
    if (this.#stopReason) this.#stopping.abort(this.#stopReason);
    return this.#stopping.signal;
  }

  get ended(): AbortSignal {
    this.#ending ??= new AbortController();
    if (this.#hasEnded) this.#ending.abort();
    return this.#ending.signal;
  }

  get hasChildren(): boolean {
    return this.#children.size > 0;
  }

  /** An id for a call that this run makes. Under a call that replays, it is the same each time. */
  nextCallId(): string {
    return this.callId ? `${this.callId}.${++this.#calls}` : newId("call");
  }

  /** Throws unless it may still have effects: neither it nor a run above it has stopped, and their tokens work. */
  checkLive(): void {
    if (this.#stopReason) throw this.#stopReason;
    if (this.caller.tokenId) this.checkToken(this.caller.tokenId);
    this.parent?.checkLive();
  }

  /** A run below this one, which its starter must end. It has the host's grant unless it is given another. */
  start(options: RunOptions, checkToken = this.checkToken): Run {
    return new Run(checkToken, this, { ...options, caller: options.caller ?? this.caller });
  }

  /** Runs `work` as a run below this one. */
  async within<T>(options: RunOptions, work: (run: Run) => T | Promise<T>): Promise<T> {
    return this.start(options).during(work);
  }

  /** Ends this run once `work` has. */
  async during<T>(work: (run: Run) => T | Promise<T>): Promise<T> {
    try {
      return await work(this);
    } finally {
      this.end();
    }
  }

  /** No effect starts after this. Those in flight finish, and are recorded. The first reason stands. */
  stop(reason: WhittleError): void {
    if (this.#stopReason) return;
    this.#stopReason = reason;
    this.stopBelow(reason);
    this.#stopping?.abort(reason);
  }

  stopBelow(reason: WhittleError): void {
    for (const child of this.#children) child.stop(reason);
  }

  /** Stops the runs, from this one down, that act for a token. */
  stopFor(tokenId: string, reason: WhittleError): void {
    if (this.caller.tokenId === tokenId) this.stop(reason);
    else for (const child of this.#children) child.stopFor(tokenId, reason);
  }

  end(): void {
    this.stop(ENDED);
    this.#hasEnded = true;
    this.#ending?.abort();
    if (this.parent) this.parent.#children.delete(this);
    this.onEnd?.();
  }
}

/** All the runs of a session. */
export class Runs {
  readonly #all: Run;

  constructor(
    private readonly tokens: Tokens,
    private readonly session: string,
  ) {
    this.#all = new Run((id) => tokens.check(id), undefined, { caller: SYSTEM });
    shutdown.forget(session);
  }

  start(caller: Caller): Run {
    return this.#counted(this.#all.start({ caller }));
  }

  /** For an execution's pass. A person's approval keeps that going though its token has expired since it asked. */
  startPass(caller: Caller, isApproved: () => boolean): Run {
    return this.#counted(this.#all.start({ caller }, (id) => this.tokens.check(id, { mayBeExpired: isApproved() })));
  }

  revoked(tokenId: string): void {
    this.#all.stopFor(tokenId, tokenEnded("revoked"));
  }

  /** For a session that is being deleted. */
  stopAll(): void {
    this.#all.stopBelow(stopped("The session was deleted."));
    shutdown.setBusy(this, false);
  }

  #counted(run: Run): Run {
    shutdown.setBusy(this, true, this.session);
    run.onEnd = () => {
      if (!this.#all.hasChildren) shutdown.setBusy(this, false);
    };
    return run;
  }
}
