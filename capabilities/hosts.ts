import ipaddr from "ipaddr.js";

interface HostPattern {
  /** As a URL spells it: lower case, punycode, addresses in their canonical form. */
  host: string;
  wildcard: boolean;
  port?: number;
}

const PRIVATE_RANGES = ["private", "uniqueLocal", "carrierGradeNat"];
/** Metadata services that lie within those ranges: AWS's over IPv6, Google's over IPv6, and Alibaba's. */
export const METADATA_ADDRESSES = ["fd00:ec2::254", "fd20:ce::254", "100.100.100.200"];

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

/** A URL that a host pattern matches, to ask of it what can only be asked of a URL. */
export function sampleUrlOf(pattern: string): URL {
  return new URL(`https://${pattern.replace("*.", "any.")}`);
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

/** The one spelling of an entry of WHITTLE_PRIVATE_HOSTS: a host as in `net`, or a range of addresses. */
export function normalizePrivateHost(text: string): string | undefined {
  // The library also reads "10/8" and octal parts, which an operator may mean otherwise.
  const isRange = text.includes(":") ? ipaddr.IPv6.isValidCIDR(text) : ipaddr.IPv4.isValidCIDRFourPartDecimal(text);
  return isRange ? text : normalizeHostPattern(text);
}

function entryNames(entry: string, url: URL): boolean {
  const host = hostOf(url);
  if (entry.includes("/")) {
    const range = ipaddr.parseCIDR(entry);
    const address = addressOf(host);
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const pattern = parse(entry);
  return !!pattern && hostFits(pattern, host) && (pattern.port ?? portOf(url)) === portOf(url);
}

/** Whether the operator has opened this host. An entry with no port opens all of them. */
export function isOpenedPrivateHost(privateHosts: readonly string[] = [], url: URL): boolean {
  const address = addressOf(hostOf(url));
  // A cloud's metadata service is link-local, so no entry opens that range. Nor does one make a public address private.
  if (address && !PRIVATE_RANGES.includes(address.range())) return false;
  return (
    !isLoopback(url) &&
    !METADATA_ADDRESSES.includes(String(address)) &&
    privateHosts.some((entry) => entryNames(entry, url))
  );
}

/** Whether one of the patterns lets a request go to `url`. */
export function allowsUrl(patterns: readonly string[], url: URL, privateHosts?: readonly string[]): boolean {
  if (url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url)))
    return patterns.some((text) => namesHostOf(text, url));
  if (url.protocol !== "http:" || !isOpenedPrivateHost(privateHosts, url)) return false;
  // A pattern with no port stands for 443 wherever two are compared, so it must not give port 80 as well.
  return patterns.some((text) => parse(text)?.port !== undefined && namesHostOf(text, url));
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
    parse(text)?.port === undefined && isLoopback(sampleUrlOf(text)) ? [`${text}:80`, `${text}:443`] : [text];
  return spellings(a).some((one) => spellings(b).some((other) => coversHost(one, other) || coversHost(other, one)));
}

/** What the server's operator has decided about its network. */
export interface NetworkRules {
  /** Where Whittle itself listens. */
  ownPort?: number;
  privateHosts?: readonly string[];
}

/** Why a guest may not reach `url`, or undefined if it may. */
export function refusalOf(patterns: readonly string[], url: URL, rules: NetworkRules = {}): string | undefined {
  const { ownPort, privateHosts } = rules;
  if (url.protocol !== "https:" && url.protocol !== "http:")
    return `${url.protocol} URLs cannot be fetched. Use https:.`;
  if (url.username || url.password) return "A URL cannot carry credentials. Send an Authorization header.";
  const isOpened = isOpenedPrivateHost(privateHosts, url);
  const isLocal = isOpened || isLoopback(url);
  if (isPrivateAddress(url) && !isOpened)
    return `${url.hostname} is a private address, which guest code reaches only with fetch, and only where WHITTLE_PRIVATE_HOSTS opens it.`;
  if (url.protocol === "http:" && !isLocal) return `Plain HTTP goes only to loopback. Use https://${url.host}.`;
  if (isLocal && portOf(url) === ownPort)
    return `${url.host} ${isOpened ? "may be" : "is"} Whittle itself, which guest code never reaches.`;
  if (allowsUrl(patterns, url, privateHosts)) return undefined;
  const needed = isOpened && url.protocol === "http:" ? `${url.hostname}:${portOf(url)}` : url.host;
  return `${needed} is not among the allowed hosts (${patterns.join(", ") || "there are none"}). Add "${needed}" to capabilities.net.`;
}
