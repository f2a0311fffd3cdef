// Which feature answers each operation. An operation does not compile until it has a line here.
import { WhittleError } from "../contract/errors.ts";
import type { Input, Output, SessionOperation } from "../contract/operations.ts";
import type { Caller } from "../contract/roles.ts";
import { newId } from "../features/storage/ids.ts";
import type { Page } from "../features/storage/page.ts";
import type { Parts } from "./parts.ts";

type Result<Name extends SessionOperation> = Output<Name> extends undefined ? void : Output<Name>;

export type Handlers = {
  [Name in SessionOperation]: (input: Input<Name>, caller: Caller) => Result<Name> | Promise<Result<Name>>;
};

export function named<Key extends string, Item>(
  key: Key,
  { items, next }: Page<Item>,
): Record<Key, Item[]> & { next: string | null } {
  return { ...({ [key]: items } as Record<Key, Item[]>), next };
}

export function createHandlers(parts: Parts): Handlers {
  const { session, audit, gate, secrets, tokens, approvals, files, catalog, views, deployer, tools } = parts;
  return {
    "extensions.deploy": (source, by) => deployer.deploy(source, by),
    "extensions.check": (source) => deployer.check(source),
    "extensions.list": (page) => named("extensions", views.list(page)),
    "extensions.get": ({ name }) => ({ extension: views.of(views.live(name)) }),
    "extensions.versions": ({ name, ...page }) => named("versions", views.versions(name, page)),
    "extensions.version": ({ name, version: number }) => {
      const version = views.version(name, number);
      return { extension: { ...views.of(version), files: catalog.files(version) } };
    },
    "extensions.rollback": (input, by) => deployer.rollback(input, by),
    "extensions.delete": ({ name }, by) => deployer.delete(name, by),
    "extensions.suspend": (input) => deployer.suspend(input),

    "tools.list": (page) => named("tools", tools.list(page)),
    "tools.call": async ({ tool, input }, caller) => {
      const { value, logs = [] } = await tools
        .prepareAudited(tool, input, caller)
        .run({ caller, callId: newId("call"), depth: 0 });
      return { status: "completed", result: value, logs };
    },

    "approvals.list": (request, by) => {
      const { items, next } = approvals.list(request);
      return { approvals: items.map((approval) => approvals.present(approval, by)), next };
    },
    "approvals.get": ({ id }, by) => ({ approval: approvals.present(approvals.get(id), by) }),
    "approvals.approve": (input, by) => {
      if (input.args !== undefined)
        throw new WhittleError(
          "invalid_input",
          "A deploy cannot be edited. Approve it as it is, or reject it with a reason.",
        );
      return deployer.approve(approvals.pending(input.id), input, by);
    },
    "approvals.reject": ({ id, reason }, by) => ({
      approval: approvals.present(approvals.decide(id, "rejected", by, { note: reason }), by),
    }),
    "approvals.withdraw": ({ id }, by) => ({ approval: approvals.present(approvals.withdraw(id, by), by) }),

    "tokens.create": (input, by) => tokens.create(input, by),
    "tokens.list": (page) => named("tokens", tokens.list(page)),
    "tokens.revoke": ({ id }, by) => tokens.revoke(id, by),
    "policy.get": () => ({ policy: gate.policy }),
    "policy.set": (fields, by) => ({ policy: gate.setPolicy(fields, by) }),
    "secrets.set": (secret, by) => secrets.set(secret, by),
    "secrets.list": (page) => named("secrets", secrets.list(page)),
    "secrets.delete": ({ name }, by) => secrets.delete(name, by),

    "files.get": (input, by) => files.get(input, by),
    "files.put": (input, by) => files.put(input, by),
    "files.delete": (input, by) => files.delete(input, by),

    "audit.list": (filter) => named("events", audit.list(filter)),
    "audit.erase": ({ seq }, by) => audit.erasePayload(seq, by),
    "audit.checkpoint": async () => {
      const { seq, hash } = audit.head();
      return { checkpoint: await parts.sign("checkpoint", { session, seq, hash }) };
    },
  };
}
