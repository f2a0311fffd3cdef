// Sends one hop of a request that has passed the checks, and makes of its response what the guest is given.
import { isLoopback, isOpenedPrivateHost, type NetworkRules } from "../../../capabilities/hosts.ts";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import type { HttpRequest } from "../../../capabilities/request.ts";
import { wholeBody } from "../../../runtime/guest/codec.ts";
import type { FetchReply, WholeReply } from "../../../runtime/guest/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { type Credentials, sendWithSecrets } from "../../credentials/authorize.ts";
import { placeholdersIn, secretRefusal, type SecretUse, usesInHead } from "../../credentials/placeholders.ts";
import { type Needle, Scrubber } from "../../credentials/scrubber.ts";
import { needlesFor } from "../../credentials/secret.ts";
import type { Performed, RunView, Scope } from "../../kernel/effect.ts";
import { afterRedirect, readWhole, REDIRECTS, toReply, watched } from "./http.ts";
import { asSent, isQuery, keptUrl, type OutgoingRequest } from "./request.ts";

export interface Network extends NetworkRules {
  /** On one machine the global `fetch` reaches public addresses only, whatever a name resolves to. These reach the rest. */
  local?: Fetcher;
  private?: Fetcher;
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
    private readonly credentials: Credentials,
  ) {}

  async send(hop: Hop, uses: SecretUse[], traffic: Traffic, scope: Scope): Promise<Performed> {
    const { request, redirects, answersChange } = hop;
    const { url } = request;
    const { secrets } = this.credentials;
    const aborter = traffic.aborters.get(request.id) ?? new AbortController();
    traffic.aborters.set(request.id, aborter);
    traffic.sent++;

    const known = new Map(hop.needles.map((needle) => [needle.value, needle]));
    // A token may have been issued since the request was checked, or while it was out.
    const learn = (made: Needle[] = []): Needle[] => {
      for (const needle of [...made, ...needlesFor(secrets, url)]) known.set(needle.value, needle);
      return [...known.values()];
    };
    const response = await sendWithSecrets(request, uses, this.credentials, {
      check: () => scope.check(),
      send: (sent, made) => this.#transmit(sent, hop, learn(made), aborter.signal, scope),
    });
    const needles = learn();
    const scrubber = new Scrubber(needles);
    const failed = (message: string): WhittleError => new WhittleError("fetch_failed", scrubber.text(message));

    const location =
      REDIRECTS.has(response.status) && request.redirect !== "manual" && response.headers.get("location");
    if (!location) {
      const reply = toReply(response, url, redirects > 0, scrubber);
      if (reply.body && answersChange)
        reply.body = watched(reply.body, aborter.signal, () => {
          if (aborter.signal.reason !== UNREAD) scope.reportImpact("unknown");
        });
      if (!traffic.isWhole) return { value: reply };
      return { value: await this.#whole(reply, traffic).finally(() => traffic.aborters.delete(request.id)) };
    }
    await response.body?.cancel();
    const to = request.redirect !== "error" && URL.parse(location, url.href);
    if (!to) throw failed(`${url.host} answered with a redirect that cannot be followed.`);
    if (redirects === LIMITS.redirects)
      throw new WhittleError("limit_exceeded", `The request was redirected more than ${LIMITS.redirects} times.`);
    const mayGo = (use: SecretUse): boolean => !secretRefusal(secrets, use, to, this.network.privateHosts);
    const next = afterRedirect(request, response.status, asSent(to), (name) => mayGo({ name, place: "header" }));
    if (!traffic.isWhole)
      return { next: { name: "fetch", args: new Hop(next, redirects + 1, needles, answersChange) } };
    // A durable call is given the next hop, to make it as an effect of its own. It has the body as it left, edited or not.
    const shown = URL.parse(scrubber.text(location), url.href);
    const isEchoed = [location, to.href].some((text) => scrubber.text(text) !== text);
    // A secret that may go there is put in again.
    const isRestorable =
      !!shown && placeholdersIn(shown.href).length > 0 && usesInHead({ url: shown, headers: {} }).every(mayGo);
    if (isEchoed && !(isRestorable && shown.origin === to.origin && scrubber.text(shown.href) === shown.href))
      throw failed(`${url.host} redirects to a URL that holds a secret, which a durable call cannot follow.`);
    const nextHop = {
      method: next.method,
      url: isEchoed ? asSent(shown!).href : to.href,
      headers: next.headers,
      body: next.body && wholeBody(next.body),
    };
    return { value: { status: response.status, next: nextHop } };
  }

  /** `sent` has the secrets in it, and the hop's request has their placeholders. */
  async #transmit(
    sent: HttpRequest,
    hop: Hop,
    needles: Needle[],
    signal: AbortSignal,
    scope: Scope,
  ): Promise<Response> {
    const { method, headers, body, url } = sent;
    const { network } = this;
    const scrubber = new Scrubber(needles);
    const answered = scope.reportRequest(method, keptUrl(scrubber.text(hop.request.url.href)));
    const init = { method, headers, body, redirect: "manual", signal } as const;
    const isOpened = isOpenedPrivateHost(network.privateHosts, url);
    const through = isLoopback(url) ? network.local : isOpened ? network.private : undefined;
    try {
      const response = await (through ? through.fetch(url, init) : fetch(url, init));
      answered(response.status);
      return response;
    } catch (error) {
      const { message } = error as Error;
      // The runtime words a refused connection just as a broken one, so only these are known not to have been sent.
      const mayHaveArrived =
        hop.answersChange && (hop.redirects > 0 || !(error instanceof TypeError || /TLS handshake|DNS/.test(message)));
      if (mayHaveArrived) scope.reportImpact("unknown");
      const unreached = `its name has no ${isOpened ? "" : "public "}address, or it does not answer.`;
      const reason = scrubber.text(message.startsWith("internal error") ? unreached : message);
      answered(signal.aborted ? "It was given up before an answer came." : reason);
      const doubt = mayHaveArrived ? " The request may or may not have arrived." : "";
      throw new WhittleError("fetch_failed", `Could not reach ${scrubber.text(url.host)}: ${reason}${doubt}`);
    }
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
