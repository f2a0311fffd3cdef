// Descriptions, bounds and defaults, from the comments and initializers on a declaration.
import { format as FORMATS } from "@cfworker/json-schema";
import ts from "typescript";
import { type JsonSchema, resolveRef } from "../json/schema.ts";
import type { Bindings, Written } from "./bindings.ts";
import type { JsDoc, Tag } from "./comments.ts";
import { Refusal } from "./diagnostics.ts";
import { ENFORCED, partsOf, withBound } from "./keywords.ts";
import { Reach, type Tagged } from "./reach.ts";
import { unwrap } from "./syntax.ts";
import { TagWarnings } from "./tag-warnings.ts";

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
      return { integer: true };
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

/**
 * How much of a comment counts. A malformed tag refuses the source only if `strict`, and else gets a warning. With
 * `bounds`, the descriptions are left out.
 */
type Mode = "strict" | "lenient" | "bounds";

/** Puts the comments of an extension's declarations into its schemas, and keeps account of their tags. */
export class Tags {
  readonly warnings: TagWarnings;
  readonly #reach: Reach;
  /** The definitions of the input that is being described. */
  definitions: Record<string, JsonSchema> = {};

  constructor(checker: ts.TypeChecker, files: ts.SourceFile[]) {
    this.warnings = new TagWarnings(new Set(files));
    this.#reach = new Reach(checker, new Set(files));
  }

  /** Adds what a comment says. A bad tag is reported at `node`. */
  annotate(schema: JsonSchema, { description, tags }: JsDoc, node: ts.Node, mode: Mode = "strict"): JsonSchema {
    this.warnings.reached(node);
    let result = description && mode !== "bounds" ? { ...schema, description } : schema;
    for (const tag of tags) {
      if (!ENFORCED.has(tag.name)) {
        if (mode !== "bounds") result = { ...result, ...keywordOf(tag, node) };
        continue;
      }
      const value = mode === "strict" ? keywordOf(tag, node)[tag.name] : this.#valueOf(tag, node);
      if (value === undefined) continue;
      this.warnings.applied(tag, result, tags);
      result = withBound(result, tag.name, value);
    }
    return result;
  }

  /** The tags that a written type leads to, with those of what its type parameters stand for. */
  reachedFrom(node: ts.Node, bindings: Bindings = new Map()): Tagged[] {
    const tags: Tagged[] = [];
    const written = new Set<Written>([{ node, bindings }]);
    for (const each of written) {
      const reached = this.#reach.from([each.node]);
      tags.push(...reached.tags);
      for (const [parameter, bound] of each.bindings) {
        if (typeof bound === "object" && parameter.declarations?.some((one) => reached.nodes.has(one)))
          written.add(bound);
      }
    }
    return tags;
  }

  /** Has a warning given at `place` for each of these that is nowhere in `schema`. */
  expect(schema: JsonSchema, tags: Tagged[], place: ts.Node): void {
    const { definitions } = this;
    const valued = tags.map((each) => ({ ...each, value: this.#valueOf(each.tag, each.holder) }));
    this.warnings.unfollowed(
      place,
      valued.filter(({ value }) => value !== undefined),
      () => partsOf(schema, ({ $ref }) => ($ref ? resolveRef({ $defs: definitions }, $ref) : undefined)),
    );
  }

  #valueOf(tag: Tag, node: ts.Node): unknown {
    try {
      return keywordOf(tag, node)[tag.name];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.warnings.add(error.diagnostic);
      return undefined;
    }
  }
}
