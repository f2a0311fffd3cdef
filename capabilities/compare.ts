import { coversHost } from "./hosts.ts";
import { isWithin } from "./paths.ts";
import type { Capabilities } from "./schema.ts";
import { coversWildcard } from "./wildcard.ts";

/** One indivisible piece of a `Capabilities`: a host, a secret, a folder to read, ... */
export interface Permission {
  kind: "net" | "secrets" | "kv" | "state.read" | "state.write" | "tools" | "hooks" | "context" | "transcript";
  target: string;
}

export function permissionsOf({
  net,
  secrets,
  kv,
  state,
  tools,
  hooks,
  context,
  transcript,
}: Capabilities): Permission[] {
  const each = (kind: Permission["kind"], targets: string[] = []): Permission[] =>
    targets.map((target) => ({ kind, target }));
  return [
    ...each("net", net),
    ...each("secrets", secrets),
    ...each("kv", kv ? [""] : []),
    ...each("state.read", state?.read),
    ...each("state.write", state?.write),
    ...each("tools", tools),
    ...each("hooks", hooks),
    ...each("context", context ? [""] : []),
    ...each("transcript", transcript ? [""] : []),
  ];
}

function covers(held: Permission, wanted: Permission): boolean {
  if (held.kind !== wanted.kind && !(held.kind === "state.write" && wanted.kind === "state.read")) return false;
  switch (wanted.kind) {
    case "net":
      return coversHost(held.target, wanted.target);
    case "state.read":
    case "state.write":
      return isWithin(held.target, wanted.target);
    case "tools":
      return coversWildcard(held.target, wanted.target);
    case "secrets":
    case "kv":
    case "hooks":
    case "context":
    case "transcript":
      return held.target === wanted.target;
  }
}

export function holds(held: readonly Permission[], wanted: Permission): boolean {
  return held.some((permission) => covers(permission, wanted));
}

/** The part of `wanted` that `held` does not give. */
export function beyond(wanted: readonly Permission[], held: readonly Permission[]): Permission[] {
  return wanted.filter((permission) => !holds(held, permission));
}

const HOOKS_IN_WORDS: Record<string, string> = {
  beforeTurn: "read each chat message and add a note for the model",
  beforeToolCall: "see and block the model's tool calls",
  afterToolCall: "see the model's tool calls and their results",
  afterStep: "see what the model writes",
};

/** In plain words, to follow "may": "reach api.github.com". */
export function describePermission({ kind, target }: Permission): string {
  const folder = target === "/" ? "the whole workspace" : `files under ${target}`;
  switch (kind) {
    case "net":
      return `reach ${target}`;
    case "secrets":
      return `use the secret ${target}`;
    case "kv":
      return "keep its own key-value data";
    case "state.read":
      return `read ${folder}`;
    case "state.write":
      return `read and write ${folder}`;
    case "tools":
      return target === "*" ? "call every tool" : `call ${target}`;
    case "hooks":
      return HOOKS_IN_WORDS[target]!;
    case "context":
      return "put text in the model's prompt";
    case "transcript":
      return "read the conversation";
  }
}

/** What a change gives and takes away, in plain words. */
export function capabilityDiff(before: Capabilities, after: Capabilities): { added: string[]; removed: string[] } {
  const old = permissionsOf(before);
  const next = permissionsOf(after);
  return { added: beyond(next, old).map(describePermission), removed: beyond(old, next).map(describePermission) };
}
