// Runs extensions' code: a live version under its verified grant, or a build's examples under almost nothing.
import { holds, type Permission, permissionsOf } from "../../../capabilities/compare.ts";
import { type VerifiedGrant, verifyGrant } from "../../../capabilities/grant.ts";
import type { Verify } from "../../../capabilities/jwt.ts";
import type { Capabilities } from "../../../capabilities/schema.ts";
import type { CallRequest } from "../../../runtime/guest/protocol.ts";
import type { Checked } from "../../../runtime/sandbox/outcome.ts";
import { Refused } from "../../../runtime/sandbox/refused.ts";
import type { Guest, Sandboxes } from "../../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { CallScope } from "../../kernel/effect.ts";
import type { Build, BuiltTool, Catalog, Code, Live } from "../../extensions/catalog.ts";
import type { Rehearsal } from "../../extensions/examples.ts";
import type { Gate } from "../../kernel/policy.ts";
import { newId } from "../../storage/ids.ts";
import { type Files, scratchFiles } from "../files/workspace.ts";
import { type Authority, Bridge, type World } from "../kv.ts";

export interface RunnerParts {
  session: string;
  world: World;
  sandboxes: Sandboxes;
  catalog: Catalog;
  audit: AuditLog;
  gate: Gate;
  workspace: Files;
  verify: Verify;
}

export interface Invocation {
  live: Live;
  tool: Pick<BuiltTool, "exported" | "arguments">;
  input: string;
  scope: CallScope;
  /** A time limit below the usual one. */
  wallMs?: number;
  /** Called once the call has a slot, just before its code runs. It throws to stop it. */
  beforeStart?: () => void;
  callTool(name: string, input: unknown, callId: string): Promise<unknown>;
}

/** The examples run in the isolate that the version will have, so its first call finds it started. */
const isolateKey = ({ extension, digest }: Build, version: number): string => `${extension}/${version}/${digest}`;

function declared(capabilities: Capabilities): Pick<CallRequest, "members" | "secrets"> {
  return { members: Object.keys(capabilities), secrets: capabilities.secrets ?? [] };
}

export class ExtensionRunner {
  readonly #guests = new WeakMap<Live, Guest>();
  readonly #grants = new WeakMap<Live, VerifiedGrant>();

  constructor(private readonly parts: RunnerParts) {}

  guestOf(live: Live): Guest {
    const { sandboxes, catalog, session } = this.parts;
    const { extension, version, digest } = live;
    const guest =
      this.#guests.get(live) ??
      sandboxes.guest(isolateKey(live, version), { kind: "extension", session, extension, version, digest }, () =>
        catalog.program(live),
      );
    this.#guests.set(live, guest);
    return guest;
  }

  async invoke(invocation: Invocation): Promise<Checked> {
    const { live, tool, input, scope } = invocation;
    const { sandboxes, audit, gate, workspace } = this.parts;
    const { caller, callId, executionId } = scope;
    const { extension, version } = live;
    const grant = await this.#verified(live, scope);
    const guest = this.guestOf(live);
    let nested = 0;
    const authority: Authority = {
      permissions: () => this.#inForce(grant),
      kvOwner: extension,
      onChanges: scope.onChanges,
      files: workspace,
      trace: guest.trace,
      enforcePolicy: (gated) => gate.enforce(gated, caller),
      callTool: (name, nestedInput) => invocation.callTool(name, nestedInput, `${callId}.${++nested}`),
      record: (type, data) => audit.append(type, caller, { extension, version, callId, executionId, ...data }),
    };
    return sandboxes.withSlot(guest, scope.depth > 0, () => {
      invocation.beforeStart?.();
      return this.#call(
        guest,
        {
          name: tool.exported,
          arguments: tool.arguments,
          input,
          callId,
          ...declared(grant.capabilities),
          instance: live.deployedAt,
        },
        authority,
        invocation.wallMs,
      );
    });
  }

  async rehearse<T>(build: Build, { program, bundle }: Code, work: (rehearsal: Rehearsal) => Promise<T>): Promise<T> {
    const { sandboxes, catalog, session, world } = this.parts;
    const { extension, digest, capabilities } = build;
    const guest = sandboxes.guest(
      isolateKey(build, catalog.latest(extension) + 1),
      { kind: "examples", session, extension, digest },
      () => ({ ...program, packages: bundle?.code }),
    );
    const permissions = permissionsOf({ kv: capabilities.kv, state: capabilities.state });
    const authority: Authority = {
      permissions: () => permissions,
      kvOwner: `${extension} (examples)`,
      files: scratchFiles(),
      trace: guest.trace,
      enforcePolicy: () => undefined,
      callTool: () => Promise.reject(new Refused("denied", "Examples cannot call other tools.")),
      record: () => undefined,
      note: " Examples run with a scratch kv and workspace and no other capability, whatever is declared.",
    };
    const common = { callId: newId("example"), ...declared(capabilities), instance: newId("examples") };
    const eraseScratch = (): void => {
      if (capabilities.kv) world.kv.erase(authority.kvOwner);
    };
    eraseScratch();
    try {
      return await sandboxes.withSlot(guest, false, () =>
        work({
          read: (name) => this.#call(guest, { ...common, name, input: "{}" }, authority),
          call: (tool, input) =>
            this.#call(
              guest,
              { ...common, name: tool.exported, arguments: tool.arguments, input: JSON.stringify(input) },
              authority,
            ),
        }),
      );
    } finally {
      eraseScratch();
    }
  }

  async #call(
    guest: Guest,
    request: Omit<CallRequest, "budget">,
    authority: Authority,
    wallMs?: number,
  ): Promise<Checked> {
    const bridge = new Bridge(this.parts.world, authority);
    try {
      return await this.parts.sandboxes.call(guest, request, bridge.host, wallMs);
    } finally {
      bridge.close();
    }
  }

  async #verified(live: Live, { caller }: CallScope): Promise<VerifiedGrant> {
    const { session, verify, audit } = this.parts;
    const { extension, version, digest } = live;
    try {
      const grant =
        this.#grants.get(live) ?? (await verifyGrant(verify, live.grant, { session, extension, version, digest }));
      this.#grants.set(live, grant);
      return grant;
    } catch (error) {
      const reason = `The grant of ${extension} does not verify (${(error as Error).message}), so its code was not loaded.`;
      audit.append("capability.denied", caller, { extension, version, reason });
      throw new WhittleError("denied", `${reason} Delete it and deploy it again.`);
    }
  }

  /** A call in flight may finish on a version that was replaced, but only with what the live version also has. */
  #inForce({ extension, version, permissions }: VerifiedGrant): readonly Permission[] {
    const live = this.parts.catalog.live(extension);
    if (!live || version < live.since)
      throw new Refused("denied", `${extension} was deleted, and its grant has ended.`);
    if (live.version === version) return permissions;
    const current = permissionsOf(live.capabilities);
    return [
      ...permissions.filter((each) => holds(current, each)),
      ...current.filter((each) => holds(permissions, each)),
    ];
  }
}
