// A tool's `ctx`. Every member is there whatever was declared: it is the host that refuses, and records that it did.
import { toJson } from "./json.ts";
import { methods } from "./methods.ts";
import { type ExportEntry, secretPlaceholder } from "./protocol.ts";
import { currentRun, issue } from "./run.ts";

const parse = (json: unknown): unknown => (typeof json === "string" ? JSON.parse(json) : undefined);

function valueJson(value: unknown): string | undefined {
  if (value instanceof Promise)
    throw new TypeError("A value to store cannot be a Promise: update's callback must be synchronous.");
  return value === undefined ? undefined : toJson(value, "value", "invalid_input");
}

const kv = {
  get: async (key: string) => parse(await issue("kv.get", { key })),
  put: async (key: string, value: unknown) => void (await issue("kv.put", { key, json: valueJson(value) })),
  delete: async (key: string) => void (await issue("kv.delete", { key })),
  list: (prefix?: string) => issue("kv.list", { prefix }),
  entries: async (prefix?: string) =>
    ((await issue("kv.entries", { prefix })) as [string, string][]).map(([key, json]) => [key, parse(json)]),

  /** The host keeps other writers from the key between the first effect and the second. */
  async update(key: string, callback: (old: unknown) => unknown): Promise<unknown> {
    const old = await issue("kv.lock", { key });
    let json: string | undefined;
    try {
      json = valueJson(callback(parse(old)));
    } catch (error) {
      await issue("kv.unlock", { key });
      throw error;
    }
    // A durable call loses its lock in a crash. The host then stores this only if the value is still the one that was read.
    const read = currentRun()?.channel.isDurable ? { json: old } : undefined;
    return (await issue("kv.update", { key, json, read })) === "stale" ? kv.update(key, callback) : parse(json);
  },
};

const state = methods((method, args) => issue(`state.${method}`, args));
const tools = methods((name, input) => issue(`tools.${name}`, input ?? {}));

const transcript = {
  recent: (limit?: number) => issue("transcript.recent", { limit }),
  search: (query: string) => issue("transcript.search", { query }),
};

const sleep = (ms: number): Promise<unknown> => issue("sleep", { ms });

function hmac(name: string, data: unknown): Promise<unknown> {
  const bytes = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
  // The placeholder is as good as the name.
  return issue("hmac", { name: String(name).replace(/^\{\{secret:|\}\}$/g, ""), data: bytes });
}

export function createContext({ callId, caller, secrets: names, members }: ExportEntry): object {
  const secrets = Object.fromEntries(names.map((name) => [name, secretPlaceholder(name)]));
  const all = Object.entries({ kv, state, tools, secrets, transcript, sleep, hmac }).map(([name, value]) => [
    name,
    { value, enumerable: members.includes(name) },
  ]);
  all.push(["caller", { value: caller, enumerable: false }]);
  return Object.defineProperties({ callId }, Object.fromEntries(all) as PropertyDescriptorMap);
}
