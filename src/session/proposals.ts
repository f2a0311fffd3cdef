// What each of the conductor's changes would do, as the state before and after it. A person is shown the difference.
import type { ConductorChange, ConductorOperation } from "../contract/conductor.ts";
import { WhittleError } from "../contract/errors.ts";
import { checkSessionName, parsePin } from "../contract/names.ts";
import type { Input, Output, Sent } from "../contract/operations.ts";
import { patched, type PlainFields, type Template } from "../contract/operations/templates.ts";
import { checkConditions } from "../kernel/conditions.ts";

/** Runs an operation as the conductor. A session's needs `session`. */
export type Read = <Name extends ConductorOperation>(
  name: Name,
  input: (Sent<Name> & { session?: string }) | { session: string },
) => Promise<Output<Name>>;

export interface ProposedChange {
  /** Names it in the diff. */
  what: string;
  before?: unknown;
  after?: unknown;
  /** That of the thing as it was read. The change is made only to that. */
  version?: number;
}

type Changes = {
  [Name in ConductorChange]: (input: Input<Name> & { session: string }, read: Read) => Promise<ProposedChange>;
};

function plainOf({ policy, extensions, quotas, retention, library }: PlainFields): PlainFields {
  return { policy, extensions, quotas, retention, library };
}

async function checkAbsent(found: Promise<unknown>, message: string): Promise<void> {
  try {
    await found;
  } catch (error) {
    if (error instanceof WhittleError && error.code === "not_found") return;
    throw error;
  }
  throw new WhittleError("conflict", message);
}

/** An entry with no version would be whatever is the latest once the person has decided. */
async function checkPlain({ policy, extensions = [] }: PlainFields, read: Read): Promise<void> {
  await checkConditions(policy ?? {}, "policy.");
  for (const pin of extensions) {
    const { name, version } = parsePin(pin);
    const { versions } = await read("library.versions", { name });
    if (!versions.some((entry) => entry.version === version))
      throw new WhittleError(
        "invalid_input",
        `extensions: name a version of ${name}, as "${name}@${versions[0]!.version}".`,
      );
  }
}

async function ofTemplate(
  name: string,
  read: Read,
  change: (
    template: Template,
  ) => Pick<ProposedChange, "before" | "after"> | Promise<Pick<ProposedChange, "before" | "after">>,
): Promise<ProposedChange> {
  const { template } = await read("templates.get", { name });
  return { what: `templates/${name}`, version: template.version, ...(await change(template)) };
}

async function ofToken(
  id: string,
  list: (after?: string) => Promise<Output<"accountTokens.list" | "tokens.list">>,
): Promise<ProposedChange> {
  for (let page = await list(); ; page = await list(page.next)) {
    const before = page.tokens.find((token) => token.id === id);
    if (before) return { what: `tokens/${id}`, before };
    if (page.next === null) throw new WhittleError("not_found", `No token ${id} works now.`);
  }
}

export const CHANGES: Changes = {
  async "sessions.create"({ name, template, labels }, read) {
    checkSessionName(name);
    await checkAbsent(read("sessions.get", { name }), `There is a session ${name} already.`);
    if (template) await read("templates.get", { name: template });
    return { what: `sessions/${name}`, after: { template, labels } };
  },

  async "sessions.update"({ name, ...fields }, read) {
    const { template = null, labels } = (await read("sessions.get", { name })).session;
    if (fields.template) await read("templates.get", { name: fields.template });
    return { what: `sessions/${name}`, before: { template, labels }, after: { template, labels, ...fields } };
  },

  // It cannot send a template's secrets, so replacing one whole would remove them.
  async "templates.set"(fields, read) {
    const { name } = fields;
    await checkAbsent(read("templates.get", { name }), `There is a template ${name}. Change it with templates_update.`);
    await checkPlain(fields, read);
    return { what: `templates/${name}`, after: plainOf(fields), version: 0 };
  },

  "templates.update": (patch, read) =>
    ofTemplate(patch.name, read, async (template) => {
      const after = patched(template, patch);
      await checkPlain({ ...after, extensions: patch.extensions }, read);
      return { before: plainOf(template), after };
    }),

  "templates.rollback": ({ name }, read) =>
    ofTemplate(name, read, ({ extensions, rollout }) => ({
      before: { extensions },
      after: { extensions: rollout.previous ?? extensions },
    })),

  "templates.resume": ({ name, skipFailed }, read) =>
    ofTemplate(name, read, ({ extensions, rollout: { status } }) => ({
      before: { extensions, rollout: status },
      after: status === "failed" ? { extensions, rollout: "running", skipFailed } : { extensions, rollout: status },
    })),

  async "templates.delete"({ name }, read) {
    const { rollout: _, ...before } = (await read("templates.get", { name })).template;
    return { what: `templates/${name}`, before };
  },

  "accountTokens.revoke": ({ id }, read) => ofToken(id, (after) => read("accountTokens.list", { after })),

  "tokens.revoke": ({ session, id }, read) => ofToken(id, (after) => read("tokens.list", { session, after })),

  async "policy.set"({ session, ...fields }, read) {
    await checkConditions(fields);
    const { policy, version } = await read("policy.get", { session });
    return { what: `sessions/${session}/policy`, before: policy, after: { ...policy, ...fields }, version };
  },

  async "extensions.rollback"({ session, name, version }, read) {
    const live = (await read("extensions.list", { session })).extensions.find((each) => each.name === name);
    if (!live) throw new WhittleError("not_found", `${session} has no extension ${name}.`);
    const [before, after] = await Promise.all(
      [live.version, version ?? live.version - 1].map(async (number) => {
        const { capabilities, files } = (await read("extensions.version", { session, name, version: number }))
          .extension;
        const lines = Object.entries(files ?? {}).map(([file, text]) => [file, text.split("\n")] as const);
        return { capabilities, files: Object.fromEntries(lines) };
      }),
    );
    return { what: `sessions/${session}/extensions/${name}`, before, after, version: live.version };
  },
};
