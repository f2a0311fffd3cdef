// Makes a guest's request for it. Redirects are followed here, so that every hop is checked like the first.
import { allowsUrl, isLoopback, refusalOf } from "../../../capabilities/hosts.ts";
import { LIMITS } from "../../../capabilities/limits.ts";
import { type FetchReply, type FetchRequest, secretPlaceholder } from "../../../runtime/guest/protocol.ts";
import { Refused } from "../../../runtime/sandbox/refused.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import { mayCarry, refuseSecret, reveal, type Secret, secretsNamedIn } from "../../credentials/placeholders.ts";

/** The runtime sets these. An encoding that the guest chose could also hide an echo from the scrubber. */
const DROPPED = new Set([
  "host",
  "connection",
  "content-length",
  "transfer-encoding",
  "accept-encoding",
  "expect",
  "te",
]);
const CREDENTIALS = new Set(["authorization", "cookie", "proxy-authorization"]);
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

export interface Network {
  /** On one machine the global `fetch` reaches public addresses only, whatever a name resolves to. This reaches the rest. */
  local?: Fetcher;
  ownPort?: number;
}

export interface Egress {
  network: Network;
  /** Asked again for each hop. */
  hosts(): readonly string[];
  /** Throws unless the guest may use this secret. */
  requireSecret(name: string): void;
  /** All of the session's, so that one extension cannot read the echo of another's. */
  secrets: readonly Secret[];
  signal: AbortSignal;
  /** Called before each hop, with the secrets that it carries. It throws to stop the hop. */
  beforeHop(hop: { method: string; url: string; secrets: string[] }): void;
}

function afterRedirect(
  request: FetchRequest,
  status: number,
  from: URL,
  to: URL,
  secrets: readonly Secret[],
): FetchRequest {
  const toGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  const headers = request.headers.filter(
    ([name, value]) =>
      !(toGet && name.startsWith("content-")) &&
      !(to.origin !== from.origin && CREDENTIALS.has(name)) &&
      secretsNamedIn(value).every((secret) => mayCarry(secrets, secret, to)),
  );
  return { ...request, url: to.href, headers, ...(toGet && { method: "GET", body: null }) };
}

async function send(request: FetchRequest, url: URL, egress: Egress, scrubber: Scrubber): Promise<Response> {
  const { network, secrets, signal } = egress;
  const refusal = refusalOf(egress.hosts(), url, network.ownPort);
  if (refusal) throw new Refused("denied", refusal);
  if (request.headers.some(([name]) => name === "upgrade"))
    throw new Refused("denied", "Sockets are not available. Use plain requests.");

  const named = [...new Set(request.headers.flatMap(([, value]) => secretsNamedIn(value)))];
  for (const name of named) egress.requireSecret(name);
  const misplaced = named.find((name) => !mayCarry(secrets, name, url));
  if (misplaced !== undefined) throw refuseSecret(secrets, misplaced, url);
  for (const { name, value, hosts } of secrets) if (allowsUrl(hosts, url)) scrubber.add(value, secretPlaceholder(name));
  // A query often holds credentials of its own, so it stays out of the record.
  egress.beforeHop({ method: request.method, url: scrubber.text(url.origin + url.pathname), secrets: named });

  const headers = request.headers
    .filter(([name]) => !DROPPED.has(name))
    .map(([name, value]): [string, string] => [
      name,
      secretsNamedIn(value).length > 0 ? reveal(value, secrets, scrubber) : value,
    ]);
  const init = { method: request.method, headers, body: request.body, redirect: "manual", signal } as const;
  url.hostname = url.hostname.replace(/\.$/, "");
  try {
    return await (network.local && isLoopback(url) ? network.local.fetch(url, init) : fetch(url, init));
  } catch (error) {
    const { message } = error as Error;
    const reason = message.startsWith("internal error")
      ? "its name has no public address, or it does not answer"
      : message;
    throw new Refused("fetch_failed", `Could not reach ${url.host}: ${reason}`);
  }
}

function toReply(response: Response, url: URL, redirected: boolean, scrubber: Scrubber): FetchReply {
  // The runtime decodes gzip and Brotli, but not this.
  const deflated = response.headers.get("content-encoding")?.toLowerCase() === "deflate";
  const body = (
    deflated ? response.body?.pipeThrough(new DecompressionStream("deflate")) : response.body
  ) as FetchReply["body"];
  // Decoding and scrubbing change the body's length.
  const resized = response.body !== null && (!scrubber.isEmpty || response.headers.has("content-encoding"));
  const headers = [...response.headers]
    .filter(
      ([name]) =>
        name !== "content-encoding" && !(resized && name === "content-length") && scrubber.text(name) === name,
    )
    .map(([name, value]): [string, string] => [name, scrubber.text(value)]);
  return {
    status: response.status,
    statusText: scrubber.text(response.statusText),
    headers,
    url: scrubber.text(url.href),
    redirected,
    body: body && (scrubber.isEmpty ? body : body.pipeThrough(scrubber.stream())),
  };
}

export async function fetchFor(first: FetchRequest, egress: Egress): Promise<FetchReply> {
  const scrubber = new Scrubber();
  let request = {
    ...first,
    headers: first.headers.map(([name, value]): [string, string] => [name.toLowerCase(), value]),
  };
  try {
    for (let hop = 0; hop <= LIMITS.redirects; hop++) {
      const url = URL.parse(request.url);
      if (!url) throw new Refused("invalid_input", "fetch needs an absolute URL.");
      const response = await send(request, url, egress, scrubber);
      const location =
        REDIRECTS.has(response.status) && request.redirect !== "manual" && response.headers.get("location");
      if (!location) return toReply(response, url, hop > 0, scrubber);
      await response.body?.cancel();
      const next = request.redirect !== "error" && URL.parse(location, url.href);
      if (!next) throw new Refused("fetch_failed", `${url.host} answered with a redirect that cannot be followed.`);
      request = afterRedirect(request, response.status, url, next, egress.secrets);
    }
    throw new Refused("limit_exceeded", `The request was redirected more than ${LIMITS.redirects} times.`);
  } catch (error) {
    if (error instanceof Error) error.message = scrubber.text(error.message);
    throw error;
  }
}
