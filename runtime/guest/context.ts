// A tool's `ctx`. Every member is there whatever was declared: it is the host that refuses, and records that it did.
import { askHost } from "./host.ts";
import { toJson } from "./json.ts";
import { resume } from "./meter.ts";
import { methods } from "./methods.ts";
import { type CallRequest, secretPlaceholder } from "./protocol.ts";
import { currentRun, within } from "./run.ts";

const parse = (json: unknown): unknown => (typeof json === "string" ? JSON.parse(json) : undefined);

function valueJson(value: unknown): string | undefined {
  if (value instanceof Promise)
    throw new TypeError("A value to store cannot be a Promise: update's callback must be synchronous.");
  return value === undefined ? undefined : toJson(value, "value", "invalid_input");
}

const kv = {
  get: async (key: string) => parse(await askHost("kv", "get", { key })),
  put: async (key: string, value: unknown) => void (await askHost("kv", "put", { key, json: valueJson(value) })),
  delete: async (key: string) => void (await askHost("kv", "delete", { key })),
  list: (prefix?: string) => askHost("kv", "list", { prefix }),
  entries: async (prefix?: string) =>
    ((await askHost("kv", "entries", { prefix })) as [string, string][]).map(([key, json]) => [key, parse(json)]),

  async update(key: string, callback: (old: unknown) => unknown): Promise<unknown> {
    const run = currentRun()!;
    let failure: { error: unknown } | undefined;
    // The host calls this with the key locked. `false` tells it to change nothing.
    const change = (json: string | undefined): string | undefined | false =>
      within(run, () => {
        resume(run);
        try {
          return valueJson(callback(parse(json)));
        } catch (error) {
          failure = { error };
          return false;
        }
      });
    const json = await askHost("kv", "update", { key, change });
    if (failure) throw failure.error;
    return parse(json);
  },
};

const state = methods((method, args) => askHost("state", method, args));
const tools = methods(async (name, input) =>
  parse(await askHost("tools", name, toJson(input ?? {}, "input", "invalid_input"))),
);

const transcript = {
  recent: (limit?: number) => askHost("transcript", "recent", { limit }),
  search: (query: string) => askHost("transcript", "search", { query }),
};

export function createContext({ callId, secrets: names, members }: CallRequest): object {
  const secrets = Object.fromEntries(names.map((name) => [name, secretPlaceholder(name)]));
  const all = Object.entries({ kv, state, tools, secrets, transcript }).map(([name, value]) => [
    name,
    { value, enumerable: members.includes(name) },
  ]);
  return Object.defineProperties({ callId }, Object.fromEntries(all) as PropertyDescriptorMap);
}
