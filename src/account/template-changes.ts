// Checks what is sent for a template, and makes a new definition of that and the stored one.
import { LIMITS } from "../../capabilities/limits.ts";
import { toWhittleError, WhittleError } from "../contract/errors.ts";
import { parsePin } from "../contract/names.ts";
import type { Input, Output } from "../contract/operations.ts";
import type { SecretForm } from "../contract/operations/secrets.ts";
import { patched, type PlainFields } from "../contract/operations/templates.ts";
import type { Caller } from "../contract/roles.ts";
import { checkedForm } from "../credentials/forms.ts";
import type { LibraryStore } from "../extensions/library-store.ts";
import { checkConditions } from "../kernel/conditions.ts";
import { canonicalJson } from "../storage/canonical.ts";
import { newWebhookSecret } from "../triggers/standard-webhooks.ts";
import type { Rollouts } from "./rollouts.ts";
import type { Definition, Templates } from "./templates.ts";

type Patch = Input<"templates.update">;
type Saved = Output<"templates.set">;
type Secrets = Definition["sealed"]["secrets"];

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

/** A secret that is sent again as it was stays as it is, wherever the admin now reaches Whittle. */
function withOrigin<Value extends object>(
  value: Value,
  before: { origin: string } | undefined,
  { origin }: Caller,
): Value & { origin: string } {
  const same = before && { ...value, origin: before.origin };
  return same && canonicalJson(same) === canonicalJson(before) ? same : { ...value, origin };
}

function keptSecret(name: string, sent: NonNullable<Patch["secrets"]>[string], stored: Secrets): Secrets[string] {
  const { kept: _, ...fields } = sent!;
  if (!Object.hasOwn(stored, name)) throw invalid(`secrets.${name}: none is stored that could be kept. Send it whole.`);
  const secret = stored[name]!;
  const { type, hosts } = secret;
  if (canonicalJson({ type, hosts, ...fields }) !== canonicalJson({ type, hosts }))
    throw invalid(`secrets.${name}: one that is kept cannot be changed. Leave \`kept\` out, and send it whole.`);
  return secret;
}

function webhookOf(
  sent: Patch["webhook"],
  before: Definition | undefined,
  by: Caller,
): Definition["sealed"]["webhook"] {
  if (!sent) return undefined;
  const stored = before?.sealed.webhook;
  const { url = sent.kept && stored?.url, events, secret = stored?.secret ?? newWebhookSecret() } = sent;
  if (!url) throw invalid("webhook.url: expected the URL that is to be told of events.");
  return withOrigin({ url, events, secret }, stored, by);
}

export class TemplateChanges {
  constructor(
    private readonly templates: Templates,
    private readonly rollouts: Rollouts,
    private readonly library: LibraryStore,
    private readonly privateHosts: readonly string[],
  ) {}

  async set(input: Input<"templates.set">, by: Caller): Promise<Saved> {
    const { name, expectedVersion, secrets = {}, webhook, ...plain } = input;
    const forms = await this.#check(input);
    this.templates.checkVersion(name, expectedVersion);
    const before = this.templates.find(name);
    const sealed = { secrets: this.#secrets(secrets, forms, before, by), webhook: webhookOf(webhook, before, by) };
    return this.#save(name, { plain: this.#plain(plain), sealed }, before, input, by);
  }

  async update(patch: Patch, by: Caller): Promise<Saved> {
    const { name, expectedVersion, secrets = {}, webhook } = patch;
    const forms = await this.#check(patch);
    const before = this.templates.get(name);
    this.templates.checkVersion(name, expectedVersion);
    const others = Object.keys(before.sealed.secrets).map((each) => [each, { kept: true }] as const);
    const sealed = {
      secrets: this.#secrets({ ...Object.fromEntries(others), ...secrets }, forms, before, by),
      webhook: webhook === undefined ? before.sealed.webhook : webhookOf(webhook, before, by),
    };
    return this.#save(name, { plain: this.#plain(patched(before.plain, patch)), sealed }, before, patch, by);
  }

  rollback({ name, expectedVersion }: Input<"templates.rollback">, by: Caller): void {
    const { plain, sealed } = this.templates.get(name);
    this.templates.checkVersion(name, expectedVersion);
    const { previous } = this.rollouts.view(name);
    if (!previous)
      throw new WhittleError(
        "conflict",
        `${name} has no change of its extensions to take back. To have other versions, set its \`extensions\`.`,
      );
    const next = { plain: this.#plain({ ...plain, extensions: previous }), sealed };
    this.templates.save(name, next, by, { isRollback: true });
  }

  /** All that has to wait, so that nothing does between reading the stored template and saving it. */
  async #check({ policy, secrets = {} }: Pick<Patch, "policy" | "secrets">): Promise<Map<string, SecretForm>> {
    await checkConditions(policy ?? {}, "policy.");
    if (Object.keys(secrets).length > 2 * LIMITS.secrets) throw invalid(`secrets: at most ${LIMITS.secrets}.`);
    const forms = new Map<string, SecretForm>();
    for (const [name, sent] of Object.entries(secrets)) {
      if (!sent || sent.kept) continue;
      const form = await checkedForm(sent, this.privateHosts).catch((error: unknown) => {
        throw invalid(`secrets.${name}: ${toWhittleError(error).message}`);
      });
      forms.set(name, form);
    }
    return forms;
  }

  #secrets(
    sent: NonNullable<Patch["secrets"]>,
    forms: Map<string, SecretForm>,
    before: Definition | undefined,
    by: Caller,
  ): Secrets {
    const stored = before?.sealed.secrets ?? {};
    const all = Object.entries(sent).flatMap(([name, secret]) => {
      const form = forms.get(name);
      return secret ? [[name, form ? withOrigin(form, stored[name], by) : keptSecret(name, secret, stored)]] : [];
    });
    if (all.length > LIMITS.secrets) throw invalid(`secrets: at most ${LIMITS.secrets}.`);
    return Object.fromEntries(all) as Secrets;
  }

  #plain({ extensions = [], library = "none", ...rest }: PlainFields): Definition["plain"] {
    const pins = new Map<string, string>();
    for (const pin of extensions) {
      const { name, version } = parsePin(pin);
      const latest = this.library.entry(name);
      if (!latest) throw invalid(`extensions: the library has no ${name}. Publish it with POST /library first.`);
      const entry = version ? this.library.entry(name, version) : latest;
      if (!entry) throw invalid(`extensions: the library has no ${pin}. Its latest is ${name}@${latest.version}.`);
      if (pins.has(name)) throw invalid(`extensions: ${name} stands twice. A session has one version of it.`);
      pins.set(name, `${name}@${entry.version}`);
    }
    return { ...rest, extensions: [...pins.values()].sort(), library };
  }

  #save(name: string, next: Definition, before: Definition | undefined, sent: Patch, by: Caller): Saved {
    const isChanged = this.templates.save(name, next, by);
    const isSecretNew = !before?.sealed.webhook && !sent.webhook?.secret;
    const warnings = this.#warnings(next);
    return {
      template: this.templates.view(name, by),
      unchanged: isChanged ? undefined : true,
      webhookSecret: isSecretNew ? next.sealed.webhook?.secret : undefined,
      warnings: warnings.length > 0 ? warnings : undefined,
    };
  }

  #warnings({ plain, sealed: { secrets } }: Definition): string[] {
    const missing = plain.extensions.flatMap((pin) => {
      const { name, version } = parsePin(pin);
      const needed = this.library.entry(name, version)!.capabilities.secrets ?? [];
      return needed
        .filter((secret) => !Object.hasOwn(secrets, secret))
        .map((secret) => `${pin} uses the secret ${secret}, which the template lacks, so each session needs its own.`);
    });
    const shared = Object.entries(secrets)
      .filter(([, secret]) => secret.type === "oauth2" && secret.refreshToken)
      .map(
        ([name]) =>
          `Every session will use the refresh token of ${name}. If its provider rotates those, the second use can revoke the grant.`,
      );
    return [...missing, ...shared];
  }
}
