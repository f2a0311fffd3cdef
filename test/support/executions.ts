import { expect } from "vitest";
import { newSession, withCapabilities } from "./api.ts";
import { startMock } from "./mock.ts";

export const effectSource = (mock, version = 1) =>
  withCapabilities(
    { net: [mock.host] },
    `async function hit(path: string, value: unknown, ctx: Context) {
      const response = await fetch("${mock.url}/" + path, { method: "POST", body: JSON.stringify({ value, version: ${version} }), headers: { "idempotency-key": ctx.callId } });
      if (!response.ok) throw new Error("the API said " + response.status);
      return value;
    }
    export const free = (value: unknown, ctx: Context) => hit("free", value, ctx);
    export const slow = async (value: unknown, ms: number, ctx: Context) => { await new Promise((r) => setTimeout(r, ms)); return hit("slow", value, ctx); };
    /** @approval */ export const gated = (value: unknown, ctx: Context) => hit("gated", value, ctx);
    /** @approval */ export const mail = (input: { to: string; urgent?: "yes" | "no" }, ctx: Context) => hit("mail", input, ctx);`,
  );

/** A session with the extension `fx`, whose every tool has an effect that the mock sees. A value of "fail" gets a 500. */
export async function withEffects(api = newSession(), handle?) {
  const mock = await startMock(
    handle ?? ((request, response) => request.body.includes('"fail"') && response.writeHead(500).end()),
  );
  await api.deploy("fx", effectSource(mock));
  const approve = async (execution, body = {}, index = 0) => {
    const answer = await api.post(`/approvals/${execution.approvals[index].id}/approve`, body);
    expect(answer.status, answer.text).toBe(200);
    return answer.body.execution;
  };
  return {
    api,
    mock,
    approve,
    /** What the far side really received, as "path value". */
    effects: () => mock.requests.map(({ url, body }) => `${url.slice(1)} ${JSON.stringify(JSON.parse(body).value)}`),
    reread: async ({ id }) => (await api.get(`/executions/${id}`)).body.execution,
    /** Runs code to its end, approving whatever it asks. */
    async approveAll(code) {
      let execution = await api.execute(code);
      while (execution.status === "paused") execution = await approve(execution);
      return execution;
    },
  };
}
