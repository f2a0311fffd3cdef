// Browser Rendering's HTTP API on loopback, over a real Chromium. It keeps the documented rules for guardrails:
// https://developers.cloudflare.com/browser-run/features/guardrails/
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { json } from "node:stream/consumers";
import { killGroup, spawnOwned } from "../../src/serve/child.ts";
import { scratchFolder } from "./server.ts";

const BLOCKED = { "cf-mitigated": "guardrails", "cf-brapi-guardrails-reason": "not-in-allowlist" };

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

function selfSigned() {
  const args = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout -".split(" ");
  const pem = execFileSync("openssl", args, { stdio: "pipe" });
  return { key: pem, cert: pem };
}

/** Every name leads to `webPort` on loopback. */
async function startChromium(program, profile, webPort) {
  const flags = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--ignore-certificate-errors",
    "--remote-debugging-port=0",
    `--host-resolver-rules=MAP * 127.0.0.1:${webPort}`,
    `--user-data-dir=${profile}`,
  ];
  const child = spawnOwned(program, flags, { stdio: ["ignore", "ignore", "pipe"] }, profile);
  const { promise, resolve, reject } = Promise.withResolvers<URL>();
  let log = "";
  child.once("exit", () => reject(new Error(log)));
  child.stderr.on("data", (chunk) => {
    const [, url] = /listening on (\S+)\n/.exec((log += chunk)) ?? [];
    if (url) resolve(new URL(url));
  });
  return { child, devtools: await promise };
}

const isValid = ({ allowedDomains } = {} as any) =>
  Array.isArray(allowedDomains) &&
  allowedDomains.length <= 50 &&
  allowedDomains.every((pattern) => /^[\w.-]*\*?[\w.-]*$/.test(pattern));

/** `site` answers for every host that the guardrails let through. They are those of the latest session. */
export async function startBrowserRendering(program, site: http.RequestListener) {
  const sessions = new Map<string, string>();
  /** Each with its connection to Chromium. */
  const sockets = new Map<net.Socket, net.Socket>();
  const state = { allowedDomains: [] as string[], failWith: 0 };

  const web = https.createServer(selfSigned(), (request, response) => {
    const { hostname } = new URL(`https://${request.headers.host}`);
    const fits = (pattern) => (pattern.startsWith("*") ? hostname.endsWith(pattern.slice(1)) : hostname === pattern);
    if (state.allowedDomains.some(fits)) site(request, response);
    else response.writeHead(403, { ...BLOCKED, "content-type": "text/html" }).end("<title>Blocked</title>");
  });
  const profile = scratchFolder();
  const { child, devtools } = await startChromium(program, profile, await listen(web));
  const sessionOf = ({ url }) => /^\/v1\/devtools\/browser\/([\w-]+)$/.exec(url)?.[1];

  async function create(request, response) {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    if (request.method !== "POST" || pathname !== "/v1/devtools/browser") return response.writeHead(404).end();
    const { guardrails } = (await json(request)) as any;
    if (!isValid(guardrails) || Number(searchParams.get("keep_alive")) > 600_000) return response.writeHead(400).end();
    state.allowedDomains = guardrails.allowedDomains;
    const target = (await (await fetch(`http://${devtools.host}/json/new`, { method: "PUT" })).json()) as any;
    const sessionId = randomUUID();
    sessions.set(sessionId, target.id);
    response.end(JSON.stringify({ sessionId, targets: searchParams.has("targets") ? [target] : undefined }));
  }

  async function end(sessionId) {
    const targetId = sessions.get(sessionId);
    if (!sessions.delete(sessionId)) return false;
    // The last session can end while Chromium is being stopped.
    await fetch(`http://${devtools.host}/json/close/${targetId}`).catch(() => undefined);
    return true;
  }

  const api = http.createServer(async (request, response) => {
    if (state.failWith) response.writeHead(state.failWith).end();
    else if (request.method === "DELETE") response.writeHead((await end(sessionOf(request))) ? 200 : 404).end();
    else await create(request, response);
  });
  api.on("upgrade", (request, socket: net.Socket) => {
    socket.on("error", () => socket.destroy());
    const status = state.failWith || (sessions.has(sessionOf(request)) ? 0 : 410);
    if (status) return void socket.end(`HTTP/1.1 ${status} No\r\nconnection: close\r\ncontent-length: 0\r\n\r\n`);
    const upstream = net.connect(Number(devtools.port), "127.0.0.1");
    const headers = Object.entries({ ...request.headers, host: devtools.host }).map((pair) => pair.join(": "));
    upstream.write([`GET ${devtools.pathname} HTTP/1.1`, ...headers, "", ""].join("\r\n"));
    socket.pipe(upstream).pipe(socket);
    sockets.set(socket, upstream);
    upstream.on("error", () => socket.destroy());
    socket.on("close", () => {
      sockets.delete(socket);
      upstream.destroy();
    });
  });

  /** Resolves once the Worker has closed its side of each. */
  const dropSockets = () =>
    Promise.all(
      [...sockets].map(([socket, upstream]) => {
        upstream.unpipe(socket);
        return once(socket.end(), "close");
      }),
    );

  return Object.assign(state, {
    url: `http://127.0.0.1:${await listen(api)}`,
    sessions,
    sockets,
    dropSockets,
    /** As when the sessions have been idle for too long. */
    async expire() {
      await dropSockets();
      await Promise.all([...sessions.keys()].map(end));
    },
    async dispose() {
      const exited = once(child, "exit");
      killGroup(child);
      await exited;
      for (const server of [api, web]) server.close().closeAllConnections();
      fs.rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
    },
  });
}
