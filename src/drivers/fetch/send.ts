// Sends one hop of a request that has passed the checks, and makes of its response what the guest is given.
import { isLoopback } from "../../../capabilities/hosts.ts";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { wholeBody } from "../../../runtime/guest/codec.ts";
import type { FetchReply, WholeReply } from "../../../runtime/guest/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { reveal, type SecretValues } from "../../credentials/placeholders.ts";
import { type Needle, Scrubber } from "../../credentials/scrubber.ts";
import type { Performed, RunView, Scope } from "../../kernel/effect.ts";
import { afterRedirect, readWhole, REDIRECTS, toReply, watched } from "./http.ts";
import { asSent, isQuery, keptUrl, type OutgoingRequest } from "./request.ts";

export interface Network {
  /** On one machine the global `fetch` reaches public addresses only, whatever a name resolves to. This reaches the rest. */
  local?: Fetcher;
  ownPort?: number;
  /** The most that a durable call is given of one response. */
  wholeBytes: number;
}

/** A request, after this many redirects. It is a class so that no guest can send one, and choose what is scrubbed. */
export class Hop {
  constructor(
    readonly request: OutgoingRequest,
    readonly redirects: number,
    /** What the hosts before it may say back, and so may have put in its URL. */
    readonly needles: Needle[],
    /** Whether its answer is that of a request that must not happen twice: itself, or one that was redirected to it. */
    readonly answersChange: boolean,
  ) {}
}

/** What is kept of one run's requests. */
export interface Traffic {
  /** For a durable run, whose responses are read whole. `held` is the bytes of those that are being read. */
  isWhole: boolean;
  held: number;
  /** Since its code last started. */
  sent: number;
  restarts: number;
  aborters: Map<unknown, AbortController>;
}

/** Why the requests of a run that has ended are aborted. An answer that no one wanted to read was not lost. */
export const UNREAD = new Error("The call has ended.");

export function isRepeatable(request: OutgoingRequest, run: RunView): boolean {
  return isQuery(request) || (request.method === "OPTIONS" && !run.isDurable);
}

export class Sender {
  constructor(
    private readonly network: Network,
    private readonly secrets: SecretValues,
  ) {}

  async send(hop: Hop, known: Scrubber, traffic: Traffic, scope: Scope): Promise<Performed> {
    const { request, redirects, answersChange } = hop;
    const { url } = request;
    const secrets = this.secrets.opened();
    const revealed = Object.entries(request.headers).map(([name, value]) => ({ name, ...reveal(value, secrets) }));
    const needles = [...hop.needles, ...revealed.flatMap(({ needle }) => needle ?? [])];
    const scrubber = needles.length > hop.needles.length ? new Scrubber(needles) : known;
    const failed = (message: string): WhittleError => new WhittleError("fetch_failed", scrubber.text(message));

    const aborter = traffic.aborters.get(request.id) ?? new AbortController();
    traffic.aborters.set(request.id, aborter);
    traffic.sent++;
    const headers = revealed.map(({ name, value }): [string, string] => [name, value]);
    const { method, body } = request;
    const init = { method, headers, body, redirect: "manual", signal: aborter.signal } as const;
    const answered = scope.reportRequest(method, keptUrl(scrubber.text(url.href)));
    let response: Response;
    try {
      const { local } = this.network;
      response = await (local && isLoopback(url) ? local.fetch(url, init) : fetch(url, init));
    } catch (error) {
      const { message } = error as Error;
      // The runtime words a refused connection just as a broken one, so only these are known not to have been sent.
      const mayHaveArrived =
        answersChange && (redirects > 0 || !(error instanceof TypeError || /TLS handshake|DNS/.test(message)));
      if (mayHaveArrived) scope.reportImpact("unknown");
      const reason = message.startsWith("internal error")
        ? "its name has no public address, or it does not answer."
        : message;
      answered(aborter.signal.aborted ? "It was given up before an answer came." : scrubber.text(reason));
      throw failed(
        `Could not reach ${url.host}: ${reason}${mayHaveArrived ? " The request may or may not have arrived." : ""}`,
      );
    }

    answered(response.status);
    const location =
      REDIRECTS.has(response.status) && request.redirect !== "manual" && response.headers.get("location");
    if (!location) {
      const reply = toReply(response, url, redirects > 0, scrubber);
      if (reply.body && answersChange)
        reply.body = watched(
          reply.body,
          aborter.signal,
          () => aborter.signal.reason === UNREAD || scope.reportImpact("unknown"),
        );
      if (!traffic.isWhole) return { value: reply };
      return { value: await this.#whole(reply, traffic).finally(() => traffic.aborters.delete(request.id)) };
    }
    await response.body?.cancel();
    const to = request.redirect !== "error" && URL.parse(location, url.href);
    if (!to) throw failed(`${url.host} answered with a redirect that cannot be followed.`);
    if (redirects === LIMITS.redirects)
      throw new WhittleError("limit_exceeded", `The request was redirected more than ${LIMITS.redirects} times.`);
    const next = afterRedirect(request, response.status, asSent(to), secrets);
    if (!traffic.isWhole)
      return { next: { name: "fetch", args: new Hop(next, redirects + 1, needles, answersChange) } };
    // A durable call is given the next hop, to make it as an effect of its own. It has the body as it left, edited or not.
    if ([location, to.href].some((text) => scrubber.text(text) !== text))
      throw failed(`${url.host} redirects to a URL that holds a secret, which a durable call cannot follow.`);
    const nextHop = {
      method: next.method,
      url: to.href,
      headers: next.headers,
      body: next.body && wholeBody(next.body),
    };
    return { value: { status: response.status, next: nextHop } };
  }

  async #whole({ body, ...head }: FetchReply, traffic: Traffic): Promise<WholeReply> {
    const { wholeBytes } = this.network;
    let held = 0;
    const count = (bytes: number, total: number): void => {
      held += bytes;
      traffic.held += bytes;
      if (total <= wholeBytes && traffic.held <= 4 * wholeBytes) return;
      throw new WhittleError(
        "limit_exceeded",
        `A durable call reads a response whole: at most ${formatBytes(wholeBytes)} each, and ${formatBytes(4 * wholeBytes)} at once. Ask for less, with paging or a Range header.`,
      );
    };
    try {
      return { ...head, body: body && wholeBody(await readWhole(body, count)) };
    } catch (error) {
      if (error instanceof WhittleError) throw error;
      throw new WhittleError("fetch_failed", `The answer of ${new URL(head.url).host} broke off before its end.`);
    } finally {
      traffic.held -= held;
    }
  }
}
