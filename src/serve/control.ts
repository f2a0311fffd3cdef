// What the supervisor answers on its own socket: to the Worker, and to `whittle backup`.
import { execFile } from "node:child_process";
import type http from "node:http";
import type { BrowserService } from "./browser.ts";
import type { DataFolder } from "./data-folder.ts";
import { takeSnapshot } from "./snapshot.ts";
import type { Supervisor } from "./supervisor.ts";
import type { TraceRelay } from "./traces.ts";

export interface ControlDependencies {
  data: DataFolder;
  supervisor: Supervisor;
  browser?: BrowserService;
  traces?: TraceRelay;
}

/** Asked when it is first needed, since npm takes a while to start. Empty if there is no npm. */
function npmRegistry(): Promise<string> {
  return new Promise((resolve) =>
    execFile("npm", ["config", "get", "registry"], (_, printed) => resolve(printed.trim())),
  );
}

export function controlRoutes({ data, supervisor, browser, traces }: ControlDependencies): http.RequestListener {
  let registry: Promise<string> | undefined;
  return (request, response) => {
    const { url = "" } = request;
    try {
      if (url === "/registry") void (registry ??= npmRegistry()).then((address) => response.end(address));
      else if (url === "/v1/traces" && traces) void traces.answer(request, response);
      else if (url === "/disk") response.end(data.isFull ? "full" : "");
      else if (url === "/snapshot") response.end(supervisor.whileFrozen(() => takeSnapshot(data)));
      else if (url.startsWith("/sessions/")) {
        data.removeSession(url.slice("/sessions/".length));
        response.end();
      } else if (browser) void browser.answer(request, response);
      else response.end('{"gone":true}');
    } catch (error) {
      response.writeHead(500).end((error as Error).message);
    }
  };
}
