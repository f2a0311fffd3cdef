// The MCP surface. It keeps nothing between requests: each is answered from the session's operations.
import {
  type CallToolResult,
  createMcpHandler,
  type ListToolsResult,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerContext,
  type ServerEventBus,
} from "@modelcontextprotocol/server";
import { LIMITS } from "../../capabilities/limits.ts";
import guide from "../../docs/guide.md";
import { toErrorBody } from "../contract/errors.ts";
import { isFailure, type ModelResult, modelText, NO_TEXT } from "../contract/model-result.ts";
import { failed } from "../chat/toolbox/results.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { SessionLink } from "../session/link.ts";

const GUIDE = {
  uri: "whittle://guide",
  name: "guide",
  description: "How to write tools for Whittle.",
  mimeType: "text/markdown",
};
const ON_WRITING =
  "Here you write your own tools: deploy TypeScript with whittle_deploy, then call it with whittle_call.";
const ON_PAUSES = "If a result is paused, give the user its url and wait with whittle_status({ id, waitSeconds }).";

const PROGRESS_MS = 10_000;

type Content = CallToolResult["content"];

/** A client hands these on to its model, whose provider refuses blank text and half characters. */
function sendable(content: Content): Content {
  const items = content
    .filter((item) => item.type !== "text" || item.text.trim())
    .map((item) => (item.type === "text" ? { ...item, text: item.text.toWellFormed() } : item));
  return items.length > 0 ? items : [{ type: "text", text: NO_TEXT }];
}

/**
 * Some clients show a model only `content`, and some only `structuredContent` where there is any. So a result has both
 * only if both can say all of it, and it is short enough to send twice.
 */
function toolResult(outcome: ModelResult): CallToolResult {
  const { content: returned, result: _, message: __, ...facts } = outcome;
  const content = sendable((returned as Content | undefined) ?? [{ type: "text", text: modelText(outcome) }]);
  const json = content.every(({ type }) => type === "text") ? JSON.stringify(outcome) : undefined;
  const isError = isFailure(outcome) || undefined;
  // JSON spells half of a surrogate pair, and nothing else of that range, as an escape.
  if (json && json.length <= LIMITS.mcpTwiceCharacters && !/\\ud[89a-f]/.test(json.replaceAll("\\\\", "")))
    return { content, structuredContent: outcome, isError };
  return { content, isError, _meta: { "whittle/outcome": facts } };
}

/** Clients give up on a request after a minute, unless they hear of progress and are set to count it. */
async function callTool(
  link: SessionLink,
  name: string,
  sent: object | undefined,
  { mcpReq }: ServerContext,
): Promise<ModelResult> {
  const { waitSeconds } = Object(sent) as { waitSeconds?: unknown };
  const isLongWait =
    name === "whittle_status" && typeof waitSeconds === "number" && waitSeconds > LIMITS.mcpStatusSeconds;
  const input = isLongWait ? { ...sent, waitSeconds: LIMITS.mcpStatusSeconds } : sent;
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  const report = (): void => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: progress++, message: `${name} is at work.` };
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => undefined);
  };
  report();
  const timer = setInterval(report, PROGRESS_MS);
  try {
    return await link.call("model.call", { tool: name, input });
  } catch (error) {
    return failed(toErrorBody(error));
  } finally {
    clearInterval(timer);
  }
}

/** A client from before 2026-07-28 would need a stream of its own to hear of changes, and is not promised any. */
function serverFor(link: SessionLink, listens: boolean): Server {
  const instructions = link.principal.caller.role === "caller" ? ON_PAUSES : `${ON_WRITING} ${ON_PAUSES}`;
  const server = new Server(
    { name: "whittle", version: "1" },
    { capabilities: { tools: { listChanged: listens }, resources: {} }, instructions },
  );
  server.setRequestHandler("tools/list", async ({ params }) => {
    if (params?.cursor)
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, "The list has one page. Ask without a cursor.");
    return { tools: (await link.call("model.tools", { brief: true })).tools as ListToolsResult["tools"] };
  });
  server.setRequestHandler("tools/call", async ({ params }, context) =>
    toolResult(await callTool(link, params.name, params.arguments, context)),
  );
  server.setRequestHandler("resources/list", () => ({ resources: [GUIDE] }));
  server.setRequestHandler("resources/templates/list", () => ({ resourceTemplates: [] }));
  server.setRequestHandler("resources/read", ({ params: { uri } }) => {
    if (uri !== GUIDE.uri)
      throw new ProtocolError(
        ProtocolErrorCode.InvalidParams,
        `There is no such resource. The one there is: ${GUIDE.uri}`,
        { uri },
      );
    return { contents: [{ uri, mimeType: GUIDE.mimeType, text: guide }] };
  });
  return server;
}

/** Each round is authorized afresh, so a revoked token hears no more. */
function changesFrom(link: SessionLink, from: number | undefined): ServerEventBus {
  return {
    publish: () => undefined,
    subscribe(listener) {
      let listening = true;
      const listen = async (): Promise<void> => {
        for (let after = from; listening && !shutdown.hasBegun;) {
          const { events, cursor } = await link.call("events.next", { after, waitSeconds: 15 });
          if (events.some(({ type }) => /^(extension\.(deployed|deleted)|mcp_server\.)/.test(type)))
            listener({ kind: "tools_list_changed" });
          after = cursor;
        }
      };
      listen().catch(() => undefined);
      return () => void (listening = false);
    },
  };
}

export async function answerMcp(link: SessionLink, request: Request, message: unknown): Promise<Response> {
  const { method } = Object(message) as { method?: unknown };
  const from =
    method === "subscriptions/listen" ? (await link.call("events.next", { waitSeconds: 0 })).cursor : undefined;
  const headers = new Headers(request.headers);
  headers.set("content-type", "application/json");
  headers.set("accept", "application/json, text/event-stream");
  const handler = createMcpHandler(({ era }) => serverFor(link, era === "modern"), {
    bus: changesFrom(link, from),
    maxRequestBodySize: LIMITS.bodyBytes,
  });
  return handler.fetch(new Request(request.url, { method: "POST", headers, signal: request.signal }), {
    parsedBody: message,
  });
}
