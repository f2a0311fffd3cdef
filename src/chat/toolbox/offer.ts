// What a model is offered, the same in MCP and in chat, and how what it sends is read.
import { LIMITS } from "../../../capabilities/limits.ts";
import { checkNumbers } from "../../../runtime/json/numbers.ts";
import { isObject } from "../../../runtime/json/schema.ts";
import { builtinDefinitions, BUILTINS, isBuiltin, isReadOnlyBuiltin } from "../../contract/builtins.ts";
import type { ModelTool } from "../../contract/operations/model.ts";
import { type Caller, mayUse } from "../../contract/roles.ts";
import { fillPage, type Page, type PageRequest, pageSize } from "../../storage/page.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import { isReadOnly } from "../../tools/tool.ts";
import { isListable, listable, outcomeSchema } from "./schemas.ts";

/** A sub-agent may ask and wait, whatever its tools. These have no effect of their own. */
export const ALWAYS_OFFERED = ["whittle_call", "whittle_describe", "whittle_status", "whittle_search_context"];
const FOR_CALLERS = ["whittle_call", "whittle_status"];

export const isOffered = (caller: Caller, builtin: string): boolean =>
  caller.role === "caller"
    ? FOR_CALLERS.includes(builtin)
    : ALWAYS_OFFERED.includes(builtin) || mayUse(caller, builtin);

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
  if (!isObject(input)) return input;
  const given = Object.entries(input).filter(([, value]) => value !== null);
  return Object.fromEntries(given.map(parse));
}

/** The tool that a call is really for: whittle_call only passes it on. */
export function unwrap(name: string, input: unknown): { tool: string; input: unknown } {
  const given = isBuiltin(name) ? unquoted(input) : input;
  const inner = name === "whittle_call" ? BUILTINS.whittle_call.input.safeParse(given).data : undefined;
  return inner ? { tool: inner.tool.replace(/^tools\./, ""), input: inner.input ?? {} } : { tool: name, input: given };
}

const READ_ONLY = { annotations: { readOnlyHint: true } };

function tellingOfMore(builtins: ModelTool[], count: number): ModelTool[] {
  const more = ` This session has ${count} more than are listed: search for one before you write one.`;
  return builtins.map((tool) =>
    tool.name === "whittle_call" && count > 0 ? { ...tool, description: tool.description + more } : tool,
  );
}

export class Offer {
  constructor(private readonly tools: ToolDirectory) {}

  page({ brief, ...request }: PageRequest & { brief: boolean }, viewer: Caller): Page<ModelTool> {
    const { tools } = this;
    const isWanted = (name: string): boolean => mayUse(viewer, name);
    const builtins = builtinDefinitions(false)
      .filter(({ name }) => isOffered(viewer, name))
      .map((tool) => ({
        ...tool,
        ...(isReadOnlyBuiltin(tool.name) && READ_ONLY),
      }));
    const finish = (tool: ModelTool): ModelTool => ({
      ...tool,
      // A client may refuse a whole list over one blank description.
      description: tool.description || tool.name,
      ...(isReadOnly(tools.get(tool.name)) && READ_ONLY),
    });
    if (brief) return { items: this.#within(LIMITS.mcpListBytes, builtins, isWanted, finish), next: null };
    const listed = tools.listedNames().filter(isWanted);
    const names = listed.filter((name) => name > (request.after ?? "") && isListable(name)).sort();
    const page = fillPage(names, pageSize(request), (name) => {
      const tool = tools.describe(name);
      return { ...finish(listable(tool)), outputSchema: outcomeSchema(tool.outputSchema) };
    });
    if (request.after !== undefined) return page;
    return {
      ...page,
      items: [...tellingOfMore(builtins, tools.names().filter(isWanted).length - listed.length), ...page.items],
    };
  }

  /** Those that a new snapshot of the chat lists. */
  listed(caller: Caller): ModelTool[] {
    const builtins = builtinDefinitions(true).filter(({ name }) => isOffered(caller, name));
    return this.#within(
      LIMITS.listedToolBytes,
      builtins,
      (name) => mayUse(caller, name),
      (tool) => tool,
    );
  }

  names(): string[] {
    return [...Object.keys(BUILTINS), ...this.tools.names()];
  }

  /** The built-ins, and as many of the wanted tools as there is room for. If any is left out, the model is told. */
  #within(
    bytes: number,
    builtins: ModelTool[],
    isWanted: (name: string) => boolean,
    finish: (tool: ModelTool) => ModelTool,
  ): ModelTool[] {
    const listed: ModelTool[] = [];
    let room = bytes;
    for (const name of this.tools.listedNames().filter(isWanted).filter(isListable).slice(0, LIMITS.listedTools)) {
      const tool = finish(listable(this.tools.describe(name)));
      const size = JSON.stringify(tool).length;
      if (size > room) continue;
      room -= size;
      listed.push(tool);
    }
    return [...tellingOfMore(builtins, this.tools.names().filter(isWanted).length - listed.length), ...listed];
  }
}
