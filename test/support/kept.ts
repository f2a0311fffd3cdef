// Starting a server costs more than most tests. These are shared by the tests of a file that ask for the same settings.
import { afterAll, onTestFinished } from "vitest";
import { Api } from "./api.ts";
import { startServer } from "./server.ts";

const servers = new Map();
afterAll(() => Promise.all(servers.values().map((server) => server.dispose())));

/** The admin, in a new session. That is deleted as the test ends, so that none of its work meets the next. */
export async function keptServer(env = {}, options = {}) {
  const key = JSON.stringify([env, options]);
  if (!servers.has(key)) servers.set(key, await startServer(env, options));
  const server = servers.get(key);
  const api = new Api(server.url);
  onTestFinished(async () => void (await api.delete("")));
  return { server, api };
}
