// Cloudflare's Browser Rendering: a session for each execution, fenced by guardrails.
import { BrowserRenderingError, CdpConnection, createBrowserSession, deleteBrowserSession } from "agents/browser";
import { coversHost } from "../../../capabilities/hosts.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Browser, Command, CommandReply } from "./browser.ts";
import { BlockedRequests, domainsFor, type NetworkEvent, whyBlocked } from "./guardrails.ts";

/** How long Browser Rendering is asked to keep an idle session. */
const KEEP_ALIVE_MS = 600_000;
const COMMAND_MS = 30_000;
const MAX_REFUSALS = 20;

/** A connection to one page. */
interface Attachment {
  send(method: string, params?: object): Promise<unknown>;
  blocked: BlockedRequests;
  close(): void;
}

/** A handle holds its guardrails too, since Cloudflare does not give them back. */
function parseHandle(handle: string): { session: string; target: string; domains: string[] } {
  const [session = "", target = "", ...domains] = handle.split(" ");
  return { session, target, domains };
}

function unavailable(error: unknown): WhittleError {
  const cause = error instanceof BrowserRenderingError ? `it answered ${error.status}` : (error as Error).message;
  return new WhittleError(
    "browser_failed",
    `Browser Rendering gave no page: ${cause}. Try again later. If it goes on, check the account's limits on browsers, and that the policy's capabilities.net has only host names.`,
  );
}

const isExpired = (error: unknown): boolean =>
  error instanceof BrowserRenderingError ? [404, 410].includes(error.status) : /No target with/.test(String(error));

export class RenderingBrowser implements Browser {
  /** By handle. The driver sends one command at a time for each. */
  readonly #attachments = new Map<string, Attachment>();

  constructor(private readonly binding: Fetcher) {}

  async open(hosts: string[]): Promise<string> {
    const domains = domainsFor(hosts);
    const { sessionId, targets } = await createBrowserSession(this.binding, {
      keepAliveMs: KEEP_ALIVE_MS,
      includeTargets: true,
      guardrails: { allowedDomains: domains },
    }).catch((error: unknown) => Promise.reject(unavailable(error)));
    const page = targets?.find(({ type }) => type === "page");
    if (page) return [sessionId, page.id, ...domains].join(" ");
    await deleteBrowserSession(this.binding, sessionId).catch(() => undefined);
    throw unavailable(new Error("its new session had none"));
  }

  async send(handle: string, command: Command): Promise<CommandReply> {
    const { hosts, method, params } = command;
    const { domains } = parseHandle(handle);
    const lost = domains.find((domain) => !hosts.some((host) => coversHost(host, domain)));
    if (lost) {
      await this.close(handle).catch((error: unknown) => Promise.reject(unavailable(error)));
      return { gone: true, error: `The policy no longer allows ${lost}, so the browser was closed` };
    }
    const reasonFor = (url: URL): string | undefined => whyBlocked(url, hosts, domains);
    const destination = method === "Page.navigate" && new URL((params as { url: string }).url);
    const refusal = destination && destination.protocol !== "about:" && reasonFor(destination);
    if (refusal) throw new WhittleError("denied", refusal);

    try {
      return await perform(this.#attachments.get(handle) ?? (await this.#attach(handle)), command, reasonFor);
    } catch (error) {
      if (!isExpired(error)) throw unavailable(error);
      await this.close(handle).catch(() => undefined);
      return { gone: true, error: "Browser Rendering ended the browser, as it does after ten minutes of idleness" };
    }
  }

  async close(handle: string): Promise<void> {
    this.#attachments.get(handle)?.close();
    await deleteBrowserSession(this.binding, parseHandle(handle).session);
  }

  /** The package's `connectBrowserSession` hides the socket, and with it the page's events. */
  async #attach(handle: string): Promise<Attachment> {
    const { session, target } = parseHandle(handle);
    const { webSocket, status } = await this.binding.fetch(`https://localhost/v1/devtools/browser/${session}`, {
      headers: { upgrade: "websocket" },
    });
    if (!webSocket) throw new BrowserRenderingError("It gave no WebSocket.", status);
    webSocket.accept();
    let sessionId: string | undefined;
    const connection = new CdpConnection(webSocket, {
      timeoutMs: COMMAND_MS,
      onClose: () => {
        if (this.#attachments.get(handle) === page) this.#attachments.delete(handle);
      },
    });
    const page: Attachment = {
      send: (method, params = {}) => connection.send(method, params, { sessionId }),
      blocked: new BlockedRequests(),
      close: () => connection.close(),
    };
    webSocket.addEventListener("message", ({ data }) => hear(page, data));
    try {
      sessionId = await connection.attachToTarget(target);
      await Promise.all([page.send("Page.enable"), page.send("Network.enable")]);
    } catch (error) {
      page.close();
      throw error;
    }
    this.#attachments.set(handle, page);
    return page;
  }
}

function hear(page: Attachment, message: unknown): void {
  // An answer to a command can be a large screenshot, which need not be parsed twice.
  if (typeof message !== "string" || message.startsWith('{"id"')) return;
  const { method = "", params } = JSON.parse(message) as { method?: string; params: NetworkEvent };
  if (method.startsWith("Network.")) page.blocked.hear(method, params);
  if (method === "Target.detachedFromTarget") page.close();
  // Nobody is there to answer a dialog, and the page would wait for ever.
  if (method === "Page.javascriptDialogOpening")
    page.send("Page.handleJavaScriptDialog", { accept: true }).catch(() => undefined);
}

/** Replies as the local browser does: a blocked navigation has an `errorText`, and its reason is the first refusal. */
async function perform(
  page: Attachment,
  { method, params }: Command,
  reasonFor: (url: URL) => string | undefined,
): Promise<CommandReply> {
  const reply = await page.send(method, params).then(
    (result): CommandReply => ({ result }),
    ({ message }: Error): CommandReply => ({ error: message }),
  );
  const navigation = method === "Page.navigate" ? (reply.result as { loaderId?: string } | undefined) : undefined;
  // A navigation's answer can come before the events of its response, and the next command's cannot.
  if (navigation) await page.send("Page.getFrameTree").catch(() => undefined);

  const refusals: string[] = [];
  for (const [requestId, url] of page.blocked.take()) {
    const reason = reasonFor(url);
    // With no reason, a site that is allowed has sent the mark itself.
    if (!reason) continue;
    if (requestId === navigation?.loaderId) {
      reply.result = { ...navigation, errorText: "net::ERR_BLOCKED_BY_CLIENT" };
      refusals.unshift(reason);
    } else refusals.push(reason);
  }
  return { ...reply, refusals: [...new Set(refusals)].slice(0, MAX_REFUSALS) };
}
