// The Worker under wrangler's own reading of wrangler.toml, so that the two ways to run it cannot drift apart.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { parse } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { createClient, moveSession } from "../src/client/index.ts";
import { unique } from "./support/account.ts";
import { Api, eventually, fixture, newSession, withCapabilities } from "./support/api.ts";
import { newKeys, startUnderWrangler } from "./support/wrangler.ts";

async function underWrangler(changes) {
  const worker = await startUnderWrangler(changes);
  onTestFinished(worker.stop);
  return worker;
}

test("the main job runs, and large files go to R2", async () => {
  const vars = newKeys();
  const { url, folder } = await underWrangler({ vars, r2_buckets: [{ binding: "BUCKET", bucket_name: "files" }] });
  const api = new Api(url, null, vars.WHITTLE_ADMIN_KEY);
  await api.deploy("todo", fixture("examples/todo"));
  expect(await api.result("todo_add", { text: "a" })).toMatchObject({ id: 1 });
  expect((await api.events("extension.*,tool.*")).map(({ type }) => type)).toEqual([
    "extension.deployed",
    "tool.invoked",
  ]);
  expect((await api.get("/runtime/compiler.js")).status).toBe(404);

  await api.deploy("code", "export const f = (input: { /** @pattern ^a+$ */ text: string }) => input.text;");
  expect((await api.call("code_f", { text: "b" })).error).toMatchObject({ code: "invalid_input" });
  const search = `await state.writeFile({ path: "/a.txt", content: await tools.code_f({ text: "aa" }) });
    return state.searchFiles({ pattern: "/*.txt", query: "a+", options: { regex: true } })`;
  expect((await api.execute(search)).result).toMatchObject([{ path: "/a.txt", matches: [{ match: "aa" }] }]);
  expect((await api.post("/shell", { command: "cat /a.txt" })).body.result).toMatchObject({ stdout: "aa" });

  await api.put("/policy", { calls: [{ match: "tools.code_f", when: "args.text != 'a'", action: "ask" }] });
  const twice = `/** @durable */ export async function twice(ctx: Context) {
    await ctx.sleep(1);
    return [await ctx.tools.code_f({ text: "aa" }), await ctx.tools.code_f({ text: "aaa" })];
  }`;
  await api.deploy("slow", withCapabilities({ tools: ["code_f"] }, twice));
  await api.call("slow_twice");
  await eventually(async () => (await api.get("/approvals")).body.approvals).toHaveLength(1);
  const [{ id, executionId }] = (await api.get("/approvals")).body.approvals;
  const { preview } = (await api.post(`/executions/${executionId}/preview`)).body;
  expect((await api.post(`/approvals/${id}/approve`, { preview: preview.id })).body.execution.result).toEqual([
    "aa",
    "aaa",
  ]);

  const bytes = randomBytes(3_000_000);
  const inBucket = () => fs.readdirSync(`${folder}/state/v3/r2/files/blobs`).length;
  await api.put("/files/big", bytes);
  expect([(await api.get("/files/big")).bytes.equals(bytes), inBucket()]).toEqual([true, 1]);
  const { error } = await api.execute('await state.appendFile({ path: "/big", content: "ö" })');
  expect(error.message).toMatch(/\/big is not UTF-/);
  await api.delete("/files/big");
  await eventually(inBucket).toBe(0);

  // A session moves with what it has in R2, to one machine and back.
  const [session, machine] = [unique("mover"), newSession()];
  const [cloudflare, local] = [api, machine].map(({ url, key }) => createClient({ url, key }));
  await cloudflare.in(session).files.put({ path: "big", content: bytes });
  expect(inBucket()).toBe(1);
  await moveSession({ session, from: cloudflare, to: local });
  expect(inBucket()).toBe(0);
  await moveSession({ session, from: local, to: cloudflare });
  expect((await new Api(url, session, api.key).get("/files/big")).bytes.equals(bytes)).toBe(true);
});

test("a developer's own ToolSet joins the tools, typed, with needsApproval honoured", async () => {
  const vars = newKeys();
  const { url } = await underWrangler({
    vars,
    main: path.resolve("test/support/embedding-worker.ts"),
    no_bundle: false,
  });
  const api = new Api(url, null, vars.WHITTLE_ADMIN_KEY);
  expect((await api.post("/executions", { code: "await tools.refund({ order: 1, cents: 1 })" })).status).toBe(422);
  const paused = await api.execute(
    "return [await tools.refund({ order: 'a', cents: 5 }), await tools.refund({ order: 'b', cents: 50_000 })]",
  );
  expect(paused.calls.map(({ status }) => status)).toEqual(["done", "pending"]);
  const { result } = (await api.post(`/approvals/${paused.approvals[0].id}/approve`)).body.execution;
  expect(result[1]).toEqual({ order: "b", cents: 50_000, reference: `${paused.id}.2` });
});

test("a bound container is gated by default, and a wrapped fault of the platform defers a fiber", async () => {
  const vars = newKeys();
  const { durable_objects, migrations } = parse(fs.readFileSync("wrangler.toml", "utf8")) as any;
  durable_objects.bindings.push({ name: "SANDBOX", class_name: "Sandbox" });
  migrations.push({ tag: "sandbox", new_sqlite_classes: ["Sandbox"] });
  const { url } = await underWrangler({
    vars,
    durable_objects,
    migrations,
    main: path.resolve("test/support/embedding-worker.ts"),
    no_bundle: false,
  });
  const api = new Api(url, null, vars.WHITTLE_ADMIN_KEY);
  const code = 'return sandbox.exec({ command: "make", cwd: "/src" })';
  expect((await api.execute(code)).status).toBe("paused");
  await api.rules("allow sandbox.exec");
  expect((await api.execute(code)).result).toEqual({ stdout: "sh -c make", stderr: "/src", exitCode: 3 });

  const { id } = (await api.post("/fibers", { idempotencyKey: "k", tool: "shaky" })).body.fiber;
  expect((await api.post(`/fibers/${id}/execute`)).body.fiber).toMatchObject({ status: "scheduled", runs: 0 });
  await eventually(async () => (await api.get(`/fibers/${id}`)).body.fiber).toMatchObject({
    status: "completed",
    result: 2,
    runs: 1,
  });
});

test("with no keys it refuses to serve, and says how to make them", async () => {
  const api = new Api((await underWrangler({})).url, null, "undefined");
  for (const route of ["/health", "/tools"]) {
    expect(await api.get(route)).toMatchObject({
      status: 503,
      error: { code: "not_configured", message: expect.stringContaining("keys new") },
    });
  }
});
