import { expect, test } from "vitest";
import { CONDUCTOR_CHANGES, CONDUCTOR_READS } from "../src/contract/conductor.ts";
import { operations } from "../src/contract/operations.ts";
import { accountEvents, accountToken, newTemplate, publish, reported, unique } from "./support/account.ts";
import { Api, eventually } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { calling, PROVIDERS, withModel } from "./support/model.ts";
import { sized } from "./support/sized.ts";

const TWO_PEOPLE = { calls: [{ match: "tools.pay_refund", when: "args.amount > 500", action: "ask", approvers: 2 }] };

async function withConductor(provider?) {
  const { api, model } = await withModel(provider);
  const desk = new Api(api.url, "_conductor");
  const ask = async (...steps) => {
    model.say(...steps);
    const { status, text, body } = await api.root.post("/conductor/message", { message: "Go on." });
    expect(status, text).toBe(200);
    return body;
  };
  /** What a tool answers the model. */
  const use = async (name, input = {}) => {
    await ask(calling(name, input), "Done.");
    return model.sent().at(-1).messages.at(-1).content;
  };
  async function propose(name, input) {
    const { approvals } = await ask(calling(name, input), "It waits for you.");
    expect(approvals, model.last().slice(-600)).toHaveLength(1);
    return approvals[0];
  }
  async function decide({ id }, verb = "approve", body = {}) {
    const asked = model.requests.length;
    const answer = await desk.post(`/approvals/${id}/${verb}`, body);
    // It is told how that went, and the next turn's script must not answer that.
    if (answer.status === 200) await eventually(() => model.requests.length).toBeGreaterThan(asked);
    return answer;
  }
  return { api, model, desk, ask, use, propose, decide };
}

test("it reads freely across sessions, and never a secret", async () => {
  const { api, model, use } = await withConductor();
  const template = await newTemplate(api, {
    secrets: { KEY: { value: "hush-template", hosts: ["example.com"] } },
    webhook: { url: "https://example.com/hush-path", secret: `whsec_${btoa("hush".repeat(8))}` },
  });
  const [noisy, quiet] = [await template.session(), await template.session()];
  await noisy.put("/secrets/OWN", { value: "hush-own", hosts: ["example.com"] });
  const agent = await noisy.as("agent");
  for (let n = 0; n < 3; n++) await agent.get("/tokens");
  await reported(noisy, quiet);

  expect(await use("account_ranking", { by: "denials" })).toMatch(new RegExp(`${noisy.session}.*"denials":3`));
  expect(await use("templates_get", { name: template.name })).toContain("KEY");
  expect(await use("secrets_list", { session: noisy.session })).toContain("OWN");
  await use("account_audit");
  await use("tokens_list", { session: noisy.session });
  expect(model.last()).not.toMatch(new RegExp(`hush|aHVzaG|${agent.key}`));
  expect(await use("policy_get", { session: `${quiet.session}x` })).toContain("There is no session");
});

test("a change is a proposal with its diff, which binds the sessions once a person has approved it", async () => {
  const { api, propose, decide } = await withConductor();
  const template = await newTemplate(api, {
    extensions: [await publish(api, "pay", "export const refund = (amount: number) => amount;")],
    secrets: { KEY: { value: "hush-template", hosts: ["example.com"] } },
  });
  const proposal = await propose("templates_update", { name: template.name, policy: TWO_PEOPLE });
  expect(proposal.diff).toMatch(/^\+.*args\.amount > 500/m);
  expect((await template.read()).version).toBe(1);
  await eventually(async () => (await api.root.get("/inbox")).body.approvals.map(({ id }) => id)).toContain(
    proposal.id,
  );
  for (const role of ["approver", "auditor"]) {
    const { key } = await accountToken(api, role, ["*"]);
    expect((await new Api(api.url, "_conductor", key).post(`/approvals/${proposal.id}/approve`)).status, role).toBe(
      403,
    );
  }

  await decide(proposal);
  expect(await template.read()).toMatchObject({ version: 2, policy: TWO_PEOPLE, secrets: { KEY: {} } });
  expect((await accountEvents(api, "type=template.set")).at(-1).actor.subject).toBe("conductor");
  const agent = await (await template.session()).as("agent");
  expect((await agent.call("pay_refund", { amount: 501 })).body.approval.approvers).toBe(2);
});

test("a proposal that is rejected, edited or overtaken changes nothing", async () => {
  const { api, propose, decide } = await withConductor();
  const template = await newTemplate(api);
  const quota = (callsPerDay) => ({ name: template.name, quotas: { callsPerDay } });
  await decide(await propose("templates_update", quota(1)), "reject");
  const proposal = await propose("templates_update", quota(2));
  expect((await decide(proposal, "approve", { args: quota(3) })).status).toBe(409);
  expect((await decide(proposal, "approve", { remember: true })).status).toBe(400);
  await template.change({ quotas: { callsPerDay: 4 } });
  expect((await decide(proposal)).text).toContain("out of date");
  await decide(proposal, "reject");
  expect(await template.read()).toMatchObject({ version: 2, quotas: { callsPerDay: 4 } });
});

test("each kind of change does what its diff shows", async () => {
  const { api, propose, decide } = await withConductor();
  const [name, session] = [unique("plan"), unique("cust")];
  const there = new Api(api.url, session);
  const make = async (tool, input, shown) => {
    const proposal = await propose(tool, input);
    expect(proposal.diff, tool).toMatch(shown);
    expect((await decide(proposal)).body.execution, tool).toMatchObject({ status: "completed" });
  };
  await make("templates_set", { name, quotas: { callsPerDay: 9 } }, /^\+.*callsPerDay/m);
  await make("sessions_create", { name: session, template: name }, name);
  await make("policy_set", { session, calls: [{ match: "cdp.*", action: "deny" }] }, /^\+.*cdp/m);
  const agent = await there.as("agent", { subject: "bot" });
  await make("tokens_revoke", { session, id: agent.tokenId }, /^-.*bot/m);
  for (const n of [1, 2]) await there.deploy("v", `export const n = () => ${n};`);
  await make("extensions_rollback", { session, name: "v" }, /^\+.*=> 1/m);
  await make("sessions_update", { name: session, template: null }, new RegExp(`^-.*${name}`, "m"));
  await make("templates_delete", { name }, /^-.*callsPerDay/m);
  expect([
    (await there.get("/policy")).body.policy.calls.length,
    (await agent.get("/me")).status,
    await there.result("v_n"),
    (await api.root.get(`/templates/${name}`)).status,
  ]).toEqual([1, 401, 1, 404]);
});

test("a model that obeys a guest can still decide nothing, run nothing and set no secret", async () => {
  const { api, model, desk, use } = await withConductor();
  await api.deploy("pay", "/** @approval */ export const refund = () => 1;");
  const { id } = (await (await api.as("agent")).call("pay_refund")).body.approval;
  const { name } = await newTemplate(api);
  const tries = [
    ["approvals_approve", { session: api.session, id }],
    ["whittle_execute", { code: "return 1" }],
    ["whittle_call", { tool: "approvals_approve", input: { id } }],
    ["whittle_deploy", { name: "x", source: "export const f = () => 1;" }],
    ["tokens_create", { session: api.session, role: "approver" }],
    ["policy_set", { session: "_conductor", calls: [{ match: "*", action: "allow" }] }],
    ["templates_update", { name, webhook: { url: "https://example.com" } }],
    ["templates_update", { name, secrets: { KEY: { value: "x", hosts: ["example.com"] } } }],
  ];
  for (const [tool, input] of tries)
    expect(await use(tool, input), String(tool)).toMatch(/"(error|failed)"|unavailable tool|no tool/i);
  expect([
    (await desk.get("/approvals")).body.approvals,
    (await api.get(`/approvals/${id}`)).body.approval.status,
  ]).toEqual([[], "pending"]);
  expect(
    model
      .sent()
      .at(-1)
      .tools.map((tool) => tool.function.name)
      .join(),
  ).not.toMatch(/approve|reject|decide|execute|deploy/);
  for (const path of ["/policy", "/secrets/KEY"]) expect((await desk.put(path, {})).status).toBe(403);
});

test("what it uses with no approval is a GET or an explanation, and no operation of its gives a credential", () => {
  const writing = CONDUCTOR_READS.filter((name) => !operations[name].route.startsWith("GET "));
  expect(writing).toEqual(["policy.explain"]);
  expect(
    [...CONDUCTOR_READS, ...CONDUCTOR_CHANGES].filter((name) =>
      /^(secrets\.set|webhook|.*okens\.create|approvals\.(?!list))/.test(name),
    ),
  ).toEqual([]);
});

test.for(sized(PROVIDERS, ["anthropic"]))("%s takes its tools, and the CLI shows a proposal", async (provider) => {
  const { api, model } = await withConductor(provider);
  const { name, read } = await newTemplate(api);
  const { whittle } = terminal(api.root);
  model.say(calling("templates_update", { name, policy: TWO_PEOPLE }), "Please look.");
  const { exit, out } = await whittle("conductor", "make refunds above 500 need two people");
  expect([exit, out]).toEqual([3, expect.stringMatching(/Please look\..*\+.*args\.amount/s)]);
  const [id] = /apr_\w+/.exec(out);
  expect(await whittle("approvals", "approve", id, "--session", "_conductor")).toMatchObject({ exit: 0 });
  expect((await read()).policy).toEqual(TWO_PEOPLE);
});

test("the command that the CLI prints for a proposal approves it, also with WHITTLE_SESSION set", async () => {
  const { api, model } = await withConductor();
  const { name, read } = await newTemplate(api);
  const { whittle, env } = terminal(api);
  expect(env.WHITTLE_SESSION).toBeTruthy();
  model.say(calling("templates_update", { name, policy: TWO_PEOPLE }), "Please look.");
  const { out } = await whittle("conductor", "make refunds above 500 need two people");
  const [, printed] = /^ {2}whittle (approvals approve .*)$/m.exec(out);
  expect(await whittle(...printed.split(" "))).toMatchObject({ exit: 0, err: "" });
  expect((await read()).policy).toEqual(TWO_PEOPLE);
});
