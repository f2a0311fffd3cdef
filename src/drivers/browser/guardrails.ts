// The policy's hosts as Browser Rendering's guardrails, which know host names only and are fixed when a session starts.
// https://developers.cloudflare.com/browser-run/features/guardrails/
import { LRUCache } from "lru-cache";
import { allowsUrl, isLoopback, refusalOf, sampleUrlOf } from "../../../capabilities/hosts.ts";
import { WhittleError } from "../../contract/errors.ts";

const MAX_DOMAINS = 50;
const REQUESTS_REMEMBERED = 1000;

/** A host with another port than 443 is left out, since its name alone would allow more than the policy does. */
export function domainsFor(hosts: string[]): string[] {
  const names = hosts
    .map((host) => host.replace(/:443$/, ""))
    .filter((name) => !name.includes(":") && !isLoopback(sampleUrlOf(name)));
  const domains = [...new Set(names)];
  if (domains.length > MAX_DOMAINS)
    throw new WhittleError(
      "browser_failed",
      `Browser Rendering takes ${MAX_DOMAINS} hosts at most, and the policy's capabilities.net has ${domains.length}. Remove some, or cover several with one pattern such as *.example.com.`,
    );
  return domains;
}

/** Why a page that was opened with `domains` cannot reach `url` while the policy has `hosts`, or undefined if it can. */
export function whyBlocked(url: URL, hosts: string[], domains: string[]): string | undefined {
  if (isLoopback(url)) return `${url.host} is out of reach: Browser Rendering runs elsewhere. Use a public host.`;
  const refusal = refusalOf(hosts, url);
  if (refusal) return refusal;
  if (url.port || url.hostname.includes(":"))
    return `${url.host} is out of reach: Browser Rendering cannot be held to another port or to an IPv6 address. Use a host name on port 443.`;
  if (allowsUrl(domains, url)) return undefined;
  return `${url.host} was allowed after this page opened, and Browser Rendering fixes a page's hosts then. Open it in a new execution.`;
}

export interface NetworkEvent {
  requestId: string;
  request?: { url: string };
  response?: { headers: Record<string, string> };
  headers?: Record<string, string>;
}

const isMarked = (headers: Record<string, string> = {}): boolean =>
  Object.entries(headers).some(([name, value]) => name.toLowerCase() === "cf-mitigated" && value === "guardrails");

/** Guardrails answer a request that they block with a marked 403, so only the page's Network events show one. */
export class BlockedRequests {
  readonly #origins = new LRUCache<string, string>({ max: REQUESTS_REMEMBERED });
  readonly #blocked = new Set<string>();

  hear(method: string, { requestId, request, response, headers }: NetworkEvent): void {
    if (method === "Network.requestWillBeSent") this.#origins.set(requestId, URL.parse(request?.url ?? "")?.origin);
    // A response that CORS keeps from the page comes only as "extra info".
    const isResponse = method === "Network.responseReceived" || method === "Network.responseReceivedExtraInfo";
    if (isResponse && isMarked(response?.headers ?? headers) && this.#blocked.size < REQUESTS_REMEMBERED)
      this.#blocked.add(requestId);
  }

  /** The origin of each request that was blocked since the last call, by the request's id. */
  take(): Map<string, URL> {
    const taken = new Map<string, URL>();
    for (const requestId of this.#blocked) {
      const url = URL.parse(this.#origins.get(requestId) ?? "");
      if (url) taken.set(requestId, url);
      this.#origins.delete(requestId);
    }
    this.#blocked.clear();
    return taken;
  }
}
