// The tools that no extension has: those of outside MCP servers, and of APIs.
import { pageByName } from "../../storage/page.ts";
import type { Apis } from "../../tools/apis/apis.ts";
import type { McpServers } from "../../tools/mcp/servers.ts";
import { type HandlersOf, named } from "./handler.ts";

export function mcpServerHandlers(mcp: McpServers): HandlersOf<"mcpServers"> {
  return {
    "mcpServers.set": (input, { caller }) => mcp.set(input, caller),
    "mcpServers.list": (page) => named("servers", pageByName(mcp.all(), page)),
    "mcpServers.delete": ({ name }, { caller }) => mcp.delete(name, caller),
  };
}

export function apiHandlers(apis: Apis): HandlersOf<"apis"> {
  return {
    "apis.set": (input, { caller }) => apis.set(input, caller),
    "apis.list": (page, { caller }) => named("apis", pageByName(apis.all(caller), page)),
    "apis.delete": ({ name }, { caller }) => apis.delete(name, caller),
  };
}
