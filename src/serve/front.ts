// The port that clients connect to. It stays open while workerd is replaced: new requests wait here, and one that was
// cut short gets a proper error.
import http from "node:http";
import net from "node:net";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { ERROR_STATUS, type ErrorCode } from "../contract/errors.ts";
import { Problem } from "./problem.ts";
import type { Workerd } from "./workerd.ts";

const HOP_BY_HOP = ["connection", "keep-alive", "expect"];
const CUT_SHORT =
  "The server restarted during this request, so its outcome is unknown. If guest code caused that, the audit log names it. Try again.";

function refuse(response: http.ServerResponse, code: ErrorCode, message: string): void {
  if (response.headersSent) return void response.destroy();
  response.writeHead(ERROR_STATUS[code], {
    "content-type": "application/json",
    ...(code === "unavailable" && { "retry-after": "1" }),
  });
  response.end(JSON.stringify({ error: { code, message } }));
}

/** The whole body, so that workerd never answers in the middle of an upload. Undefined if no route takes that much. */
function collect(request: http.IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    if (Number(request.headers["content-length"]) > LIMITS.fileBytes) {
      size = Infinity;
      resolve(undefined);
    }
    request.on("data", (chunk: Buffer) =>
      (size += chunk.length) > LIMITS.fileBytes ? resolve(undefined) : chunks.push(chunk),
    );
    request.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

export class Front {
  readonly #server = http.createServer({ keepAliveTimeout: 65_000 }, (request, response) => {
    this.#forward(request, response).catch(() => response.destroy());
  });
  #current: Workerd | undefined;
  #waiting: (() => void)[] = [];
  /** Requests that workerd has and has not finished. Event streams are not counted: they resume by themselves. */
  #inFlight = 0;
  #lastRequestAt = 0;

  constructor(private readonly isDiskFull: () => boolean) {}

  async listen(port: number, host: string): Promise<number> {
    this.#server.on("upgrade", (request, socket, head) => void this.#tunnel(request, socket, head));
    await new Promise<void>((resolve, reject) => this.#server.once("error", reject).listen(port, host, resolve)).catch(
      ({ code, message }: NodeJS.ErrnoException) => {
        throw new Problem(
          code === "EADDRINUSE"
            ? `Port ${port} is already in use. Stop what is listening there, or choose another with --port.`
            : `Cannot listen on ${host}:${port}: ${message}`,
        );
      },
    );
    return (this.#server.address() as net.AddressInfo).port;
  }

  /** How long ago the last request ended, or 0 while there is one. */
  get quietMs(): number {
    return this.#inFlight > 0 ? 0 : performance.now() - this.#lastRequestAt;
  }

  /** With no workerd, requests wait. */
  sendTo(workerd: Workerd | undefined): void {
    this.#current = workerd;
    if (workerd) for (const resume of this.#waiting.splice(0)) resume();
  }

  async drained(patienceMs: number): Promise<boolean> {
    for (const end = Date.now() + patienceMs; this.#inFlight > 0 && Date.now() < end;) await sleep(5);
    return this.#inFlight === 0;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #target(): Promise<Workerd> {
    while (!this.#current) await new Promise<void>((resume) => this.#waiting.push(resume));
    return this.#current;
  }

  async #forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const body = await collect(request);
    if (!body)
      return refuse(
        response,
        "too_large",
        `The body is over the limit: ${formatBytes(LIMITS.fileBytes)} for a file, ${formatBytes(LIMITS.bodyBytes)} otherwise.`,
      );
    const headers = {
      ...request.headers,
      host: request.headers.host ?? "localhost",
      "content-length": String(body.length),
    } as http.IncomingHttpHeaders;
    for (const name of [...HOP_BY_HOP, "transfer-encoding"]) delete headers[name];
    // A read changes nothing, so one that a restart cut short is simply made again.
    for (let tries = request.method === "GET" ? 2 : 1; tries > 0; tries--) {
      const { socketPath, agent, ended } = await this.#target();
      if (await this.#relay({ socketPath, agent, method: request.method, path: request.url, headers }, body, response))
        return;
      await Promise.race([ended, sleep(1000)]);
      await sleep(0);
    }
    refuse(response, "unavailable", CUT_SHORT);
  }

  /** Whether workerd answered. */
  #relay(options: http.RequestOptions, body: Buffer, response: http.ServerResponse): Promise<boolean> {
    const upstream = http.request(options);
    this.#inFlight++;
    return new Promise<boolean>((resolve) => {
      upstream.on("error", () => resolve(false)).end(body);
      upstream.on("response", (answer) => {
        // When it cannot make a session's database, workerd does not tell the Worker why.
        if ((answer.statusCode === 500 || answer.statusCode === 503) && this.isDiskFull()) {
          answer.destroy();
          refuse(response, "storage_full", "The server's disk is full. Free some space.");
          return resolve(true);
        }
        for (const name of HOP_BY_HOP) delete answer.headers[name];
        response.writeHead(answer.statusCode ?? 502, answer.headers);
        answer.on("error", () => response.destroy()).on("close", () => resolve(true));
        // Work is not abandoned because its client left. Only its answer is.
        if (response.destroyed) answer.destroy();
        else answer.pipe(response.on("close", () => answer.complete || answer.destroy()));
        if (!answer.headers["content-type"]?.startsWith("text/event-stream")) return;
        response.flushHeaders();
        resolve(true);
      });
    }).finally(() => {
      this.#inFlight--;
      this.#lastRequestAt = performance.now();
    });
  }

  async #tunnel(request: http.IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on("error", () => socket.destroy());
    const upstream = net.connect((await this.#target()).socketPath);
    const lines = Object.entries(request.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    upstream.write(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    upstream.write(head);
    upstream.on("error", () => socket.destroy()).on("close", () => socket.end());
    socket
      .on("close", () => upstream.destroy())
      .pipe(upstream)
      .pipe(socket);
  }
}
