// What an audit event says was touched. The summary counts these and the filters match them, so each figure opens
// exactly the events that it counted.
import type { AuditEvent } from "../../contract/shapes.ts";

export const FACT_KINDS = ["type", "host", "secret", "file"] as const;
export type FactKind = (typeof FACT_KINDS)[number];
export type Facts = Record<FactKind, string[]> & { extension: string };

interface Data {
  extension?: string;
  capability?: string;
  url?: string;
  host?: string;
  secrets?: string[];
  path?: string;
  paths?: string[];
  changed?: number;
  entries?: number;
  written?: string[];
}

/** No other type of event has a host, a secret or a file. */
export const TOUCHING_TYPES = [
  "capability.used",
  "tool.invoked",
  "file.written",
  "file.deleted",
  "execution.rolled_back",
];

export function factsOf({ type, data }: Pick<AuditEvent, "type" | "data">): Facts {
  const {
    extension = "",
    capability,
    url,
    host,
    secrets = [],
    path,
    paths = [],
    changed,
    entries = 1,
    written,
  } = data as Data;
  const facts: Facts = { extension, type: [type], host: [], secret: [], file: [] };
  if (type === "file.written" && path) facts.file = [path];
  if (type === "file.deleted" && path) facts.file = [entries > 1 ? path.replace(/\/?$/, "/") : path];
  if (type === "execution.rolled_back") facts.file = written ?? [];
  if (type === "tool.invoked" && host) facts.host = [host];
  if (type !== "capability.used") return facts;
  // A secret in a URL has been blanked out, which may leave it one that does not parse.
  const contacted = capability === "net" ? /\/\/([^/]+)/.exec(url ?? "")?.[1] : host;
  if (contacted) facts.host = [contacted];
  facts.secret = secrets;
  // Before format 6 an event had only the paths that its call named.
  if (capability === "state") facts.file = written ?? (changed ? paths : []);
  return facts;
}
