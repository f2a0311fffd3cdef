// The schemas of outside MCP servers, which come in every dialect and in none.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Validator } from "../runtime/json/validate.ts";
import { toolOf, withOddServer } from "./support/odd-server.ts";

const string = { type: "string" };
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });

/** A parameter's schema, values that its server may take, and values that are plainly wrong. */
const CASES: [unknown, unknown[], unknown[]][] = [
  [object({ a: { ...string, required: true } }, { required: true }), [{ a: "a" }, {}], [{ a: 1 }]],
  [{ ...string, nullable: true }, [null, "a"], [1]],
  [{ ...string, enum: ["a"], "x-nullable": true }, [null, "a"], ["b"]],
  [object({ a: string }, { nullable: true }), [null], [{ a: 1 }]],
  [{ allOf: [{ $ref: "#/definitions/name" }], nullable: true }, [null, "a"], [1]],
  [{ type: "number", minimum: 0, exclusiveMinimum: true }, [0.5], [0]],
  [{ type: "number", maximum: 5, exclusiveMaximum: false }, [5], [6]],
  [{ type: "number", multipleOf: 0.1 }, [0.1 + 0.2], ["a"]],
  [{ oneOf: ["^a", "^b"].map((pattern) => ({ ...string, pattern })) }, ["a"], [1]],
  [{ ...string, not: { pattern: "^x" } }, ["a"], [1]],
  [{ ...string, not: { const: "x" } }, ["a"], ["x"]],
  [{ not: { type: "null" } }, ["a"], [null]],
  [{ ...string, if: { pattern: "^x" }, then: { minLength: 5 } }, ["a"], [1]],
  [object({}, { if: { required: ["a"] }, then: { required: ["b"] } }), [{}, { a: 1, b: 1 }], [{ a: 1 }]],
  [{ ...string, format: "date-time" }, ["2026-01-01 10:00"], [1]],
  [{ ...string, pattern: "(?P<python>a)" }, ["a"], [1]],
  [object({ a: string }, { patternProperties: { "^x": {} }, additionalProperties: false }), [{ x: 1 }], [{ a: 1 }]],
  [object({ pattern: string, patternProperties: string }), [{ pattern: "a" }], [{ patternProperties: 1 }]],
  [{ enum: [{ pattern: "a" }] }, [{ pattern: "a" }], [{}]],
  [object({ a: { ...string, default: "a" }, b: string }, { required: ["a", "b"] }), [{ b: "b" }], [{}]],
  [object({ id: { ...string, readOnly: true } }, { required: ["id"] }), [{}], [{ id: 1 }]],
  [object({ a: string }, { required: ["b"] }), [{ b: 1 }], [{}]],
  [object({ a: string }, { oneOf: [object({ b: string })] }), [{ a: "a", b: "b" }], [{ b: 1 }]],
  [object({ a: string }, { additionalProperties: false }), [{}], [{ typo: 1 }]],
  [{ type: "array", items: [string], additionalItems: false }, [["a"]], [[1], ["a", "b"]]],
  [{ type: "array", items: string, enum: ["a"] }, [["a"]], ["a"]],
  [{ type: ["string", "file"] }, [1], []],
  [{ type: "any", enum: [], anyOf: [], minLength: "3", properties: [], items: 1, required: "a" }, [""], []],
  [object({ a: null, b: "string", c: [] }), [{ a: 1, b: 1, c: 1 }], [1]],
  [{ $ref: "#/nowhere" }, [1], []],
  [{ $ref: "http://127.0.0.1:1/remote.json" }, [1], []],
  [{ $ref: "#/properties/p" }, [1], []],
  [{ $ref: "#/components/schemas/a~1b%20c" }, [null, "a"], [1]],
  [{ $ref: "#/definitions/name", maxLength: 1 }, ["ab"], [1]],
  [object({ next: { $ref: "#/properties/p" } }, { nullable: true }), [{ next: { next: null } }], [{ next: 1 }]],
];

test("input is refused only where it is plainly wrong, in calls and in scripts", async () => {
  const shared = { definitions: { name: string }, components: { schemas: { "a/b c": { ...string, nullable: true } } } };
  const tools = CASES.map(([p], n) => toolOf(`t${n}`, { p }, shared));
  const { api, odd } = await withOddServer("2025", tools);
  const calls = (column) =>
    CASES.flatMap((row, n) => (row[column] as unknown[]).map((p) => ({ tool: `odd_t${n}`, input: { p } })));
  for (const { tool, input } of calls(2))
    expect.soft((await api.call(tool, input)).error?.code, tool + JSON.stringify(input)).toBe("invalid_input");
  expect(odd.calls).toEqual([]);
  const code = calls(1).map(({ tool, input }) => `await tools.${tool}(${JSON.stringify(input)});`);
  expect((await api.execute(code.join("\n"))).error).toBeUndefined();
  expect(odd.calls.map((call) => call.arguments)).toEqual(calls(1).map(({ input }) => input));
  expect((await api.get("/tools?limit=100")).text).toContain('"format":"date-time"');
});

const KEYWORDS =
  `type properties required items prefixItems additionalItems additionalProperties patternProperties anyOf
  oneOf allOf not if then else $ref $defs definitions $id id $anchor $schema enum const nullable minimum exclusiveMinimum
  multipleOf minItems maxItems minLength uniqueItems contains dependencies dependentRequired dependentSchemas format
  propertyNames unevaluatedProperties description default x-mcp-header a __proto__ constructor \ud800`.split(/\s+/);
const WORDS = ["object", "array", "string", "null", "a", "", "*/", "#", "#/properties/a", "#/$defs/a", "#/%", "#a"];

const { junk } = fc.letrec((tie) => ({
  junk: fc
    .array(fc.tuple(fc.constantFrom(...KEYWORDS), tie("value")), { maxLength: 7, size: "max" })
    .map(Object.fromEntries),
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false, 0, -1, 1.5, 1e21, ...WORDS),
    fc.constantFrom(...WORDS),
    tie("junk"),
    tie("junk").map((a) => ({ a })),
    fc.array(tie("value"), { maxLength: 2 }),
  ),
}));

test("no schema, however odd, fails a list, a search, a compile, a preview or a call", async () => {
  const chain = Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [`d${n}`, { $ref: `#/$defs/d${n + 1}` }]));
  const schemas = await fc.sample(junk, { seed: Number(process.env.SEED ?? 1), numRuns: 40 });
  schemas.push({ $ref: "#/$defs/d0", $defs: chain });
  const tools = schemas.map((schema: object, n) => ({
    name: `t${n}`,
    inputSchema: n % 2 ? object({ a: schema }) : schema,
    outputSchema: schema,
  }));
  const { api, attached } = await withOddServer("2025", tools);
  expect(attached.server.tools).toHaveLength(tools.length);
  for (const path of ["/tools?limit=1000", "/model/tools?limit=1000"]) expect((await api.get(path)).status).toBe(200);
  const calls = tools.map(
    ({ name }, n) => `tools.odd_${name}({ a: ${["{ a: [1] }", "[{}]", "'a'"][n % 3]} } as never).catch(String)`,
  );
  const code = `await codemode.search("odd"); await codemode.describe("tools"); return Promise.all([${calls}]);`;
  const preview = await api.post("/executions", { code, dryRun: true });
  for (const { result, error } of [preview.body.preview, await api.execute(code)]) {
    expect(error).toBeUndefined();
    expect(result.filter((each) => /^\w*Error/.test(each) && !/invalid_input/.test(each))).toEqual([]);
  }
});

test("a long integer that came as a string goes back as the number that the schema asks for", async () => {
  const id = "1234567890123456789";
  const integer = { type: "integer", minimum: 1 };
  const properties = {
    id: integer,
    name: string,
    ids: { items: { anyOf: [{ $ref: "#/$defs/id" }, { type: "null" }] } },
  };
  const { api, odd } = await withOddServer("2025", [toolOf("t", properties, { $defs: { id: integer } })]);
  await api.result("odd_t", { id, name: id, ids: [id], other: id });
  expect(odd.requests.at(-1).body).toContain(`{"id":${id},"name":"${id}","ids":[${id}],"other":"${id}"}`);
  for (const wrong of ["12", `-${id}`])
    expect((await api.call("odd_t", { id: wrong })).error.code).toBe("invalid_input");
});

test.each<[string, object, unknown, unknown]>([
  ["an anchor", { $defs: { a: { $anchor: "a", ...string } }, items: { $ref: "#a" } }, ["a"], [1]],
  ["an id", { $id: "Node", ...object({ next: { $ref: "Node" } }) }, { next: {} }, { next: 1 }],
  ["an escaped pointer", { $defs: { "a/b": string }, items: { $ref: "#/$defs/a~1b" } }, ["a"], [1]],
  ["a reference to nothing", { items: [{ $ref: "#/nothing" }, string] }, [1, "a"], [1, 1]],
  ["two patterns", { patternProperties: { a: string, b: { maxLength: 1 } } }, { ab: "a" }, { ab: "ab" }],
  ["a union with true", { oneOf: ["a", "b"].map((key) => object({ [key]: true }, { required: [key] })) }, { a: 1 }, {}],
  ["half a character", { not: { properties: { a: { additionalProperties: string } } } }, { a: { "\ud800": 1 } }, {}],
  ["an inherited name", object({ ["__proto__"]: string }), { constructor: 1 }, { ["__proto__"]: 1 }],
])("the exact check, as of an embedded tool, reads %s", (_, schema, good, bad) => {
  const validator = new Validator(schema as never);
  expect(validator.check(good, "input")).toBeUndefined();
  expect(validator.check(bad, "input")).toBeDefined();
});
