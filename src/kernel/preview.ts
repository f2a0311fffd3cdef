// What a preview has listed so far. `perform` asks it about each effect that has passed the checks.
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Preview } from "../contract/shapes.ts";
import { newId, sha256 } from "../storage/ids.ts";
import type { Attempt } from "./attempt.ts";
import type { NeedsApproval } from "./checks.ts";

/** The same only for effects that a person could not tell apart, of the same code. */
export function identityOf(effect: { call?: string; args?: unknown; extension?: string; digest?: string }): string {
  return sha256(JSON.stringify([effect.call, effect.args, effect.extension, effect.digest]));
}

export class PreviewRecord {
  readonly id = newId("prv");
  readonly effects: Preview["effects"] = [];
  /** Of those that need a person. */
  readonly gated: { fingerprint: string; approvers: number }[] = [];
  #hasStoodIn = false;
  #bytes = 0;

  /** `cutShort` ends the preview at a limit, or with "unavailable" at a fault of the platform. */
  constructor(readonly cutShort: (why: string, code?: "unavailable") => void) {}

  /** Gives nothing for an effect that is simply performed: a read, or a write to the overlay. */
  consider(attempt: Attempt, needsApproval: NeedsApproval | undefined): "stand in" | "as if approved" | undefined {
    const { prepared } = attempt;
    const isExternal = prepared.class === "external";
    if (!needsApproval && (!isExternal || prepared.isQuery)) return undefined;
    this.#list(attempt, needsApproval);
    // A gated read is not performed, or a dry run would be a way round its rule.
    if (needsApproval?.verdict.isOnlyWriting && !isExternal) return "as if approved";
    this.#hasStoodIn = true;
    return "stand in";
  }

  #list(attempt: Attempt, needsApproval: NeedsApproval | undefined): void {
    const { subject } = attempt.prepared;
    const call = attempt.effect.name;
    const args = needsApproval ? needsApproval.args : attempt.shown;
    this.#bytes += JSON.stringify(args).length;
    if (this.effects.length === LIMITS.previewEffects || this.#bytes > LIMITS.previewBytes) {
      const why = `A preview lists at most ${LIMITS.previewEffects} effects and ${formatBytes(LIMITS.previewBytes)}.`;
      this.cutShort(why);
      throw new WhittleError("limit_exceeded", why);
    }
    const approvers = needsApproval?.verdict.approvers;
    const secrets = subject?.request?.secrets.length ? subject.request.secrets : undefined;
    this.effects.push({ call, args, needsApproval: !!needsApproval, assumed: this.#hasStoodIn, approvers, secrets });
    if (needsApproval) this.gated.push({ fingerprint: identityOf({ ...subject, args }), approvers: approvers ?? 0 });
  }
}
