// The supervisor's side of `cdp.*`: a page for each execution, in a context with a proxy of its own. Pages outlive a
// restart of workerd. Chromium starts on first use, and stops when it has had no page for a while.
import { randomUUID } from "node:crypto";
import type http from "node:http";
import { json } from "node:stream/consumers";
import { LIMITS } from "../../capabilities/limits.ts";
import { BrowserProxy } from "./browser-proxy.ts";
import { Chromium } from "./chromium.ts";

const IDLE_MS = 60_000;

interface Context {
  chromium: Chromium;
  proxy: BrowserProxy;
  browserContextId?: string;
  sessionId?: string;
}

interface Request {
  handle: string;
  hosts: string[];
  method: string;
  params: object;
}

export class BrowserService {
  readonly #contexts = new Map<string, Context>();
  #chromium: Chromium | undefined;
  #idle: NodeJS.Timeout | undefined;

  constructor(
    private readonly program: string,
    private readonly profile: string,
    private readonly ownPort: number,
  ) {}

  async answer(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const act = async (): Promise<object> => {
      const body = (await json(request)) as Request;
      if (request.url?.endsWith("/open")) return { result: await this.#open(body.hosts) };
      if (request.url?.endsWith("/send")) return this.#send(body);
      await this.#close(body.handle);
      return {};
    };
    response.end(JSON.stringify(await act().catch(({ message }: Error) => ({ error: message }))));
  }

  async stop(): Promise<void> {
    await this.#chromium?.kill();
  }

  #start(): Chromium {
    const chromium = new Chromium(this.program, this.profile);
    void chromium.ended.then(() => {
      this.#chromium = undefined;
      for (const { proxy } of this.#contexts.values()) proxy.close();
      this.#contexts.clear();
    });
    return chromium;
  }

  async #open(hosts: string[]): Promise<string> {
    if (this.#contexts.size >= LIMITS.browserContexts)
      throw new Error(`${LIMITS.browserContexts} executions already have a page open. Decide or cancel some.`);
    clearTimeout(this.#idle);
    const chromium = (this.#chromium ??= this.#start());
    const handle = randomUUID();
    const context: Context = { chromium, proxy: new BrowserProxy(hosts, this.ownPort) };
    this.#contexts.set(handle, context);
    try {
      const proxied = { proxyServer: `127.0.0.1:${await context.proxy.listen()}`, proxyBypassList: "<-loopback>" };
      const { browserContextId } = Object.assign(
        context,
        await chromium.send<object>("Target.createBrowserContext", proxied),
      );
      await chromium.send("Browser.setDownloadBehavior", { behavior: "deny", browserContextId });
      const target = await chromium.send<object>("Target.createTarget", {
        url: "about:blank",
        browserContextId,
        width: 1280,
        height: 800,
        newWindow: true,
      });
      Object.assign(context, await chromium.send<object>("Target.attachToTarget", { ...target, flatten: true }));
      await chromium.send("Page.enable", {}, context.sessionId);
      return handle;
    } catch (error) {
      await this.#close(handle).catch(() => undefined);
      throw error;
    }
  }

  async #send({ handle, hosts, method, params }: Request): Promise<object> {
    const context = this.#contexts.get(handle);
    if (!context) return { gone: true };
    const { chromium, proxy, sessionId } = context;
    proxy.hosts = hosts;
    const reply = await chromium.send(method, params, sessionId).then(
      (result) => ({ result }),
      ({ message }: Error) => ({ error: message }),
    );
    const refusals = [...proxy.refusals];
    proxy.refusals.clear();
    return { ...reply, refusals };
  }

  async #close(handle: string): Promise<void> {
    const context = this.#contexts.get(handle);
    if (!context) return;
    const { chromium, proxy, browserContextId } = context;
    this.#contexts.delete(handle);
    proxy.close();
    if (this.#contexts.size === 0) this.#idle = setTimeout(() => void chromium.kill(), IDLE_MS).unref();
    if (browserContextId) await chromium.send("Target.disposeBrowserContext", { browserContextId });
  }
}
