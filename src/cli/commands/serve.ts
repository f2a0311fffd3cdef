import { type Command, InvalidArgumentError } from "commander";
import { once } from "node:events";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { serve, type Server } from "../../serve/serve.ts";

function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}

function welcome({ url, data, bucket, adminKey, keyWasGiven }: Server): string {
  const authorization = `-H "Authorization: Bearer ${keyWasGiven ? "$WHITTLE_ADMIN_KEY" : adminKey}"`;
  // A key that was given stays out of log files.
  const link = keyWasGiven && !process.stdout.isTTY ? url : `${url}/#key=${encodeURIComponent(adminKey)}`;
  return `Whittle is listening on ${url}
  Console:   ${link}
  Admin key: ${keyWasGiven ? "as set in WHITTLE_ADMIN_KEY" : adminKey}
  Data:      ${bucket ? `${bucket}, with copies in ${data}` : data}

Deploy a tool, then call it:

  curl '${url}/extensions?name=hello' ${authorization} \\
    --data-binary 'export const greet = (name: string) => "Hello, " + name'
  curl ${url}/tools/hello_greet ${authorization} -d '{"name": "world"}'
`;
}

function unconfined(why: string): string {
  return `whittle: the OS does not confine the runners (${why}). They are given no keys, data or network, but code that broke out of V8 could reach those. docs/processes.md says what is needed.`;
}

/** A second signal. One that comes at once is the first again, passed on by npm or a shell. */
async function toldToHurry(): Promise<void> {
  await sleep(500);
  await Promise.race(["SIGINT", "SIGTERM"].map((signal) => once(process, signal)));
}

/** Resolves on a signal to stop. npm passes on no SIGKILL, so under npm the loss of the parent counts as one. */
function toldToStop(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve());
    const parent = process.ppid;
    if (process.env.npm_lifecycle_event === "start")
      setInterval(() => process.ppid === parent || resolve(), 250).unref();
  });
}

export function addServe(program: Command): void {
  program
    .command("serve")
    .description("Run Whittle on this machine, alone or as a node of a cluster")
    .option("--port <number>", "the port to listen on; 0 takes any free one", portNumber, 8787)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--data <folder>", "where sessions and keys are kept", ".whittle")
    .option("--cluster <host:port>", "join the cluster of WHITTLE_BUCKET, and listen there for its other nodes")
    .option("--json", "print one line of JSON once it is listening")
    .addHelpText("after", "\nExample:\n  whittle serve --port 8787 --data .whittle")
    .action(async (options: { port: number; host: string; data: string; cluster?: string; json?: boolean }) => {
      // A closed terminal or pipe must not take the server down with it.
      for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
      const stopped = toldToStop();
      const server = await serve({ ...options, stopped, dist: path.dirname(fileURLToPath(import.meta.url)) });
      if (!server) process.exit(0);
      const { url, data, adminKey, keyWasGiven } = server;
      if (server.whyNotConfined) console.error(unconfined(server.whyNotConfined));
      console.log(options.json ? JSON.stringify({ url, data, ...(!keyWasGiven && { adminKey }) }) : welcome(server));
      await Promise.race([stopped, server.running]).finally(() => server.stop(toldToHurry()));
      process.exit(0);
    });
}
