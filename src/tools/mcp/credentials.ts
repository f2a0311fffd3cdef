// An outside server's credentials: the session's secrets go into its requests, and none comes back in what it says.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Fields } from "../../../runtime/json/schema.ts";
import { WhittleError } from "../../contract/errors.ts";
import { type Credentials, sendWithSecrets } from "../../credentials/authorize.ts";
import { placeholdersIn, secretRefusal, secretsNamedIn, usesInHead } from "../../credentials/placeholders.ts";
import { type Needle, Scrubber } from "../../credentials/scrubber.ts";
import { needlesFor, type SecretValues } from "../../credentials/secret.ts";
import type { Target } from "./connection.ts";

const CREDENTIAL = /auth|key|token|secret|pass|cookie|sig/i;

/** By its name, or by looking generated. Scrubbing a setting such as "production" would garble results. */
const isSecret = (name: string, value: string): boolean =>
  CREDENTIAL.test(name) ? value.length >= 6 : value.length >= 12 && /\d/.test(value) && /[a-z]/i.test(value);

export function credentialsOf({ headers, url }: Target): Needle[] {
  const { pathname, searchParams } = new URL(url);
  const values = [
    ...Object.entries(headers),
    ...searchParams,
    ...pathname.split("/").map((part) => ["", part]),
  ].flatMap(([name = "", value = ""]) => [value, value.split(" ").at(-1)!].filter((each) => isSecret(name, each)));
  const own = [...new Set(values)].filter((value) => placeholdersIn(value).length === 0);
  return own.map((value) => ({ value, replacement: "[secret]" }));
}

export function scrubberFor(target: Target, secrets: SecretValues): Scrubber {
  return new Scrubber([...credentialsOf(target), ...needlesFor(secrets, new URL(target.url))]);
}

/** The secrets that a server's URL and headers name. */
export function secretsOf({ url, headers }: Target): string[] {
  return [...new Set([...placeholdersIn(url), ...Object.values(headers).flatMap(secretsNamedIn)])];
}

const callChecks = new AsyncLocalStorage<() => void>();

/** `check` throws unless the call that `work` makes may still leave. It is asked again after any wait for a token. */
export function whileAllowed<T>(check: () => void, work: () => T): T {
  check();
  return callChecks.run(check, work);
}

/** `send`, with the secrets put in. Only what the admin wrote is filled: a call's arguments are a model's, in headers too. */
export function withSecrets(
  target: Target,
  send: typeof fetch,
  credentials: Credentials,
  privateHosts: readonly string[],
): typeof fetch {
  const { secrets } = credentials;
  const names = secretsOf(target);
  if (names.length === 0) return send;
  const isOwn = ([name]: [string, string]): boolean =>
    Object.keys(target.headers).some((own) => own.toLowerCase() === name);
  return (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    const all = [...new Headers(init?.headers)];
    const headers = Object.fromEntries(all.filter(isOwn));
    const others = Object.fromEntries(all.filter((header) => !isOwn(header)));
    const body = typeof init?.body === "string" ? new TextEncoder().encode(init.body) : null;
    const request = { method: init?.method ?? "GET", url, headers, body };
    const uses = usesInHead(request).filter(({ name }) => names.includes(name));
    // What else the SDK sends, such as a cancellation, must go out whatever has become of the call.
    const isCall = typeof init?.body === "string" && (JSON.parse(init.body) as Fields).method === "tools/call";
    const checkCall = isCall ? callChecks.getStore() : undefined;
    return sendWithSecrets(request, uses, credentials, {
      check() {
        checkCall?.();
        const reason = uses.map((use) => secretRefusal(secrets, use, url, privateHosts)).find(Boolean);
        if (reason) throw new WhittleError("denied", reason);
      },
      send: (sent) => send(sent.url, { ...init, headers: { ...others, ...sent.headers } }),
    });
  };
}
