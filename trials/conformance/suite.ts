import { execFile } from "node:child_process";

/** Runs the suite's command, with its listeners on loopback. */
export function conformance(args, env = {}) {
  const command = ["--import", "./trials/conformance/loopback.ts", "node_modules/.bin/conformance", ...args];
  return new Promise<{ ok: boolean; printed: string }>((resolve) =>
    execFile(process.execPath, command, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ ok: !error, printed: stdout + stderr }),
    ),
  );
}
