// A guest's `fetch`. Each hop of a redirect is an effect of its own, so it is checked and logged like the first.
import * as z from "zod";
import type { Permission } from "../../../capabilities/compare.ts";
import { isLoopback, refusalOf } from "../../../capabilities/hosts.ts";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import type { FetchRequest } from "../../../runtime/guest/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import { parseInput } from "../../contract/parse.ts";
import {
  needlesFor,
  reveal,
  secretRefusal,
  secretsNamedIn,
  type SecretValues,
} from "../../credentials/placeholders.ts";
import { type Needle, Scrubber } from "../../credentials/scrubber.ts";
import type { Driver, Performed, PreparedEffect, RunView, Scope } from "../../kernel/effect.ts";
import { hostsOf, unlessHeld } from "../declared.ts";
import { afterRedirect, DROPPED_HEADERS, REDIRECTS, toReply, watched } from "./http.ts";

export interface Network {
  /** On one machine the global `fetch` reaches public addresses only, whatever a name resolves to. This reaches the rest. */
  local?: Fetcher;
  ownPort?: number;
}

const Args = z.object({
  id: z.number(),
  url: z.string().max(32_768),
  method: z.string().regex(/^(?!CONNECT$)[A-Za-z-]{1,20}$/i),
  headers: z.array(z.tuple([z.string().max(200).toLowerCase(), z.string().max(32_768)])).max(200),
  body: z
    .instanceof(ArrayBuffer)
    .refine(({ byteLength }) => byteLength <= LIMITS.requestBytes, `at most ${formatBytes(LIMITS.requestBytes)}`)
    .nullable(),
  redirect: z.string(),
});

/** A request, after this many redirects. It is a class so that no guest can send one, and choose what is scrubbed. */
class Hop {
  constructor(
    readonly request: FetchRequest,
    readonly redirects = 0,
    /** What the hosts before it may say back, and so may have put in its URL. */
    readonly needles: Needle[] = [],
    /** Whether its answer is that of a request that must not happen twice: itself, or one that was redirected to it. */
    readonly answersChange = !isRepeatable(request),
  ) {}
}

/** What is kept of one run's requests. */
interface Traffic {
  /** Since its code last started. */
  sent: number;
  restarts: number;
  aborters: Map<unknown, AbortController>;
}

/** Why the requests of a run that has ended are aborted. An answer that no one wanted to read was not lost. */
const UNREAD = new Error("The call has ended.");

const isRepeatable = ({ method }: FetchRequest): boolean => /^(GET|HEAD|OPTIONS)$/i.test(method);

export class FetchDriver implements Driver {
  readonly capability = "net";
  readonly #traffic = new WeakMap<RunView, Traffic>();

  constructor(
    private readonly network: Network,
    private readonly secrets: SecretValues,
  ) {}

  prepare(method: string, args: unknown, run: RunView): PreparedEffect {
    const traffic = this.#trafficOf(run);
    if (method === "abort")
      return { class: "read", perform: async () => ({ value: traffic.aborters.get(args)?.abort() }) };
    const hop = args instanceof Hop ? args : new Hop(parseInput(Args, args, "fetch: "));
    const { request } = hop;
    const url = URL.parse(request.url);
    if (!url) throw new WhittleError("invalid_input", "fetch needs an absolute URL.");
    if (traffic.sent >= LIMITS.fetches)
      throw new WhittleError("limit_exceeded", `One call makes at most ${LIMITS.fetches} requests.`);
    const named = [...new Set(request.headers.flatMap(([, value]) => secretsNamedIn(value)))];
    const needles = [...hop.needles, ...needlesFor(this.secrets.opened(), url)];
    const scrubber = new Scrubber(needles);
    // A query often holds credentials of its own, so it stays out of the record.
    const recorded = scrubber.text(url.origin + url.pathname).slice(0, 1000);
    return {
      class: "external",
      isRepeatable: isRepeatable(request),
      refusal: (permissions) => {
        const reason = this.#refusal(request, url, named, permissions);
        return reason && scrubber.text(reason);
      },
      opening: {
        type: "capability.used",
        data: { capability: "net", method: request.method, url: recorded, secrets: named },
      },
      perform: (scope) =>
        this.#send(new Hop(request, hop.redirects, needles, hop.answersChange), url, scrubber, traffic, scope),
    };
  }

  #trafficOf(run: RunView): Traffic {
    const known = this.#traffic.get(run);
    if (known && known.restarts !== run.restarts) Object.assign(known, { sent: 0, restarts: run.restarts });
    if (known) return known;
    const traffic: Traffic = { sent: 0, restarts: run.restarts, aborters: new Map() };
    this.#traffic.set(run, traffic);
    run.ended.addEventListener("abort", () => traffic.aborters.forEach((aborter) => aborter.abort(UNREAD)));
    return traffic;
  }

  #refusal(request: FetchRequest, url: URL, named: string[], permissions: readonly Permission[]): string | undefined {
    const isSocket = request.headers.some(([name]) => name === "upgrade");
    return [
      refusalOf(hostsOf(permissions), url, this.network.ownPort),
      isSocket ? "Sockets are not available. Use plain requests." : undefined,
      ...named.map((target) => unlessHeld(permissions, { kind: "secrets", target }, `secrets: ["${target}"]`)),
      ...named.map((name) => secretRefusal(this.secrets.opened(), name, url)),
    ].find(Boolean);
  }

  async #send(
    { request, redirects, needles: before, answersChange }: Hop,
    url: URL,
    known: Scrubber,
    traffic: Traffic,
    scope: Scope,
  ): Promise<Performed> {
    const secrets = this.secrets.opened();
    const revealed = request.headers
      .filter(([name]) => !DROPPED_HEADERS.has(name))
      .map(([name, value]) => ({ name, ...reveal(value, secrets) }));
    const needles = [...before, ...revealed.flatMap(({ needle }) => needle ?? [])];
    const scrubber = needles.length > before.length ? new Scrubber(needles) : known;
    const failed = (message: string): WhittleError => new WhittleError("fetch_failed", scrubber.text(message));

    const aborter = traffic.aborters.get(request.id) ?? new AbortController();
    traffic.aborters.set(request.id, aborter);
    traffic.sent++;
    url.hostname = url.hostname.replace(/\.$/, "");
    const headers = revealed.map(({ name, value }): [string, string] => [name, value]);
    const init = {
      method: request.method,
      headers,
      body: request.body,
      redirect: "manual",
      signal: aborter.signal,
    } as const;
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
      throw failed(
        `Could not reach ${url.host}: ${reason}${mayHaveArrived ? " The request may or may not have arrived." : ""}`,
      );
    }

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
      return { value: reply };
    }
    await response.body?.cancel();
    const to = request.redirect !== "error" && URL.parse(location, url.href);
    if (!to) throw failed(`${url.host} answered with a redirect that cannot be followed.`);
    if (redirects === LIMITS.redirects)
      throw new WhittleError("limit_exceeded", `The request was redirected more than ${LIMITS.redirects} times.`);
    const next = afterRedirect(request, response.status, url, to, secrets);
    return { next: { name: "fetch", args: new Hop(next, redirects + 1, needles, answersChange) } };
  }
}
