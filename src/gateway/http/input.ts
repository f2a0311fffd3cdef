// An HTTP request as an operation's input.
import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { nestsDeeperThan } from "../../../runtime/json/depth.ts";
import { checkNumbers } from "../../../runtime/json/numbers.ts";
import { type Fields, isObject } from "../../../runtime/json/schema.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Operation } from "../../contract/operation.ts";
import { screenMessage } from "../../contract/refused-input.ts";
import { charsetOf, decodeText } from "../../contract/text.ts";

const SKIP_MS = 10_000;

/** Stops reading at the limit, whatever Content-Length says. */
export async function readBytes(request: Request, limit: number): Promise<Uint8Array> {
  const tooLarge = (): WhittleError =>
    new WhittleError("too_large", `The body is over the limit of ${formatBytes(limit)}. Send less.`);
  const declared = request.headers.get("content-length");
  if (Number(declared) > limit) throw tooLarge();
  if (declared !== null || !request.body) return new Uint8Array(await request.arrayBuffer());
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (request.body as ReadableStream<Uint8Array>).values({ preventCancel: true })) {
    if ((size += chunk.length) > limit) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * A client that is still sending when the connection closes never sees its refusal. So that is sent at once, and is
 * ended only when the rest of the body has been thrown away, or after a while.
 */
export async function afterBody({ body, bodyUsed, headers }: Request, response: Response): Promise<Response> {
  const isUnread = !bodyUsed || (response.status === 413 && !headers.has("content-length"));
  if (!body || !isUnread || headers.get("content-length") === "0") return response;
  const skip = (): Promise<void> =>
    body.pipeTo(new WritableStream(), { signal: AbortSignal.timeout(SKIP_MS) }).catch(() => undefined);
  if (response.ok || !response.body) {
    await skip();
    return response;
  }
  const refusal = await response.bytes();
  const { readable, writable } = new FixedLengthStream(refusal.length);
  const writer = writable.getWriter();
  Promise.all([writer.write(refusal), skip()])
    .then(() => writer.close())
    .catch(() => undefined);
  return new Response(readable, response);
}

async function readText(request: Request): Promise<string> {
  const charset = charsetOf(request.headers.get("content-type") ?? "");
  return decodeText(await readBytes(request, LIMITS.bodyBytes), "The body", charset);
}

function parseSyntax(text: string, cure = ""): unknown {
  if (text.trim() === "") return {};
  if (nestsDeeperThan(text, LIMITS.jsonDepth)) {
    throw new WhittleError("invalid_input", `The JSON is nested more than ${LIMITS.jsonDepth} deep. Flatten it.`);
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser quotes the text, which may hold a secret.
    const reason = (error as Error).message
      .replace(/, (\.\.\.)?"[^]*$/, "")
      .replace(/^"[^]*/, "it is not a JSON value");
    throw new WhittleError("invalid_json", `The body is not valid JSON: ${reason}.${cure}`);
  }
}

function parseJson(text: string, cure?: string): unknown {
  const value = parseSyntax(text, cure);
  checkNumbers(text, "The body");
  return value;
}

/** A refusal of a tool's arguments is for the model to read, so it must not fail the whole request. */
export async function mcpMessageOf(request: Request): Promise<unknown> {
  const text = await readText(request);
  const message = parseSyntax(text);
  const screened = screenMessage(text);
  checkNumbers(screened, "The body");
  return screened === text ? message : JSON.parse(screened);
}

function parseFields(text: string, cure?: string): Fields {
  const value = parseJson(text, cure);
  if (isObject(value)) return value;
  throw new WhittleError("invalid_input", "The body must be a JSON object.");
}

/** The content type decides nothing, since curl calls everything a form. */
function sourceFields(text: string, query: Fields, contentType: string): Fields {
  if (contentType.startsWith("multipart/"))
    throw new WhittleError("invalid_input", "Send the file itself, not a form: curl --data-binary @index.ts.");
  if (query.name === undefined) return parseFields(text, " To send raw source, add ?name=my-tool to the URL.");
  if (/^\s*\{\s*"/.test(text)) return parseFields(text);
  if (
    contentType.includes("urlencoded") &&
    !/[\r\n]/.test(text) &&
    /(^|[\s;{}])\/\/.*\b(export|return)\b/.test(text.slice(0, 20_000))
  ) {
    throw new WhittleError(
      "invalid_input",
      "The source has lost its line breaks, so a // comment swallows code. Use curl --data-binary @file, not -d.",
    );
  }
  return { source: text };
}

export async function inputOf(operation: Operation, request: Request, params: Fields): Promise<Fields> {
  const query: Fields = request.url.includes("?") ? Object.fromEntries(new URL(request.url).searchParams) : {};
  if (query.examples === "false") query.examples = false;
  if (operation.streams && request.headers.get("accept")?.includes("text/event-stream")) query.stream = true;
  if (!["POST", "PUT", "PATCH"].includes(request.method)) return { ...query, ...params };
  if (operation.body === "content") return { ...query, ...params, content: await readBytes(request, LIMITS.fileBytes) };
  if (operation.body === "document")
    return { ...query, ...params, content: await readBytes(request, LIMITS.apiDocumentBytes) };
  const text = await readText(request);
  if (operation.body === "input") return { ...query, ...params, input: parseJson(text) };
  const body =
    operation.body === "source"
      ? sourceFields(text, query, request.headers.get("content-type") ?? "")
      : parseFields(text);
  return { ...query, ...body, ...params };
}
