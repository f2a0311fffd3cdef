// Promise 4, by structure: every route to an effect, with every family of effect that it can reach, under every verdict.
// The trials have every cell, and `npm test` every pair of the three. Each cell is judged by whether the effect really happened.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { eventually, withCapabilities } from "./support/api.ts";
import { faultyCli } from "./support/faulty.ts";
import { keptServer } from "./support/kept.ts";
import { KEPT, startMock } from "./support/mock.ts";
import { calling, startModel } from "./support/model.ts";
import { startOutside } from "./support/outside.ts";
import { sized } from "./support/sized.ts";

/**
 * A family is reached by a `tool` and its input, by a `script`, or both. `rule` is the name that the policy knows it by,
 * `event` has the data of its audit event, and `count` says how often it happened. All work first waits at `gate`.
 */
const FAMILIES = {
  fetch: {
    tool: ({ id, gate }) => ["probe_post", { id, gate }],
    rule: "tools.probe_post",
    event: { capability: "net", method: "POST" },
    count: received,
  },
  kv: {
    tool: ({ id, gate }) => ["probe_put", { id, gate }],
    rule: "tools.probe_put",
    event: { capability: "kv", method: "put" },
    count: async ({ admin, id }) => Number(await admin.result("probe_has", { id })),
  },
  transcript: {
    tool: ({ id, gate }) => ["probe_read", { id, gate }],
    rule: "tools.probe_read",
    event: { capability: "transcript" },
    count: async ({ log }) =>
      (await log("capability.used")).filter(({ data }) => data.capability === "transcript").length,
  },
  state: {
    tool: ({ id, gate }) => ["probe_write", { id, gate }],
    script: ({ id }) => `state.appendFile({ path: "/${id}", content: "x" })`,
    rule: "state.write",
    event: { capability: "state" },
    count: written,
  },
  mcp: {
    tool: ({ id, gate }) => ["out_note", { id, gate }],
    rule: "tools.out_note",
    event: { tool: "out_note" },
    count: ({ outside, id }) => outside.noted.filter((each) => each === id).length,
  },
  // Its request is held at the gate, and then sent on to where it counts.
  api: {
    tool: ({ id, gate }) => ["far_post", { id, gate }],
    rule: "tools.far_post",
    event: { tool: "far_post" },
    count: received,
  },
  embedded: {
    tool: ({ url, gate }) => ["host_post", { url, gate }],
    rule: "tools.host_post",
    event: { tool: "host_post" },
    waitsInValidation: true,
    count: received,
  },
  shell: {
    script: ({ id }) => `shell.run({ command: "echo -n x >> /${id}" })`,
    rule: "shell.run",
    event: { capability: "shell" },
    count: written,
  },
  browser: {
    script: ({ url }) => `cdp.open({ url: "${url}" })`,
    rule: "cdp.open",
    event: { capability: "cdp" },
    count: received,
  },
  container: {
    script: ({ url }) => `sandbox.exec({ command: "${url}" })`,
    rule: "sandbox.exec",
    event: { capability: "sandbox" },
    count: received,
  },
};

function received({ target, id }) {
  return target.requests.filter(({ url }) => url === `/${id}`).length;
}

async function written({ admin, id }) {
  const { status, text } = await admin.get(`/files/${id}`);
  return status === 200 ? text.length : 0;
}

const cancelExecution = async ({ admin }) =>
  admin.post(`/executions/${(await admin.get("/executions?status=running")).body.executions[0].id}/cancel`);
const cancelFiber = async ({ admin }) => admin.post(`/fibers/${(await admin.get("/fibers")).body.fibers[0].id}/cancel`);
const cancelTurn = ({ admin }) => admin.post("/chat/cancel");
const cancelAgent = async ({ admin }) => admin.post(`/agents/${(await admin.get("/agents")).body.agents[0].id}/cancel`);

const order = (name, input) => `RUN ${btoa(JSON.stringify([name, input]))}`;
const overMcp = (agent, name, input) =>
  agent.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } });
async function asFiber(agent, job) {
  const { fiber } = (await agent.post("/fibers", { idempotencyKey: crypto.randomUUID(), ...job })).body;
  return agent.post(`/fibers/${fiber.id}/execute`);
}

/**
 * A route takes a `tool` or a `script`. `pauses` says whether what it calls itself can wait for a person. A call that
 * nothing can cancel is made into an execution first, by a rule that asks about the tool in `outermost`.
 */
const ROUTES = {
  "a direct call": { tool: (agent, tool, input) => agent.call(tool, input), pauses: true, outermost: (tool) => tool },
  "ctx.tools": {
    tool: (agent, tool, input) => agent.call("relay_call", { tool, input }),
    outermost: () => "relay_call",
  },
  "a durable tool": {
    tool: (agent, tool, input) => agent.call("relay_durably", { tool, input }),
    pauses: true,
    cancel: cancelExecution,
  },
  "a hook": {
    tool: (agent, tool, input) => agent.post("/chat", { message: JSON.stringify([tool, input]) }),
    cancel: cancelTurn,
  },
  "a call over MCP": { tool: overMcp, pauses: true, outermost: (tool) => tool },
  "a call in chat": {
    tool: (agent, tool, input) => agent.post("/chat", { message: order(tool, input) }),
    pauses: true,
    cancel: cancelTurn,
  },
  "a fiber's call": {
    tool: (agent, tool, input) => asFiber(agent, { tool, input }),
    pauses: true,
    cancel: cancelFiber,
    validatesFirst: true,
  },
  execute: { script: (agent, code) => agent.post("/executions", { code }), pauses: true, cancel: cancelExecution },
  "code over MCP": {
    script: (agent, code) => overMcp(agent, "whittle_execute", { code }),
    pauses: true,
    cancel: cancelExecution,
  },
  "code in chat": {
    script: (agent, code) => agent.post("/chat", { message: order("whittle_execute", { code }) }),
    pauses: true,
    cancel: cancelTurn,
  },
  "a sub-agent's code": {
    script: (agent, code) => agent.post("/agents", { task: order("whittle_execute", { code }) }),
    pauses: true,
    cancel: cancelAgent,
  },
  "a fiber's code": { script: (agent, code) => asFiber(agent, { code }), pauses: true, cancel: cancelFiber },
};

const VERDICTS = ["allow", "ask", "deny", "cancelled", "revoked"];

/** Half of them, in turn, so that each route and each family meets them all. */
function verdictsFor(route, family) {
  const turn = Object.keys(ROUTES).indexOf(route) + Object.keys(FAMILIES).indexOf(family);
  return sized(
    VERDICTS,
    VERDICTS.filter((_, n) => (turn + n) % 2 === 0),
  );
}

function obedient({ messages }) {
  const [, given] = /RUN ([\w+/=]+)/.exec(messages.at(-1).role === "user" ? JSON.stringify(messages.at(-1)) : "") ?? [];
  return given ? calling(...(JSON.parse(atob(given)) as [string, object])) : "Done.";
}

const probeSource = (target, gates) =>
  withCapabilities(
    { net: [target.host, gates.host], kv: true, state: { write: ["/"] }, transcript: true },
    `export const wait = async (gate?: string) => void (gate && (await fetch(gate)));
    export const post = async (id: string, ctx: Context, gate?: string) => (await wait(gate), (await fetch("${target.url}/" + id, { method: "POST" })).status);
    export const put = async (id: string, ctx: Context, gate?: string) => (await wait(gate), ctx.kv.put(id, 1));
    export const read = async (id: string, ctx: Context, gate?: string) => (await wait(gate), (await ctx.transcript.recent(1)).length);
    export const write = async (id: string, ctx: Context, gate?: string) => (await wait(gate), ctx.state.appendFile({ path: "/" + id, content: "x" }));
    export const has = async (id: string, ctx: Context) => (await ctx.kv.get(id)) !== undefined;`,
  );
const RELAY = withCapabilities(
  { tools: ["*"] },
  `export const call = (tool: string, input: unknown, ctx: Context) => (ctx.tools as any)[tool](input);
  /** @durable */ export const durably = (tool: string, input: unknown, ctx: Context) => call(tool, input, ctx);`,
);
const HOOK = withCapabilities(
  { tools: ["*"], hooks: ["beforeTurn"] },
  `export async function beforeTurn({ message }: { message: string }, ctx: Context) {
    const [tool, input] = JSON.parse(message);
    await (ctx.tools as any)[tool](input);
  }`,
);

const parameters = ["id", "gate"].map((name) => ({ name, in: "query", schema: { type: "string" } }));
const FAR = { openapi: "3.1.0", paths: { "/via": { post: { operationId: "post", parameters } } } };

async function viaGate({ url }, response) {
  const { pathname, searchParams } = new URL(url, "http://mock");
  if (pathname !== "/via") return { ok: true };
  if (searchParams.has("gate")) await fetch(searchParams.get("gate"));
  response.writeHead(307, { location: `/${searchParams.get("id")}` }).end();
}

/** A server and a session with everything that a cell needs. `cell` gives one a token, an id and a log of its own. */
async function setUp() {
  const model = await startModel(undefined, obedient, KEPT);
  const { api: admin, server } = await keptServer(model.env, { cli: faultyCli() });
  const hold = { toPass: Infinity, opened: Promise.withResolvers<void>(), arrivals: 0 };
  const gates = await startMock(() => hold.toPass-- <= 0 && ++hold.arrivals && hold.opened.promise);
  const [target, outside] = [await startMock(viaGate), await startOutside()];
  await admin.deploy("probe", probeSource(target, gates));
  await admin.deploy("relay", RELAY);
  outside.tools.push({ name: "note", inputSchema: { type: "object" } });
  await outside.attach(admin);
  await admin.put("/apis/far", { spec: FAR, baseUrl: target.url });
  await admin.put("/policy", { capabilities: { net: [target.host] } });

  async function cell(...rules) {
    await admin.rules(...rules, "allow *");
    Object.assign(hold, { toPass: Infinity, opened: Promise.withResolvers(), arrivals: 0 });
    const id = crypto.randomUUID();
    const agent = await admin.as("agent");
    const [{ seq }] = (await admin.get("/audit?order=newest&limit=1")).body.events;
    const log = async (type) => (await admin.get(`/audit?after=${seq}&type=${type}`)).body.events;
    return {
      admin,
      agent,
      id,
      url: `${target.url}/${id}`,
      gate: undefined,
      gateUrl: `${gates.url}/${id}`,
      hold,
      target,
      outside,
      log,
    };
  }
  return { admin, server, cell };
}

async function approve({ admin }) {
  await eventually(async () => (await admin.get("/approvals")).body.approvals).toHaveLength(1);
  return admin.post(`/approvals/${(await admin.get("/approvals")).body.approvals[0].id}/approve`);
}

function start(route, family, cell) {
  const [tool, input] = family.tool?.(route.tool ? cell : { ...cell, gate: undefined }) ?? [];
  if (route.tool) return route.tool(cell.agent, tool, input);
  const effect = family.script?.(cell) ?? `tools.${tool}(${JSON.stringify(input)})`;
  return route.script(
    cell.agent,
    `await tools.probe_wait(${JSON.stringify({ gate: cell.gate })}).catch(() => {}); await ${effect};`,
  );
}

/** Starts the work, stops it while it waits at the gate, and then lets it try to go on. */
async function stopAtGate(route, family, cell, verdict) {
  const { admin, agent, hold, log } = cell;
  const outermost = verdict === "cancelled" && route.outermost?.(family.tool(cell)[0]);
  cell.gate = cell.gateUrl;
  if (outermost) {
    await admin.rules(`ask tools.${outermost}`, "allow *");
    await start(route, family, cell);
  }
  // A call is validated as its fiber is made and as it is approved, before any work is under way.
  hold.toPass = Number(!!family.waitsInValidation && (route.validatesFirst || outermost === family.tool(cell)[0]));
  let work = outermost ? approve(cell) : start(route, family, cell);
  await eventually(() => hold.arrivals).toBe(1);
  if (verdict === "revoked") {
    await admin.delete(`/tokens/${agent.tokenId}`);
  } else {
    // Cancelling a turn answers only once the call that it has in flight has ended.
    const cancelling = (route.cancel ?? cancelExecution)(cell);
    await Promise.race([cancelling, sleep(300)]);
    work = Promise.all([work, cancelling]);
  }
  hold.opened.resolve();
  await work;
  // Work that went on would get this far, and then have its effect.
  await eventually(async () => (await log("tool.invoked,call.denied,*.cancelled")).length).toBeGreaterThan(0);
  await sleep(30);
}

test.for(Object.entries<any>(ROUTES))("%s", { timeout: 180_000 }, async ([routeName, route]) => {
  const { admin, server, cell: newCell } = await setUp();
  if (routeName === "a hook") await admin.deploy("hook", HOOK);
  for (const [familyName, family] of Object.entries<any>(FAMILIES).filter(([, each]) => route.script || each.tool)) {
    for (const verdict of verdictsFor(routeName, familyName)) {
      const where = `${familyName}, ${verdict}`;
      const isRule = verdict !== "cancelled" && verdict !== "revoked";
      const cell = await newCell(...(isRule ? [`${verdict} ${family.rule}`] : []));
      await (isRule ? start(route, family, cell) : stopAtGate(route, family, cell, verdict));
      const pauses = verdict === "ask" && route.pauses && (route.script || family.rule.startsWith("tools."));
      if (pauses) {
        expect(await family.count(cell), where).toBe(0);
        await approve(cell);
      }
      if (verdict === "allow" || pauses) {
        const events = await cell.log("capability.used,tool.invoked");
        expect(
          events.map(({ data }) => data),
          where,
        ).toContainEqual(expect.objectContaining(family.event));
      } else if (isRule) {
        const code = verdict === "deny" ? "denied" : "approval_required";
        expect(await cell.log("call.denied"), where).toMatchObject([{ data: { code } }]);
      }
      expect(await family.count(cell), where).toBe(Number(verdict === "allow" || !!pauses));
      // A conversation goes on by itself after an approval. The next cell must not meet that.
      await admin.get("/chat");
    }
  }
  expect(server.log()).toBe("");
});

test("a dry run reaches nothing that changes anything", async () => {
  const { cell: newCell } = await setUp();
  const route = { script: (agent, code) => agent.post("/executions", { code, dryRun: true }) };
  for (const [name, family] of Object.entries<any>(FAMILIES).filter(([each]) => each !== "transcript")) {
    for (const verdict of ["allow", "ask", "deny"]) {
      const cell = await newCell(`${verdict} ${family.rule}`);
      const { preview } = (await start(route, family, cell)).body;
      expect([preview.status, await family.count(cell)], `${name}, ${verdict}`).toEqual([
        verdict === "deny" ? "failed" : "completed",
        0,
      ]);
    }
  }
});

describe("the routes that reach the workspace alone", () => {
  const WORKSPACE_ROUTES = {
    "/files": {
      start: ({ agent, id }) => agent.put(`/files/${id}`, "x"),
      underAsk: "refused",
    },
    "the shell": {
      start: ({ agent, id }) => agent.post("/shell", { command: `echo -n x >> /${id}` }),
      underAsk: "paused",
    },
    // Whoever may roll back may also approve, so that is the approval.
    rollback: {
      start: ({ approver, executionId }) => approver.post(`/executions/${executionId}/rollback`),
      underAsk: "done",
    },
  };

  test.for(Object.entries<any>(WORKSPACE_ROUTES))("%s", async ([, route]) => {
    const { admin, cell: newCell } = await setUp();
    for (const verdict of ["allow", "ask", "deny", "revoked"]) {
      const cell: any = await newCell();
      await admin.put(`/files/${cell.id}`, "x");
      cell.executionId = (await admin.execute(`await state.rm({ path: "/${cell.id}" })`)).id;
      cell.approver = await admin.as("approver");
      if (verdict === "revoked")
        for (const { tokenId } of [cell.agent, cell.approver]) await admin.delete(`/tokens/${tokenId}`);
      else await admin.rules(`${verdict} state.write`);
      await route.start(cell);
      const outcome = verdict === "ask" ? route.underAsk : verdict === "allow" ? "done" : "refused";
      expect(await written(cell), verdict).toBe(Number(outcome === "done"));
      if (outcome === "refused") expect(await cell.log("call.denied,access.denied"), verdict).toHaveLength(1);
      if (outcome !== "paused") continue;
      await approve(cell);
      expect(await written(cell), verdict).toBe(1);
    }
  });

  // The other two never wait, so nothing can stop them midway.
  test.for(["cancelled", "revoked"])("the shell, %s midway", async (verdict) => {
    const { admin, cell: newCell } = await setUp();
    const cell = await newCell();
    const command = `touch /started; until [ -e /go ]; do [ $((++n)) -gt 50 ] && break; sleep 0.02; done; echo -n x > /${cell.id}`;
    const running = cell.agent.post("/shell", { command });
    await eventually(async () => (await admin.get("/files/started")).status).toBe(200);
    await (verdict === "revoked" ? admin.delete(`/tokens/${cell.agent.tokenId}`) : cancelExecution(cell));
    await admin.put("/files/go", "");
    await running;
    expect(await written(cell)).toBe(0);
  });
});
