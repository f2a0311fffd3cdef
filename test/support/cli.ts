import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { onTestFinished } from "vitest";
import { CLI, cleanEnv, scratchFolder } from "./server.ts";

/** The CLI in a folder of its own, aimed at `api` if there is one. */
export function terminal(api?, cwd = scratchFolder()) {
  onTestFinished(() => fs.rmSync(cwd, { recursive: true, force: true }));
  const env = {
    ...cleanEnv,
    ...(api && { WHITTLE_URL: api.url, WHITTLE_KEY: api.key, WHITTLE_SESSION: api.session ?? "" }),
  };
  const piped = (input, ...args) =>
    new Promise<any>((resolve) => {
      const child = execFile(process.execPath, [CLI, ...args], { cwd, env }, (error, out, err) =>
        resolve({ exit: error?.code ?? 0, out, err, json: args.includes("--json") ? JSON.parse(out) : undefined }),
      );
      child.stdin.end(input);
    });
  const write = (name, content) => {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), content);
  };
  return { cwd, env, write, piped, whittle: (...args) => piped("", ...args) };
}
