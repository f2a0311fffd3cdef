// Descriptions, bounds and defaults, from the comments and initializers on a declaration.
import { format as FORMATS } from "@cfworker/json-schema";
import ts from "typescript";
import type { JsonSchema } from "../json/schema.ts";
import { unwrap } from "./capabilities.ts";
import { type JsDoc, jsDocOf, type Tag } from "./comments.ts";
import { Refusal } from "./diagnostics.ts";

const NUMBERS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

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
      if (/^\/.*\/[gimsuy]+$/.test(line))
        throw refuse("takes no slashes or flags. Write the bare pattern, as in ^[a-zA-Z]+$.");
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

const ABOUT_ITEMS = new Set([...NUMBERS, "minLength", "maxLength", "pattern", "format", "integer"]);

/** Applies `change` to the items of a list, also where the list is one of several alternatives. */
function withItems(schema: JsonSchema, change: (items: JsonSchema) => JsonSchema): JsonSchema {
  if (schema.anyOf) return { ...schema, anyOf: schema.anyOf.map((each) => withItems(each, change)) };
  return typeof schema.items === "object" ? { ...schema, items: change(schema.items) } : schema;
}

/** On a list, a bound for numbers or strings is a bound on each item. */
function bound(schema: JsonSchema, keyword: JsonSchema): JsonSchema {
  if (schema.anyOf)
    return { ...schema, anyOf: schema.anyOf.map((each) => (each.type === "null" ? each : bound(each, keyword))) };
  if (schema.items) return withItems(schema, (items) => bound(items, keyword));
  return keyword.type && schema.type !== "number" ? schema : { ...schema, ...keyword };
}

/** Adds what a comment says. A bad tag is reported at `node`. */
export function annotate(schema: JsonSchema, { description, tags }: JsDoc, node: ts.Node): JsonSchema {
  return tags.reduce(
    (result, tag) =>
      ABOUT_ITEMS.has(tag.name) ? bound(result, keywordOf(tag, node)) : { ...result, ...keywordOf(tag, node) },
    description ? { ...schema, description } : schema,
  );
}

/** The checker forgets the alias of a primitive, and with it `@minimum` on `type Age = number`. The written type has it. */
export function annotateAliases(
  checker: ts.TypeChecker,
  schema: JsonSchema,
  written: ts.TypeNode | undefined,
  depth = 0,
): JsonSchema {
  if (!written || depth > 8) return schema;
  const inner = (part: JsonSchema, node: ts.TypeNode | undefined): JsonSchema =>
    annotateAliases(checker, part, node, depth + 1);
  if (ts.isParenthesizedTypeNode(written) || ts.isTypeOperatorNode(written) || ts.isNamedTupleMember(written))
    return inner(schema, written.type);
  if (ts.isArrayTypeNode(written)) return withItems(schema, (items) => inner(items, written.elementType));
  if (ts.isTupleTypeNode(written) && schema.prefixItems)
    return { ...schema, prefixItems: schema.prefixItems.map((item, n) => inner(item, written.elements[n])) };
  if (ts.isUnionTypeNode(written)) {
    const present = written.types.filter((member) => !["null", "undefined"].includes(member.getText()));
    return present.length === 1 ? inner(schema, present[0]) : schema;
  }
  if (!ts.isTypeReferenceNode(written)) return schema;
  const name = written.typeName.getText();
  const last = written.typeArguments?.at(-1);
  if (name === "Array" || name === "ReadonlyArray") return withItems(schema, (items) => inner(items, last));
  if (name === "Record" && typeof schema.additionalProperties === "object")
    return { ...schema, additionalProperties: inner(schema.additionalProperties, last) };
  let symbol = checker.getSymbolAtLocation(written.typeName);
  if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
  const alias = symbol?.declarations?.find(ts.isTypeAliasDeclaration);
  return alias ? annotate(inner(schema, alias.type), jsDocOf(alias), alias) : schema;
}
