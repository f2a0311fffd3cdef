import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { fixture, newSession, withCapabilities } from "./support/api.ts";

/** Uses any member of ctx, with the types cast away. */
const USE =
  "export const use = (member: string, method: string, args: unknown[], ctx: Context) => (ctx as any)[member][method](...args);";

async function using(capabilities, api = newSession(), name = "x") {
  await api.deploy(name, withCapabilities(capabilities, USE));
  const use = (call, ...args) =>
    api.call(`${name}_use`, { member: call.split(".")[0], method: call.split(".")[1], args });
  return {
    api,
    use,
    value: async (call, ...args) => use(call, ...args).then(({ body, error }) => error?.message ?? body.result),
  };
}

test.each([
  ["kv.get", "k"],
  ["state.readFile", { path: "/a" }],
  ["state.glob", { pattern: "/**" }],
  ["tools.x_use", {}],
])("promise 1: %s is refused and audited when it is not declared", async (call, argument) => {
  const { api, use } = await using({});
  expect((await use(call, argument)).error).toMatchObject({
    code: "tool_failed",
    message: expect.stringContaining("Declare"),
    details: { cause: "denied" },
  });
  expect(await api.events("capability.*")).toMatchObject([
    { type: "capability.denied", data: { capability: call.split(".")[0] } },
  ]);
});

describe("kv", () => {
  test("is private to an extension, and erased with it", async () => {
    const { api, value } = await using({ kv: true });
    const other = await using({ kv: true }, api, "y");
    for (const key of ["b%", "b_é", "a", "bz"]) await value("kv.put", key, { key });
    await value("kv.delete", "bz");
    expect([await value("kv.list"), await value("kv.entries", "b%"), await value("kv.list", "b")]).toEqual([
      ["a", "b%", "b_é"],
      [["b%", { key: "b%" }]],
      ["b%", "b_é"],
    ]);
    expect(await other.value("kv.list")).toEqual([]);
    expect(await value("kv.put", "big", "x".repeat(LIMITS.kvValueBytes))).toContain("at most 1 MiB");
    await api.delete("/extensions/x");
    expect(await (await using({ kv: true }, api)).value("kv.list")).toEqual([]);
  });

  test("update is atomic", async () => {
    const api = newSession();
    await api.deploy("todo", fixture("examples/todo"));
    const items = await Promise.all(Array.from({ length: 50 }, () => api.result("todo_add", { text: "x" })));
    expect(new Set(items.map(({ id }) => id)).size).toBe(50);
    expect((await api.call("todo_finish", { id: 99 })).error.details.stack).toContain("index.ts:21:");
  });
});

describe("state", () => {
  const FOLDERS = { state: { read: ["/data"], write: ["/out"] } };

  test("the example report reads and writes the workspace", async () => {
    const api = newSession();
    await api.deploy("report", fixture("examples/report"));
    await api.put("/files/data/2026/a.csv", "\uFEFFcity,n\r\nOslo,1\r\nOslo,2\r\n");
    await api.put(`/files/data/${encodeURIComponent("b (é).csv")}`, Buffer.from("\uFEFFcity\tn\nBern\t5", "utf16le"));
    const expected = { "/data/2026/a.csv": { Oslo: 3 }, "/data/b (é).csv": { Bern: 5 } };
    expect(await api.result("report_write", { by: "city", sum: "n" })).toEqual(expected);
    expect(JSON.parse((await api.get("/files/out/report.json")).text)).toEqual(expected);
  });

  test.each([
    ["readFile", { path: "/private/key" }],
    ["readFile", { path: "/data/../private/key" }],
    ["readFile", { path: "/data-2/a" }],
    ["exists", { path: "/private/key" }],
    ["readdir", { path: "/" }],
    ["writeFile", { path: "/data/a", content: "" }],
    ["cp", { src: "/private/key", dest: "/out/key" }],
    ["mv", { src: "/data/a", dest: "/out/a" }],
    ["removeTree", { path: "/" }],
    ["diff", { pathA: "/data/a", pathB: "/private/key" }],
    ["createArchive", { path: "/out/a.tar", sources: ["/private"] }],
    [
      "applyEdits",
      {
        edits: [
          { path: "/out/ok", content: "" },
          { path: "/private/key", content: "" },
        ],
      },
    ],
    ["replaceInFiles", { pattern: "/**", search: "a", replacement: "b" }],
  ])("%s %j is refused, and changes nothing", async (method, args) => {
    const { api, use } = await using(FOLDERS);
    for (const path of ["data/a", "data-2/a", "private/key"]) await api.put(`/files/${path}`, "a");
    expect((await use(`state.${method}`, args)).error.details.cause).toBe("denied");
    expect((await api.get("/files")).body.entries.map(({ path }) => path)).toEqual(["/data", "/data-2", "/private"]);
    expect(await api.events("capability.denied")).toHaveLength(1);
  });

  test("searches see only the granted folders, and there are no symlinks", async () => {
    const { api, value } = await using(FOLDERS);
    for (const path of ["data/a", "private/key"]) await api.put(`/files/${path}`, "text");
    expect(await value("state.glob", { pattern: "/**" })).toEqual(["/data", "/data/a"]);
    expect(await value("state.searchFiles", { pattern: "/*/*", query: "text" })).toMatchObject([{ path: "/data/a" }]);
    expect(await value("state.symlink", { target: "/private/key", linkPath: "/out/key" })).toContain("does not exist");
  });

  test("input that would hang or corrupt the host is refused", async () => {
    const { api, value } = await using({ state: { write: ["/"] } });
    await api.put("/files/a.json", '{"keys":{}}');
    const update = (path) =>
      value("state.updateJson", { path: "/a.json", operations: [{ op: "set", path, value: 1 }] });
    for (const path of ["__proto__.x", "constructor.keys", "a]", "a[999999999]"])
      expect(await update(path)).toContain("JSON path");
    expect((await update("keys.a[0]")).value).toEqual({ keys: { a: [1] } });
    await api.put("/files/bomb.gz", gzipSync(Buffer.alloc(LIMITS.fileBytes + 1)));
    expect(await value("state.decompressFile", { path: "/bomb.gz" })).toContain("more than 20 MiB");
    await api.put("/files/loop.tar", Buffer.from(`${"a".padEnd(124, "\0")}-1000`.padEnd(1024, "\0")));
    expect(await value("state.listArchive", { path: "/loop.tar" })).toContain("not a tar archive");
  });

  test("archives and moves keep every file", async () => {
    const { value } = await using({ state: { write: ["/"] } });
    await value("state.applyEdits", {
      edits: Array.from({ length: 1200 }, (_, n) => ({ path: `/a/${n}`, content: `${n}` })),
    });
    await value("state.moveTree", { src: "/a", dest: "/b" });
    await value("state.createArchive", { path: "/b.tar", sources: ["/b"] });
    await value("state.extractArchive", { path: "/b.tar", destination: "/c" });
    expect([
      (await value("state.readdir", { path: "/c/b" })).length,
      await value("state.readFile", { path: "/c/b/1199" }),
      await value("state.exists", { path: "/a" }),
    ]).toEqual([1200, "1199", false]);
  });

  test("/files keeps large binary files whole, and never serves a page", async () => {
    const [api, bytes] = [newSession(), randomBytes(LIMITS.fileBytes)];
    expect((await api.put("/files/a/page.html", bytes)).status).toBe(204);
    const read = await api.get("/files/a/page.html");
    expect([read.bytes.equals(bytes), read.headers.get("content-type")]).toEqual([true, "application/octet-stream"]);
    expect([(await api.put("/files/a", "")).status, (await api.delete("/files/a")).status]).toEqual([409, 409]);
    expect([
      (await api.delete("/files/a?recursive=true")).status,
      (await api.get("/files/a/page.html")).status,
    ]).toEqual([204, 404]);
  });
});

describe("tools", () => {
  test("are typed, and limited to those declared", async () => {
    const api = newSession();
    await api.deploy("math", "export const double = (n: number) => ({ twice: n * 2 });");
    await api.deploy("other", "export const f = () => 1;");
    const source = (call) =>
      withCapabilities(
        { tools: ["math_*"] },
        `export const f = async (ctx: Context) => (await ctx.tools.${call}).twice;`,
      );
    expect((await api.post("/extensions", { name: "a", source: source("math_double({ n: '2' })") })).error.code).toBe(
      "compile_failed",
    );
    await api.deploy("a", source("math_double({ n: 2 })"));
    expect(await api.result("a_f")).toBe(4);
    expect((await (await using({ tools: ["math_*"] }, api)).use("tools.other_f")).error.details.cause).toBe("denied");
  });

  test("chains have a depth limit", async () => {
    const api = newSession();
    await api.deploy(
      "loop",
      withCapabilities(
        { tools: ["loop_again"] },
        "export const again = (ctx: Context): Promise<void> => ctx.tools.loop_again();",
      ),
    );
    expect((await api.call("loop_again")).error.code).toBe("limit_exceeded");
    expect(await api.events("tool.invoked")).toHaveLength(LIMITS.callDepth + 1);
  });
});

test("promise 4: rules hold through ctx and /files, for all but the admin's /files", async () => {
  const { api, use } = await using({ tools: ["*"], state: { write: ["/"] } });
  await api.deploy(
    "mail",
    "export const send = () => 1; export const purge = () => 1; /** @approval */ export const pay = () => 1;",
  );
  await api.put("/files/a", "text");
  await api.rules("ask tools.mail_send", "deny tools.mail_purge", "allow tools.*", "deny state.read");
  const cause = async (...call) => (await use(...call)).error?.details.cause;
  expect([await cause("tools.mail_send"), await cause("tools.mail_pay"), await cause("tools.mail_purge")]).toEqual([
    "approval_required",
    "approval_required",
    "denied",
  ]);
  expect(await cause("state.replaceInFile", { path: "/a", search: "x", replacement: "y" })).toBe("denied");
  expect(await cause("state.writeFile", { path: "/b", content: "" })).toBeUndefined();
  expect((await api.call("mail_purge")).status).toBe(403);
  expect((await api.events("tool.invoked")).filter(({ data }) => data.extension === "mail")).toEqual([]);
  expect([(await (await api.as("agent")).get("/files/a")).status, (await api.get("/files/a")).status]).toEqual([
    403, 200,
  ]);
  expect((await api.rules("deny state.writeFile")).error.message).toContain("matches no call");
});

test("a batch of edits that fails at a write changes nothing, and JSON that indenting would blow up is refused", async () => {
  const { api, use } = await using({ state: { write: ["/"] } });
  await api.put("/files/file", "a");
  const edits = ["/new", "/file/under"].map((path) => ({ path, content: "b" }));
  expect((await use("state.applyEdits", { edits })).error.details.cause).toBe("invalid_input");
  expect((await api.get("/files/new")).status).toBe(404);
  const { error } =
    await api.execute(`let value: unknown = Array(1e6).fill(0); for (let n = 0; n < 100; n++) value = [value];
    await state.writeJson({ path: "/deep", value, options: { spaces: 10 } })`);
  expect(error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining("far larger") });
});
