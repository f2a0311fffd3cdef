import { type ErrorCode, WhittleError } from "../../capabilities/errors.ts";
import type { GuestError, Reply } from "./protocol.ts";
import { render } from "./render.ts";

const MAX_TEXT = 16_000;

/** What the runtime or a package says, and what that means here. */
const CURES: [RegExp, string][] = [
  [
    /code generation .*disallowed/i,
    "A sandbox has no eval, new Function or WebAssembly. If a package did this, use one that works under a strict Content Security Policy.",
  ],
  [
    /Cannot find module '[^']*(\.node'|[-/](linux|darwin|win32)-)|Cannot find native binding/,
    "A sandbox runs no native code. Use a package that is pure JavaScript.",
  ],
  [
    /not permitted to access the internet/,
    "A sandbox has no sockets. Use fetch, or a package that sends with fetch or node:http.",
  ],
];

/** `site` was made where the call was, so that the stack shows the author's line and not the event loop. */
export function unwrap(reply: Reply, site: Error): unknown {
  if (reply.ok) return reply.value;
  const { code = "internal", message } = reply.error;
  const error = new WhittleError(code as ErrorCode, message.startsWith(code) ? message : `${code}: ${message}`);
  error.stack = site.stack?.replace(/^.*/, () => `WhittleError: ${error.message}`);
  throw error;
}

/** An SDK's error often has only the vendor's words as its message. */
function statusOf(error: Error & { status?: unknown; statusCode?: unknown }): string {
  const status = error.statusCode ?? error.status;
  const isNew = typeof status === "number" && !(error instanceof WhittleError) && !error.message.includes(`${status}`);
  return isNew ? ` (status ${status})` : "";
}

/** Anything can be thrown, including things that throw when they are read. */
export function describeError(thrown: unknown): GuestError {
  try {
    if (!(thrown instanceof Error))
      return { message: render(thrown).slice(0, MAX_TEXT) || "An empty string was thrown." };
    const cause = thrown.cause === undefined ? "" : ` (cause: ${render(thrown.cause)})`;
    const plain = thrown.name === "Error" || thrown instanceof WhittleError;
    const message = plain ? thrown.message : [thrown.name, thrown.message].filter(Boolean).join(": ");
    const whole = `${message || "An Error with no message was thrown."}${statusOf(thrown)}${cause}`;
    const [, cure] = CURES.find(([said]) => said.test(whole)) ?? [];
    return {
      code: thrown instanceof WhittleError ? thrown.code : undefined,
      message: (cure ? `${whole}. ${cure}` : whole).slice(0, MAX_TEXT),
      stack: String(thrown.stack).slice(-MAX_TEXT),
    };
  } catch {
    return { message: "A value that cannot be shown was thrown." };
  }
}
