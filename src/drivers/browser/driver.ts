// `cdp.*`: a real browser, which reaches only the hosts of its run's grant.
import type * as z from "zod";
import { refusalOf, sharesHost } from "../../../capabilities/hosts.ts";
import { normalizePath } from "../../../capabilities/paths.ts";
import { CDP_METHODS } from "../../contract/connectors/cdp.ts";
import { checkMethod } from "../../contract/connectors/method.ts";
import { withNormalPaths } from "../../contract/connectors/state.ts";
import { WhittleError } from "../../contract/errors.ts";
import { parseInput } from "../../contract/parse.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import { hostsThatKnow, needlesOf, type SecretValues } from "../../credentials/secret.ts";
import type { Driver, PreparedEffect, RunView, Scope } from "../../kernel/effect.ts";
import type { Database } from "../../storage/database.ts";
import { Locks } from "../../storage/locks.ts";
import type { Workspace } from "../files/workspace.ts";
import { hostsOf } from "../permissions.ts";
import type { Browser, CommandReply } from "./browser.ts";
import { Page } from "./page.ts";

/**
 * What `cdp.send` may send. Each acts on the execution's own page. Left out: whatever reaches other targets or the
 * browser itself, reads or writes local files, or makes requests past the page's own network.
 */
const ALLOWED_COMMANDS = Object.entries({
  Page: "enable navigate reload stopLoading getFrameTree getLayoutMetrics getNavigationHistory navigateToHistoryEntry captureScreenshot printToPDF setDocumentContent",
  Runtime: "enable evaluate callFunctionOn awaitPromise getProperties releaseObject",
  DOM: "enable getDocument querySelector querySelectorAll describeNode resolveNode getAttributes getOuterHTML getBoxModel focus scrollIntoViewIfNeeded",
  Input: "dispatchKeyEvent dispatchMouseEvent dispatchTouchEvent insertText",
  Emulation:
    "setDeviceMetricsOverride clearDeviceMetricsOverride setEmulatedMedia setLocaleOverride setTimezoneOverride setUserAgentOverride",
  Network: "enable getCookies setCookie deleteCookies setExtraHTTPHeaders",
  Accessibility: "getFullAXTree",
}).flatMap(([domain, names]) => names.split(" ").map((name) => `${domain}.${name}`));

type Methods = typeof CDP_METHODS;

const ACTIONS: { [Name in keyof Methods]: (page: Page, args: z.output<Methods[Name]["input"]>) => Promise<unknown> } = {
  open: (page, { url }) => page.open(url),
  text: (page, { selector }) => page.text(selector),
  evaluate: (page, { expression }) => page.evaluate(expression),
  click: (page, { selector }) => page.click(selector),
  type: (page, { selector, text, submit }) => page.type(selector, text, submit),
  waitFor: (page, { selector, timeoutMs }) => page.waitFor(selector, timeoutMs),
  screenshot: (page, { fullPage }) => page.screenshot(fullPage),
  send: (page, { method, params }) => page.send(method, params),
};

/** A script's hosts are the policy's, so that is where the cure lies. */
const inPolicyTerms = (reason: string): string =>
  reason.replace(
    "to capabilities.net.",
    "to the policy's capabilities.net. The browser leaves out any host for which a `requests` rule asks or denies.",
  );

export class BrowserDriver implements Driver {
  /** An execution has one page, so its calls take turns. */
  readonly #turns = new Locks();

  constructor(
    private readonly db: Database,
    private readonly browser: Browser,
    private readonly workspace: Workspace,
    private readonly secrets: SecretValues,
    private readonly ownPort?: number,
  ) {}

  prepare(name: string, given: unknown, run: RunView): PreparedEffect {
    const method = checkMethod("cdp", CDP_METHODS, name);
    const call = `cdp.${method}`;
    const args = parseInput(CDP_METHODS[method].input, given, `${call}: `);
    return {
      class: "external",
      subject: { call, rules: method === "screenshot" ? [call, "state.write"] : [call], args: withNormalPaths(args) },
      standIn: () => (method === "text" ? "" : {}),
      opening: {
        type: "capability.used",
        data: { capability: "cdp", method, host: this.#hostOpened(method, args, run) },
        payload: { args },
      },
      closing: ({ ok }) =>
        ok && "path" in args
          ? { type: "capability.used", data: { capability: "state", method, written: [normalizePath(args.path)] } }
          : undefined,
      perform: async (scope) => {
        const page = new Page((command, params = {}) => this.#send(run, scope, command, params));
        const value = await this.#turns.with(run.executionId ?? "", () => ACTIONS[method](page, args as never));
        if (!(value instanceof Uint8Array && "path" in args)) return { value };
        return this.workspace.stage(run, async (overlay) => {
          await overlay.writeFileBytes(args.path, value);
          return { path: normalizePath(args.path), size: value.length };
        });
      },
    };
  }

  release(executionId: string): Promise<void> {
    return this.#turns.with(executionId, async () => {
      const handle = this.#takeHandle(executionId);
      if (handle) await this.browser.close(handle);
    });
  }

  /** For the audit log. A host that the grant refuses is never contacted. */
  #hostOpened(method: keyof Methods, args: object, { grant }: RunView): string | undefined {
    const sent = args as { url?: unknown; method?: string; params?: { url?: unknown } };
    const target = method === "open" ? sent.url : sent.method === "Page.navigate" && sent.params?.url;
    const url = typeof target === "string" && URL.parse(target);
    return url && !refusalOf(hostsOf(grant.permissions()), url, { ownPort: this.ownPort }) ? url.host : undefined;
  }

  #takeHandle(executionId: string): string | undefined {
    return this.db.value("DELETE FROM pages WHERE execution_id = ? RETURNING handle", executionId);
  }

  #refusal(method: string, params: { url?: unknown }, hosts: string[]): string | undefined {
    if (!ALLOWED_COMMANDS.includes(method))
      return `cdp.send does not allow ${method.slice(0, 100)}. It allows: ${ALLOWED_COMMANDS.join(", ")}.`;
    if (method !== "Page.navigate" || params.url === "about:blank") return undefined;
    const url = typeof params.url === "string" && URL.parse(params.url);
    return url
      ? refusalOf(hosts, url, { ownPort: this.ownPort })
      : "The page opens absolute URLs only, such as https://example.com/.";
  }

  /** A page of a secret's host may show it, as a response may. */
  #scrubbed(reply: CommandReply, hosts: string[]): CommandReply {
    const mayBeOpen = (host: string): boolean => hosts.some((other) => sharesHost(host, other));
    const scrubber = new Scrubber(
      this.secrets
        .opened()
        .filter((secret) => hostsThatKnow(secret).some(mayBeOpen))
        .flatMap(needlesOf),
    );
    return scrubber.isEmpty ? reply : (JSON.parse(scrubber.json(JSON.stringify(reply))) as CommandReply);
  }

  /** One method sends many commands, with waits between them, so each is checked. */
  async #send<Result>(
    { grant, executionId = "" }: RunView,
    scope: Scope,
    method: string,
    params: object,
  ): Promise<Result> {
    const { db, browser } = this;
    scope.check();
    const hosts = hostsOf(grant.permissions());
    const refusal = this.#refusal(method, params, hosts);
    if (refusal) throw new WhittleError("denied", inPolicyTerms(refusal));

    let handle = db.value<string>("SELECT handle FROM pages WHERE execution_id = ?", executionId);
    if (!handle) {
      handle = await browser.open(hosts);
      db.run("INSERT INTO pages VALUES (?, ?)", executionId, handle);
      scope.check();
    }
    const reply = await browser.send(handle, { method, params, hosts });
    const {
      result,
      error,
      refusals = [],
      gone,
    } = method === "Page.captureScreenshot" ? reply : this.#scrubbed(reply, hosts);
    const stoppedPage = (result as { errorText?: string } | undefined)?.errorText ? refusals.shift() : undefined;
    for (const reason of refusals) scope.reportRefusal(inPolicyTerms(reason));
    if (stoppedPage) throw new WhittleError("denied", inPolicyTerms(stoppedPage));
    if (gone) {
      this.#takeHandle(executionId);
      throw new WhittleError(
        "browser_failed",
        `${error ?? "The browser was restarted"}, and this execution's page is gone. Open it again.`,
      );
    }
    if (error) throw new WhittleError("browser_failed", `${method}: ${error}`);
    return result as Result;
  }
}
