import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { newSession } from "./support/api.ts";
import { withPayments } from "./support/payments.ts";

test("an author's files import Node's modules, typed", async () => {
  const api = newSession();
  await api.deploy("node", {
    "index.ts": `import { createHash } from "node:crypto"; import path from "path"; import * as zlib from "node:zlib";
      import { promisify } from "node:util"; import { setTimeout as wait } from "node:timers/promises"; import { text } from "./text.js";
      export async function f() {
        const timer: number = setTimeout(() => {}, 5);
        clearTimeout(timer);
        const zipped = await promisify(zlib.gzip)("Köln");
        const inBlob = await new Blob([zlib.gunzipSync(zipped)]).text();
        return [createHash("sha256").update("a").digest("hex"), path.join("a", "../b"), inBlob, await wait(1, "waited"), text];
      }`,
    "text.js": 'export const text = (await import("node:querystring")).stringify({ a: 1 });',
  });
  expect(await api.result("node_f")).toEqual([
    createHash("sha256").update("a").digest("hex"),
    "b",
    "Köln",
    "waited",
    "a=1",
  ]);
  const source = 'import { createHash } from "node:crypto"; export const f = () => createHash(1).digest("hex");';
  expect((await api.post("/extensions", { name: "wrong", source })).error.message).toContain(
    "'number' is not assignable",
  );
});

test("Buffer needs no import, and an author's own is left alone", async () => {
  const api = newSession();
  await api.deploy("global", 'export const f = () => Buffer.from("Köln").toString("base64");');
  expect(await api.result("global_f")).toBe("S8O2bG4=");
  await api.deploy("own", 'class Buffer { n = 1; } export const f = () => [new Buffer().n, "process" in globalThis];');
  expect(await api.result("own_f")).toEqual([1, false]);
  const { error } = await api.post("/extensions", {
    name: "raw",
    source: "export const f = (bytes: Buffer) => bytes.length;",
  });
  expect(error).toMatchObject({ code: "compile_failed", message: expect.stringContaining("Use a base64 string") });
});

test("Node's modules give no more authority", async () => {
  const api = newSession();
  await api.deploy(
    "reach",
    `import { createRequire } from "node:module"; import process from "node:process"; import { execSync } from "node:child_process"; import fs from "node:fs";
    const tried = (work: () => unknown) => { try { work(); return "reached"; } catch { return "refused"; } };
    export const f = () => [
      () => createRequire("/")("cloudflare:workers"), () => (process.getBuiltinModule("node:process").getBuiltinModule("cloudflare:workers") as any).env,
      () => execSync("true"), () => fs.readFileSync("/etc/passwd"),
    ].map(tried);`,
  );
  expect(await api.result("reach_f")).toEqual(Array(4).fill("refused"));
});

test("what node:crypto draws is the same after a pause", async () => {
  const more = `import { randomBytes, randomUUID } from "node:crypto";
    export const draw = (ctx: Context) => api(ctx, "POST", "/v1/refunds", { key: randomUUID() + randomBytes(4).toString("hex") });`;
  const { pause, approve, mock } = await withPayments({ more });
  const { approval } = await pause("pay_draw", {});
  await approve(approval);
  expect(mock.requests.map(({ body }) => body)).toEqual([approval.args.body]);
});
