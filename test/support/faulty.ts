// `whittle serve` over faulty-worker.ts.
import { inject, onTestFinished } from "vitest";
import { Api } from "./api.ts";
import { startOneProcess } from "./one-process.ts";
import { startServer } from "./server.ts";

export const DAY_MS = 86_400_000;

export const faultyCli = () => `${inject("faulty" as never)}/cli.js`;

export async function startFaultyServer(env = {}, options = {}) {
  const server = await startServer(env, { ...options, cli: faultyCli() });
  const api = new Api(server.url);
  const setFaults = async (faults) => (await api.root.post("/faults", faults)).body;
  return { server, api, setFaults };
}

/** One for this test alone. */
export async function faultyServer(env = {}, options = {}) {
  const started = await startFaultyServer(env, options);
  onTestFinished(() => started.server.dispose());
  return started;
}

/** The same on the Worker Loader, whose guests can be given Cloudflare's faults. */
export async function faultyCloudflare(env = {}) {
  const server = await startOneProcess(env, { dist: inject("faulty" as never) });
  onTestFinished(() => server.dispose());
  const api = new Api(server.url);
  return { api, setFaults: async (faults) => (await api.root.post("/faults", faults)).body };
}
