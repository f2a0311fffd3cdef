// The two places where a page can live. Each gives an execution one page, in a browser context of its own.
import { type BrowserBinding, connectBrowserSession, createBrowserSession, deleteBrowserSession } from "agents/browser";
import { WhittleError } from "../../contract/errors.ts";

export interface Command {
  method: string;
  params: object;
  /** The hosts that the page may reach from now on. */
  hosts: string[];
}

export interface CommandReply {
  result?: unknown;
  error?: string;
  /** Why each request that was stopped since the last command was stopped. */
  refusals?: string[];
  /** The page no longer exists. */
  gone?: true;
}

export interface Browser {
  /** Gives a handle that is good across restarts of the session. */
  open(hosts: string[]): Promise<string>;
  send(handle: string, command: Command): Promise<CommandReply>;
  close(handle: string): Promise<void>;
}

/** The Chromium that `whittle serve` runs (src/serve/browser.ts). */
export function localBrowser(supervisor: Fetcher): Browser {
  const ask = async (action: string, body: object): Promise<CommandReply> =>
    (
      await supervisor.fetch(`http://supervisor/browser/${action}`, { method: "POST", body: JSON.stringify(body) })
    ).json();
  return {
    async open(hosts): Promise<string> {
      const { result, error } = await ask("open", { hosts });
      if (error) throw new WhittleError("browser_failed", error);
      return result as string;
    },
    send: (handle, command) => ask("send", { handle, ...command }),
    close: async (handle) => void (await ask("close", { handle })),
  };
}

/** The longest that Browser Rendering keeps an idle session. */
const KEEP_ALIVE_MS = 600_000;

/** Cloudflare's Browser Rendering: a session for each execution, fenced by guardrails that are fixed when it starts. */
export function renderingBrowser(binding: BrowserBinding): Browser {
  type Connection = Awaited<ReturnType<typeof connectBrowserSession>>;
  const attached = new Map<string, Promise<{ connection: Connection; sessionId: string }>>();
  const attach = async (handle: string): Promise<{ connection: Connection; sessionId: string }> => {
    const [browserSession = "", targetId = ""] = handle.split(" ");
    const connection = await connectBrowserSession(binding, browserSession);
    return { connection, sessionId: await connection.attachToTarget(targetId) };
  };
  return {
    async open(hosts): Promise<string> {
      const guardrails = { allowedDomains: hosts.filter((host) => !host.includes(":")) };
      const { sessionId, targets } = await createBrowserSession(binding, {
        keepAliveMs: KEEP_ALIVE_MS,
        includeTargets: true,
        guardrails,
      });
      return `${sessionId} ${targets?.find(({ type }) => type === "page")?.id}`;
    },
    async send(handle, { method, params }): Promise<CommandReply> {
      if (!attached.has(handle)) attached.set(handle, attach(handle));
      const page = await attached.get(handle)?.catch(() => void attached.delete(handle));
      if (!page) return { gone: true };
      return page.connection.send(method, params, { sessionId: page.sessionId }).then(
        (result: unknown) => ({ result }),
        ({ message }: Error) => ({ error: message }),
      );
    },
    async close(handle): Promise<void> {
      attached.delete(handle);
      await deleteBrowserSession(binding, handle.split(" ")[0]!);
    },
  };
}
