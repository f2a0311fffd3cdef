// An integer that a double cannot hold reaches a program as a string. Where a tool's schema wants a number, such a
// string goes back to the server as one, so that an id from one result can be the input of the next call.
import { isHeld } from "../../runtime/json/numbers.ts";
import { isObject, type JsonSchema, resolveRef } from "../../runtime/json/schema.ts";

const LONG = /^-?[1-9]\d{15,99}$/;

/** With each of those strings replaced by what `numberOf` makes of it. `root` is a schema for checks. */
export function withLongIntegers(input: unknown, root: JsonSchema, numberOf: (digits: string) => unknown): unknown {
  const change = (value: unknown, given: (JsonSchema | boolean | undefined)[]): unknown => {
    if (typeof value !== "object" && !(typeof value === "string" && LONG.test(value))) return value;
    const applying = new Set(given.filter((each) => typeof each === "object"));
    for (const { $ref, anyOf = [], allOf = [] } of applying)
      for (const part of [...anyOf, ...allOf, $ref && resolveRef(root, $ref)]) if (part) applying.add(part);
    const schemas = [...applying];
    if (Array.isArray(value))
      return value.map((item, index) =>
        change(
          item,
          schemas.map((each) => each.prefixItems?.[index] ?? each.items),
        ),
      );
    if (isObject(value)) {
      const schemasOf = (key: string): (JsonSchema | boolean | undefined)[] =>
        schemas.map(({ properties = {}, additionalProperties }) =>
          Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
        );
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, change(item, schemasOf(key))]));
    }
    const types = schemas.flatMap(({ type = [] }) => type);
    const wantsNumber = !types.includes("string") && (types.includes("integer") || types.includes("number"));
    return typeof value === "string" && wantsNumber && !isHeld(value) ? numberOf(value) : value;
  };
  return /"-?\d{16}/.test(JSON.stringify(input)) ? change(input, [root]) : input;
}
