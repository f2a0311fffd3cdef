// `ctx.kv`. An update is two effects, `lock` and then `update` or `unlock`, with the guest's callback between them.
import { Buffer } from "node:buffer";
import * as z from "zod";
import type { Permission } from "../../capabilities/compare.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import type { Driver, EffectClass, Performed, PreparedEffect, RunView } from "../kernel/effect.ts";
import { type Kv, scratchOwner } from "../storage/kv.ts";
import { Locks } from "../storage/locks.ts";
import { KvOverlay, type KvStore } from "./kv-overlay.ts";
import { unlessHeld } from "./permissions.ts";

const Key = z
  .string()
  .refine(
    (key) => key.isWellFormed() && Buffer.byteLength(key) <= LIMITS.kvKeyBytes,
    `expected well-formed text of at most ${LIMITS.kvKeyBytes} bytes`,
  );
const Args = z.object({
  key: Key.optional(),
  prefix: Key.default(""),
  json: z.string().optional(),
  read: z.object({ json: z.string().optional() }).optional(),
});

export class KvDriver implements Driver {
  readonly #locks = new Locks();
  /** The keys that a run has locked for an update. */
  readonly #holders = new Map<string, { run: RunView; release: () => void }>();

  readonly #overlays = new WeakMap<object, KvOverlay>();

  constructor(private readonly kv: Kv) {}

  refusal(_method: string, permissions: readonly Permission[]): string | undefined {
    return unlessHeld(permissions, { kind: "kv", target: "" }, "kv: true");
  }

  prepare(method: string, args: unknown, run: RunView): PreparedEffect {
    const kv = this.#storeOf(run);
    const shown = method.replace(/^(un)?lock$/, "update");
    const { key, prefix, json, read } = parseInput(Args, args, `kv.${shown}: `);
    const { extension = "", scratch } = run.grant;
    const owner = scratch ? scratchOwner(extension) : extension;
    const logged = (kind: EffectClass, perform: () => Performed | Promise<Performed>): PreparedEffect => ({
      class: kind,
      refusal: (permissions) => this.refusal(method, permissions),
      closing: ({ ok }) =>
        ok ? { type: "capability.used", data: { capability: "kv", method, key: key ?? prefix } } : undefined,
      perform: async () => perform(),
    });

    if (method === "list") return logged("read", () => ({ value: kv.keys(owner, prefix) }));
    if (method === "entries") return logged("read", () => ({ value: kv.entries(owner, prefix) }));
    if (key === undefined) throw new WhittleError("invalid_input", `kv.${shown} needs a key.`);
    const name = `${run.preview?.id ?? ""}/${owner}/${key}`;
    const write = (): void => kv.put(owner, key, method === "delete" ? undefined : json);
    switch (method) {
      case "get":
        return logged("read", () => ({ value: kv.get(owner, key) }));
      case "put":
      case "delete":
        return logged("local", async () => ({ write, release: await this.#locks.acquire(name) }));
      case "lock":
        return {
          class: "read",
          perform: async (scope) => {
            await this.#lock(name, run);
            scope.check();
            return { value: kv.get(owner, key) };
          },
        };
      case "update":
        if (!read || this.#holders.get(name)?.run === run)
          return logged("local", () => ({ write, release: this.#heldBy(name, run) }));
        return logged("local", async () => {
          const release = await this.#locks.acquire(name);
          return kv.get(owner, key) === read.json ? { write, release } : { value: "stale", release };
        });
      case "unlock":
        if (run.isDurable && this.#holders.get(name)?.run !== run) return { class: "read", perform: async () => ({}) };
        return { class: "read", perform: async () => ({ release: this.#heldBy(name, run) }) };
      default:
        throw new WhittleError("not_found", `kv.${method} does not exist.`);
    }
  }

  #storeOf({ preview }: RunView): KvStore {
    if (!preview) return this.kv;
    if (!this.#overlays.has(preview)) this.#overlays.set(preview, new KvOverlay(this.kv));
    return this.#overlays.get(preview)!;
  }

  /** The key is let go with the update, or else when the run stops. */
  async #lock(name: string, run: RunView): Promise<void> {
    const unlock = await this.#locks.acquire(name);
    if (run.signal.aborted) return unlock();
    const release = (): void => {
      run.signal.removeEventListener("abort", release);
      if (this.#holders.get(name)?.release === release) this.#holders.delete(name);
      unlock();
    };
    run.signal.addEventListener("abort", release);
    this.#holders.set(name, { run, release });
  }

  #heldBy(name: string, run: RunView): () => void {
    const holder = this.#holders.get(name);
    if (holder?.run !== run) throw new WhittleError("conflict", "This call has not locked that key. Use kv.update.");
    return holder.release;
  }
}
