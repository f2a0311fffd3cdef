// An outside server's tools, in Whittle's terms.
import type { Tool } from "@modelcontextprotocol/client";
import { LIMITS } from "../../../capabilities/limits.ts";
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import type { Callable } from "../../../runtime/json/typescript.ts";
import { toolName } from "../../contract/names.ts";
import { canonicalJson } from "../../storage/canonical.ts";
import { sha256 } from "../../storage/ids.ts";

export interface Definition extends Callable {
  /** What its server calls it. */
  remote: string;
  /** Of all that its server says of it, and of where that server is. */
  digest: string;
}

/** The host would run these on its own thread. The server checks its own patterns. */
function withoutPatterns(schema: unknown): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (key, value: unknown) => {
    if (key === "pattern" && typeof value === "string") return undefined;
    return (value as JsonSchema | null)?.patternProperties
      ? { ...(value as JsonSchema), patternProperties: undefined, additionalProperties: true }
      : value;
  }) as JsonSchema;
}

/** Where two names would come out alike, each that had to change ends in a hash, and a tool keeps the name that it has (`named`), so none sheds or takes over a rule. */
export function definitionsOf(server: string, url: string, tools: Tool[], named: Map<string, string>): Definition[] {
  const taken = new Set(named.values());
  const unique = [...new Map(tools.map((tool) => [tool.name, tool])).values()];
  const plainName = ({ name }: Tool): string => toolName(server, name.replace(/\W/gu, "_"));
  const alike = Map.groupBy(unique, plainName);
  return unique.map((tool) => {
    const plain = plainName(tool);
    const isClear =
      plain.length <= LIMITS.toolNameLength &&
      !taken.has(plain) &&
      (alike.get(plain)!.length === 1 || /^\w*$/.test(tool.name));
    return {
      name:
        named.get(tool.name) ??
        (isClear ? plain : `${plain.slice(0, LIMITS.toolNameLength - 7)}_${sha256(tool.name).slice(0, 6)}`),
      remote: tool.name,
      description: (tool.description ?? tool.title ?? "").slice(0, 10_000),
      inputSchema: withoutPatterns(tool.inputSchema),
      outputSchema: tool.outputSchema,
      digest: sha256(canonicalJson([url, tool])),
    };
  });
}
