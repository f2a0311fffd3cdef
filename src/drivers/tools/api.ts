// Calls a tool of an API. It stands where a guest would, with a grant of one host and its secrets, and asks for `fetch`.
// So its request, and each redirect, meets the same checks, rules and log as any other.
import { Buffer } from "node:buffer";
import { permissionsOf } from "../../../capabilities/compare.ts";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import type { HttpRequest } from "../../../capabilities/request.ts";
import { wholeBody } from "../../../runtime/guest/codec.ts";
import type { FetchReply } from "../../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { parseKeepingDigits } from "../../../runtime/json/numbers.ts";
import type { Suspect } from "../../../runtime/sandbox/job.ts";
import type { GuestOutcome } from "../../../runtime/sandbox/outcome.ts";
import type { GuestHost } from "../../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../../contract/errors.ts";
import { decodeText } from "../../contract/text.ts";
import { namesOf, usesInHead } from "../../credentials/placeholders.ts";
import type { Scope } from "../../kernel/effect.ts";
import { headOf, hostOf } from "../../tools/apis/target.ts";
import type { ApiTool } from "../../tools/tool.ts";
import { within } from "../../storage/deadline.ts";
import { readWhole } from "../fetch/http.ts";

/** A result is the body alone, so these go to the call's logs. */
const TELLING_HEADERS = ["link", "location", "retry-after"];

const failure = (message: string, code?: string): GuestOutcome => ({ ok: false, error: { code, message }, logs: [] });

function checkSize(_: number, total: number): void {
  if (total <= LIMITS.valueBytes) return;
  throw new WhittleError(
    "limit_exceeded",
    `The answer is over ${formatBytes(LIMITS.valueBytes)}. Ask for less, or for one page.`,
  );
}

/** JSON, or else text, or else the bytes. */
function valueOf(bytes: Uint8Array, type: string): unknown {
  if (bytes.length === 0) return null;
  const charset = /;\s*charset="?([\w-]+)/i.exec(type)?.[1];
  let text: string | undefined;
  try {
    if (charset || typeof wholeBody(bytes) === "string") text = decodeText(bytes, "The answer", charset);
    if (text && /json/i.test(type) && !nestsDeeperThan(text, LIMITS.jsonDepth)) return parseKeepingDigits(text);
  } catch {
    // It is not what it is said to be, and is given as it is.
  }
  return text ?? { contentType: type, base64: Buffer.from(bytes).toString("base64") };
}

async function exchange({ method, url, headers, body }: HttpRequest, host: GuestHost): Promise<GuestOutcome> {
  const args = { id: 1, method, url: url.href, headers, body, redirect: "follow" };
  const { reply } = (await host.exchange({ issued: [{ call: "fetch", args }], state: "waiting" }))!;
  if (!reply!.ok) return { ...reply!, logs: [] };
  const answer = reply!.value as FetchReply;
  const answered = new Map(answer.headers);
  const bytes = answer.body ? await readWhole(answer.body, checkSize) : new Uint8Array();
  const value = valueOf(bytes, answered.get("content-type") ?? "");
  const telling = TELLING_HEADERS.filter((name) => answered.has(name));
  const logs = telling.map((name) => ({ level: "info", message: `${name}: ${answered.get(name)!.slice(0, 4000)}` }));
  if (answer.status < 300) return { ok: true, value, logs };
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const ending = value === null ? "." : `: ${text.slice(0, 4000).toWellFormed()}`;
  return { ...failure(`${url.host} answered ${answer.status}${ending}`), logs };
}

export function callApi(
  { api, operation }: ApiTool,
  request: HttpRequest,
  suspect: Suspect,
  callMs: number,
  scope: Scope,
): Promise<GuestOutcome> {
  const permissions = permissionsOf({
    net: [hostOf(request.url)],
    secrets: namesOf(usesInHead(headOf(api, operation))),
  });
  const grant = { families: ["fetch"], permissions: () => permissions, sendsForCall: true };
  return scope.runGuest(grant, suspect, (host) =>
    within(callMs, exchange(request, host)).catch((error: Error) => {
      if (error instanceof WhittleError) return failure(error.message, error.code);
      if (request.method !== "GET" && request.method !== "HEAD") scope.reportImpact("unknown");
      return failure(
        `No whole answer came from ${request.url.host}: ${error.message.replace(/\.$/, "")}.`,
        "fetch_failed",
      );
    }),
  );
}
