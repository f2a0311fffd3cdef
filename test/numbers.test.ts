// No number is changed in silence on its way from JSON text to a value.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { inexactNumberIn } from "../runtime/json/numbers.ts";
import { newSession, withCapabilities } from "./support/api.ts";
import { terminal } from "./support/cli.ts";

const ID = "1234567890123456789";
const REFUSAL = new RegExp(`id is ${ID}.*1234567890123456800.*string`);
const rpc = (name, input) =>
  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${name}","arguments":${input}}}`;

async function withEcho(api = newSession()) {
  await api.deploy("x", "export const echo = (id: unknown) => id;");
  return api;
}

test("what comes out of a double as it went in is taken, and nothing else", () => {
  const kept = `0 -0 0e999 0.1 1.10 1e21 1E+23 0.30000000000000004 0.10000000000000001 3.14159265358979323846 5e-324
    9007199254740992 9007199254740994.0 1152921504606847000 9.9999999999999992e22`.split(/\s+/);
  const changed =
    `${ID} 1152921504606846976 -9007199254740993 9007199254740993.0 9.007199254740993e15 1234567890123456770 1e999 -1e999 1e-999
    12345678901234567.89 0.${"0".repeat(400)}1 ${"9".repeat(400)}`.split(/\s+/);
  expect([...kept, ...changed].filter((text) => inexactNumberIn(`[ ${text}]`, "it"))).toEqual(changed);
});

test("whatever JSON.stringify wrote is taken, and an integer is refused at its path just if it would change", () => {
  const property = fc.property(fc.jsonValue(), fc.bigInt(-(2n ** 66n), 2n ** 66n), (value, integer) => {
    const others = JSON.stringify([value, `:${integer}`]);
    expect(inexactNumberIn(others, "it")).toBeUndefined();
    const isKept = String(Number(integer)) === String(integer);
    const problem = inexactNumberIn(`{"a":${others},"b":[0,{"c":${integer}}]}`, "it");
    expect(problem?.split(",")[0]).toBe(isKept ? undefined : `b[1].c is ${integer}`);
  });
  fc.assert(property, { seed: 20_261, numRuns: 500 });
});

test("HTTP and MCP refuse it", async () => {
  const api = await withEcho();
  const refused = { code: "invalid_input", message: expect.stringMatching(REFUSAL) };
  expect((await api.call("x_echo", `{"id":${ID}}`)).error).toMatchObject(refused);
  expect((await api.post("/fibers", `{"idempotencyKey":"k","input":{"id":${ID}}}`)).error).toMatchObject(refused);
  expect((await api.post("/model/tools/whittle_call", { tool: "x_echo", input: `{"id":${ID}}` })).body).toMatchObject(
    refused,
  );
  const { text } = await api.post("/mcp", rpc("x_echo", `{"id":${ID}}`));
  expect(text).toMatch(REFUSAL);
  expect(text).toContain('"isError":true');
  expect(await api.events("tool.invoked")).toEqual([]);
  expect(await api.result("x_echo", { id: [ID, 2 ** 60, 0.1] })).toEqual([ID, 2 ** 60, 0.1]);
});

test("the CLI refuses it", async () => {
  const { whittle, piped } = terminal(await withEcho());
  const [json, pair, mcp] = await Promise.all([
    whittle("call", "x_echo", `{"id":${ID}}`),
    whittle("call", "x_echo", `id=${ID}`),
    piped(`${rpc("x_echo", `{"id":${ID}}`)}\n`, "mcp"),
  ]);
  expect(json).toMatchObject({ exit: 1, err: expect.stringMatching(REFUSAL) });
  expect(pair).toMatchObject({ exit: 1, err: expect.stringMatching(REFUSAL) });
  expect(mcp.out).toMatch(REFUSAL);
});

test("a JSON file's digits are never changed", async () => {
  const api = newSession();
  const state = async (method, args) => {
    const { result, error } = await api.execute(
      `return state.${method}(${JSON.stringify({ path: "/a.json", ...args })})`,
    );
    return error?.message ?? result;
  };
  const text = `{"id":${ID},"n":1,"rest":[1152921504606847000,1.10,0.33333333333333333333]}`;
  await api.put("/files/a.json", text);
  expect(await state("readJson", {})).toMatch(new RegExp(`/a.json.*${REFUSAL.source}`));
  expect(await state("queryJson", { query: "id" })).toMatch(REFUSAL);
  expect(await state("queryJson", { query: "rest[1]" })).toBe(1.1);
  expect(await state("updateJson", { operations: [{ op: "set", path: "n", value: 2 }] })).toMatch(REFUSAL);
  expect((await api.get("/files/a.json")).text).toBe(text);
  await state("updateJson", { operations: [{ op: "set", path: "id", value: ID }] });
  expect((await api.get("/files/a.json")).text.replace(/\s/g, "")).toBe(text.replace(ID, `"${ID}"`));
});

test("a tool's writeJson refuses what JSON would lose", async () => {
  const api = newSession();
  const source = `const values = [{ mean: 0 / 0 }, { all: new Map([[1, 2]]) }, { at: new Date(0), $date: 1 }];
    export const write = (n: number, ctx: Context) => ctx.state.writeJson({ path: "/a.json", value: values[n] });
    export const update = (ctx: Context) => ctx.state.updateJson({ path: "/a.json", operations: [{ op: "set", path: "n", value: 1 / 0 }] });`;
  await api.deploy("x", withCapabilities({ state: { write: ["/"] } }, source));
  await api.result("x_write", { n: 2 });
  expect((await api.call("x_write", { n: 0 })).error.message).toContain("value.mean is NaN");
  expect((await api.call("x_write", { n: 1 })).error.message).toContain("value.all is a Map");
  expect((await api.call("x_update")).error.message).toContain("value is Infinity");
  expect((await api.get("/files/a.json")).text.replace(/\s/g, "")).toBe('{"at":"1970-01-01T00:00:00.000Z","$date":1}');
});
