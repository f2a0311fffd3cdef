// Whether a schema may have been made from a type, as far as their outsides tell.
import ts from "typescript";
import type { JsonSchema } from "../json/schema.ts";
import { kindOf } from "./keywords.ts";

const { TypeFlags } = ts;
export const ABSENT = TypeFlags.Undefined | TypeFlags.Void;

export function membersOf(type: ts.Type): readonly ts.Type[] {
  return type.isUnion() ? type.types : [type];
}

export function mayDescribe(checker: ts.TypeChecker, type: ts.Type, schema: JsonSchema): boolean {
  if (schema.anyOf) return schema.anyOf.some((each) => mayDescribe(checker, type, each));
  const kind = kindOf(schema);
  const values = schema.enum ?? ("const" in schema ? [schema.const] : []);
  return membersOf(type).some((member) => {
    const { flags } = member;
    if (!kind && !schema.$ref) return true;
    if (member.isStringLiteral() || member.isNumberLiteral()) return values.includes(member.value);
    if (flags & TypeFlags.BooleanLiteral)
      return kind === "boolean" && schema.const !== (checker.typeToString(member) === "false");
    if (flags & TypeFlags.StringLike) return kind === "string";
    if (flags & TypeFlags.NumberLike) return kind === "number";
    if (flags & (TypeFlags.Null | TypeFlags.Undefined | TypeFlags.Void | TypeFlags.Never)) return kind === "null";
    return !(flags & TypeFlags.Object) || kind === "object" || kind === "array" || !kind;
  });
}

/** Whether an object type has the schema's properties, and no others. */
export function mayHaveShape(checker: ts.TypeChecker, type: ts.Type, { properties = {} }: JsonSchema): boolean {
  const own = checker.getPropertiesOfType(type).filter((each) => !(checker.getTypeOfSymbol(each).flags & ABSENT));
  return own.length === Object.keys(properties).length && own.every(({ name }) => Object.hasOwn(properties, name));
}

/** The type's literals that are of the schema's kind. */
export function literalsOf(type: ts.Type, schema: JsonSchema): JsonSchema[] {
  return membersOf(type).flatMap((member) =>
    (member.isStringLiteral() || member.isNumberLiteral()) && typeof member.value === kindOf(schema)
      ? { type: typeof member.value, const: member.value }
      : [],
  );
}
