// Templates as the CLI and the console show and send them.
import canonicalize from "canonicalize";
import { sourceDiff } from "../contract/source-diff.ts";
import type { Sent, Template } from "./index.ts";

export type Definition = Omit<Sent<"templates.set">, "name" | "expectedVersion">;

/** What would make this template again. Its secrets are marked as kept. */
export function definitionOf({
  policy,
  secrets,
  extensions,
  quotas,
  retention,
  webhook,
  library,
}: Template): Definition {
  return { policy, secrets: secrets as Definition["secrets"], extensions, quotas, retention, webhook, library };
}

/** No secret's value is in it. One that is sent anew shows as that, since there is no telling whether it differs. */
function shown({ secrets, webhook, extensions = [], library = "none", ...rest }: Definition): string {
  const names = Object.entries(secrets ?? {}).map(([name, secret]) => {
    const { type = "value", hosts = [], kept } = Object(secret) as typeof secret;
    return [name, `${type} for ${String(hosts)}${kept ? "" : ", sent anew"}`];
  });
  const hook = webhook && { host: URL.parse(webhook.url ?? "")?.host, events: webhook.events };
  const all = { ...rest, extensions, library, secrets: Object.fromEntries(names) as object, webhook: hook };
  return `${JSON.stringify(JSON.parse(canonicalize(all)!), null, 2)}\n`;
}

export function templateDiff(name: string, before: Definition | undefined, after: Definition): string {
  return sourceDiff(before ? { [name]: shown(before) } : {}, { [name]: shown(after) });
}

export function rolloutText({ status, sessions, done, failed, isRollback }: Template["rollout"]): string {
  const progress = `${done.toLocaleString("en")} of ${sessions.toLocaleString("en")} sessions have its extensions`;
  if (status === "running") return `${isRollback ? "Rolling back" : "Rolling out"}: ${progress}.`;
  if (status === "failed") return `The rollout has stopped: ${progress}.`;
  if (sessions === 0) return "No session has it yet.";
  return `${progress}${failed > 0 ? `, and ${failed} could not be given them` : ""}.`;
}
