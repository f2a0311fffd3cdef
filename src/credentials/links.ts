// The addresses that outsiders come to with no key. Each is signed, so the main Worker turns a made-up one away by
// itself, and no session is woken, or brought into being, for it.
import { createHash, createHmac, timingSafeEqual } from "node:crypto";

export const CALLBACK_PATH = "/oauth/callback";

/** In constant time, whatever their lengths. */
export function isSameText(given: string, expected: string): boolean {
  const digest = (text: string): Uint8Array => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}

export class Links {
  constructor(private readonly key: Uint8Array) {}

  /** OAuth's `state`, for one consent. */
  state(session: string, id: string): string {
    return [session, id, this.#tag("consent", session, id)].join("~");
  }

  openState(state: string): { session: string; id: string } | undefined {
    const [session = "", id = ""] = state.split("~");
    return isSameText(state, this.state(session, id)) ? { session, id } : undefined;
  }

  triggerPath(session: string, name: string): string {
    return `/hooks/${session}/${name}/${this.#tag("trigger", session, name)}`;
  }

  isTrigger(session: string, name: string, tag: string): boolean {
    return isSameText(tag, this.#tag("trigger", session, name));
  }

  #tag(...parts: string[]): string {
    return createHmac("sha256", this.key).update(JSON.stringify(parts)).digest("hex").slice(0, 32);
  }
}
