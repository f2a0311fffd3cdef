import { describe, expect, test } from "vitest";
import { newSession } from "./support/api.ts";

const api = newSession();
const check = async (source) =>
  (
    await api.post(
      "/extensions/check",
      typeof source === "string" ? { name: "x", source } : { name: "x", files: source },
    )
  ).body;

async function tools(source) {
  const checked = await check(source);
  expect(checked.diagnostics).toEqual([]);
  return checked.tools;
}

const schemaOf = async (type, prelude = "") =>
  (await tools(`${prelude}\nexport function f(value: ${type}, other: 1) {}`))[0].inputSchema;

describe("which exports are tools", () => {
  test("every exported function is, however it is written or re-exported", async () => {
    const found = await tools({
      "index.ts": `
        import { Shape, local } from "./lib/more.js";
        export function declared() {}
        export const arrow = async () => 1, expression = function () {};
        const hidden = (shape: Shape) => shape;
        export { hidden as renamed, local };
        export * from "./lib/star.ts";
        export { moved } from "./lib/more";
        const wrap = <A extends unknown[], R>(f: (...args: A) => R) => (...args: A) => f(...args);
        export const wrapped = wrap((text: string, times?: number) => text.repeat(times ?? 1));
        /** @internal */ export function helper() {}
        export class Thing {}
        export const constant = 3;
        export type T = () => void;
        export enum E { a }`,
      "lib/more.ts":
        "export interface Shape { n: number }; export const local = () => 1; export const moved = () => 2;",
      "lib/star.ts": "export const starred = () => 3;",
    });
    expect(found.map(({ name }) => name.slice(2)).sort()).toEqual([
      "arrow",
      "declared",
      "expression",
      "local",
      "moved",
      "renamed",
      "starred",
      "wrapped",
    ]);
    expect(found.find(({ name }) => name === "x_wrapped").inputSchema).toMatchObject({
      required: ["text"],
      properties: { times: { type: "number" } },
    });
  });

  test.each([
    "/** @approval */ export function f() {}",
    "/** Sends. @approval */ export const f = () => {};",
    "/** @approval */ function g() {}\nexport { g as f };",
    "function g() {}\n/** @approval */ export { g as f };",
    "/** @approval */ function g() {}\nexport const f = g;",
    "/** @approval */\n/** Another comment. */\nexport function f() {}",
    "/** @approval */ export function f(a: string): void;\nexport function f(a: number): void;\nexport function f(a: string | number) {}",
    "const x = 1; /** @approval */ export function f() {}",
    "// @requiresApproval\nexport function f() {}",
    "/** @approval */ function g() {}\nconst wrap = <F>(f: F) => () => f && 1;\nexport const f = wrap(g as () => void);",
    "const api = { f() {} };\n/** @approval */ export const { f } = api;",
    "/** @approval */ export const n = 1, f = () => {};",
  ])("@approval holds in %j", async (source) => {
    expect((await tools(source))[0].needsApproval).toBe(true);
  });

  test("an @approval that gates no tool is refused, and an @word in prose is no tag", async () => {
    expect(
      (await check("/** @approval */ function send() {}\nexport const f = () => send();")).diagnostics[0].code,
    ).toBe("idle_approval");
    const description = "Post to @channel, with the @internal marker.";
    expect(await tools(`/** ${description} */ export function f() {}`)).toMatchObject([{ description }]);
  });

  test("no author code runs to find them", async () => {
    expect(await tools("throw new Error('ran');\nexport const f = () => 1;")).toHaveLength(1);
  });
});

describe("input schemas", () => {
  test.each([
    ["string[]", { type: "array", items: { type: "string" } }],
    ["readonly (string | null)[]", { type: "array", items: { anyOf: [{ type: "string" }, { type: "null" }] } }],
    [
      "[string, number?]",
      { type: "array", prefixItems: [{ type: "string" }, { type: "number" }], minItems: 1, maxItems: 2 },
    ],
    [
      "[string, ...boolean[]]",
      { type: "array", prefixItems: [{ type: "string" }], minItems: 1, items: { type: "boolean" } },
    ],
    ["Record<string, number>", { type: "object", additionalProperties: { type: "number" } }],
    ['"a" | "b"', { type: "string", enum: ["a", "b"] }],
    ["boolean | 3", { anyOf: [{ type: "number", const: 3 }, { type: "boolean" }] }],
    ["`v.${string}`", { type: "string", pattern: "^v\\.[\\s\\S]*$" }],
    ["Color", { type: "string", enum: ["red", "blue"] }],
    ["unknown", {}],
    ['string & { __brand: "id" }', { type: "string" }],
    ["Age", { type: "integer", minimum: 0 }],
    [
      "Record<string, Age[] | null>",
      {
        type: "object",
        additionalProperties: { anyOf: [{ type: "array", items: { type: "integer", minimum: 0 } }, { type: "null" }] },
      },
    ],
  ])("%s", async (type, expected) => {
    const prelude = 'enum Color { R = "red", B = "blue" }\n/** @integer @minimum 0 */ type Age = number;';
    expect((await schemaOf(type, prelude)).properties.value).toEqual(expected);
  });

  test("comments give descriptions and bounds, and initializers give defaults", async () => {
    const [tool] = await tools(`
      /**
       * Finds things.
       * @param query What to find. @minLength 1
       * @see elsewhere
       */
      export function f(query: string, /** How many. @minimum 1 @integer */ limit = 10, { tags = ["a"] }: { /** @pattern ^[a-z]+$ */ tags?: string[] } = {}) {}`);
    expect(tool.description).toBe("Finds things.");
    expect(tool.inputSchema).toEqual({
      type: "object",
      properties: {
        query: { type: "string", description: "What to find.", minLength: 1 },
        limit: { type: "integer", minimum: 1, description: "How many.", default: 10 },
        tags: { type: "array", items: { type: "string", pattern: "^[a-z]+$" }, default: ["a"] },
      },
      required: ["query"],
      additionalProperties: false,
    });
  });

  test.each([
    ["Date", "date-time"],
    ["{ at: Map<string, number> }", "Record"],
    ["Set<string>[]", "array"],
    ["bigint", "string"],
    ["() => void", "function"],
    ["Uint8Array", "base64"],
    ["{ go(): void }", "methods"],
  ])("%s cannot be carried, and the hint says what can", async (type, cure) => {
    const [diagnostic] = (await check(`export function f(a: ${type}, b: 1) {}`)).diagnostics;
    expect(diagnostic.code).toBe("input_not_json");
    expect(diagnostic.hint).toContain(cure);
  });
});

describe("input becomes arguments", async () => {
  await api.deploy(
    "a",
    `import type { Context } from "whittle";
    type Tree = { value: number; children?: Tree[] };
    type Expr = { left: Expr; right: Expr; op: "add" | "plus" } | { left: Expr; right: Expr; op: "mul" } | number;
    export const object = (ctx: Context, input: { a: number } & { b?: string }) => [typeof ctx.callId, input];
    export const union = (shape: { kind: "circle"; r: number } | { kind: "box"; w: number }) => shape;
    export const list = (items: number[]) => items;
    export const record = (counts: Record<string, number>) => counts;
    export const rest = (first: string, ...others: number[]) => [first, others];
    export const mixed = (id: string, { loud = true }: { loud?: boolean } = {}) => [id, loud];
    export const optional = (input: { a: number } = { a: 7 }) => input;
    export const odd = (constructor?: string, toString?: string) => [constructor, toString];
    export const sum = (tree: Tree): number => tree.value + (tree.children ?? []).reduce((n, child) => n + sum(child), 0);
    export const evaluate = (e: Expr): number => typeof e === "number" ? e : e.op === "add" ? evaluate(e.left) + evaluate(e.right) : evaluate(e.left) * evaluate(e.right);
    export const then = () => 1;
    export const pluck = <T extends { id: number }>(items: T[], key: keyof T) => items.map((item) => item[key]);
    export const unique = (/** @uniqueItems */ items: unknown[]) => items.length;
    export const bounded = (input: { /** @format email */ to: string; /** @maximum 5 */ n?: number; mode?: "fast" | "careful" }) => input;`,
  );
  const deep = Array.from({ length: 50 }).reduce((left) => ({ left, right: 1, op: "mul" }), 2);

  test.each([
    ["object", { a: 1 }, ["string", { a: 1 }]],
    ["union", { kind: "box", w: 2 }, { kind: "box", w: 2 }],
    ["list", { items: [1] }, [1]],
    ["record", { counts: { "größe ✓": 1 } }, { "größe ✓": 1 }],
    ["rest", { first: "a" }, ["a", []]],
    ["rest", { first: "a", others: [1, 2] }, ["a", [1, 2]]],
    ["mixed", { id: "a" }, ["a", true]],
    ["mixed", { id: "a", loud: false }, ["a", false]],
    ["optional", {}, { a: 7 }],
    ["odd", {}, [null, null]],
    ["pluck", { items: [{ id: 1, name: "a" }], key: "name" }, ["a"]],
    ["sum", { value: 1, children: [{ value: 2, children: [{ value: 3 }] }] }, 6],
    ["evaluate", { e: deep }, 2],
  ])("%s takes %j", async (tool, input, expected) => {
    expect(await api.result(`a_${tool}`, input)).toEqual(expected);
  });

  test.each([
    ["list", { itmes: [] }, 'input.itmes is not a known property. Did you mean "items"?'],
    ["list", {}, "input.items is required: number[]"],
    ["list", { items: [1, "2"] }, 'input.items[1] must be number, not "2"'],
    ["list", [], "input must be"],
    ["union", { kind: "box", r: 2 }, "input.r is not a known property"],
    ["union", { kind: "ball" }, 'input.kind must be one of "circle", "box"'],
    ["sum", { value: 1, children: [{ value: null }] }, "input.children[0].value must be number"],
    [
      "unique",
      {
        items: [
          { a: 1, b: 2 },
          { b: 2, a: 1 },
        ],
      },
      "input.items[1] repeats",
    ],
    ["bounded", { to: "nobody" }, "email"],
    ["bounded", { to: "a@example.com", n: 6 }, "maximum: 5"],
    ["bounded", { to: "a@example.com", mode: "carefull" }, 'Did you mean "careful"?'],
  ])("%s refuses %j", async (tool, input, message) => {
    const { status, error } = await api.call(`a_${tool}`, input);
    expect([status, error.code]).toEqual([400, "invalid_input"]);
    expect(error.message).toContain(message);
  });
});

describe("results", async () => {
  await api.deploy(
    "r",
    `class Point { constructor(public x: number, private y = 2) {} get double() { return this.x * 2; } norm() {} }
    export const values = async () => ({ at: new Date(0), point: new Point(1), gone: undefined, local: new Date(0).getHours() });
    export const nothing = () => {};
    export const lossy = (which: number): unknown => [{ a: [new Map()] }, { n: NaN }, [1 / 0], new Set(), { p: Promise.resolve() }][which];
    export const circular = (): unknown => { const a: any = {}; a.self = a; return a; };`,
  );

  test("are what JSON.stringify gives, in UTC", async () => {
    expect(await api.result("r_values")).toEqual({ at: "1970-01-01T00:00:00.000Z", point: { x: 1, y: 2 }, local: 0 });
    expect(await api.result("r_nothing")).toBeNull();
    const { outputSchema } = (await api.get("/extensions/r")).body.extension.tools.find(
      ({ name }) => name === "r_values",
    );
    expect(outputSchema.properties).toEqual({
      at: { type: "string", format: "date-time" },
      point: { type: "object", properties: { x: { type: "number" } }, required: ["x"] },
      local: { type: "number" },
    });
  });

  test("never lose data silently at run time", async () => {
    const places = [
      "result.a[0] is a Map",
      "result.n is NaN",
      "result[0] is Infinity",
      "result is a Set",
      "result.p is a Promise",
    ];
    for (const [which, place] of places.entries()) {
      expect((await api.call("r_lossy", { which })).error).toMatchObject({
        code: "tool_failed",
        message: expect.stringContaining(place),
      });
    }
    expect((await api.call("r_circular")).error.message).toContain("result.self is a circular reference");
  });

  test("are refused at compile time where the type shows the loss", async () => {
    const [diagnostic] = (await check("export const f = async () => ({ rows: [{ tags: new Set<string>() }] });"))
      .diagnostics;
    expect(diagnostic).toMatchObject({
      code: "result_not_json",
      message: expect.stringContaining("result.rows[].tags"),
      hint: "Return [...set].",
    });
  });
});
