// Follows a page of the manual as a reader would, in one bash, against a real server.
//
// - A fenced block is saved as a file if the paragraph before it ends with the file's name: "Save this as `pay.ts`:".
// - In a `console` block, a line that starts with "$ " is run, with the next lines if it ends in a backslash. The lines up to
//   the next command are what it must print. A command that is shown to print nothing must also succeed.
// - In that output, white space, times and durations do not count, and "..." stands for anything. A short id such as apr_1a2b
//   stands for the real one that is first printed in its place, in later commands too.
// - Any other block is not run.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnv, scratchFolder } from "./server.ts";

/** What the pages call the server, the demo API and the session. */
export const SHOWN = { url: "http://127.0.0.1:8787", demoHost: "127.0.0.1:9000", session: "my-session" };

export type Step = { file: string; content: string } | { command: string; shown: string };

const BLOCK = /(?:`([\w./-]+\.\w+)`:\n\n)?^```(\w*)\n([^]*?)^```$/gm;
const SHORT_ID = /\b[a-z]{3,4}_[0-9a-f]{4}\b/g;
const VARYING = /(\.\.\.|\b[a-z]{3,4}_[0-9a-f]{4}\b|\d{4}-\d\d-\d\d(?:T[\d:.]+Z)?|\d+ ms\b)/;
/** These only read, and what they read may still be on its way, so they are tried until they print what is shown. */
const READS = /^(whittle (\w+ (list|get|deliveries)|usage|logs)\b|api GET |curl -s [^ ]+$)/;
const PATIENCE_MS = 10_000;
const END = "-- end of command, exit code";

export function stepsOf(page: string): Step[] {
  const steps: Step[] = [];
  for (const [, file, language, content] of fs.readFileSync(page, "utf8").matchAll(BLOCK)) {
    if (language === "console") {
      for (const part of content.split(/^\$ /m).slice(1)) {
        const [, command, shown] = /^((?:.*\\\n)*.*)\n([^]*)$/.exec(part);
        steps.push({ command, shown });
      }
    } else if (file) {
      steps.push({ file, content });
    }
  }
  return steps;
}

const withoutSpace = (text) => text.replace(/\s+/g, "");
const literally = (text) => withoutSpace(text).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Whether `printed` is what the page shows. If so, `ids` gains the real id for each short one that is new. */
export function isAsShown(printed: string, shown: string, ids = new Map<string, string>()): boolean {
  const captured = new Set<string>();
  const patternOf = (part, index) => {
    if (index % 2 === 0) return literally(part);
    if (part === "...") return ".*";
    if (part.endsWith(" ms")) return "\\d+ms";
    if (/^\d/.test(part)) return part.replace(/\d/g, "\\d");
    if (ids.has(part)) return ids.get(part);
    if (captured.has(part)) return `\\k<${part}>`;
    captured.add(part);
    return `(?<${part}>${part.split("_")[0]}_[0-9a-f]{24})`;
  };
  const match = new RegExp(`^${shown.split(VARYING).map(patternOf).join("")}$`).exec(withoutSpace(printed));
  for (const [short, real] of Object.entries(match?.groups ?? {})) ids.set(short, real);
  return match !== null;
}

/** A reader's terminal, in a folder that looks like a checkout. */
export class Reader implements AsyncDisposable {
  readonly folder = scratchFolder();
  /** Pairs of what the page says and what stands for it here. */
  readonly #standIns: [string, string][] = [];
  readonly #ids = new Map<string, string>();
  readonly #stops: (() => Promise<void>)[] = [];
  readonly #bash;
  readonly #lines;

  constructor() {
    for (const name of ["dist", "docs", "scripts", "package.json"]) {
      fs.symlinkSync(path.resolve(name), path.join(this.folder, name));
    }
    this.#bash = this.#spawn("bash", []);
    this.#lines = createInterface(this.#bash.stdout)[Symbol.asyncIterator]();
  }

  #spawn(program, args, env = {}) {
    const PATH = path.dirname(process.execPath) + path.delimiter + process.env.PATH;
    const child = spawn(program, args, {
      cwd: this.folder,
      env: { ...cleanEnv, PATH, TMPDIR: this.folder, ...env },
      stdio: ["pipe", "pipe", "ignore"],
    });
    const exited = once(child, "exit");
    const stop = async () => {
      child.kill();
      await exited;
    };
    this.#stops.push(stop);
    return Object.assign(child, { stop });
  }

  /** From now on, `real` takes the place of `shown` in commands and files, and the other way round in what is printed. */
  standIn(shown: string, real: string) {
    this.#standIns.push([shown, real]);
  }

  /** Runs a command that goes on, as in another terminal. Resolves once it has said where it listens. */
  async start(command: string, env = {}) {
    const child = this.#spawn("bash", ["-c", `exec ${command}`], env);
    let printed = "";
    child.stdout.on("data", (chunk) => (printed += chunk));
    const listening = () => /listening on http:\/\/(\S+)\n/.exec(printed);
    while (!listening()) {
      if (child.exitCode !== null) throw new Error(`${command} ended, and printed: ${printed}`);
      await sleep(10);
    }
    return { host: listening()[1], printed, stop: child.stop };
  }

  async startDemoApi(command = "node docs/demo/api.mjs") {
    const started = await this.start(command, { PORT: "0" });
    this.standIn(SHOWN.demoHost, started.host);
    return started;
  }

  async run(command: string) {
    let real = command.replace(SHORT_ID, (short) => this.#ids.get(short) ?? short);
    for (const [shown, standIn] of this.#standIns) real = real.replaceAll(shown, standIn);
    this.#bash.stdin.write(`{\n${real}\n} </dev/null 2>&1\nprintf '\\n%s %s\\n' '${END}' $?\n`);
    let printed = "";
    for (;;) {
      const { value: line, done } = await this.#lines.next();
      if (done) throw new Error(`bash ended at: ${command}`);
      if (line.startsWith(END)) return { printed, exitCode: Number(line.slice(END.length)) };
      printed += `${line}\n`;
    }
  }

  /** Throws unless `printed` is what the step shows. */
  compare({ command, shown }, printed: string) {
    let asOnPage = printed;
    for (const [name, standIn] of this.#standIns) asOnPage = asOnPage.replaceAll(standIn, name);
    if (isAsShown(asOnPage, shown, this.#ids)) return;
    throw new Error(`$ ${command}\n-- The page shows:\n${shown}-- It printed:\n${asOnPage}`);
  }

  async #check(step) {
    const deadline = Date.now() + (READS.test(step.command) ? PATIENCE_MS : 0);
    for (;;) {
      const { printed, exitCode } = await this.run(step.command);
      try {
        this.compare(step, printed);
        if (step.shown === "" && exitCode !== 0) throw new Error(`$ ${step.command}\nIts exit code is ${exitCode}.`);
        return;
      } catch (error) {
        if (Date.now() >= deadline) throw error;
      }
      await sleep(500);
    }
  }

  async follow(steps: Step[]) {
    for (const step of steps) {
      if ("file" in step) await this.run(`cat > ${step.file} <<'END_OF_FILE'\n${step.content}END_OF_FILE`);
      else await this.#check(step);
    }
  }

  async [Symbol.asyncDispose]() {
    await Promise.all(this.#stops.map((stop) => stop()));
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Follows a page in the session of `api`, from a terminal that is set up as docs/README.md says. */
export async function followPage(page: string, api, standIns: Record<string, string> = {}) {
  await using reader = new Reader();
  await reader.run(`export WHITTLE_URL=${api.url} WHITTLE_KEY=${api.key} WHITTLE_SESSION=${api.session}`);
  await reader.run("source docs/demo/env.sh");
  reader.standIn(SHOWN.url, api.url);
  reader.standIn(SHOWN.session, api.session);
  for (const [shown, real] of Object.entries(standIns)) reader.standIn(shown, real);
  if (fs.readFileSync(page, "utf8").includes(SHOWN.demoHost)) await reader.startDemoApi();
  await reader.follow(stepsOf(page));
}
