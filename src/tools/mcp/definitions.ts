// An outside server's tools, in Whittle's terms.
import { LIMITS } from "../../../capabilities/limits.ts";
import { liberalSchema } from "../../../runtime/json/liberal.ts";
import { isObject, type JsonSchema } from "../../../runtime/json/schema.ts";
import type { Callable } from "../../../runtime/json/typescript.ts";
import { toolName } from "../../contract/names.ts";
import { canonicalJson } from "../../storage/canonical.ts";
import { sha256 } from "../../storage/ids.ts";
import type { ListedTool } from "./listing.ts";

export interface StoredDefinition {
  name: string;
  /** What its server calls it. */
  remote: string;
  description: string;
  /** Both are as its server listed them, so they may be anything. */
  inputSchema?: unknown;
  outputSchema?: unknown;
  /** Of all that its server says of it, and of where that server is. */
  digest: string;
}

/** Its schemas are well formed. */
export interface Definition extends Callable, Pick<StoredDefinition, "remote" | "digest"> {
  listedInput: unknown;
}

/** Arguments are an object, whatever their schema says. */
function inputSchemaOf(listed: unknown, use: "input" | "check"): JsonSchema {
  const schema = liberalSchema(listed, use);
  return [schema.type ?? "object"].flat().includes("object") ? { ...schema, type: "object" } : { type: "object" };
}

export function definitionOf({ inputSchema, outputSchema, ...rest }: StoredDefinition): Definition {
  return {
    ...rest,
    inputSchema: inputSchemaOf(inputSchema, "input"),
    outputSchema: isObject(outputSchema) ? liberalSchema(outputSchema, "output") : undefined,
    listedInput: inputSchema,
  };
}

/** What an input must fit before it is sent. */
export function checkedSchemaOf({ listedInput }: Definition): JsonSchema {
  return inputSchemaOf(listedInput, "check");
}

/**
 * Rules go by name, so no tool may lose its name or take another's. One keeps the name that it has in `named`. Where two
 * new names would come out alike, each that had to be changed ends in a hash.
 */
export function definitionsOf(
  server: string,
  url: string,
  tools: ListedTool[],
  named: Map<string, string>,
): StoredDefinition[] {
  const taken = new Set(named.values());
  const plainName = ({ name }: ListedTool): string => toolName(server, name.replace(/\W/gu, "_"));
  const alike = Map.groupBy(tools, plainName);
  return tools.map((tool) => {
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
      description: ([tool.description, tool.title].find((text) => typeof text === "string") ?? "").slice(0, 10_000),
      inputSchema: tool.inputSchema,
      outputSchema: tool.outputSchema,
      digest: sha256(canonicalJson([url, tool])),
    };
  });
}
