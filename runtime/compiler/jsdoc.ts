// Descriptions, bounds and defaults, from the comments and initializers on a declaration.
import { format as FORMATS } from "@cfworker/json-schema";
import ts from "typescript";
import type { JsonSchema } from "../json/schema.ts";
import { unwrap } from "./capabilities.ts";
import { Refusal } from "./diagnostics.ts";

const NUMBERS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

interface Tag {
  name: string;
  text: string;
}

/**
 * The comments just before a declaration. They are read from the text, because TypeScript attaches none that shares a
 * line with what precedes it, and a bound or a gate must not be lost for that.
 */
function commentsBefore(node: ts.Node): string[] {
  const { text } = node.getSourceFile();
  const first =
    ts.isVariableDeclaration(node) && ts.isVariableDeclarationList(node.parent) && node.parent.declarations[0] === node;
  return (first ? [node.parent.parent, node] : [node]).flatMap((holder) => {
    const trivia = text.slice(holder.pos, holder.getStart());
    // A comment that ends the line before is about that line.
    const own = holder.pos > 0 && ts.isPropertySignature(node) ? trivia.replace(/^[^\n]*\*\/[ \t]*\n/, "") : trivia;
    return own.match(/\/\*[^]*?\*\/|\/\/.*/g) ?? [];
  });
}

function parseComment(comment: string): { description: string; tags: Tag[] } {
  const body = comment.replace(/^\/[*/]+|\*+\/$/g, "").replace(/^[ \t]*\*(?=\s|$) ?/gm, "");
  const [description = "", ...parts] = body.split(/(?:^|(?<=\s))@([A-Za-z]+)(?![\w/-])/);
  const tags = parts.flatMap((name, index) => (index % 2 === 0 ? [{ name, text: parts[index + 1]!.trim() }] : []));
  return { description: description.trim(), tags };
}

function jsDocOf(node: ts.Node): { description: string; tags: Tag[] } {
  return parseComment(commentsBefore(node).findLast((comment) => comment.startsWith("/**")) ?? "");
}

export function descriptionOf(node: ts.Node): string {
  return jsDocOf(node).description;
}

/** The text of `@param name` (or `@param input.name`) in a function's comment. */
export function parameterDescription(owners: ts.Node[], name: string): string {
  for (const tag of owners.flatMap((owner) => jsDocOf(owner).tags)) {
    const match = tag.name === "param" && /^(?:\{[^\n]*?\}\s+)?\[?([^\s\]=]+)\S*\s+(?:-\s+)?([^]*)/.exec(tag.text);
    if (match && match[1] === name) return match[2]!;
  }
  return "";
}

export function isInternal(node: ts.Node): boolean {
  return jsDocOf(node).tags.some(({ name }) => name === "internal");
}

/** In any kind of comment, in any case: whoever wrote the word meant the gate. */
export function asksForApproval(node: ts.Node): boolean {
  return commentsBefore(node).some((comment) =>
    parseComment(comment).tags.some(({ name }) => name.toLowerCase() === "approval"),
  );
}

/** The value of an initializer made of literals, or undefined. */
export function literalValue(checker: ts.TypeChecker, initializer: ts.Expression): unknown {
  const node = unwrap(initializer);
  if (node.kind === ts.SyntaxKind.NullKeyword) return null;
  if (ts.isArrayLiteralExpression(node)) {
    const items = node.elements.map((item) => literalValue(checker, item));
    return items.includes(undefined) ? undefined : items;
  }
  if (ts.isObjectLiteralExpression(node)) {
    const entries = node.properties.map((property): [string, unknown] =>
      ts.isPropertyAssignment(property) && (ts.isIdentifier(property.name) || ts.isStringLiteral(property.name))
        ? [property.name.text, literalValue(checker, property.initializer)]
        : ["", undefined],
    );
    return entries.some(([, value]) => value === undefined) ? undefined : Object.fromEntries(entries);
  }
  const type = checker.getTypeAtLocation(node);
  if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
  return type.flags & ts.TypeFlags.BooleanLiteral ? checker.typeToString(type) === "true" : undefined;
}

function keywordOf({ name, text }: Tag, node: ts.Node): JsonSchema {
  const [word = ""] = text.split(/\s/);
  const refuse = (message: string): Refusal =>
    new Refusal(node, { code: "invalid_tag", message: `@${name} ${message}` });
  if (NUMBERS.includes(name) || COUNTS.includes(name)) {
    const value = word === "" ? NaN : Number(word.replaceAll("_", ""));
    const fits = COUNTS.includes(name) ? Number.isInteger(value) && value >= 0 : name !== "multipleOf" || value > 0;
    if (!Number.isFinite(value) || !fits) throw refuse(`needs a fitting number, as in \`@${name} 1\`, not "${text}".`);
    return { [name]: value };
  }
  switch (name) {
    case "pattern": {
      const [line = ""] = text.split("\n");
      const pattern = /^\/(\^.*|.*\$)\/$/.exec(line)?.[1] ?? line;
      try {
        new RegExp(pattern, "u");
      } catch (error) {
        throw refuse(`is not a valid regular expression (it is read with the u flag): ${(error as Error).message}.`);
      }
      return { pattern };
    }
    case "format":
      if (!Object.hasOwn(FORMATS, word))
        throw refuse(`"${word}" is unknown. Use one of: ${Object.keys(FORMATS).join(", ")}.`);
      return { format: word };
    case "uniqueItems":
    case "deprecated":
      return { [name]: word !== "false" };
    case "integer":
      return { type: "integer" };
    case "title":
    case "description":
      return { [name]: text };
    case "default":
      try {
        return { default: JSON.parse(text) };
      } catch {
        return { default: text };
      }
    default:
      return {};
  }
}

function asInteger(schema: JsonSchema): JsonSchema {
  if (schema.type === "number") return { ...schema, type: "integer" };
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map(asInteger) };
  return typeof schema.items === "object" ? { ...schema, items: asInteger(schema.items) } : schema;
}

const ABOUT_ITEMS = new Set([...NUMBERS, "minLength", "maxLength", "pattern", "format"]);

/** Adds what the comment on `node` says. On a list, a bound for numbers or strings is a bound on each item. */
export function annotate(schema: JsonSchema, node: ts.Node, withBounds: boolean): JsonSchema {
  const { description, tags } = jsDocOf(node);
  let result = description ? { ...schema, description } : schema;
  for (const tag of withBounds ? tags : []) {
    const keyword = keywordOf(tag, node);
    if (keyword.type) result = asInteger(result);
    else if (ABOUT_ITEMS.has(tag.name) && typeof result.items === "object") {
      result = { ...result, items: { ...result.items, ...keyword } };
    } else result = { ...result, ...keyword };
  }
  return result;
}
