// A guest's `fetch`. Each hop of a redirect is an effect of its own, so it is checked and logged like the first.
import type { Permission } from "../../../capabilities/compare.ts";
import { refusalOf } from "../../../capabilities/hosts.ts";
import { LIMITS } from "../../../capabilities/limits.ts";
import { type Reading, readRequest } from "../../../capabilities/request.ts";
import type { FetchReply } from "../../../runtime/guest/protocol.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Credentials } from "../../credentials/authorize.ts";
import { namesOf, secretRefusal, type SecretUse, usesIn } from "../../credentials/placeholders.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import { needlesFor } from "../../credentials/secret.ts";
import type { Driver, PreparedEffect, RunView } from "../../kernel/effect.ts";
import { hostsOf, unlessHeld } from "../permissions.ts";
import { afterRedirect, REDIRECTS } from "./http.ts";
import { asSent, isQuery, type OutgoingRequest, parseRequest, shownRequest } from "./request.ts";
import { Hop, isRepeatable, type Network, Sender, type Traffic, UNREAD } from "./send.ts";

const BODILESS = new Set([204, 205, 304]);

function emptyReply({ href }: URL): FetchReply {
  return { status: 200, statusText: "OK", headers: [], url: href, redirected: false, body: null, isStandIn: true };
}

export class FetchDriver implements Driver {
  readonly capability = "net";
  readonly #traffic = new WeakMap<RunView, Traffic>();
  readonly #sender: Sender;

  constructor(
    private readonly network: Network,
    private readonly credentials: Credentials,
  ) {
    this.#sender = new Sender(network, credentials);
  }

  prepare(method: string, args: unknown, run: RunView): PreparedEffect {
    const traffic = this.#trafficOf(run);
    if (method === "abort")
      return { class: "read", perform: async () => ({ value: traffic.aborters.get(args)?.abort() }) };
    const request = args instanceof Hop ? args.request : parseRequest(args);
    const hop = args instanceof Hop ? args : new Hop(request, 0, [], !isRepeatable(request, run));
    const { url } = request;
    const isDurable = run.isDurable || run.grant.standsForDurable;
    const most = isDurable ? LIMITS.durableFetches : LIMITS.fetches;
    if (traffic.sent >= most) {
      const cure = isDurable
        ? " between two pauses. Call ctx.sleep between batches."
        : ". For more, tag the tool @durable.";
      throw new WhittleError("limit_exceeded", `One call makes at most ${most} requests${cure}`);
    }
    const { secrets } = this.credentials;
    const uses = usesIn(request, secrets);
    const named = namesOf(uses);
    if (run.grant.scratch) return this.#forExample(hop, named, run, traffic);
    const needles = [...hop.needles, ...needlesFor(secrets, url)];
    const scrubber = new Scrubber(needles);
    // A query often holds credentials of its own, so it stays out of the record.
    const address = scrubber.text(url.origin + url.pathname);
    const { extension, digest } = run.grant;
    let reading: Reading | undefined;
    // A redirect's URL is its host's, which may have put a secret in it.
    const readable = (): URL => (hop.redirects > 0 && URL.parse(scrubber.text(url.href))) || url;
    const read = (): Reading => (reading ??= readRequest({ ...request, url: readable() }));
    const label = `${request.method} ${address}`;
    return {
      class: "external",
      isRepeatable: isRepeatable(request, run),
      isQuery: !!run.preview && isQuery(request),
      subject: {
        call: "fetch",
        rules: [],
        extension,
        digest,
        request: { url, label, secrets: named, read, isRedirected: hop.redirects > 0 },
      },
      shown: () => shownRequest(request),
      standIn: () => emptyReply(url),
      refusal: (permissions) => {
        const reason = this.#refusal(request, uses, permissions);
        return reason && scrubber.text(reason);
      },
      opening: {
        type: "capability.used",
        data: { capability: "net", method: request.method, url: address.slice(0, 1000), secrets: named },
      },
      perform: (scope) =>
        this.#sender.send(new Hop(request, hop.redirects, needles, hop.answersChange), uses, traffic, scope),
    };
  }

  /** Nothing is sent, and no secret is read or need be set. */
  #forExample({ request, redirects }: Hop, named: string[], { grant }: RunView, traffic: Traffic): PreparedEffect {
    const { method, url } = request;
    return {
      class: "read",
      refusal: (permissions) => this.#undeclared(request, named, permissions),
      perform: async () => {
        const { status, headers, text } = grant.answers!.answer(method, url);
        const hasBody = method !== "HEAD" && !BODILESS.has(status);
        traffic.sent++;
        const response = new Response(hasBody ? text : null, { status, headers });
        const location = REDIRECTS.has(status) && request.redirect === "follow" && response.headers.get("location");
        const to = location && redirects < LIMITS.redirects && URL.parse(location, url.href);
        if (to) {
          const next = afterRedirect(request, status, asSent(to), () => false);
          return { next: { name: "fetch", args: new Hop(next, redirects + 1, [], false) } };
        }
        const { body } = response;
        const statusText = (await import("node:http")).STATUS_CODES[status] ?? "";
        return { value: { status, statusText, headers, url: url.href, redirected: redirects > 0, body } };
      },
    };
  }

  #trafficOf(run: RunView): Traffic {
    const known = this.#traffic.get(run);
    if (known) {
      if (known.restarts !== run.restarts) known.sent = 0;
      known.restarts = run.restarts;
      return known;
    }
    const traffic: Traffic = { isWhole: run.isDurable, sent: 0, held: 0, restarts: run.restarts, aborters: new Map() };
    this.#traffic.set(run, traffic);
    run.ended.addEventListener("abort", () => traffic.aborters.forEach((aborter) => aborter.abort(UNREAD)));
    return traffic;
  }

  #refusal(request: OutgoingRequest, uses: SecretUse[], permissions: readonly Permission[]): string | undefined {
    const { secrets } = this.credentials;
    const ofSecrets = uses.map((use) => secretRefusal(secrets, use, request.url, this.network.privateHosts));
    return this.#undeclared(request, namesOf(uses), permissions) ?? ofSecrets.find(Boolean);
  }

  #undeclared(
    { url, headers }: OutgoingRequest,
    named: string[],
    permissions: readonly Permission[],
  ): string | undefined {
    return [
      refusalOf(hostsOf(permissions), url, this.network),
      Object.hasOwn(headers, "upgrade") ? "Sockets are not available. Use plain requests." : undefined,
      ...named.map((target) => unlessHeld(permissions, { kind: "secrets", target }, `secrets: ["${target}"]`)),
    ].find(Boolean);
  }
}
