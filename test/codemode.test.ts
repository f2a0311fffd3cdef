// Stock codemode connectors inside Whittle, and Whittle as a connector inside a stock codemode runtime.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { parse } from "smol-toml";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Api, eventually, newSession, withCapabilities } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { open } from "./support/console.ts";
import { KEPT, keptMockUrl, startMock } from "./support/mock.ts";
import { CLI } from "./support/server.ts";
import { newKeys, startUnderWrangler } from "./support/wrangler.ts";

const ID = { name: "id", in: "path", required: true, schema: { type: "integer", minimum: 0, exclusiveMinimum: true } };
const SPEC = {
  paths: {
    "/pets/{id}": {
      get: { operationId: "getPet", summary: "Find one animal.", parameters: [ID] },
      delete: { operationId: "deletePet", parameters: [ID] },
    },
  },
};

let worker, adminKey;

beforeAll(async () => {
  const { durable_objects, migrations } = parse(fs.readFileSync("wrangler.toml", "utf8")) as any;
  durable_objects.bindings.push({ name: "THEIRS", class_name: "TheirAgent" });
  migrations.push({ tag: "theirs", new_sqlite_classes: ["TheirAgent"] });
  const vars = { ...newKeys(), FAR_SIDE: await keptMockUrl() };
  const main = path.resolve("test/support/codemode-worker.ts");
  adminKey = vars.WHITTLE_ADMIN_KEY;
  worker = await startUnderWrangler({ vars, durable_objects, migrations, main, no_bundle: false });
});
afterAll(() => worker.stop());

/** A new session, and what its connectors have sent. A path in `answers` is answered by its function. */
async function embedded(answers = {}) {
  const api = new Api(worker.url, undefined, adminKey);
  const pathOf = ({ url }) => url.slice(api.session.length + 2);
  let count = 0;
  const mock = await startMock((request, response) => {
    const path = pathOf(request);
    return answers[path]?.(response) ?? (path === "spec" ? SPEC : { n: /^(hold|charge)$/.test(path) ? ++count : 0 });
  }, KEPT);
  const own = () => mock.requests.filter(({ url }) => url.includes(api.session));
  const sent = (pattern) =>
    own()
      .filter((request) => pattern.test(pathOf(request)))
      .map((request) => [pathOf(request), request.body && JSON.parse(request.body)]);
  const approve = async ({ approvals }, body?) =>
    (await api.post(`/approvals/${approvals[0].id}/approve`, body)).body.execution;
  const rollBack = async ({ id }) => (await api.post(`/executions/${id}/rollback`)).body.execution;
  return { api, sent, approve, rollBack };
}

const refuse = (response) => response.writeHead(503).end("The till is closed.");

describe("an embedded connector", () => {
  test("is typed, found, gated and logged, and hears how each execution goes", async () => {
    const { api, sent, approve } = await embedded();
    expect((await api.post("/executions", { code: "await shop.hold({ item: 1 })" })).status).toBe(422);
    expect((await api.call("shop_hold")).error.code).toBe("invalid_input");

    const paused = await api.execute('return [await shop.hold({ item: "a" }), await tools.shop_charge({ item: "a" })]');
    const { id } = paused;
    expect(paused.approvals).toMatchObject([{ call: "tools.shop_charge", args: { item: "a" } }]);
    await eventually(() => sent(/./).slice(1)).toEqual([
      ["hold", { args: { item: "a" }, executionId: id }],
      ["passEnd", [id, "paused"]],
    ]);
    expect((await approve(paused)).result).toEqual([{ n: 1 }, { n: 2 }]);
    await eventually(() => sent(/./).slice(3)).toEqual([
      ["charge", { args: { item: "a" }, executionId: id }],
      ["passEnd", [id, "completed"]],
      ["dispose", [id, "completed"]],
    ]);
    expect((await api.events("tool.invoked")).map(({ data }) => data.tool)).toEqual(["shop_hold", "shop_charge"]);

    const rejected = await api.execute('await shop.charge({ item: "b" })');
    await api.post(`/approvals/${rejected.approvals[0].id}/reject`);
    await eventually(() => sent(/dispose/).at(-1)).toEqual(["dispose", [rejected.id, "rejected"]]);
    await api.rules("deny tools.shop_*");
    expect((await api.execute("await shop.email()")).error.code).toBe("denied");
    expect(sent(/charge|email/)).toHaveLength(1);

    const found = await api.execute(`return [
      (await codemode.search("reserving items")).results, await codemode.describe("shop"), await codemode.describe("shop.hold")]`);
    expect(found.result).toMatchObject([
      [{ path: "tools.shop_hold" }],
      { description: "Charge only after shop.hold.", types: expect.stringContaining("charge(input: { item: string") },
      { description: "Reserve an item." },
    ]);
    const told = await api.post("/model/tools/whittle_describe", { target: "shop" });
    expect(told.body.result).toMatch(/^Charge only after shop.hold.\n\ndeclare const shop/);
  });

  test("of the stock kinds serves direct calls and extensions too, and leaves a dry run dry", async () => {
    const { api, sent } = await embedded();
    await api.deploy(
      "vet",
      withCapabilities(
        { tools: ["pets_getPet"] },
        "export const look = (ctx: Context) => ctx.tools.pets_getPet({ id: 7 });",
      ),
    );
    await api.result("vet_look");
    const [[, [callId]]] = sent(/dispose/);
    expect((await api.events("tool.invoked"))[0].data).toMatchObject({ tool: "pets_getPet", callId });
    expect((await api.call("pets_deletePet", { id: 7 })).status).toBe(202);
    expect((await api.call("pets_getPet", { id: 0 })).error.code).toBe("invalid_input");
    const { preview } = (await api.post("/executions", { code: "await pets.getPet({ id: 8 })", dryRun: true })).body;
    expect(preview.effects).toMatchObject([{ call: "tools.pets_getPet" }]);
    expect(sent(/pets/)).toEqual([["pets/7", ""]]);

    // Whittle's own `state` stays what it is.
    const code =
      'return [await tools.state_twice({ n: 2 }), await state.exists({ path: "/a" }), await shop.receipt(), await $db.twice({ n: 3 })]';
    expect((await api.execute(code)).result).toEqual([
      4,
      false,
      { id: "9223372036854775808", pdf: btoa("%PDF"), tax: null, tags: ["a"], at: null },
      6,
    ]);
    const clash = await api.post("/extensions", { name: "shop", source: "export const hold = () => 1;" });
    expect(clash.error.code).toBe("name_taken");
  });

  test("that cannot list its tools spares the session, and comes back", async () => {
    const answers = { spec: refuse };
    const { api } = await embedded(answers);
    expect(await api.result("shop_email")).toEqual({ n: 0 });
    expect((await api.call("pets_getPet", { id: 1 })).error).toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("The connector pets could not list its tools"),
    });
    const clash = await api.post("/extensions", { name: "pets", source: "export const getPet = () => 1;" });
    expect(clash.error.code).toBe("name_taken");
    answers.spec = undefined;
    await eventually(async () => (await api.call("pets_getPet", { id: 1 })).status).toBe(200);
  });
});

describe("a rollback", () => {
  const HOLD_AND_CHARGE = 'await shop.hold({ item: "a" }); await shop.email(); await shop.charge({ item: "a" });';

  test("reverts last first, with what really ran, once however often it is asked for", async () => {
    const { api, sent, approve, rollBack } = await embedded();
    const paused = await api.execute(`${HOLD_AND_CHARGE} await state.writeFile({ path: "/a", content: "" })`);
    const { id } = await approve(paused, { args: { item: "edited" } });
    const [first, second] = await Promise.all([rollBack(paused), rollBack(paused)]);
    expect(sent(/^un/)).toEqual([
      ["uncharge", { args: { item: "edited" }, result: { n: 2 }, executionId: id }],
      ["unhold", { args: { item: "a" }, result: { n: 1 }, executionId: id }],
    ]);
    expect(second).toEqual(first);
    expect(first.calls.map(({ status }) => status)).toEqual(["reverted", "done", "reverted", "reverted"]);
    expect(first.rollback).toEqual({
      restored: ["/a"],
      refused: [],
      irreversible: [{ seq: 2, call: "tools.shop_email" }],
      reverted: [
        { seq: 1, call: "tools.shop_hold" },
        { seq: 3, call: "tools.shop_charge" },
      ],
    });
    expect(await api.events("tool.reverted")).toMatchObject([
      { data: { executionId: id, seq: 3, tool: "shop_charge", status: "completed" } },
      { data: { seq: 1 } },
    ]);
    expect(sent(/dispose/).at(-1)).toEqual(["dispose", [id, "rolled_back"]]);
  });

  test("names what failed or the policy stopped, and a later one does just that", async () => {
    const answers = { uncharge: refuse };
    const { api, sent, approve, rollBack } = await embedded(answers);
    const execution = await approve(await api.execute(HOLD_AND_CHARGE));
    await api.rules("deny tools.shop_hold");
    const env = { ...process.env, WHITTLE_URL: api.url, WHITTLE_KEY: api.key, WHITTLE_SESSION: api.session };
    const [code, printed] = await new Promise<[unknown, string]>((resolve) =>
      execFile(process.execPath, [CLI, "executions", "rollback", execution.id], { env }, (error, stdout) =>
        resolve([error?.code, stdout]),
      ),
    );
    expect(printed).toMatch(
      /Did not revert call 1, tools.shop_hold: .*denie.*\n.*call 3, tools.shop_charge: The till is closed/,
    );
    expect(code).toBe(1);

    answers.uncharge = undefined;
    await api.put("/policy", { calls: [{ match: "tools.shop_hold", action: "ask", approvers: 2 }] });
    expect((await rollBack(execution)).rollback).toMatchObject({
      reverted: [{ seq: 3 }],
      unreverted: [{ seq: 1, reason: expect.stringContaining("several approvers") }],
    });
    await api.rules("ask tools.shop_hold");
    expect((await rollBack(execution)).rollback.unreverted).toBeUndefined();
    expect(sent(/^un/).map(([path]) => path)).toEqual(["uncharge", "uncharge", "unhold"]);
    expect((await api.events("tool.reverted")).map(({ data }) => data.status)).toEqual([
      "failed",
      "completed",
      "completed",
    ]);
  });

  test.skipIf(!browserPath)("that left something undone says so in the console, and can be run again", async () => {
    const answers = { uncharge: refuse };
    const { api, approve } = await embedded(answers);
    const { id } = await approve(await api.execute(HOLD_AND_CHARGE));
    const { click, answer, sees, lacks } = await open(api, `executions/${id}`);
    await click("Roll back…");
    await answer("Roll back");
    await sees("The till is closed");
    answers.uncharge = undefined;
    await click("Roll back again…");
    await answer("Roll back");
    await sees("Reverted: tools.shop_hold, tools.shop_charge");
    await lacks("Roll back again…");
  });

  test("that a crash cuts short goes on when asked, and never repeats a revert that may have happened", async () => {
    const { api, sent, approve, rollBack } = await embedded({
      uncharge: (response) => response.writeHead(200, { crash: "now" }).end(),
    });
    const execution = await approve(await api.execute(HOLD_AND_CHARGE));
    await api.post(`/executions/${execution.id}/rollback`);
    const { calls, rollback } = await rollBack(execution);
    expect(sent(/^un/).map(([path]) => path)).toEqual(["uncharge", "unhold"]);
    expect(calls.map(({ status }) => status)).toEqual(["reverted", "done", "unknown"]);
    expect(rollback.irreversible.map(({ seq }) => seq)).toEqual([2, 3]);
    expect((await api.events("tool.reverted"))[0].data).toMatchObject({ seq: 3, outcome: "unknown" });
  });
});

describe("whittle/codemode", () => {
  const theirs = async ({ url, key, session }, code, waitSeconds?) => {
    const body = JSON.stringify({ url, key, session, code: `async () => { ${code} }`, waitSeconds });
    return (await fetch(`${worker.url}/their-agent`, { method: "POST", body })).json();
  };

  test("lets a script write a tool and call it, and gives results whole and failures as errors", async () => {
    const api = newSession();
    const agent = await api.as("agent");
    const source = `/** Repeat a text. */ export const repeat = (input: { text: string; times: number }) => input.text.repeat(input.times);`;
    const written = await theirs(
      agent,
      `await whittle.whittle_deploy({ name: "text", source: ${JSON.stringify(source)} });
      const failure = (error) => error.message;
      return [
        (await whittle.text_repeat({ text: "ab", times: 50000 })).length,
        await whittle.text_repeat({ text: "ab", times: -1 }).catch(failure),
        await whittle.whittle_deploy({ name: "bad", source: "export const f = (): number => '';" }).catch(failure),
        await whittle.constructor({}).catch(failure),
      ];`,
    );
    expect(written.result, written.error).toEqual([
      100_000,
      expect.stringContaining("Invalid count"),
      expect.stringContaining("not assignable"),
      expect.stringContaining('There is no tool "constructor"'),
    ]);
    const found = await theirs(agent, `return codemode.describe((await codemode.search("repeat")).results[0].path);`);
    expect(found.result).toMatchObject({
      path: "whittle.text_repeat",
      types: expect.stringContaining("times: number"),
    });
    expect((await theirs(api, "return 1;")).error).toMatch(/whose role is admin. Use a token/);
  });

  test("waits for Whittle's approval, and past that says how to learn the outcome", async () => {
    const api = newSession();
    const agent = await api.as("agent");
    await api.deploy("pay", "/** @approval */ export const out = (input: { cents: number }) => input.cents;");
    const decide = async (verb) => {
      await eventually(async () => (await api.get("/approvals")).body.approvals).toHaveLength(1);
      await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/${verb}`);
    };
    const pay = "return whittle.pay_out({ cents: 5 });";
    expect((await Promise.all([theirs(agent, pay), decide("approve")]))[0].result).toBe(5);
    expect((await Promise.all([theirs(agent, pay), decide("reject")]))[0].error).toMatch(/rejected tools.pay_out/);

    const { error } = await theirs(agent, pay, 0);
    expect(error).toMatch(/waits for a person, who decides at http.*do not call it again/);
    await decide("approve");
    const later = await theirs(agent, `return ${/whittle.whittle_status\(.*\)/.exec(error)[0]};`);
    expect(later.result).toMatchObject({ status: "completed", result: 5 });
    expect(await api.events("tool.invoked")).toHaveLength(2);

    const source = withCapabilities({ net: ["a.test"] }, "export const out = () => 'new';");
    const redeploy = `await whittle.whittle_deploy(${JSON.stringify({ name: "pay", source })}); return whittle.pay_out({});`;
    expect((await theirs(agent, redeploy, 0)).error).toMatch(/whittle_deploy waits for a person/);
    await decide("reject");
    expect((await Promise.all([theirs(agent, redeploy), decide("approve")]))[0].result).toBe("new");
  });
});
