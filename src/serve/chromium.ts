// One headless Chromium, spoken to over a pipe. It has no debugging port, so nothing else can reach it.
import type { ChildProcess } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import type { Readable, Writable } from "node:stream";
import { killGroup, spawnOwned } from "./child.ts";
import { Problem } from "./problem.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
const COMMAND_MS = 30_000;

const FLAGS = [
  "--headless",
  "--remote-debugging-pipe",
  "--disable-gpu",
  "--no-first-run",
  "--no-startup-window",
  "--mute-audio",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-extensions",
  "--disable-dev-shm-usage",
  // Nothing may go round a context's proxy: no QUIC, no WebRTC over UDP, and no name look-ups of its own.
  "--disable-quic",
  "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
  "--webrtc-ip-handling-policy=disable_non_proxied_udp",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

function isProgram(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The browser that `setting` (WHITTLE_BROWSER) names, or else the one on the PATH. "none" turns it off. */
export function findBrowser(setting: string | undefined): string | undefined {
  if (setting === "none") return undefined;
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const onPath = (name: string): string[] => folders.map((folder) => path.join(folder, name));
  const found = (setting ? [path.resolve(setting), ...onPath(setting)] : [...NAMES.flatMap(onPath), MAC_CHROME]).find(
    isProgram,
  );
  if (setting && !found)
    console.error(`whittle: WHITTLE_BROWSER is ${setting}, which is not a program, so there is no cdp connector.`);
  return found;
}

export class Chromium {
  readonly ended: Promise<void>;
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, { resolve: (result: unknown) => void; reject: (error: Error) => void }>();
  #lastId = 0;

  constructor(program: string, profile: string) {
    // Chromium refuses to start as root with its own sandbox on.
    const flags = [...FLAGS, `--user-data-dir=${profile}`, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
    const { PATH, HOME, LANG } = process.env;
    const child = (this.#child = spawnOwned(
      program,
      flags,
      { env: { PATH, HOME, LANG, TZ: "UTC" }, stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"] },
      profile,
    ));
    let complaints = "";
    let pending: string[] = [];
    child.stderr?.on("data", (chunk) => (complaints = (complaints + String(chunk)).slice(-500)));
    child.stdio[3]?.on("error", () => undefined);
    (child.stdio[4] as Readable)
      .setEncoding("utf8")
      .on("error", () => undefined)
      .on("data", (chunk: string) => {
        const [head = "", ...rest] = chunk.split("\0");
        pending.push(head);
        for (const part of rest) {
          this.#receive(pending.join(""));
          pending = [part];
        }
      });
    this.ended = new Promise<void>((resolve) =>
      child.once("exit", () => resolve()).once("error", () => resolve()),
    ).then(() => {
      for (const { reject } of this.#waiting.values()) reject(new Problem(`The browser stopped. ${complaints}`));
    });
  }

  send<Result>(method: string, params: object = {}, sessionId?: string): Promise<Result> {
    const id = ++this.#lastId;
    let timer: NodeJS.Timeout;
    return new Promise<unknown>((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      timer = setTimeout(
        () => reject(new Problem(`The page did not answer within ${COMMAND_MS / 1000} s.`)),
        COMMAND_MS,
      );
      (this.#child.stdio[3] as Writable).write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    }).finally(() => {
      clearTimeout(timer);
      this.#waiting.delete(id);
    }) as Promise<Result>;
  }

  async kill(): Promise<void> {
    killGroup(this.#child);
    await this.ended;
  }

  #receive(text: string): void {
    const {
      id = 0,
      result,
      error,
      method,
      sessionId,
    } = JSON.parse(text) as {
      id?: number;
      result?: unknown;
      error?: { message: string };
      method?: string;
      sessionId?: string;
    };
    // Nobody is there to answer a dialog, and the page would wait for ever.
    if (method === "Page.javascriptDialogOpening")
      this.send("Page.handleJavaScriptDialog", { accept: true }, sessionId).catch(() => undefined);
    if (error) this.#waiting.get(id)?.reject(new Problem(error.message));
    else this.#waiting.get(id)?.resolve(result);
  }
}
