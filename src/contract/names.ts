import { WhittleError } from "./errors.ts";

export const DEFAULT_SESSION = "default";
/** The account's own chain, and the session that holds the conductor's chat. No other can have such a name. */
export const ACCOUNT = "_account";
export const CONDUCTOR = "_conductor";

export function checkSessionName(name: string): void {
  if (/^[A-Za-z0-9][\w.@:-]{0,127}$/.test(name)) return;
  const rule = "up to 128 letters, digits and _ . @ : -, starting with a letter or digit";
  throw new WhittleError("invalid_name", `${JSON.stringify(name.slice(0, 140))} cannot name a session. Use ${rule}.`);
}

const isReserved = (name: string): boolean => /^whittle(-|$)/.test(name);

/** A valid extension name that resembles `text`: "My Tool" and "myTool.ts" give "my-tool". */
export function suggestExtensionName(text: string): string {
  const words = text
    .slice(0, 200)
    .replace(/\.[jt]s$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/([a-z0-9])([A-Z])/g, "$1-$2")
    .toLowerCase()
    .replaceAll("ß", "ss")
    .match(/[a-z0-9]+/g);
  const name = words?.join("-") ?? "tool";
  return (words && /^[a-z]/.test(name) && !isReserved(name) ? name : `my-${name}`).slice(0, 32).replace(/-$/, "");
}

export function checkExtensionName(name: string, what = "an extension"): void {
  if (/^[a-z][a-z0-9-]{0,31}$/.test(name) && !isReserved(name)) return;
  const suggestion = suggestExtensionName(name);
  const rule = isReserved(name)
    ? 'tools that start with "whittle_" are the built-in ones'
    : "a name is up to 32 lower-case letters, digits and hyphens, starting with a letter";
  const message = `${JSON.stringify(name.slice(0, 80))} cannot name ${what}: ${rule}. Try "${suggestion}".`;
  throw new WhittleError("invalid_name", message, { suggestion });
}

export function toolName(extension: string, exported: string): string {
  return `${extension.replaceAll("-", "_")}_${exported}`;
}

/** An entry of the library as a template names it: "orders@2", or "orders" for the latest. */
export function parsePin(pin: string): { name: string; version?: number } {
  const [name = "", version] = pin.split("@");
  return { name, version: version ? Number(version) : undefined };
}

/** A session's label as people type it: "plan=pro". With no "=", it has no value. */
export function parseLabel(label: string): { name: string; value?: string } {
  const [name = "", value] = label.split(/=(.*)/s).map((part) => part.trim());
  return { name, value };
}
