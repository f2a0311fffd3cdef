import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Api, ownServer } from "../test/support/api.ts";
import { verifiedEvents } from "../test/support/audit.ts";
import { effectSource } from "../test/support/executions.ts";
import { startMock } from "../test/support/mock.ts";
import { calling, startModel } from "../test/support/model.ts";
import { all, chooser, report } from "./support.ts";
import { sized } from "../test/support/sized.ts";

const KILLS = sized(210, 9);

/** The model calls the tool that the user names, once, and then answers. */
function obedient({ messages }) {
  const asked = messages.findLastIndex(
    ({ role, content }) => role === "user" && /run \w+ /.test(JSON.stringify(content)),
  );
  const [, tool, value] = /run (\w+) ([\w-]+)/.exec(JSON.stringify(messages[asked].content));
  return messages.slice(asked).some(({ role }) => role === "tool")
    ? "Done."
    : calling("whittle_call", { tool, input: { value } });
}

/**
 * Each action does one thing under a new `id`, which is also the value of its effects. If the server acknowledged it,
 * it gives a check of that, to be made after the last kill.
 */
const actions = {
  async deploy({ admin, agent, id, choose }) {
    const name = `e${choose.below(4)}`;
    const { extension } = await agent("/extensions", { name, source: `export const f = () => "${id}";` });
    return async () =>
      expect((await admin.get(`/extensions/${name}/versions/${extension.version}`)).text).toContain(id);
  },
  async call({ agent, id }) {
    const { result } = await agent("/tools/fx_free", { value: id });
    return ({ effects, invoked }) => expect([result, effects.has(id), invoked.has(id)]).toEqual([id, true, true]);
  },
  async execute({ admin, agent, id }) {
    const code = `await state.writeFile({ path: "/${id}", content: "${id}" }); await tools.fx_slow({ value: "${id}-a", ms: 20 });
      return Promise.all([tools.fx_gated({ value: "${id}-b" }), tools.fx_free({ value: "${id}-c" })]);`;
    const { execution } = await agent("/executions", { code });
    return async ({ effects }) => {
      const { status } = (await admin.get(`/executions/${execution.id}`)).body.execution;
      if (execution.error) return expect(execution.error.code).toBe("outcome_unknown");
      expect([execution.status, (await admin.get(`/files/${id}`)).text, effects.has(`${id}-a`)]).toEqual([
        "paused",
        id,
        true,
      ]);
      if (status === "completed") expect(effects.has(`${id}-b`)).toBe(true);
    };
  },
  async decide({ admin, person, choose, approved }) {
    const pending = (await person("/approvals")).approvals;
    const checks = [];
    for (const { id, args } of pending.slice(0, 5)) {
      const verb = choose.below(4) === 0 ? "reject" : "approve";
      if (verb === "approve") approved.add(args.value);
      const { approval } = await person(`/approvals/${id}/${verb}`, {});
      checks.push(async ({ effects }) => {
        expect((await admin.get(`/approvals/${id}`)).body.approval.status).toBe(approval.status);
        if (verb === "reject") expect(effects.has(args.value)).toBe(false);
      });
    }
    return (seen) => Promise.all(checks.map((check) => check(seen)));
  },
  async fiber({ admin, agent, id, choose }) {
    const job = choose.one([
      { tool: "fx_free", input: { value: id } },
      { tool: "fx_gated", input: { value: id } },
      {
        code: `await tools.fx_free({ value: "${id}-a" }); await new Promise((r) => setTimeout(r, 30)); return tools.fx_free({ value: "${id}" });`,
      },
    ]);
    const runAt = new Date(Date.now() + choose.below(1000)).toISOString();
    const { fiber } = await agent("/fibers", { idempotencyKey: id, runAt, retries: 2, ...job });
    return async ({ effects }) => {
      const { status, error } = (await admin.get(`/fibers/${fiber.id}`)).body.fiber;
      if (status === "completed") expect(effects.has(id)).toBe(true);
      else expect(`${status} ${error?.code}`).toMatch(/^failed (interrupted|rejected|outcome_unknown)/);
    };
  },
  async chat({ agent, id, choose }) {
    const tool = choose.one(["fx_free", "fx_gated"]);
    const { status, error } = await agent("/chat", { message: `run ${tool} ${id}`, turnId: id });
    return ({ transcript }) =>
      expect([status, error, transcript.includes(`run ${tool} ${id}"`)]).toEqual([
        expect.stringMatching(/completed|paused/),
        undefined,
        true,
      ]);
  },
};

test(`${KILLS} SIGKILLs lose nothing acknowledged, and repeat or invent no effect`, async () => {
  const [model, mock] = [await startModel(undefined, obedient), await startMock()];
  const { server } = await ownServer(model.env);
  const [checks, unexpected, approved] = [[], [], new Set()];
  const counts = { acknowledged: 0, cutShort: 0 };
  let stopped = false;

  const sender = (api) => async (path, body?) => {
    const answer = await (body ? api.post(path, body) : api.get(path));
    if (answer.status < 300) return answer.body;
    if (answer.status !== 503 && answer.error.code !== "outcome_unknown") unexpected.push(`${path}: ${answer.text}`);
    throw new Error(answer.text);
  };
  const clients = [];
  for (let n = 0; n < 4; n++) {
    const admin = new Api(server.url);
    await admin.deploy("fx", effectSource(mock));
    clients.push({
      admin,
      approved,
      agent: sender(await admin.as("agent")),
      person: sender(await admin.as("approver")),
      choose: chooser(n),
    });
  }
  const working = clients.map(async (client, n) => {
    for (let step = 0; !stopped; step++) {
      try {
        checks.push(await client.choose.one(Object.values(actions))({ ...client, id: `v${n}-${step}` }));
        counts.acknowledged++;
      } catch {
        counts.cutShort++;
        await sleep(50);
      }
    }
  });

  // In turn: the sessions' process, which the supervisor replaces; the whole server; and the runners and builders.
  const choose = chooser(100);
  let log = "";
  for (let kill = 0; kill < KILLS; kill++) {
    await sleep(100 + choose.below(2400));
    const pids =
      kill % 3 === 0 ? [server.workerd()] : [...server.pool("runner"), ...server.pool("builder")].map(({ pid }) => pid);
    if (kill % 3 === 1) [log] = [log + server.log(), await server.crash()];
    else for (const pid of pids.filter(Boolean)) process.kill(pid, "SIGKILL");
  }
  stopped = true;
  await Promise.all(working);

  const unfinished = async ({ admin }) => {
    await admin.get("/chat");
    const paths = [
      "fibers?status=scheduled",
      "fibers?status=running",
      "executions?status=running",
      "executions?status=paused",
    ];
    return (await Promise.all(paths.map((path) => all(admin, `/${path}`, path.split("?")[0])))).flat();
  };
  const settle = async (client) => (checks.push(await actions.decide(client)), unfinished(client));
  await expect
    .poll(async () => (await Promise.all(clients.map(settle))).flat(), { timeout: 120_000, interval: 200 })
    .toEqual([]);

  const received = mock.requests.map(({ url, body }) => ({ url, value: JSON.parse(body).value }));
  const events = (await Promise.all(clients.map(({ admin }) => verifiedEvents(admin)))).flat();
  const seen = {
    effects: new Set(received.map(({ value }) => value)),
    invoked: new Set(events.filter(({ type }) => type === "tool.invoked").map(({ payload }) => payload.input.value)),
    transcript: JSON.stringify(await Promise.all(clients.map(({ admin }) => all(admin, "/messages", "messages")))),
  };
  report("kills", { kills: KILLS, ...counts, effects: received.length, events: events.length });
  expect({
    unexpected,
    twice: [...Map.groupBy(received, ({ value }) => value)]
      .filter(([, each]) => each.length > 1)
      .map(([value]) => value),
    unapproved: received.filter(({ url, value }) => url === "/gated" && !approved.has(value)),
    log: (log + server.log()).replaceAll(/^whittle: restarting .* No guest is to blame\.\n/gm, ""),
  }).toEqual({ unexpected: [], twice: [], unapproved: [], log: "" });
  expect(received.filter(({ url }) => url === "/gated").length).toBeGreaterThan(0);
  for (const check of checks) await check(seen);
});
