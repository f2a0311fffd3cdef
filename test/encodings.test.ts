// Text that is not plain UTF-8, and bytes, through the state methods.
import { expect, test } from "vitest";
import { newSession, withCapabilities } from "./support/api.ts";

const LATIN = Buffer.from("city\nKöln\n", "latin1");
const PNG = Buffer.from("89504e470d0a1a0a0000000d63697479ff", "hex");
const NOT_UTF8 = /\/d\/latin\.csv is not UTF-8.*line 2.*readFileBytes.*windows-1252/;

const api = newSession();
await api.deploy(
  "x",
  withCapabilities(
    { state: { write: ["/"] } },
    `export const use = (method: string, args: unknown, ctx: Context) => (ctx.state as any)[method](args);
    export const cure = async (path: string, ctx: Context) => new TextDecoder("windows-1252").decode(await ctx.state.readFileBytes({ path }));
    async function copy(path: string, { state }: Context) {
      await state.writeFile({ path, content: new Uint8Array([0, 255]) });
      const bytes = await state.readFileBytes({ path });
      await state.appendFile({ path, content: await new Blob([bytes]).arrayBuffer() });
      await state.writeFile({ path: path + 2, content: await crypto.subtle.digest("SHA-1", bytes) });
      return (await new Request("https://example.com", { method: "POST", body: bytes }).bytes()).length;
    }
    export const warm = (path: string, ctx: Context) => copy(path, ctx);
    /** @durable */ export const durable = (path: string, ctx: Context) => copy(path, ctx);`,
  ),
);
const state = async (method, args) => {
  const { body, error } = await api.call("x_use", { method, args });
  return error?.message ?? body.result;
};
const stored = async (path) => (await api.get(`/files${path}`)).bytes;
const path = "/d/latin.csv";
await api.put(`/files${path}`, LATIN);
await api.put("/files/d/image.png", PNG);

test.each([
  ["readFile", { path }],
  ["readJson", { path }],
  ["queryJson", { path, query: "a" }],
  ["updateJson", { path, operations: [] }],
  ["searchText", { path, query: "x" }],
  ["searchFiles", { pattern: "/d/*", query: "Köln" }],
  ["searchFiles", { pattern: "/d/*", query: "city" }],
  ["replaceInFile", { path, search: "city", replacement: "x" }],
  ["replaceInFiles", { pattern: "/d/*", search: "city", replacement: "x" }],
  ["diff", { pathA: path, pathB: path }],
  ["diffContent", { path, newContent: "" }],
  ["planEdits", { instructions: [{ kind: "replace", path, search: "city", replacement: "x" }] }],
  ["applyEdits", { edits: [{ path, content: "x" }] }],
  ["appendFile", { path, content: "Düren\n" }],
])("%s refuses Windows-1252, and leaves it as it is: %j", async (method, args) => {
  expect(await state(method, args)).toMatch(NOT_UTF8);
  expect(await stored(path)).toEqual(LATIN);
});

test("the cure works", async () => {
  await api.put("/files/euro", Buffer.from([0x4b, 0xf6, 0x80]));
  expect(await api.result("x_cure", { path: "/euro" })).toBe("Kö€");
});

test("methods over many files pass over an image, and over text in which there can be no match", async () => {
  await api.put("/files/d/note.txt", "todo ö");
  expect(await state("searchFiles", { pattern: "/d/*", query: "todo" })).toMatchObject([{ path: "/d/note.txt" }]);
  const everywhere = { pattern: "/d/*.{png,txt}", search: "^", replacement: "ü ", options: { regex: true } };
  expect(await state("replaceInFiles", everywhere)).toMatchObject({ totalFiles: 1, totalReplacements: 1 });
  expect(await stored("/d/image.png")).toEqual(PNG);
});

test.each([
  ["UTF-8", (text) => Buffer.from(`\uFEFF${text}`)],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
])("%s with a byte-order mark stays so", async (_, encode) => {
  const path = "/marked";
  await api.put("/files/marked", encode('{"city":"Köln"}'));
  await state("updateJson", { path, operations: [{ op: "set", path: "n", value: 1 }] });
  await state("replaceInFile", { path, search: "Köln", replacement: "Düren 😀" });
  await state("appendFile", { path, content: " ".repeat(20_000) });
  await state("appendFile", { path, content: "ß" });
  const expected = `{\n  "city": "Düren 😀",\n  "n": 1\n}\n${" ".repeat(20_000)}ß`;
  expect((await stored(path)).equals(encode(expected))).toBe(true);
  expect(await state("readFile", { path })).toBe(expected);
});

test("writeFile and appendFile take bytes, and bytes that were read fit the web's types", async () => {
  for (const mode of ["warm", "durable"]) {
    expect(await api.result(`x_${mode}`, { path: `/${mode}` })).toBe(2);
    expect([...(await stored(`/${mode}`))]).toEqual([0, 255, 0, 255]);
    expect(await stored(`/${mode}2`)).toHaveLength(20);
  }
  const code = `await state.writeFile({ path: "/s", content: new Uint8Array([255]).buffer });
    return new Blob([await state.readFileBytes({ path: "/s" })]).size`;
  expect((await api.post("/executions", { code, dryRun: true })).body.preview.result).toBe(1);
  expect((await api.execute(code)).result).toBe(1);
  expect([...(await stored("/s"))]).toEqual([255]);
});
