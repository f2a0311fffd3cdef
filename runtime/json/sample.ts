import { isObject, type JsonSchema, resolveRef } from "./schema.ts";

/** A schema can refer to itself, or to one part many times over. */
const MAX_NODES = 1000;
const MAX_DEPTH = 16;

/** The emptiest value of a schema's shape: "", 0, false, [], and an object with what it requires. */
export function emptyValueOf(root: JsonSchema = {}): unknown {
  let nodes = 0;
  const of = (schema: JsonSchema | undefined, depth: number): unknown => {
    if (!isObject(schema) || depth > MAX_DEPTH || ++nodes > MAX_NODES) return null;
    const { $ref, anyOf, oneOf, allOf, properties = {}, required, prefixItems } = schema;
    if ("const" in schema) return schema.const;
    if (Array.isArray(schema.enum)) return schema.enum[0] ?? null;
    if (typeof $ref === "string") return of(resolveRef(root, $ref), depth + 1);
    const choices = anyOf ?? oneOf ?? allOf;
    // Code that is given null often stops there.
    if (Array.isArray(choices))
      return of(
        choices.find((each) => each?.type !== "null"),
        depth + 1,
      );
    switch ([schema.type].flat().find((type) => type !== "null")) {
      case "string":
        return "";
      case "number":
      case "integer":
        return 0;
      case "boolean":
        return false;
      case "array":
        return Array.isArray(prefixItems) ? prefixItems.map((item) => of(item, depth + 1)) : [];
      case "object": {
        const names = Array.isArray(required) ? required : [];
        return Object.fromEntries(names.map((name) => [name, of(properties[name], depth + 1)]));
      }
      default:
        return null;
    }
  };
  return of(root, 0);
}
