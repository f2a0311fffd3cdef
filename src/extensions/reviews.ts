// Whether a change of an extension needs a person, and what that person is shown of it.
import { capabilityDiff } from "../../capabilities/compare.ts";
import { reasonsForReview, toolChanges } from "../../capabilities/review.ts";
import { nameOf } from "../../runtime/bundler/protocol.ts";
import type { Caller } from "../contract/roles.ts";
import type { Approval, Diagnostic } from "../contract/shapes.ts";
import { sourceDiff } from "../contract/source-diff.ts";
import type { ApprovalQueue, StoredApproval } from "../kernel/approvals.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import type { Build, Catalog, Code } from "./catalog.ts";
import { dependencyDiff } from "./packages/resolve.ts";
import type { SessionWarnings } from "./warnings.ts";

export interface ExtensionChange {
  action: "deploy" | "rollback" | "delete";
  name: string;
  /** Absent for a delete. */
  build?: Build;
  /** Present until the build is stored. */
  code?: Code;
  rollbackOf?: number;
  installedFrom?: string;
  /** For a change that a rollout makes. */
  template?: string;
  /** Those about the code itself. */
  warnings?: Diagnostic[];
}

const withPackages = <Each extends Build>(build: Each): Each & { packages: string[] } => ({
  ...build,
  packages: Object.entries(build.lock?.root ?? {}).flatMap(([alias, id]) =>
    alias in build.lock!.requested || !id.startsWith("@types/") ? nameOf(id) : [],
  ),
});

export class Reviews {
  constructor(
    private readonly policy: SessionPolicy,
    private readonly catalog: Catalog,
    private readonly approvals: ApprovalQueue,
    private readonly warnings: SessionWarnings,
  ) {}

  /** With no reason, the change goes straight through. */
  reasonsFor({ name, build }: ExtensionChange, by: Caller): string[] {
    if (by.role === "admin") return [];
    const current = this.catalog.live(name);
    const live = current && { ...withPackages(current), fromAdmin: current.deployedBy.role === "admin" };
    const change = { live, next: build && withPackages(build) };
    return [...new Set(this.policy.all.flatMap((policy) => reasonsForReview(policy, change)))];
  }

  /** Asking again for the same change gives the approval that waits already. */
  ask(change: ExtensionChange, reason: string, by: Caller): Approval {
    const { approvals, catalog } = this;
    const digest = (change.build ?? catalog.live(change.name))?.digest;
    const repeated = approvals
      .pendingIds("extension", change.name)
      .map((id) => approvals.get(id))
      .find(
        (each) => each.action === change.action && each.digest === digest && each.requestedBy.subject === by.subject,
      );
    const approval = repeated ?? approvals.request({ kind: "deploy", digest, reason, ...this.#shown(change) }, by);
    return this.withWarnings(approvals.present(approval, by));
  }

  /** What is wrong with the code is stored with its approval. What the session lacks may have been put right since. */
  withWarnings(approval: Approval): Approval {
    const { catalog } = this;
    const { kind, status, action, extension = "", digest = "", warnings: ofCode = [] } = approval;
    const build = kind === "deploy" && status === "pending" && action !== "delete" && catalog.build(extension, digest);
    const warnings = build ? [...ofCode, ...this.warnings.of(build, () => catalog.files(build))] : ofCode;
    return warnings.length > 0 ? { ...approval, warnings } : approval;
  }

  /** For an approval that ended without being approved. */
  dropProposal({ extension = "", digest = "" }: StoredApproval): void {
    const { approvals, catalog } = this;
    const stillWanted = approvals.pendingIds("extension", extension).some((id) => approvals.get(id).digest === digest);
    if (!stillWanted) catalog.discardBuild(extension, digest);
  }

  #shown({ action, name, build, rollbackOf, installedFrom, warnings }: ExtensionChange): Partial<StoredApproval> {
    const { catalog } = this;
    const live = catalog.live(name);
    const permissions = capabilityDiff(live?.capabilities ?? {}, build?.capabilities ?? {});
    const { added, removed, unguarded } = toolChanges(live?.tools ?? [], build?.tools ?? []);
    return {
      action,
      extension: name,
      rollbackOf,
      installedFrom,
      dependencyDiff: (live?.lock ?? build?.lock) && dependencyDiff(live?.lock, build?.lock),
      capabilities: build?.capabilities,
      warnings: warnings?.length ? warnings : undefined,
      sourceDiff: sourceDiff(live ? catalog.files(live) : {}, build ? catalog.files(build) : {}),
      capabilityDiff: {
        added: [...permissions.added, ...unguarded.map((tool) => `run ${tool} without a person's approval`)],
        removed: permissions.removed,
      },
      toolDiff: { added, removed },
    };
  }
}
