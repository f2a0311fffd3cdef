// The MCP surface. It keeps nothing between requests: each is answered from the session's operations.
import {
  type CallToolResult,
  createMcpHandler,
  type ListToolsResult,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ServerEventBus,
} from "@modelcontextprotocol/server";
import { LIMITS } from "../../capabilities/limits.ts";
import guide from "../../docs/guide.md";
import { toErrorBody } from "../contract/errors.ts";
import { isFailure, type ModelResult, modelText } from "../contract/model-result.ts";
import { failed } from "../chat/toolbox/results.ts";
import { shutdown } from "../kernel/shutdown.ts";
import type { SessionLink } from "./sessions.ts";

const GUIDE = {
  uri: "whittle://guide",
  name: "guide",
  description: "How to write tools for Whittle.",
  mimeType: "text/markdown",
};
const INSTRUCTIONS =
  "Here you write your own tools: deploy TypeScript with whittle_deploy, then call it with whittle_call. If a result is paused, give the user its url and wait with whittle_status({ id, waitSeconds }).";

function toolResult(outcome: ModelResult): CallToolResult {
  const { content, ...structuredContent } = outcome;
  return {
    content: (content as CallToolResult["content"] | undefined) ?? [{ type: "text", text: modelText(outcome) }],
    structuredContent,
    ...(isFailure(outcome) && { isError: true }),
  };
}

/** A client from before 2026-07-28 would need a stream of its own to hear of changes, and is not promised any. */
function serverFor(link: SessionLink, listens: boolean): Server {
  const server = new Server(
    { name: "whittle", version: "1" },
    { capabilities: { tools: { listChanged: listens }, resources: {} }, instructions: INSTRUCTIONS },
  );
  server.setRequestHandler("tools/list", async ({ params }) => {
    const { tools, next } = await link.call("model.tools", { after: params?.cursor });
    return { tools: tools as ListToolsResult["tools"], ...(next !== null && { nextCursor: next }) };
  });
  server.setRequestHandler("tools/call", async ({ params }) =>
    toolResult(
      await link
        .call("model.call", { tool: params.name, input: params.arguments })
        .catch((error: unknown) => failed(toErrorBody(error))),
    ),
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
