// Values from the OpenAPI document's schemas: mostly valid, so that they get past validation, and now and then not.

const ODD_TEXT = [
  "",
  " ",
  "\0",
  "\ud800",
  "__proto__",
  "constructor",
  "toString",
  "../..",
  "/",
  "%",
  "%ff",
  "'; --",
  '"*',
  "\u202e",
  "😀",
  "a\r\nb: c",
  "*",
  "-1",
  "0",
  "1e999",
  "NaN",
  "@1",
  "{",
  "(((",
  "9".repeat(30),
  "x".repeat(3000),
  "2026-02-30",
  "9999-12-31T23:59:60Z",
];
const ODD = [
  null,
  true,
  0,
  -1,
  1.5,
  1e308,
  2 ** 53,
  [],
  {},
  [[]],
  [null],
  { "": 1 },
  JSON.parse('{"__proto__":{"a":1}}'),
  ...ODD_TEXT,
];

/** `known` has, by a field's name, values that mean something to the session. */
export function generator(document, known, choose) {
  const value = (schema, field = "", depth = 0) => {
    if (schema.$ref) return value(document.components.schemas[schema.$ref.split("/").at(-1)], field, depth);
    // An address is only ever one that the trial itself listens on, or none at all.
    if (field === "url") return choose.one(known.url);
    if (choose.below(12) === 0 || depth > 6) return choose.one(ODD);
    if (known[field] && choose.below(5) > 0) return choose.one(known[field]);
    if (schema.anyOf ?? schema.oneOf) return value(choose.one(schema.anyOf ?? schema.oneOf), field, depth + 1);
    if ("const" in schema || schema.enum) return choose.one(schema.enum ?? [schema.const]);
    const some = (make) => Array.from({ length: choose.below(3) }, make);
    switch (schema.type) {
      case "object": {
        const { properties = {}, required = [], additionalProperties: rest } = schema;
        const own = Object.keys(properties).filter((name) => choose.below(required.includes(name) ? 30 : 1.6) > 0);
        const more = rest
          ? some(() => [choose.one([...ODD_TEXT, ...known.key]), value(Object(rest), "", depth + 1)])
          : [];
        return Object.fromEntries([...own.map((name) => [name, value(properties[name], name, depth + 1)]), ...more]);
      }
      case "array":
        return some(() => value(schema.items ?? {}, field.replace(/s$/, ""), depth + 1));
      case "integer":
      case "number":
        return choose.one([0, 1, 2, 3, schema.minimum ?? 1, schema.maximum ?? 1]);
      case "boolean":
        return choose.below(2) === 0;
      case "string":
        return choose.below(2) ? choose.one(ODD_TEXT) : choose.one(["a", "b", "word", "A_B"]);
      default:
        return choose.one(ODD);
    }
  };
  /** JSON text, which one time in ten is damaged. */
  const body = (schema) => {
    const text = JSON.stringify(value(schema));
    const at = choose.below(text.length);
    return choose.below(10) > 0
      ? text
      : choose.one([
          text.slice(0, at),
          text + text,
          Buffer.from([0xff, 0xfe, at]),
          Buffer.from(`\xc3${text}`, "latin1"),
          "",
        ]);
  };
  return { value, body };
}
