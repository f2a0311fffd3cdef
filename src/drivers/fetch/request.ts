// A guest's request in one form, however it came: from a warm call, from a journal, or from an approver's edit.
import * as z from "zod";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { type HttpRequest, overridesMethod } from "../../../capabilities/request.ts";
import { bytesOfBody, toBase64, wholeBody } from "../../../runtime/guest/codec.ts";
import { WhittleError } from "../../contract/errors.ts";
import { Bytes } from "../../contract/operation.ts";
import { parseInput } from "../../contract/parse.ts";

export interface OutgoingRequest extends HttpRequest {
  /** By which the guest can abort it. */
  id: number;
  redirect: string;
}

/** The runtime sets these. An encoding that the guest chose could also hide an echo from the scrubber. */
const DROPPED_HEADERS = new Set([
  "host",
  "connection",
  "content-length",
  "transfer-encoding",
  "accept-encoding",
  "expect",
  "te",
]);

const HeaderName = z
  .string()
  .max(200)
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, "that is no header's name")
  .toLowerCase();
const HeaderValue = z
  .string()
  .max(32_768)
  .regex(/^[^\r\n]*$/, "a header has no line break");
const HeaderList = z.array(z.tuple([HeaderName, HeaderValue])).max(200);

const Args = z.strictObject({
  id: z.number(),
  url: z.string().max(32_768),
  method: z
    .string()
    .regex(/^(?!CONNECT$)[A-Za-z-]{1,20}$/i)
    .toUpperCase(),
  headers: z.preprocess(
    (given) => (given && typeof given === "object" && !Array.isArray(given) ? Object.entries(given) : given),
    HeaderList,
  ),
  body: z
    .union([z.null(), z.instanceof(ArrayBuffer), z.string(), Bytes], {
      error: 'expected text, { "$bytes": base64 } or null. JSON goes in as a string',
    })
    .transform(bytesOfBody)
    .refine((bytes) => (bytes?.length ?? 0) <= LIMITS.requestBytes, `at most ${formatBytes(LIMITS.requestBytes)}`),
  redirect: z.string(),
});

/** What is sent has no fragment, and no dot after its host. */
export function asSent(url: URL): URL {
  url.hash = "";
  if (url.hostname.endsWith(".")) url.hostname = url.hostname.slice(0, -1);
  return url;
}

export function parseRequest(args: unknown): OutgoingRequest {
  const { url: text, headers: list, ...rest } = parseInput(Args, args, "fetch: ");
  const url = URL.parse(text);
  if (!url) throw new WhittleError("invalid_input", "fetch needs an absolute URL.");
  if (rest.body && /^(GET|HEAD)$/.test(rest.method))
    throw new WhittleError("invalid_input", `A ${rest.method} request has no body. Make \`body\` null.`);
  const merged = new Map<string, string>();
  for (const [name, value] of list.filter(([each]) => !DROPPED_HEADERS.has(each)))
    merged.set(name, merged.has(name) ? `${merged.get(name)}, ${value}` : value);
  return { ...rest, url: asSent(url), headers: Object.fromEntries(merged) };
}

/** A GET or HEAD, which does not ask to be taken for another method. */
export function isQuery({ method, url, headers }: HttpRequest): boolean {
  return (method === "GET" || method === "HEAD") && !overridesMethod(headers, url.searchParams.keys());
}

/** All that leaves, as a person is shown it. */
export function shownRequest({ method, url, headers, body }: HttpRequest): object {
  const whole = body && wholeBody(body);
  return { method, url: url.href, headers, body: whole instanceof Uint8Array ? { $bytes: toBase64(whole) } : whole };
}

/** For a name in lower case, with its words apart. */
const CREDENTIAL =
  /token|secret|password|passwd|credential|signature|^code$|\b(\w*key|sig|pass|pwd|auth|authorization)\b/;

function isCredential(name: string): boolean {
  return CREDENTIAL.test(name.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase());
}

/** A URL as a past call shows it. A query may hold a credential that is no secret of the session, as a signed link does. */
export function keptUrl(href: string): string {
  return href
    .slice(0, 500)
    .replace(/(?<=[?&])([^=&?]*)=[^&]*/g, (pair, name: string) => (isCredential(name) ? `${name}=...` : pair));
}
