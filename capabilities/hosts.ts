import ipaddr from "ipaddr.js";

interface HostPattern {
  /** As a URL spells it: lower case, punycode, addresses in their canonical form. */
  host: string;
  wildcard: boolean;
  port?: number;
}

/** The URL parser has already made one spelling of case, percent escapes and octal or hex addresses. */
function hostOf(url: URL): string {
  return url.hostname.replace(/\.$/, "");
}

function addressOf(host: string): ipaddr.IPv4 | ipaddr.IPv6 | undefined {
  const bare = host.replace(/^\[|\]$/g, "");
  return ipaddr.isValid(bare) ? ipaddr.process(bare) : undefined;
}

function parse(text: string): HostPattern | undefined {
  const match = /^(\*\.)?(\[[0-9a-f:.]+\]|[^\s/\\:@?#*%[\]]+)(?::(\d{1,5}))?$/i.exec(text);
  const url = match && URL.parse(`https://${match[2]}`);
  if (!url) return undefined;
  const host = hostOf(url);
  const wildcard = match[1] !== undefined;
  const port = match[3] === undefined ? undefined : Number(match[3]);
  if (port === 0 || (port ?? 0) > 65_535) return undefined;
  if (addressOf(host) ? wildcard : !/^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/.test(host)) return undefined;
  return { host, wildcard, port };
}

/** The one spelling of a host pattern, or undefined if `text` is not one. */
export function normalizeHostPattern(text: string): string | undefined {
  const pattern = parse(text);
  return pattern && `${pattern.wildcard ? "*." : ""}${pattern.host}${pattern.port ? `:${pattern.port}` : ""}`;
}

export function isLoopback(url: URL): boolean {
  const host = hostOf(url);
  return host === "localhost" || addressOf(host)?.range() === "loopback";
}

export function isPublicAddress(address: string): boolean {
  return addressOf(address)?.range() === "unicast";
}

/** Whether the URL names, by number, an address that is neither public nor loopback. */
function isPrivateAddress(url: URL): boolean {
  const range = addressOf(hostOf(url))?.range();
  return range !== undefined && range !== "unicast" && range !== "loopback";
}

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === "http:" ? 80 : 443);
}

function hostFits(pattern: HostPattern, host: string): boolean {
  return pattern.wildcard ? !addressOf(host) && host.endsWith(`.${pattern.host}`) : host === pattern.host;
}

/** Whether `url` has the host and port of a pattern. */
export function namesHostOf(text: string, url: URL): boolean {
  const pattern = parse(text);
  if (!pattern || !hostFits(pattern, hostOf(url))) return false;
  return pattern.port === undefined ? url.port === "" : pattern.port === portOf(url);
}

/** Whether one of the patterns lets a request go to `url`. */
export function allowsUrl(patterns: readonly string[], url: URL): boolean {
  if (url.protocol !== "https:" && !(url.protocol === "http:" && isLoopback(url))) return false;
  return patterns.some((text) => namesHostOf(text, url));
}

/** Whether `outer` allows every request that `inner` does. */
export function coversHost(outerText: string, innerText: string): boolean {
  const outer = parse(outerText);
  const inner = parse(innerText);
  if (!outer || !inner) return false;
  // Loopback speaks HTTP too, so there "no port" and "443" are different things.
  const usual = isLoopback(new URL(`https://${inner.host}`)) ? undefined : 443;
  if ((outer.port ?? usual) !== (inner.port ?? usual)) return false;
  if (!inner.wildcard) return hostFits(outer, inner.host);
  return outer.wildcard && (inner.host === outer.host || hostFits(outer, inner.host));
}

/** Whether some request fits both patterns. */
export function sharesHost(a: string, b: string): boolean {
  // On loopback, a pattern with no port has both of the usual ones.
  const spellings = (text: string): string[] =>
    parse(text)?.port === undefined && isLoopback(new URL(`https://${text.replace("*.", "any.")}`))
      ? [`${text}:80`, `${text}:443`]
      : [text];
  return spellings(a).some((one) => spellings(b).some((other) => coversHost(one, other) || coversHost(other, one)));
}

/** Why a guest may not reach `url`, or undefined if it may. `ownPort` is where Whittle itself listens. */
export function refusalOf(patterns: readonly string[], url: URL, ownPort?: number): string | undefined {
  if (url.protocol !== "https:" && url.protocol !== "http:")
    return `${url.protocol} URLs cannot be fetched. Use https:.`;
  if (url.username || url.password) return "A URL cannot carry credentials. Send an Authorization header.";
  if (url.protocol === "http:" && !isLoopback(url)) return `Plain HTTP goes only to loopback. Use https://${url.host}.`;
  if (isPrivateAddress(url)) return `${url.hostname} is a private address, which guest code never reaches.`;
  if (isLoopback(url) && portOf(url) === ownPort)
    return `${url.host} is Whittle itself, which guest code never reaches.`;
  if (allowsUrl(patterns, url)) return undefined;
  return `${url.host} is not among the allowed hosts (${patterns.join(", ") || "there are none"}). Add "${url.host}" to capabilities.net.`;
}
