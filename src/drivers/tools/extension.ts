// Runs extensions' code: a live version under its verified grant, or a build's examples under almost nothing.
import { holds, type Permission, permissionsOf } from "../../../capabilities/compare.ts";
import { type VerifiedGrant, verifyGrant } from "../../../capabilities/grant.ts";
import type { Verify } from "../../../capabilities/jwt.ts";
import type { Capabilities } from "../../../capabilities/schema.ts";
import type { ExportEntry } from "../../../runtime/guest/protocol.ts";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import type { Guest, Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { locate } from "../../../runtime/sandbox/stack.ts";
import { WhittleError } from "../../contract/errors.ts";
import { knownAs } from "../../contract/roles.ts";
import type { SecretValues } from "../../credentials/secret.ts";
import type { Build, BuiltTool, Catalog, Code, ExampleRun, Live } from "../../extensions/catalog.ts";
import type { ExtensionTool } from "../../tools/tool.ts";
import type { Grant, Pinned, Scope, ToolCode } from "../../kernel/effect.ts";

/** Every family that `ctx` and `fetch` offer. It is the permissions that say what of them an extension gets. */
const FAMILIES = ["fetch", "hmac", "kv", "sleep", "state", "tools", "transcript"];

/** An extension's code, ready to have one of its exports run. */
export interface Runnable {
  guest: Guest;
  run(scope: Scope, what: Pick<ExportEntry, "name" | "arguments" | "input">, wallMs?: number): Promise<GuestOutcome>;
}

/** The examples run in the isolate that the version will have, so its first call finds it started. */
const isolateKey = ({ extension, digest }: Build, version: number, bundle = ""): string =>
  `${extension}/${version}/${digest}${bundle}`;

export function checkNotSuspended({ extension, suspended }: Live): void {
  if (suspended)
    throw new WhittleError("suspended", `${extension} is suspended. ${suspended} Mend it and deploy it again.`);
}

export class ExtensionRunner {
  readonly #loaded = new WeakMap<Live, Runnable>();

  constructor(
    private readonly session: string,
    private readonly sandboxes: Sandboxes,
    private readonly catalog: Catalog,
    private readonly verify: Verify,
    private readonly secrets: SecretValues,
  ) {}

  isLive({ extension, version }: Live): boolean {
    const live = this.catalog.live(extension);
    return live?.version === version && !live.suspended;
  }

  /** A tool as it was when a durable call of it began. */
  pinnedTool(name: string, { extension, version }: Pinned): ExtensionTool {
    const current = this.#successorOf(extension, version);
    const live =
      current.version === version ? current : { ...this.catalog.version(extension, version)!, since: current.since };
    return { kind: "extension", live, spec: live.tools.find((tool) => tool.name === name)! };
  }

  codeOf(live: Live, { name, isDurable = false }: BuiltTool): ToolCode {
    const { extension, version, digest, capabilities } = live;
    let source: Pick<Code, "program" | "files"> | undefined;
    return {
      extension,
      version,
      digest,
      tool: name,
      isTagged: isDurable,
      hosts: capabilities.net ?? [],
      callsTools: !!capabilities.tools?.length,
      locate: (stack) => {
        source ??= this.catalog.source(live);
        return locate(source.program, source.files, stack);
      },
    };
  }

  /** Code whose grant does not verify is never loaded: running it throws `denied`. */
  async ofVersion(live: Live): Promise<Runnable> {
    const known = this.#loaded.get(live);
    if (known) return known;
    const { session, sandboxes, catalog } = this;
    const { extension, version, digest } = live;
    const subject = { session, extension, version, digest };
    const guest = sandboxes.guest(
      isolateKey(live, version, catalog.bundleKey(live)),
      { kind: "extension", ...subject },
      () => catalog.program(live),
    );
    try {
      const verified = await verifyGrant(this.verify, live.grant, subject);
      const grant = { families: FAMILIES, permissions: () => this.#inForce(verified), extension, version, digest };
      const runnable = this.#runnable(guest, grant, verified.capabilities, live.deployedAt);
      this.#loaded.set(live, runnable);
      return runnable;
    } catch (error) {
      const message = `The grant of ${extension} does not verify (${(error as Error).message}), so its code was not loaded. Delete it and deploy it again.`;
      return { guest, run: () => Promise.reject(new WhittleError("denied", message, { extension, version })) };
    }
  }

  /** Runs with the same `scratch` share their module state, their kv and their workspace. */
  ofBuild({ build, code: { program, bundle }, scratch, answers, isDurable: standsForDurable }: ExampleRun): Runnable {
    const { session, sandboxes, catalog } = this;
    const { extension, digest, capabilities } = build;
    const guest = sandboxes.guest(
      isolateKey(build, catalog.latest(extension) + 1, bundle?.key),
      { kind: "examples", session, extension, digest },
      () => ({ ...program, packages: bundle }),
    );
    const { kv, state, net, secrets } = capabilities;
    const permissions = permissionsOf({ kv, state, net, secrets });
    const grant = { families: FAMILIES, permissions: () => permissions, extension, scratch, answers, standsForDurable };
    return this.#runnable(guest, grant, capabilities, scratch.id);
  }

  #runnable(guest: Guest, grant: Grant, capabilities: Capabilities, instance: string): Runnable {
    const declared = { members: Object.keys(capabilities), secrets: capabilities.secrets ?? [], instance };
    const places = (): ExportEntry["places"] => (declared.secrets.length > 0 ? this.secrets.places : undefined);
    return {
      guest,
      run: (scope, what, wallMs) =>
        scope.runGuest(grant, guest.suspect, (host) =>
          this.sandboxes.runExport(
            guest,
            { ...what, ...declared, places: places(), callId: scope.callId, caller: knownAs(scope.caller) },
            host,
            wallMs,
          ),
        ),
    };
  }

  /** What is live in place of a version, which may be that version. Throws if the extension has been deleted since. */
  #successorOf(extension: string, version: number): Live {
    const live = this.catalog.live(extension);
    if (live && version >= live.since) return live;
    throw new WhittleError("denied", `${extension} was deleted, and its grant has ended.`);
  }

  /** A call in flight may finish on a version that was replaced, but only with what the live version also has. */
  #inForce({ extension, version, permissions }: VerifiedGrant): readonly Permission[] {
    const live = this.#successorOf(extension, version);
    if (live.version === version) return permissions;
    const current = permissionsOf(live.capabilities);
    return [
      ...permissions.filter((each) => holds(current, each)),
      ...current.filter((each) => holds(permissions, each)),
    ];
  }
}
