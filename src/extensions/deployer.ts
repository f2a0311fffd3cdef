// Changes what is live. Every deploy, rollback and delete takes the extension's lock, is reviewed if an agent asked,
// and takes effect in one transaction with its audit event.
import { holds, permissionsOf } from "../../capabilities/compare.ts";
import type { Sign } from "../../capabilities/jwt.ts";
import type { Lock } from "../../runtime/bundler/protocol.ts";
import type { Files } from "../../runtime/compiler/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import { checkExtensionName } from "../contract/names.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { Decided } from "../contract/operations/approvals.ts";
import { type Actor, actorOf, SYSTEM } from "../contract/roles.ts";
import type { Diagnostic } from "../contract/shapes.ts";
import type { ApprovalQueue, StoredApproval } from "../kernel/approvals.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Events } from "../kernel/events.ts";
import type { Bundles } from "./packages/bundles.ts";
import type { Registry } from "./packages/registry.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import type { Run } from "../kernel/run.ts";
import type { Database } from "../storage/database.ts";
import type { Kv } from "../storage/kv.ts";
import { Locks } from "../storage/locks.ts";
import { isoTime } from "../storage/time.ts";
import type { Builder } from "./builder.ts";
import type { Build, Catalog } from "./catalog.ts";
import type { Draft, Drafts } from "./drafts.ts";
import type { ExtensionChange, Reviews } from "./reviews.ts";
import { dependenciesOf, digestOf, filesOf } from "./source.ts";
import type { ExtensionViews } from "./views.ts";
import type { SessionWarnings } from "./warnings.ts";

type DeployResult = Output<"extensions.deploy">;
type CheckResult = Output<"extensions.check">;
type Paused = Extract<DeployResult, { status: "paused" }>;

export interface DeployerDependencies {
  session: string;
  db: Database;
  audit: AuditLog;
  events: Events;
  policy: SessionPolicy;
  catalog: Catalog;
  views: ExtensionViews;
  builder: Builder;
  bundles: Bundles;
  drafts: Drafts;
  warnings: SessionWarnings;
  approvals: ApprovalQueue;
  reviews: Reviews;
  sign: Sign;
  kv: Kv;
}

export class Deployer {
  readonly #locks = new Locks();

  constructor(private readonly deps: DeployerDependencies) {}

  /** `installed` is for an entry of the library, which brings its own lock. */
  deploy(
    source: Input<"extensions.deploy">,
    run: Run,
    installed?: { lock?: Lock; installedFrom: string; template?: string },
  ): Promise<DeployResult> {
    const { name } = source;
    const { builder, bundles, catalog, drafts } = this.deps;
    return this.#attempt("deploy", name, run.caller, async (known) => {
      const { installedFrom, template } = installed ?? {};
      checkExtensionName(name);
      if (!template) this.#checkNotFromTemplate(name);
      const files = filesOf(source);
      const registry = bundles.registry();
      try {
        const lock = installed ? installed.lock : await this.#lockFor(source, files, registry);
        known.digest = digestOf(files, lock);
        const unchanged = this.#unchangedResult(name, known.digest, source.expectedVersion);
        if (unchanged && !template) return unchanged;
        const built = await builder.compile(name, files, lock, registry);
        builder.checkRoom(built.build, () => files);
        const { build, code, warnings } = (await builder.tryOut(built, run)).built;
        const change = { action: "deploy", name, build, code, installedFrom, template, warnings } as const;
        const paused = await this.#propose(change, run);
        return paused ?? this.#liveResult(name, warnings);
      } finally {
        if (known.digest && catalog.live(name)?.digest === known.digest) drafts.drop(name);
        else if (!template)
          drafts.keep(name, { files, dependencies: source.dependencies ?? installed?.lock?.requested });
      }
    });
  }

  /** The last source sent under a name, deployed or refused. */
  lastSent(name: string): Draft | undefined {
    const { catalog, drafts } = this.deps;
    const draft = drafts.get(name);
    const live = catalog.live(name);
    if (draft || !live) return draft;
    const files = catalog.files(live);
    return { files, dependencies: "package.json" in files ? undefined : live.lock?.requested };
  }

  check(source: Input<"extensions.check">, run: Run): Promise<CheckResult> {
    const { audit, builder, bundles, views } = this.deps;
    checkExtensionName(source.name);
    const files = filesOf(source);
    // Under the lock, since examples use the name's scratch kv and the next version's isolate.
    return this.#locks.with(source.name, async () => {
      try {
        const registry = bundles.registry();
        const built = await builder.compile(source.name, files, await this.#lockFor(source, files, registry), registry);
        builder.checkRoom(built.build, () => files);
        const runs = source.examples && builder.runsCode(built);
        if (runs) audit.append("extension.checked", run.caller, { extension: source.name, digest: built.build.digest });
        const tried = runs ? await builder.tryOut(built, run) : undefined;
        const warnings = [...(tried?.built ?? built).warnings, ...this.deps.warnings.of(built.build, () => files)];
        return { ok: true, diagnostics: [], warnings, tools: views.tools(built.build), examples: tried?.examples };
      } catch (error) {
        if (!(error instanceof WhittleError && error.details?.diagnostics)) throw error;
        const { diagnostics, examples, stack, logs } = error.details as Pick<CheckResult, "diagnostics" | "examples"> &
          CheckResult["failure"];
        return {
          ok: false,
          diagnostics,
          warnings: [],
          tools: [],
          examples,
          failure: (stack ?? logs) ? { stack, logs } : undefined,
        };
      }
    });
  }

  rollback({ name, version, expectedVersion }: Input<"extensions.rollback">, run: Run): Promise<DeployResult> {
    const { views } = this.deps;
    return this.#attempt("rollback", name, run.caller, async () => {
      this.#checkNotFromTemplate(name);
      const live = version === undefined ? views.live(name) : undefined;
      if (live && live.version === live.since)
        throw new WhittleError("conflict", `${name} has no version before the live one.`);
      const build = views.version(name, version ?? live!.version - 1);
      if (build.template)
        throw new WhittleError(
          "conflict",
          `That version came from the template ${build.template}, which alone can bring it back.`,
        );
      const unchanged = this.#unchangedResult(name, build.digest, expectedVersion);
      if (unchanged) return unchanged;
      const paused = await this.#propose({ action: "rollback", name, build, rollbackOf: build.version }, run);
      return paused ?? this.#liveResult(name);
    });
  }

  delete(name: string, run: Run): Promise<Paused | undefined> {
    return this.#attempt("delete", name, run.caller, () => {
      // It must be live, or this throws `not_found`. Only the admin can also delete one that was withdrawn, and so its kv.
      if (run.caller.role !== "admin" || !this.#isWithdrawn(name)) this.deps.views.live(name);
      this.#checkNotFromTemplate(name);
      return this.#propose({ action: "delete", name }, run);
    });
  }

  /**
   * For an extension that its template no longer has. One that was the session's own before becomes that again. Any other
   * is removed, and its kv stays, in case that is taken back.
   */
  async withdraw(name: string, run: Run): Promise<void> {
    const { template, since, version } = this.deps.views.live(name);
    const earlier = Array.from({ length: version - since }, (_, n) => this.deps.views.version(name, since + n));
    const own = earlier.findLast((each) => !each.template);
    const change: ExtensionChange = own
      ? { action: "rollback", name, build: own, rollbackOf: own.version, installedFrom: own.installedFrom }
      : { action: "delete", name, template };
    await this.#attempt(change.action, name, run.caller, () => this.#propose(change, run));
  }

  approve(
    { id, extension: name = "" }: StoredApproval,
    { note }: Pick<Input<"approvals.approve">, "note">,
    run: Run,
  ): Promise<Decided> {
    const by = run.caller;
    const { approvals, catalog, db } = this.deps;
    return this.#locks.with(name, async () => {
      const { action = "deploy", digest = "", requestedBy, rollbackOf, installedFrom } = approvals.pending(id);
      const change = {
        action,
        name,
        rollbackOf,
        installedFrom,
        build: action === "delete" ? undefined : catalog.build(name, digest),
      };
      const grant = await this.#sign(change);
      run.checkLive();
      const approval = db.transaction(() => {
        const decided = approvals.decide(id, "approved", by, { note });
        this.#apply(change, grant, requestedBy as Actor, id);
        return decided;
      });
      return { approval: approvals.present(approval, by), extension: change.build && this.#liveResult(name).extension };
    });
  }

  suspend({ extension, version, digest, reason }: Input<"extensions.suspend">): void {
    const { db, audit, catalog, approvals } = this.deps;
    db.transaction(() => {
      if (version === undefined)
        return audit.append("extension.refused", SYSTEM, { extension, digest, code: "limit_exceeded", reason });
      audit.append("extension.suspended", SYSTEM, { extension, version, digest, reason });
      const live = catalog.live(extension);
      catalog.suspend(extension, live?.digest === digest ? live.version : version, reason);
      const calls = approvals.pendingIds("extension", extension).filter((id) => approvals.get(id).digest === digest);
      approvals.endAll(calls, "withdrawn", SYSTEM, `${extension} was suspended.`);
    });
  }

  #isWithdrawn(name: string): boolean {
    const { catalog } = this.deps;
    return !catalog.live(name) && !!catalog.version(name, catalog.latest(name))?.template;
  }

  #checkNotFromTemplate(name: string): void {
    const { template } = this.deps.catalog.live(name) ?? {};
    if (template)
      throw new WhittleError(
        "conflict",
        `${name} belongs to the template ${template}, and only the admin can change it, there. Use another name for your own.`,
      );
  }

  #lockFor(
    { name, dependencies }: Input<"extensions.deploy">,
    files: Files,
    registry: Registry,
  ): Promise<Lock | undefined> {
    return this.deps.bundles.lockFor(
      name,
      dependenciesOf(files, dependencies),
      this.deps.catalog.live(name)?.lock,
      registry,
    );
  }

  #liveResult(name: string, ofCode: Diagnostic[] = []): Exclude<DeployResult, Paused> {
    const { views, catalog } = this.deps;
    const live = views.live(name);
    const warnings = [...ofCode, ...this.deps.warnings.of(live, () => catalog.files(live))];
    return { extension: views.of(live), ...(warnings.length > 0 && { warnings }) };
  }

  /** Runs `work` under the lock, and records its refusal. */
  #attempt<T>(
    action: ExtensionChange["action"],
    name: string,
    by: Actor,
    work: (known: { digest?: string }) => Promise<T>,
  ): Promise<T> {
    return this.#locks.with(name, async () => {
      const known: { digest?: string } = {};
      try {
        return await work(known);
      } catch (error) {
        if (error instanceof WhittleError) {
          const { code, message, details } = error;
          const data = { extension: name.slice(0, 80).toWellFormed(), action, code, ...known };
          this.deps.audit.append("extension.refused", by, data, { message, diagnostics: details?.diagnostics });
        }
        throw error;
      }
    });
  }

  /**
   * The answer for code that is live already. Deploying a suspended version again is a change: it lifts the suspension.
   * Throws `version_conflict` unless the expected version is live.
   */
  #unchangedResult(name: string, digest: string, expectedVersion: number | undefined): DeployResult | undefined {
    const live = this.deps.catalog.live(name);
    const liveVersion = live?.version ?? 0;
    if (expectedVersion !== undefined && expectedVersion !== liveVersion) {
      const now = live ? `version ${liveVersion} is live` : "none is live";
      throw new WhittleError(
        "version_conflict",
        `Expected version ${expectedVersion} of ${name}, but ${now}. Read it, then try again.`,
        { liveVersion },
      );
    }
    return live?.digest === digest && !live.suspended ? { ...this.#liveResult(name), unchanged: true } : undefined;
  }

  async #sign({ name: extension, build }: ExtensionChange): Promise<string> {
    const { sign, session, catalog } = this.deps;
    if (!build) return "";
    return sign("grant", {
      session,
      extension,
      version: catalog.latest(extension) + 1,
      digest: build.digest,
      capabilities: build.capabilities,
    });
  }

  /** Applies the change, or else gives the approval that it waits for. */
  async #propose(change: ExtensionChange, run: Run): Promise<Paused | undefined> {
    const by = run.caller;
    const { db, catalog, reviews } = this.deps;
    // Signed first, so that nothing can change between the review and the transaction.
    const grant = await this.#sign(change);
    await this.deps.policy.confirm();
    run.checkLive();
    const reasons = reviews.reasonsFor(change, by);
    return db.transaction(() => {
      if (change.build && change.code) catalog.saveBuild(change.build, change.code);
      if (reasons.length === 0) {
        this.#apply(change, grant, by);
        return undefined;
      }
      const approval = reviews.ask(change, reasons.join(" "), by);
      return { status: "paused", approval, warnings: approval.warnings };
    });
  }

  /** Call within a transaction. */
  #apply(change: ExtensionChange, grant: string, by: Actor, approvalId?: string): void {
    const { name, build, rollbackOf } = change;
    const { catalog, approvals, bundles, drafts } = this.deps;
    bundles.forget(name);
    if (rollbackOf !== undefined || !build) drafts.drop(name);
    if (build) this.#activate({ ...change, build }, grant, by, approvalId);
    else this.#deactivate(change, by, approvalId);
    // A request that waits is the same request whatever is live, and its call finishes on the version that it began on.
    const outdated = approvals
      .pendingIds("extension", name)
      .filter((id) => !build || approvals.get(id).call !== "fetch");
    const what = build ? `${by.subject}'s version ${catalog.latest(name)} went live` : `${by.subject} deleted it`;
    approvals.endAll(outdated, "withdrawn", SYSTEM, `The live version of ${name} changed: ${what}.`);
  }

  #activate(
    change: ExtensionChange & { build: Build },
    grant: string,
    by: Actor,
    approvalId: string | undefined,
  ): void {
    const { name, build, rollbackOf, installedFrom, template } = change;
    const { audit, catalog, builder, kv } = this.deps;
    const before = catalog.live(name);
    builder.checkRoom(build, () => catalog.files(build));
    // What a template's extension has left in its kv is for no other code.
    if (!template && this.#isWithdrawn(name)) kv.erase(name);
    const { digest, capabilities, tools } = build;
    const version = catalog.latest(name) + 1;
    const byPerson = by.role === "admin" || approvalId !== undefined;
    const approved = permissionsOf(capabilities).filter(
      (permission) => byPerson || holds(before?.approved ?? [], permission),
    );
    catalog.activate(build, {
      version,
      grant,
      deployedAt: isoTime(Date.now()),
      deployedBy: actorOf(by),
      approved,
      rollbackOf,
      installedFrom,
      template,
    });
    audit.append("extension.deployed", by, {
      extension: name,
      version,
      digest,
      capabilities,
      tools: tools.map((tool) => tool.name),
      packages: build.lock && Object.keys(build.lock.packages),
      rollbackOf,
      installedFrom,
      template,
      approvalId,
    });
  }

  #deactivate({ name, template }: ExtensionChange, by: Actor, approvalId: string | undefined): void {
    const { audit, catalog, events, kv, policy } = this.deps;
    const before = catalog.live(name);
    catalog.deactivate(name);
    policy.remembered.forgetExtension(name);
    if (!template) kv.erase(name);
    audit.append("extension.deleted", by, {
      extension: name,
      version: before?.version,
      digest: before?.digest,
      approvalId,
    });
    events.emit("extensionDeleted", { name, by });
  }
}
