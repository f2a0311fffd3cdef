// What a model is offered, the same in MCP and in chat, and how what it sends is read.
import { LIMITS } from "../../../capabilities/limits.ts";
import { checkNumbers } from "../../../runtime/json/numbers.ts";
import { builtinDefinitions, BUILTINS, isBuiltin } from "../../contract/builtins.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import { type Caller, mayUse } from "../../contract/roles.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import { isListable, modelToolOf } from "./schemas.ts";

/** A sub-agent may ask and wait, whatever its tools. These have no effect of their own. */
export const ALWAYS_OFFERED = ["whittle_call", "whittle_describe", "whittle_status", "whittle_search_context"];

export const isOffered = (caller: Caller, builtin: string): boolean =>
  ALWAYS_OFFERED.includes(builtin) || mayUse(caller, builtin);

/** Models often send an object as a string of JSON. */
export function unquoted(input: unknown): unknown {
  const parse = ([field, value]: [string, unknown]): [string, unknown] => {
    if (typeof value !== "string" || !["input", "files", "edits", "dependencies"].includes(field))
      return [field, value];
    let parsed: unknown;
    try {
      parsed = JSON.parse(value);
    } catch {
      return [field, value];
    }
    checkNumbers(value, `The JSON in \`${field}\``);
    return [field, parsed];
  };
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  return isObject
    ? Object.fromEntries(
        Object.entries(input)
          .filter(([, value]) => value !== null)
          .map(parse),
      )
    : input;
}

/** The tool that a call is really for: whittle_call only passes it on. */
export function unwrap(name: string, input: unknown): { tool: string; input: unknown } {
  const given = isBuiltin(name) ? unquoted(input) : input;
  const inner = name === "whittle_call" ? BUILTINS.whittle_call.input.safeParse(given).data : undefined;
  return inner ? { tool: inner.tool.replace(/^tools\./, ""), input: inner.input ?? {} } : { tool: name, input: given };
}

export class Offer {
  constructor(private readonly tools: ToolDirectory) {}

  page(request: PageRequest): Page<ModelTool> {
    const { tools } = this;
    const page = fillPage(tools.names(request.after).filter(isListable), pageSize(request), (name) =>
      modelToolOf(tools.describe(name)),
    );
    return request.after === undefined ? { ...page, items: [...builtinDefinitions(false), ...page.items] } : page;
  }

  /** Those that a new snapshot of the chat lists. */
  listed(caller: Caller): ModelTool[] {
    const { tools } = this;
    const listed: ModelTool[] = builtinDefinitions(true).filter(({ name }) => isOffered(caller, name));
    let room = LIMITS.listedToolBytes;
    for (const name of tools
      .names()
      .filter((each) => isListable(each) && mayUse(caller, each))
      .slice(0, LIMITS.listedTools)) {
      const { outputSchema: _, ...tool } = modelToolOf(tools.describe(name));
      const size = JSON.stringify(tool).length;
      if (size > room) continue;
      room -= size;
      listed.push(tool);
    }
    return listed;
  }

  names(): string[] {
    return [...Object.keys(BUILTINS), ...this.tools.names()];
  }
}
