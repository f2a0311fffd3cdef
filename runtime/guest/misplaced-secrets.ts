// A guest has only a secret's placeholder. Anywhere but in a header that gives a wrong answer and no error, so the logs say it.
import { ONLY_IN_HEADERS } from "./protocol.ts";
import { currentRun } from "./run.ts";

type Method = (...args: unknown[]) => unknown;

const PLACEHOLDER = /(?:\{\{secret:|%7B%7Bsecret(?::|%3A))(\w{1,100})/i;
/** Credentials come early in a body, and a large one is not worth reading again. */
const SEARCHED_BYTES = 256 * 1024;
const decoder = new TextDecoder();

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  const bytes = value instanceof ArrayBuffer ? new Uint8Array(value) : value;
  return bytes instanceof Uint8Array ? decoder.decode(bytes.subarray(0, SEARCHED_BYTES)) : "";
}

function warnOf(value: unknown, where: string): void {
  const [, name] = PLACEHOLDER.exec(textOf(value)) ?? [];
  if (name)
    currentRun()?.log(
      "warn",
      () => `${ONLY_IN_HEADERS}, so ${where} has the placeholder of ${name}, and not its value.`,
    );
}

export function warnOfMisplacedSecret(url: string, body: ArrayBuffer | null): void {
  warnOf(url, "a request's URL");
  warnOf(body, "a request's body");
}

/** For `createHmac` and `importKey`, whose second argument is a key. */
export function watchKey<Owner extends object>(owner: Owner, name: keyof Owner): Method {
  const real = owner[name] as Method;
  return (...args) => {
    warnOf(args[1], "a signature's key");
    return real.apply(owner, args);
  };
}

export function watchWebKeys(): void {
  Object.assign(crypto.subtle, { importKey: watchKey(crypto.subtle, "importKey") });
}
