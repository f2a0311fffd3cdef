import { expect, test } from "vitest";
import { eventually } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { calling, expectEachExtends, PROVIDERS, withModel } from "./support/model.ts";

const REFUSED = { status: 401, text: "No credit" };

test.each(PROVIDERS)(
  "with %s, a retry goes on from the last finished call, and leaves an approval pending",
  async (provider) => {
    const { api, model, chat } = await withModel(provider);
    const { effects } = await withEffects(api);
    model.say(calling("fx_free", { value: 1 }), calling("fx_gated", { value: 2 }), REFUSED, "It waits for you.");
    const failed = await chat("Do both");
    expect((await api.get("/chat/turns")).body.turns).toMatchObject([
      { id: failed.id, status: "failed", messageId: failed.messageId, error: { message: /No credit/ } },
    ]);

    const both = await Promise.all([1, 2].map(() => api.post("/chat/retry", { of: failed.id })));
    expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
    expect(both.find(({ status }) => status === 200).body.text).toBe("It waits for you.");
    expect(effects()).toEqual(["free 1"]);
    expect((await api.get("/approvals")).body.approvals).toHaveLength(1);
    expectEachExtends(model.sent());
  },
);

test("a turn that failed before its first word is answered anew, and one that others have followed is not retried", async () => {
  const { api, model, chat } = await withModel();
  expect((await api.post("/chat/retry")).error.code).toBe("conflict");
  model.say(REFUSED, "Hello", calling("whittle_describe"), REFUSED, REFUSED);
  await chat("Hi");
  const retried = await api.post("/chat/retry", { turnId: "again" });
  expect((await api.post("/chat/retry", { turnId: "again" })).body).toEqual(retried.body);
  expect((await api.get("/messages")).body.messages.map(({ content }) => content)).toEqual(["Hi", "Hello"]);
  expect((await api.post("/chat/retry")).error.code).toBe("conflict");
  for (const message of ["Look around", "Delete everything"]) {
    await chat(message);
    await api.post("/messages", { role: "user", content: "Never mind" });
    expect((await api.post("/chat/retry")).error?.message, message).toContain("has moved on");
  }
});

test("turns are listed while they run, and each branch can be read through its message", async () => {
  const { api, model, chat } = await withModel();
  const { promise: hold, resolve } = Promise.withResolvers<string>();
  model.say("First", "After the first", { text: "Second", hold });
  const first = await chat("Hi");
  await chat("Go on");
  const [asked] = (await api.get("/messages")).body.messages;
  const regenerating = api.post("/chat/regenerate", { messageId: asked.id });
  await eventually(() => model.requests.length).toBe(3);
  const queued = chat("And then?");
  await eventually(async () => (await api.get("/chat/turns?limit=2")).body.turns).toMatchObject([
    { status: "queued" },
    { status: "running", askedId: asked.id },
  ]);
  resolve("");
  const [{ body: second }] = await Promise.all([regenerating, queued]);
  const { messages } = (await api.get(`/messages?through=${first.messageId}`)).body;
  expect(messages.map(({ content }) => content)).toEqual(["Hi", "First", "Go on", "After the first"]);
  expect(messages[1].branches).toEqual([first.messageId, second.messageId]);
});
