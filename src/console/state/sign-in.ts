// Who is signed in. Every tab of the browser signs out together, and so does one whose token has ended.
import { type Client, createClient, type Output, WhittleError } from "../../client/index.ts";
import { replaceAddress } from "./address.ts";
import { Store } from "./store.ts";

const STORED_KEY = "whittle.key";
const HAS_LEFT = "whittle.signed-out";

export type SignIn =
  | { state: "checking" }
  | { state: "out"; why?: string }
  | { state: "unreachable"; why: string }
  | { state: "in"; client: Client; me: Output<"me"> };

export const signedIn = new Store<SignIn>({ state: "checking" });

let latestKey: string | undefined;
const isRefused = (error: unknown): error is WhittleError =>
  error instanceof WhittleError && error.code === "unauthorized";

function end(why?: string): void {
  if (latestKey === localStorage.getItem(STORED_KEY)) localStorage.removeItem(STORED_KEY);
  latestKey = undefined;
  signedIn.set({ state: "out", why });
}

export async function signIn(key: string): Promise<void> {
  latestKey = key;
  try {
    if (!/^[!-~]+$/.test(key))
      throw new WhittleError(
        "unauthorized",
        "That is neither the admin key nor a token. Copy it again, with nothing around it.",
      );
    const client = createClient({ url: location.origin, key });
    const me = await client.me();
    if (me.role === "caller")
      throw new WhittleError("unauthorized", "A caller token is for programs, and opens no page here.");
    if (me.session === "")
      throw new WhittleError(
        "unauthorized",
        `${me.subject} is for ${me.sessions!.join(", ")}, and there is no such session yet.`,
      );
    if (key !== latestKey) return;
    localStorage.setItem(STORED_KEY, key);
    localStorage.removeItem(HAS_LEFT);
    signedIn.set({ state: "in", client, me });
  } catch (error) {
    if (key !== latestKey) return;
    if (isRefused(error)) return end(error.message);
    signedIn.set({ state: "unreachable", why: (error as Error).message });
    setTimeout(() => key === latestKey && void signIn(key), 2000);
  }
}

/** It leads back to this page. After a sign-out it asks who is there, though the issuer still knows the last person. */
export function issuerLink(): string {
  const query = new URLSearchParams({ to: location.hash, ...(localStorage.getItem(HAS_LEFT) && { again: "" }) });
  return `/sign-in?${query}`;
}

export async function signOut(): Promise<void> {
  const now = signedIn.value;
  if (now.state === "in" && now.me.person) {
    localStorage.setItem(HAS_LEFT, "yes");
    // If the server does not answer, the token is forgotten here all the same, and ends by itself.
    await now.client.accountTokens.signOut().catch(() => undefined);
  }
  // Written first, since only a change tells the other tabs.
  localStorage.setItem(STORED_KEY, latestKey ?? "");
  end();
}

/** Every failed request comes by here, so that a page stops asking with a token that has ended. */
export function noticeEndOfKey(error: unknown): void {
  if (isRefused(error) && signedIn.value.state === "in") end(`You were signed out. ${error.message}`);
}

/** The link that `whittle serve` prints has the key after the #, which no server or proxy sees. */
function signInByLink(): boolean {
  const params = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const key = params.get("key");
  const to = params.get("to") ?? "";
  if (!key || !location.hash.startsWith("#key=")) return false;
  replaceAddress(to.startsWith("#/") ? `/${to}` : "/");
  signedIn.set({ state: "checking" });
  void signIn(key);
  return true;
}

export function start(): void {
  const stored = localStorage.getItem(STORED_KEY);
  if (!signInByLink()) void (stored ? signIn(stored) : end());
  addEventListener("hashchange", signInByLink);
  addEventListener("storage", ({ key, newValue }) => {
    const isRemoved = key === null || (key === STORED_KEY && newValue === null);
    if (isRemoved && latestKey) end("You signed out in another tab.");
  });
}
