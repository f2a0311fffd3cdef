import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { eventually, newSession, ownServer } from "./support/api.ts";
import { startMock } from "./support/mock.ts";

const GATED = "/** @approval */ export const f = (text: string) => text;";

/** Reads server-sent events up to the first of type `last`. */
async function listen(api, headers = {}) {
  const response = await fetch(`${api.base}/events`, { headers: { authorization: `Bearer ${api.key}`, ...headers } });
  return async (last) => {
    let text = "";
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      const events = [...(text += chunk).matchAll(/^id: (\d+)\nevent: (.*)\ndata: (.*)\n\n/gm)].map(
        ([, id, type, data]) => ({ id, type, data: JSON.parse(data) }),
      );
      const end = events.findIndex(({ type }) => type === last);
      if (end !== -1) return events.slice(0, end + 1);
    }
  };
}

test("events stream live, and resume without gaps", async () => {
  const api = newSession();
  await api.deploy("old", GATED);
  const until = await listen(await api.as("approver"));
  await api.deploy("a", GATED);
  const { approval } = (await api.call("a_f", { text: "x" })).body;
  const first = await until("approval.requested");
  expect(first.map(({ type }) => type)).toEqual(["extension.deployed", "execution.started", "approval.requested"]);
  expect(first[2].data.data.approvalId).toBe(approval.id);
  await api.post(`/approvals/${approval.id}/approve`);
  const rest = await (await listen(api, { "last-event-id": first[2].id }))("execution.completed");
  expect(rest.map(({ type }) => type)).toEqual(["execution.paused", "approval.approved", "execution.completed"]);
});

test("the webhook is told of an approval, signed, and again after a failure and a crash", async () => {
  const { server, api } = await ownServer();
  const hook = await startMock((_, response) => hook.requests.length === 1 && response.writeHead(500).end());
  const { secret } = (await api.put("/webhook", { url: `${hook.url}/hook` })).body;
  await api.deploy("a", GATED);
  const { approval } = (await api.call("a_f", { text: "private" })).body;
  await eventually(() => hook.requests.length).toBe(1);
  await server.crash();
  await eventually(() => hook.requests.length).toBe(2);
  const [first, { headers, body }] = hook.requests;
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
  expect(headers["webhook-signature"]).toBe(
    `v1,${createHmac("sha256", Buffer.from(secret.slice(6), "base64"))
      .update(signed)
      .digest("base64")}`,
  );
  expect(headers["webhook-id"]).toBe(first.headers["webhook-id"]);
  expect(JSON.parse(body)).toMatchObject({
    type: "approval.requested",
    data: { approval: { id: approval.id, url: approval.url } },
  });
  expect(body).not.toContain("private");
});
