// How a property of a tool's schema is typed into a form, and what the typed text stands for.
import { inexactNumberIn } from "../../../runtime/json/numbers.ts";
import { type JsonSchema, resolveRef } from "../../../runtime/json/schema.ts";

export type Shape = { kind: "choice"; choices: unknown[] } | { kind: "text" | "number" | "json"; isNullable: boolean };

/** Deep enough for any real type, and it ends a `$ref` that leads to itself. */
const DEPTH = 8;

/** The schemas of which a value must fit one, each with a single `type` if it has any. */
function alternativesOf(schema: JsonSchema, root: JsonSchema, depth = 0): JsonSchema[] {
  if (depth > DEPTH) return [{}];
  const target = schema.$ref === undefined ? undefined : resolveRef(root, schema.$ref);
  const inner = target
    ? [target]
    : (schema.anyOf ?? schema.oneOf ?? (schema.allOf?.length === 1 ? schema.allOf : undefined));
  if (inner) return inner.flatMap((each) => alternativesOf(Object(each) as JsonSchema, root, depth + 1));
  return Array.isArray(schema.type) && !schema.enum ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}

function choicesOf(schema: JsonSchema): unknown[] | undefined {
  if (schema.enum) return schema.enum;
  if ("const" in schema) return [schema.const];
  return schema.type === "boolean" ? [true, false] : schema.type === "null" ? [null] : undefined;
}

export function shapeOf(schema: JsonSchema, root: JsonSchema): Shape {
  const alternatives = alternativesOf(schema, root);
  if (alternatives.every(choicesOf))
    return { kind: "choice", choices: alternatives.flatMap((each) => choicesOf(each)!) };
  const others = alternatives.filter((each) => JSON.stringify(choicesOf(each)) !== "[null]");
  const areAll = (...types: string[]): boolean => others.every(({ type }) => types.includes(type as string));
  const kind = areAll("string") ? "text" : areAll("number", "integer") ? "number" : "json";
  return { kind, isNullable: kind !== "json" && others.length < alternatives.length };
}

/** As people write one: ".5", "+3", "007", "1e3" or "5.". */
export function parseNumber(typed: string, name: string): number {
  const [, sign, whole, fraction, exponent = ""] =
    /^([+\u2212-]?)0*(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(typed.trim()) ?? [];
  if (sign === undefined || !/\d/.test(typed.replace(/e.*/i, "")))
    throw new Error(`${name} is not a number. Write it with a point and no separators, as in 1234.5.`);
  const json = `${sign && sign !== "+" ? "-" : ""}${whole || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
  const problem = inexactNumberIn(json, name);
  if (problem) throw new Error(problem);
  return Number(json);
}
