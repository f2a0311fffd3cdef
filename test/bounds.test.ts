// A tag that a tool's input reaches is enforced, or else warned of.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Validator } from "../runtime/json/validate.ts";
import { newSession } from "./support/api.ts";

const api = newSession();
const TYPES = `
  /** @minimum 1 */ export type Count = number;
  /** @maximum -5 */ export type Debt = number;
  /** @format email */ export type Email = string;
  /** @pattern ^[A-Z]+$ */ export type Code = string;
  export interface Box<T = Count> { value: T }
  export interface Order { n: Count; /** @maximum 9 */ m: number; free?: number }
  export interface Crate extends Box<Count> { label?: string }
  export interface Counts extends Array<Count> {}
  export interface Tally { [key: string]: Count }
  /** @minProperties 1 */ export interface Patch { a?: number }
  export interface WidePatch extends Patch { b?: number }
  /** @minimum 1 */ export enum Level { Off, Low }
  export type Maybe<T> = T | null;
  export type Lists<T> = { [K in keyof T]: T[K][] };
  export type Nested = Count | Nested[];
  export interface Tree<T> { value: T; children: Tree<T>[] }
  export type Unwrap<T> = T extends (infer U)[] ? U : T;
  export type Deep<T> = T extends object ? { [K in keyof T]?: Deep<T[K]> } : T;
  export const START: Count = 1;
  export type C0 = Count;
  ${Array.from({ length: 30 }, (_, n) => `export type C${n + 1} = C${n};`).join("\n")}`;
const NAMES = [...TYPES.matchAll(/export \w+ (\w+)/g)].map(([, name]) => name);

async function check(source, more = {}) {
  const head = `import { ${NAMES} } from "./types"; import type * as all from "./types";\n`;
  const files = { "index.ts": head + source, "types.ts": TYPES, ...more };
  const { body } = await api.post("/extensions/check", { name: "x", files });
  expect(body.diagnostics).toEqual([]);
  return body;
}

const accepts = ({ inputSchema }, input) => !new Validator(inputSchema).check(input, "input");
const said = ({ warnings }) => warnings.map(({ message, hint }) => `${message} ${hint}`);

describe("a bound holds", () => {
  test.each([
    ['Count | "all"', [1, "all"], [0]],
    ["Count | 0", [0, 1], [0.5]],
    ['Email | ""', ["", "a@example.com"], ["a"]],
    ["Count | Debt", [1, -5], [0]],
    ["Count[] | string[]", [[1], ["a"]], [[0]]],
    ["Box<Count> | Box<string>", [{ value: 1 }, { value: "" }], [{ value: 0 }]],
    ['{ k: "a"; v: Box } | { k: "b"; v: Box<number> }', [{ k: "b", v: { value: 0 } }], [{ k: "a", v: { value: 0 } }]],
    ["Box<Count>", [{ value: 1 }], [{ value: 0 }]],
    ["Box", [{ value: 1 }], [{ value: 0 }]],
    ["[Box<number>, Box<Count>]", [[{ value: 0 }, { value: 1 }]], [[{ value: 0 }, { value: 0 }]]],
    ["Box<Box<Maybe<Count>[]>>", [{ value: { value: [null, 1] } }], [{ value: { value: [0] } }]],
    ["Partial<Box<Count>>", [{}], [{ value: 0 }]],
    ['Pick<Crate, "value">', [{ value: 1 }], [{ value: 0 }]],
    ['Omit<Order, "m">', [{ n: 1, free: 0 }], [{ n: 0 }]],
    ['Record<"a" | "b", Count> & { c: number }', [{ a: 1, b: 1, c: 0 }], [{ a: 1, b: 0, c: 0 }]],
    ["Record<Code, number>", [{ A: 0 }], [{ a: 0 }]],
    ["Lists<Box<Count>>", [{ value: [1] }], [{ value: [0] }]],
    ["{ [K in keyof Box]: Email }", [{ value: "a@example.com" }], [{ value: "a" }]],
    ["Deep<{ order: Order }>", [{ order: {} }], [{ order: { n: 0 } }]],
    ["{ [key: Code]: number }", [{ A: 0 }], [{ a: 0 }]],
    ["Tally", [{ a: 1 }], [{ a: 0 }]],
    ['Order["n"]', [1], [0]],
    ['Order["m"]', [0], [10]],
    ['Order["free"]', [0, 10], ["a"]],
    ["Counts[number]", [1], [0]],
    ["[string, Count][1]", [1], [0]],
    ['Count & { __brand: "count" }', [1], [0]],
    ["Box<number> & Box<Count>", [{ value: 1 }], [{ value: 0 }]],
    ["[string, ...Count[]]", [["a", 1]], [["a", 1, 0]]],
    ["[first: number, second?: Count]", [[0]], [[0, 0]]],
    ["[...Count[], string]", [[1, "a"]], [[0, "a"]]],
    ["Crate", [{ value: 1 }], [{ value: 0 }]],
    ["WidePatch", [{ b: 1 }], [{}]],
    ["Level", [1], [0]],
    ["all.Count", [1], [0]],
    ['import("./types").Box<Debt>', [{ value: -5 }], [{ value: 1 }]],
    ["NonNullable<Maybe<Count>>", [1], [0]],
    ['Exclude<Count | "all", string>', [1], [0]],
    ["typeof START", [1], [0]],
    ["Nested", [[[1]]], [0, [[0]]]],
    ["C30", [1], [0]],
    ["{ /** @minimum 0 @maximum 3 */ n: Count }", [{ n: 3 }], [{ n: 0 }, { n: 4 }]],
    ["{ /** @pattern ^A */ code: Code }", [{ code: "AB" }], [{ code: "Ab" }, { code: "B" }]],
    ["{ /** @minimum 0 */ point: [number, number] }", [{ point: [0, 0] }], [{ point: [0, -1] }]],
  ])("in %s", async (type, good, bad) => {
    const checked = await check(`export function f(value: ${type}, other?: 1) {}`);
    expect(said(checked)).toEqual([]);
    expect([...good, ...bad].filter((value) => accepts(checked.tools[0], { value }))).toEqual(good);
  });

  test.each([
    "export function f(n = START) {}",
    "export function f(n = 1 as Count) {}",
    "export function f<T extends Count>(n: T) {}",
    "export function f({ n } = { n: START }) {}",
    "type Handler<T> = (n: T) => void;\nexport const f: Handler<Count> = (n) => {};",
  ])("in %j", async (source) => {
    const { tools } = await check(source);
    expect([0, 1].filter((n) => accepts(tools[0], { n }))).toEqual([1]);
  });

  test("in a call, and the refusal names the bound", async () => {
    await api.deploy("b", `${TYPES}\nexport const f = (n: Count | "all") => n;`);
    expect((await api.call("b_f", { n: 0 })).error.message).toContain("minimum: 1");
  });

  test("however the type is wrapped, or else a warning says that it does not", async () => {
    const wrappers: [(type: string) => string, (value: unknown) => unknown][] = [
      [(type) => `Box<${type}>`, (value) => ({ value })],
      [(type) => `(${type})[]`, (value) => [value]],
      [(type) => `(${type} | boolean)`, (value) => value],
      [(type) => `Maybe<${type}>`, (value) => value],
      [(type) => `Record<string, ${type}>`, (value) => ({ a: value })],
      [(type) => `Partial<{ a: ${type} }>`, (value) => ({ a: value })],
      [(type) => `Box<${type}>["value"]`, (value) => value],
      [(type) => `[string, ...Array<${type}>]`, (value) => ["", value]],
      [(type) => `(Box<${type}> & { b?: number })`, (value) => ({ value, b: 0 })],
      [(type) => `Lists<Box<${type}>>`, (value) => ({ value: [value] })],
      [(type) => `Unwrap<(${type})[]>`, (value) => value],
      [(type) => `Tree<${type}>`, (value) => ({ value, children: [] })],
    ];
    const property = fc.asyncProperty(fc.array(fc.constantFrom(...wrappers), { maxLength: 4 }), async (chosen) => {
      const type = chosen.reduce((inner, [wrap]) => wrap(inner), "Count");
      const input = (n) => ({ value: chosen.reduce((inner, [, wrap]) => wrap(inner), n) });
      const { tools, warnings } = await check(`export function f(value: ${type}, other?: 1) {}`);
      expect(accepts(tools[0], input(1)), type).toBe(true);
      expect(accepts(tools[0], input(0)), type).toBe(warnings.length > 0);
    });
    await fc.assert(property, { seed: 20_261, numRuns: 50 });
  });
});

describe("a warning", () => {
  test.each([
    ["n: Unwrap<Count[]>", /@minimum 1 of Count is not enforced.*Write/],
    ["n: Count | number", /@minimum 1 of Count is not enforced/],
    ["s: Uppercase<Email>", /@format email of Email is not enforced/],
    ["n: Tree<Count>", /@minimum 1 of Count is not enforced/],
    ["n: `${Count}px`", /@minimum 1 of Count is not enforced/],
    ["patch: Patch | Patch[], { a }: Patch", /@minProperties is not enforced/],
    ["/** @minimum 1 */ s: string", /@minimum is for numbers.*@minLength/],
    ["/** @minLength 1 */ n: number", /@minLength is for strings.*@minimum/],
    ["/** @minLength 1 */ list: number[]", /@minLength is for strings.*@minItems/],
    ["/** @minLength 1 */ list: string[]", /each item.*@minItems/],
    ["/** @integer */ s: string", /@integer is for numbers/],
    ["/** @min 1 */ n: number", /@min is not a tag.*@minimum/],
    ["/** How many. @max 9 */ n: number", /@max is not a tag.*@maximum/],
    ["/** @int */ n: number", /@int is not a tag.*@integer/],
    ["/** @minlength 1 */ s: string", /@minlength is not a tag.*@minLength/],
    ["/** @max-items 1 */ s: string[]", /@max-items is not a tag.*@maxItems/],
    ["/** @maximun 1 */ n: number", /@maximun is not a tag.*@maximum/],
    ["/* @minimum 1 */ n: number", /@minimum is not enforced.*\/\*\* \*\//],
    ["input: {\n// @minimum 1\nn: number }", /@minimum is not enforced.*\/\*\* \*\//],
    ["input: {\nn: number; /** @minimum 1 */\nm: number }", /@minimum is not enforced.*right before/],
    ["n: /** @minimum 1 */ number", /@minimum is not enforced.*right before/],
  ])("is given for %j", async (parameters, expected) => {
    expect(said(await check(`export function f(${parameters}) {}`))).toEqual([expect.stringMatching(expected)]);
  });

  test.each([
    ["/**\n * @param n How many.\n * @minimum 1\n */\nexport function f(n: number) {}", /right before/],
    [
      "export function f(n: Count): void;\nexport function f(n: string): void;\nexport function f(n: any) {}",
      /of Count/,
    ],
    ["/** @param m How many. @minimum 1 */\nexport function f(n: number) {}", /right before/],
    ["type N = number; // @minimum 1\n;export function f(n: N) {}", /\/\*\* \*\//],
    ["/** @minProperties few */ interface I { a?: 1 }\nexport function f(i: I) {}", /needs a fitting number/],
    [
      "const tool = <T>(run: (n: T) => void) => (n: T) => run(n);\nexport const f = tool((n: Count) => {});",
      /of Count/,
    ],
  ])("is given for %j", async (source, expected) => {
    expect(said(await check(source))).toEqual([expect.stringMatching(expected)]);
  });

  test("is not given for prose, for code, or for types that no input reaches", async () => {
    const source = `
      type A = 1; /** @minimum 1 */ type B = number;
      interface Unused { /** @min 1 */ n: number }
      /** Ask @max about it, or write to min@example.com. @param n How many. @minimum 1 */
      export function f(a: A, n: number, key: keyof Order, errors: { [K in keyof Order]?: string }, twice = START * 2): Unused {
        // @minimum 1
        return { n };
      }`;
    expect(said(await check(source))).toEqual([]);
  });

  test("is given for a number that would be changed, in JSON or in code", async () => {
    const source = `import ids from "./ids.json";
      export const f = (id: number) => ids.length + 0.1 + 1e21 + 2 ** 60;
      export const examples = [{ tool: "f", input: { id: 1_234_567_890_123_456_789 }, throws: "" }].slice(1);`;
    const { warnings } = await check(source, { "ids.json": "[9007199254740992,\n-9007199254740993]" });
    expect(warnings).toMatchObject([
      { file: "ids.json", line: 2, code: "inexact_number", hint: expect.stringContaining("string") },
      { file: "index.ts", line: 4, message: expect.stringContaining("1234567890123456800") },
    ]);
  });
});
