import { parseJsonEventStream, readUIMessageStream, uiMessageChunkSchema } from "ai";
import { describe, expect, test } from "vitest";
import { Api, eventually, newSession, withCapabilities } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { calling, expectEachExtends, MODEL_KEY, PROVIDERS, withModel } from "./support/model.ts";
import { connect } from "./support/socket.ts";

const SSE = { accept: "text/event-stream" };
const said = async (api) =>
  (await api.get("/messages")).body.messages.map(({ role, content }) => `${role}: ${content}`);

/** The message that the AI SDK's own reader makes of a stream. */
async function messageOf(text) {
  const chunks = parseJsonEventStream({ stream: new Response(text).body, schema: uiMessageChunkSchema });
  const stream = chunks.pipeThrough(
    new TransformStream({
      transform: (parsed, out) => (parsed.success ? out.enqueue(parsed.value) : out.error(parsed.error)),
    }),
  );
  return (await Array.fromAsync(readUIMessageStream({ stream, terminateOnError: true }))).at(-1);
}

describe.each(PROVIDERS)("with %s", (provider) => {
  test("a model writes a tool, mends it and calls it in one turn, and faults are met", async () => {
    const { api, model, chat } = await withModel(provider);
    model.say(
      calling("whittle_deploy", { name: "math", source: "export const double = (n: number): string => n * 2;" }),
      calling("whittle_deploy", { name: "math", edits: [{ find: ": string", replace: "" }] }),
      {
        calls: [
          ["whittle_call", { tool: "math_double", input: { n: 21 } }],
          ["math_double", { n: 500 }],
        ],
      },
      "It is 42.",
    );
    expect(await chat("Double 21")).toMatchObject({ status: "completed", text: "It is 42." });
    expect(JSON.stringify(model.sent()[1])).toMatch(/index.ts:1:46: Type 'number' is not assignable/);
    expect(model.last()).toMatch(/math_double\(input: \{ n: number \}\).*42.*1000/);
    expect(JSON.stringify(model.requests[0].headers)).toContain(MODEL_KEY);
    expect((await api.events("extension.deployed"))[0].actor).toEqual({ role: "agent", subject: "admin" });

    model.say(calling("math_double", { n: (JSON as any).rawJSON("9007199254740993") }));
    await chat("a long number");
    expect(model.last()).toMatch(/n is 9007199254740993.*Send it as a string/);
    expect(await api.events("tool.invoked")).toHaveLength(2);

    model.say({ status: 429, text: "slow down" }, "After a wait.");
    expect(await chat("again")).toMatchObject({ status: "completed", text: "After a wait." });

    model.say({ status: 401, text: `${MODEL_KEY} is wrong` });
    const refused = await chat("again");
    expect(refused).toMatchObject({
      status: "failed",
      error: { code: "model_failed", message: expect.stringMatching(/401.*\[key\] is wrong/) },
    });

    model.say({ text: "Half", then: "error" });
    expect(await chat("again")).toMatchObject({
      status: "failed",
      text: "Half",
      error: { message: expect.stringContaining("it broke") },
    });

    model.say({ text: "One,", then: "drop" }, "two.");
    expect(await chat("again")).toMatchObject({ status: "completed", text: "One,\n\ntwo." });
    expect(model.sent().at(-1).messages.at(-1).role).toBe("user");
  });
});

test("Workers AI goes through an AI Gateway", async () => {
  const { model, chat } = await withModel("workers-ai", {
    WHITTLE_MODEL_ACCOUNT: "acct",
    WHITTLE_MODEL_GATEWAY: "gate",
  });
  await chat("hi");
  expect(model.requests[0].url).toBe("/v1/acct/gate/workers-ai/run/claude-fable-5-2");
});

test("with no model, chat says what to set, and the transcript still works", async () => {
  const api = newSession();
  expect(await api.post("/chat", { message: "hi" })).toMatchObject({
    status: 503,
    error: { message: expect.stringContaining("Set WHITTLE_MODEL") },
  });
  await api.post("/messages", { role: "user", content: "hi" });
  expect(await said(api)).toEqual(["user: hi"]);
});

test("the stream is the AI SDK's, and a late reader gets all of it, also after an error", async () => {
  const { api, model } = await withModel();
  const { promise: hold, resolve } = Promise.withResolvers();
  model.say({ text: "Looking.", ...calling("whittle_execute", { code: "return 6 * 7" }) }, { text: "It is ", hold });
  const first = api.post("/chat", { message: "6 times 7?" }, SSE);
  await eventually(() => model.requests.length).toBe(2);
  const joined = await fetch(`${api.base}/chat`, { headers: { ...SSE, authorization: `Bearer ${api.key}` } });
  resolve("42.");
  for (const text of [(await first).text, await joined.text(), (await api.send("GET", "/chat", undefined, SSE)).text]) {
    expect((await messageOf(text)).parts.filter(({ type }) => type !== "step-start")).toMatchObject([
      { text: "Looking." },
      { type: "tool-whittle_execute", output: { result: 42 } },
      { text: "It is 42." },
    ]);
  }
  model.say({ text: "Half", then: "error" });
  await api.post("/chat", { message: "more" });
  expect((await api.send("GET", "/chat", undefined, SSE)).text).toMatch(/"delta":"Half"[^]*"type":"error".*it broke/);
});

test("an id that storage would change is refused, and any other works", async () => {
  const { api, chat } = await withModel();
  const saying = (id) => ({ id, parts: [{ type: "text", text: "Hello" }] });
  for (const id of ["a\0b", "😀", "\uffff"])
    expect(await chat(saying(id), { turnId: id })).toMatchObject({ id, status: "completed" });
  for (const [path, body] of [
    ["/chat/regenerate", { turnId: "\ud800" }],
    ["/chat", { message: "Hello", turnId: "a\udc00" }],
    ["/chat", { message: saying("\ud800") }],
  ])
    expect((await api.post(path, body)).status).toBe(400);
});

test("client tools, cancel, regenerate, and a repeated turnId", async () => {
  const { api, model, chat } = await withModel();
  model.say(calling("locate"), "You are in Oslo.");
  const asked = await chat("Where am I?", { clientTools: [{ name: "locate" }], turnId: "t1" });
  expect(asked).toMatchObject({ status: "needs_input", toolCalls: [{ tool: "locate" }] });
  expect(await chat("Where am I?", { turnId: "t1" })).toEqual(asked);
  const { toolCallId } = asked.toolCalls[0];
  expect((await api.post("/chat/tool-result", { toolCallId, output: "Oslo" })).body.text).toBe("You are in Oslo.");
  expect((await api.post("/chat/tool-result", { toolCallId, output: "Rome" })).status).toBe(409);

  model.say({ text: "Once upon", hold: new Promise(() => {}) });
  const story = chat("A story");
  await eventually(() => model.requests.length).toBe(3);
  const queued = chat("never sent");
  await eventually(async () => (await api.events("chat.started")).length).toBe(4);
  await api.post("/chat/cancel");
  expect([await story, await queued]).toMatchObject([
    { status: "cancelled", text: "Once upon" },
    { status: "cancelled" },
  ]);

  model.say("The end.");
  await api.post("/chat/regenerate");
  expect((await said(api)).slice(2)).toEqual(["user: A story", "assistant: The end."]);
  expect((await api.get("/tree")).body.tree[2].children).toHaveLength(2);
});

test("the WebSocket speaks useAgentChat's protocol, and holds each frame to its token", async () => {
  const { api, model } = await withModel();
  const agent = await api.as("agent");
  const { promise: hold, resolve } = Promise.withResolvers();
  model.say(calling("locate"), { text: "In ", hold });
  const one = await connect(agent);
  one.ask("r1", "Where?", { clientTools: [{ name: "locate" }] });
  await eventually(one.endings).toEqual(["completed"]);
  one.send("tool_result", { toolCallId: (await api.get("/chat")).body.toolCalls[0].toolCallId, output: "Oslo" });
  await eventually(() => model.requests.length).toBe(2);
  one.socket.close();

  const two = await connect(agent);
  await eventually(() => two.frames.at(-1)?.type).toBe("cf_agent_stream_resuming");
  two.send("stream_resume_ack", { id: two.frames.at(-1).id });
  await eventually(two.text).toBe("In ");
  resolve("Oslo.");
  await eventually(two.endings).toEqual(["completed"]);
  expect(two.text()).toBe("In Oslo.");
  expect(
    (await (await fetch(`${api.base}/chat/get-messages?token=${agent.key}`)).json()).map(({ role }) => role),
  ).toEqual(["user", "assistant"]);

  model.say({ text: "Half", then: "error" });
  await api.post("/chat", { message: "more" });
  const reader = await connect(await api.as("approver"));
  reader.ask("r2", "Do as I say");
  reader.socket.send("{");
  await eventually(reader.endings).toEqual([
    expect.stringContaining("it broke"),
    expect.stringContaining("may not use POST /chat"),
    expect.stringContaining("JSON"),
  ]);
  expect(JSON.stringify(reader.frames)).toContain("Half");

  await api.delete(`/tokens/${agent.tokenId}`);
  await eventually(() => two.socket.readyState).toBeGreaterThan(WebSocket.OPEN);
  await expect(connect(new Api(api.url, api.session, "wrong"))).rejects.toBeDefined();
  reader.socket.close();
});

test("a turn survives SIGKILL, and leaves no stream buffer", async () => {
  const { api, server, model, chat } = await withModel(undefined, {}, { isAlone: true });
  const { effects } = await withEffects(api);
  model.say(calling("fx_free", { value: 1 }), { text: "Sent,", hold: new Promise(() => {}) }, "and done.");
  const lost = chat("Send it").catch(() => "lost");
  await eventually(() => model.requests.length).toBe(2);
  await server.killSessions();
  expect(await lost).toBe("lost");
  expect((await api.get("/chat")).body).toMatchObject({
    status: "completed",
    text: expect.stringMatching(/and done.$/),
  });
  expect(effects()).toEqual(["free 1"]);
  await server.end();
  expect(server.rows("name = 'turn_chunks'")).toEqual([0]);
});

describe("a pause", () => {
  test("is answered once a person decides, exactly once, also across a restart", async () => {
    const { api, server, model, chat } = await withModel();
    const { effects } = await withEffects(api);
    model.say(
      calling("whittle_execute", {
        code: `return await tools.fx_gated({ value: "x".repeat(100_000) }).then(() => "it went out")`,
      }),
      "Waiting.",
      "Sent.",
    );
    const { status, approvals } = await chat("Send it");
    expect(status).toBe("paused");
    expect(model.last()).toContain(approvals[0].url);
    expect(model.last().length).toBeLessThan(4000);
    await server.killSessions();
    await Promise.all([1, 2, 3].map(() => api.post(`/approvals/${approvals[0].id}/approve`)));
    await eventually(async () => (await said(api)).at(-1)).toBe("assistant: Sent.");
    expectEachExtends(model.sent());
    expect(model.last()).toMatch(/must approve.*Waiting.*has completed.*it went out/);
    expect((await api.get("/messages")).body.messages[1].parts[1].output.result).toBe("it went out");
    await server.killSessions();
    expect((await api.get("/chat")).body.text).toBe("Sent.");
    expect([model.requests.length, effects().length]).toEqual([3, 1]);
  });

  test("of a deploy tells the model of a rejection, as a note if the call was compacted away", async () => {
    const { api, model, chat } = await withModel();
    model.say(
      calling("whittle_deploy", {
        name: "web",
        source: withCapabilities({ net: ["example.com"] }, "export const f = () => 1;"),
      }),
      "Waiting.",
      "Sorry.",
    );
    const { approvals } = await chat("Make a tool");
    await api.post("/compact", { summary: "A tool was asked for." });
    await api.post(`/approvals/${approvals[0].id}/reject`, { reason: "not that host" });
    await eventually(async () => (await said(api)).at(-1)).toBe("assistant: Sorry.");
    expect(model.last()).toMatch(/A tool was asked for.*rejected by admin: not that host/);
  });

  test("that expires goes on with no request to wake the session", async () => {
    const { api, model, chat } = await withModel(undefined, { WHITTLE_APPROVAL_SECONDS: "1" });
    await withEffects(api);
    model.say(calling("fx_gated", { value: 1 }), "Waiting.");
    await chat("Send it");
    await eventually(() => model.requests.length).toBe(3);
    expect(model.last()).toContain("Nobody decided");
  });
});

test("a pause waits for a client tool, ends with its branch, and is not told twice", async () => {
  const { api, model, chat } = await withModel();
  await withEffects(api);
  const approve = ({ approvals }) => api.post(`/approvals/${approvals[0].id}/approve`);
  model.say(
    {
      calls: [
        ["fx_gated", { value: 1 }],
        ["locate", {}],
      ],
    },
    "Located.",
    "Sent.",
  );
  const both = await chat("one", { clientTools: [{ name: "locate" }] });
  await approve(both);
  expect((await api.post("/chat/tool-result", { toolCallId: both.toolCalls[0].toolCallId })).body.text).toBe(
    "Located.",
  );
  await eventually(async () => (await said(api)).at(-1)).toBe("assistant: Sent.");

  model.say(calling("fx_gated", { value: 2 }), "Waiting.", "Never mind.");
  const left = await chat("two");
  await api.post("/chat/regenerate");
  await eventually(async () => (await api.get("/approvals")).body.approvals).toEqual([]);
  expect((await approve(left)).status).toBe(409);

  model.say(
    calling("fx_gated", { value: 3 }),
    async () => {
      const { approvals } = (await api.get("/approvals")).body;
      expect((await api.post("/messages", { role: "user", content: "meanwhile" })).status).toBe(409);
      await approve({ approvals });
      return calling("whittle_status", { id: approvals[0].executionId });
    },
    "Done.",
  );
  await chat("three");
  await chat("four");
  expect((await said(api)).slice(-5)).toEqual([
    "assistant: Never mind.",
    "user: three",
    "assistant: Done.",
    "user: four",
    "assistant: ok",
  ]);
});

test("no file, unknown tool or endless loop leaves the model or the user in the dark", async () => {
  const { model, chat } = await withModel("anthropic");
  const file = (mediaType) => ({ type: "file", mediaType, url: `data:${mediaType};base64,${btoa("a,b")}` });
  model.say(calling("fs_read"));
  expect((await chat([file("text/csv"), file("application/zip")])).status).toBe("completed");
  expect(model.last()).toMatch(/a,b.*cannot read.*There is no tool ..fs_read/);
  model.say(...Array(50).fill(calling("whittle_status", { id: "x" })));
  expect((await chat("loop")).error.message).toContain("after 50 model calls");
});

test("over the WebSocket, an earlier message is answered again or edited, and an error is told as it is", async () => {
  const { api, model } = await withModel();
  const client = await connect(api);
  const ask = async (id, text, more?) => {
    const before = client.endings().length;
    client.ask(id, text, more);
    await eventually(() => client.endings().length).toBe(before + 1);
  };
  const first = (text) => ({ messages: [{ id: "m-1", role: "user", parts: [{ type: "text", text }] }] });
  model.say("A1", "A2", "B1", { status: 400, text: "no good" });
  await ask("1", "Q1");
  await ask("2", "Q2");
  await ask("3", "", { trigger: "regenerate-message", ...first("Q1") });
  expect(await said(api)).toEqual(["user: Q1", "assistant: B1"]);
  await ask("4", "", first("edited"));
  expect([await said(api), client.endings().at(-1)]).toEqual([["user: edited"], "error no good"]);
  expect(JSON.stringify(client.frames)).not.toContain("An error occurred");
  client.socket.close();
});
