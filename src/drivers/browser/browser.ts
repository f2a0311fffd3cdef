// The two places where a page can live. Each gives an execution one page, in a browser context of its own.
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
  /** The page no longer exists. `error` may say why. */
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

/** Cloudflare's Browser Rendering. Its client is loaded on first use, to keep the Worker's start short. */
export function renderingBrowser(binding: Fetcher): Browser {
  let loading: Promise<Browser> | undefined;
  const load = (): Promise<Browser> =>
    (loading ??= import("./rendering.ts").then(({ RenderingBrowser }) => new RenderingBrowser(binding)));
  return {
    open: async (hosts) => (await load()).open(hosts),
    send: async (handle, command) => (await load()).send(handle, command),
    close: async (handle) => (await load()).close(handle),
  };
}
