// A verified request as its tool's input, `{ body, headers }`.
import { Buffer } from "node:buffer";
import { LIMITS } from "../../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { parseKeepingDigits } from "../../../runtime/json/numbers.ts";
import type { Scheme } from "../../contract/operations/triggers.ts";
import { charsetOf, decodeText } from "../../contract/text.ts";
import type { Received } from "./schemes.ts";

/** Those of the connection, and the credentials of whatever stood in between. */
const HIDDEN_HEADERS = /^(authorization|proxy-.*|cookie|cf-access-.*|connection|keep-alive|transfer-encoding)$/;

export interface Body {
  /** Absent if the bytes are not text. */
  text?: string;
  /** JSON, a form's fields, or else the text or the bytes. */
  value: unknown;
}

function textOf({ headers, content }: Received): string | undefined {
  try {
    return decodeText(content, "The body", charsetOf(headers["content-type"] ?? ""));
  } catch {
    return undefined;
  }
}

/** Or the text itself, if it is not JSON. */
function parsed(text: string): unknown {
  try {
    return nestsDeeperThan(text, LIMITS.jsonDepth - 1) ? text : parseKeepingDigits(text);
  } catch {
    return text;
  }
}

/** It never throws: the sender cannot mend what it has signed. */
export function readBody(received: Received, scheme: Scheme): Body {
  const text = textOf(received);
  if (text === undefined) return { value: { $bytes: Buffer.from(received.content).toString("base64") } };
  const type = received.headers["content-type"] ?? "";
  // curl calls everything a form.
  if (/json/i.test(type) || /^\s*[[{]/.test(text)) return { text, value: parsed(text) };
  if (!/x-www-form-urlencoded/i.test(type)) return { text, value: text };
  const fields = Object.fromEntries(new URLSearchParams(text));
  // Unless told otherwise, GitHub sends its JSON in a form.
  return { text, value: scheme === "github" && fields.payload ? parsed(fields.payload) : fields };
}

export function visibleHeaders({ headers }: Received, proofs: string[]): Record<string, string> {
  const isVisible = ([name]: [string, string]): boolean => !HIDDEN_HEADERS.test(name) && !proofs.includes(name);
  return Object.fromEntries(Object.entries(headers).filter(isVisible));
}
