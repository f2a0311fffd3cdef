// What a connector offers. The connectors themselves live a layer above.
import type { Caller } from "../contract/roles.ts";
import type { Log } from "../contract/shapes.ts";
import type { Gated } from "./policy.ts";
import type { Change } from "../storage/files/tree.ts";

export interface CallScope {
  caller: Caller;
  /** Stable across replays. */
  callId: string;
  executionId?: string;
  /** How many sandboxes are waiting for this call. */
  depth: number;
  /** Whether a person has approved this very call. */
  approved?: boolean;
  /** Runs in the transaction that records a call that went well. */
  onDone?: (value: unknown, logs?: Log[]) => void;
  /** Runs in the transaction of each change that the call, or a call under it, makes to the workspace. */
  onChanges?: (changes: readonly Change[]) => void;
}

/** A call whose arguments are valid. Nothing has happened yet. */
export interface PreparedCall extends Gated {
  args: unknown;
  /** Checks the policy once more, has the effect, and audits it. Rejects with a `WhittleError`. */
  run(scope: CallScope): Promise<{ value: unknown; logs?: Log[] }>;
}

export interface Method {
  name: string;
  description: string;
  /** As a member of an interface, with its comments. */
  signature: string;
  needsApproval?: boolean;
}

export interface Connector {
  readonly name: string;
  /** Throws `not_found` or `invalid_input`. */
  prepare(method: string, args: unknown): PreparedCall | Promise<PreparedCall>;
  methods(): Method[];
  /** What follows the name of its interface. It is exact at least for the methods that `code` mentions. */
  typeFor(code: string): string;
  /** Frees what it holds for an execution that has ended. */
  release?(executionId: string): Promise<void>;
}
