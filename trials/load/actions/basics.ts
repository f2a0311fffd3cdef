// Deploys, calls, scripts, fibers and turns of the chat.
import { expect } from "vitest";

export async function deploy({ admin, agent, id, choose }) {
  const name = `e${choose.below(4)}`;
  const { extension } = await agent("POST", "/extensions", { name, source: `export const f = () => "${id}";` });
  return async () => expect((await admin.get(`/extensions/${name}/versions/${extension.version}`)).text).toContain(id);
}

export async function call({ agent, id }) {
  const { result } = await agent("POST", "/tools/fx_free", { value: id });
  expect(result).toBe(id);
  return ({ effects }) => expect(effects.has(id), "its effect").toBe(true);
}

export async function execute({ admin, agent, id }) {
  const code = `await state.writeFile({ path: "/${id}", content: "${id}" }); await tools.fx_slow({ value: "${id}-a", ms: 20 });
    return Promise.all([tools.fx_gated({ value: "${id}-b" }), tools.fx_free({ value: "${id}-c" })]);`;
  const { execution } = await agent("POST", "/executions", { code });
  if (execution.error) expect(execution.error).toMatchObject({ code: "outcome_unknown" });
  else expect(execution.status).toBe("paused");
  return async ({ effects, executions }) => {
    const { status, error } = executions.get(execution.id);
    expect((await admin.get(`/files/${id}`)).text).toBe(id);
    if (execution.error) return expect(error).toEqual(execution.error);
    expect(effects.has(`${id}-a`), "the effect before its pause").toBe(true);
    if (status === "completed") expect(effects.has(`${id}-b`), "the approved effect").toBe(true);
    else expect(`${status} ${error?.code}`).toMatch(/^(rejected rejected|failed (interrupted|outcome_unknown))$/);
  };
}

export async function fiber({ agent, id, choose }) {
  const job = choose.one([
    { tool: "fx_free", input: { value: id } },
    { tool: "fx_gated", input: { value: id } },
    {
      code: `await tools.fx_free({ value: "${id}-a" }); await new Promise((r) => setTimeout(r, 30)); return tools.fx_free({ value: "${id}" });`,
    },
  ]);
  const runAt = new Date(Date.now() + choose.below(1000)).toISOString();
  const { fiber } = await agent("POST", "/fibers", { idempotencyKey: id, runAt, retries: 2, ...job });
  return ({ effects, fibers }) => {
    const { status, error } = fibers.get(fiber.id);
    if (status === "completed") expect(effects.has(id), "its effect").toBe(true);
    else expect(`${status} ${error?.code}`).toMatch(/^failed (interrupted|rejected|outcome_unknown)$/);
  };
}

export async function chat({ agent, id, choose }) {
  const message = `run ${choose.one(["fx_free", "fx_gated"])} ${id}`;
  const { status, error } = await agent("POST", "/chat", { message, turnId: id });
  expect({ status, error }).toEqual({ status: expect.stringMatching(/^(completed|paused)$/) });
  return ({ said }) => expect(said.get(message), "its message in the transcript").toHaveLength(1);
}
