// A guest has only a secret's placeholder. Where that is not filled in, it gives a wrong answer and no error, so the logs say it.
import { ONLY_IN_HEADERS, type SecretPlaces } from "./protocol.ts";
import { currentRun } from "./run.ts";

type Method = (...args: unknown[]) => unknown;

const PLACEHOLDER = /(?:\{\{secret:|%7B%7Bsecret(?::|%3A))(\w{1,100})/gi;
/** Credentials come early in a body, and a large one is not worth reading again. */
const SEARCHED_BYTES = 256 * 1024;
const decoder = new TextDecoder();

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  const bytes = value instanceof ArrayBuffer ? new Uint8Array(value) : value;
  return bytes instanceof Uint8Array ? decoder.decode(bytes.subarray(0, SEARCHED_BYTES)) : "";
}

let places = new Map<string, readonly string[]>();

/** An isolate serves one session, so the latest call knows best. */
export function setSecretPlaces(given: SecretPlaces = {}): void {
  places = new Map(Object.entries(given));
}

function warnOf(value: unknown, place: "path" | "query" | "body" | "key"): void {
  const found = textOf(value).matchAll(PLACEHOLDER);
  const [, name] = found.find(([, each]) => !places.get(each!)?.includes(place)) ?? [];
  if (!name) return;
  const where = place === "key" ? "a signature's key" : `a request's ${place}`;
  const cure = place === "key" ? " To sign, use ctx.hmac with a secret of the type hmac." : "";
  currentRun()?.log(
    "warn",
    () => `${ONLY_IN_HEADERS}, so ${where} has the placeholder of ${name}, and not its value.${cure}`,
  );
}

export function warnOfMisplacedSecret(url: string, body: ArrayBuffer | null): void {
  const [path, ...query] = url.split("?");
  warnOf(path, "path");
  warnOf(query.join("?"), "query");
  warnOf(body, "body");
}

/** For `createHmac` and `importKey`, whose second argument is a key. */
export function watchKey<Owner extends object>(owner: Owner, name: keyof Owner): Method {
  const real = owner[name] as Method;
  return (...args) => {
    warnOf(args[1], "key");
    return real.apply(owner, args);
  };
}

export function watchWebKeys(): void {
  Object.assign(crypto.subtle, { importKey: watchKey(crypto.subtle, "importKey") });
}
