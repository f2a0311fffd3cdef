import { expect } from "vitest";
import { newSession, withCapabilities } from "./api.ts";
import { startMock } from "./mock.ts";

export const paySource = (mock, more = "") =>
  withCapabilities(
    { net: [mock.host], secrets: ["PAY"], kv: true, state: { write: ["/"] }, tools: ["*"] },
    `async function api(ctx: Context, method: string, path: string, json?: unknown): Promise<any> {
      const headers = { authorization: "Bearer " + ctx.secrets.PAY, "content-type": "application/json" };
      const response = await fetch("${mock.url}" + path, { method, headers, body: JSON.stringify(json) });
      return response.json();
    }
    export const read = (path: string, ctx: Context) => api(ctx, "GET", path);
    export const refund = (amount: number, ctx: Context) => api(ctx, "POST", "/v1/refunds", { amount });
    export async function send(path: string, init: Record<string, any>) {
      return (await fetch("${mock.url}" + path, init)).status;
    }
    ${more}`,
  );

/** Reading is free, and so are small refunds. Anything else asks. */
export const payRules = ({ host }, asking = {}) => [
  { host, methods: ["GET", "HEAD"], action: "allow" },
  { host, path: "/v1/refunds", when: "request.json.amount < 50", action: "allow" },
  { host, action: "ask", ...asking },
];

/** A session whose extension `pay` holds the secret of a payments API, under `payRules`. */
export async function withPayments({ api = newSession(), more = "", handle = undefined, asking = {} } = {}) {
  const mock = await startMock(handle);
  await api.put("/secrets/PAY", { value: "sk-hush-hush", hosts: [mock.host] });
  const capabilities = { net: [mock.host], secrets: ["PAY"], kv: true, state: { write: ["/"] }, tools: ["*"] };
  const saved = await api.put("/policy", { capabilities, requests: payRules(mock, asking) });
  expect(saved.status, saved.text).toBe(200);
  await api.deploy("pay", paySource(mock, more));
  const decide =
    (verb) =>
    async ({ id }, body = {}, by = api) => {
      const answer = await by.post(`/approvals/${id}/${verb}`, body);
      expect(answer.status, answer.text).toBe(200);
      return answer.body;
    };
  const read = async (id) => (await api.get(`/executions/${id}`)).body.execution;
  return {
    api,
    mock,
    approve: decide("approve"),
    reject: decide("reject"),
    read,
    /** What the far side really received, but for reads. */
    sent: () => mock.requests.filter(({ method }) => method !== "GET").map(({ url, body }) => `${url} ${body}`),
    /** Calls a tool that must pause, and gives the answer. */
    async pause(tool, input = {}, by = api) {
      const answer = await by.call(tool, input);
      expect(answer.body, answer.text).toMatchObject({ status: "paused" });
      expect(answer.status).toBe(202);
      return answer.body;
    },
  };
}
