// Writes chats/1.tar.gz: conversations as the first release left them. It runs only with RELEASE set to a built checkout of that.
import { execFileSync } from "node:child_process";
import path from "node:path";
import { expect, test } from "vitest";
import { Api, eventually } from "../support/api.ts";
import { filePart } from "../support/images.ts";
import { calling, startModel } from "../support/model.ts";
import { startServer } from "../support/server.ts";

const SOURCE = `export const echo = (value: unknown) => value;
  /** @approval */ export const gated = (value: unknown) => value;
  export const slow = () => new Promise<string>((resolve) => setTimeout(() => resolve("slept"), 20_000));`;

test.runIf(process.env.RELEASE)("conversations that are broken, or cut short by SIGKILL", async () => {
  const model = await startModel("anthropic");
  const env = { ...model.env, WHITTLE_APPROVAL_SECONDS: String(100 * 365 * 86_400) };
  const server = await startServer(env, { cli: path.resolve(process.env.RELEASE, "dist/cli.js") });
  async function session(name, source = SOURCE) {
    const api = new Api(server.url, name);
    await api.deploy("x", source);
    return Object.assign(api, { chat: async (message, more?) => (await api.post("/chat", { message, ...more })).body });
  }
  const expectBroken = async (api) => expect((await api.chat("Still there?")).error.message).toContain("400");

  const approved = await session("approved");
  model.say(calling("x_gated", { value: "the outcome" }), "I wait.");
  await approved.post(`/approvals/${(await approved.chat("Go")).approvals[0].id}/approve`);
  await expectBroken(approved);

  const listed = await session("listed", "export const f = (input: { $filter: string; at: [number, number] }) => 1;");
  await listed.chat("Go");
  await listed.delete("/extensions/x");
  await expectBroken(listed);

  const returned = await session("returned");
  const image = { content: [{ type: "image", data: btoa("Not Found"), mimeType: "image/png" }] };
  model.say({
    calls: [
      ["x_echo", { value: image }],
      ["whittle_execute", { code: 'return "hi 😀".slice(0, 4)' }],
    ],
  });
  await returned.chat("Go");
  await returned.chat([filePart("Not Found"), { type: "text", text: " " }]);
  await expectBroken(returned);

  const shared = await session("shared");
  model.say(...["one", "two"].map((value) => ({ calls: [["x_gated", { value }, "call_0"]] })));
  await shared.chat("Go");
  await expectBroken(shared);

  const never = new Promise(() => {});
  const queued = async (api, count) => eventually(() => api.events("chat.started")).toHaveLength(count);
  const streaming = await session("streaming");
  model.say("First.", { text: "Half", hold: never });
  await streaming.chat("one", { clientTools: [{ name: "locate" }] });
  streaming.chat({ id: "two", parts: [{ type: "text", text: "two" }] }, { turnId: "cut" }).catch(() => {});
  await eventually(() => model.script).toEqual([]);
  streaming.post("/chat/regenerate", { turnId: "again", messageId: "two" }).catch(() => {});
  await queued(streaming, 3);
  streaming.chat("three", { turnId: "next" }).catch(() => {});
  await queued(streaming, 4);

  const running = await session("running");
  model.say({
    calls: [
      ["x_slow", {}],
      ["locate", {}, "call_locate"],
    ],
  });
  running.chat("Go", { turnId: "cut", clientTools: [{ name: "locate" }] }).catch(() => {});
  await eventually(async () => (await running.get("/messages")).body.messages).toHaveLength(2);
  running
    .post("/chat/tool-result", { turnId: "result", toolCallId: "call_locate", output: { city: "Oslo" } })
    .catch(() => {});
  await queued(running, 2);

  await new Promise((resolve) => setTimeout(resolve, 500));
  await server.end("SIGKILL");
  model.refusals.length = 0;
  const file = path.resolve("test/formats/chats/1.tar.gz");
  execFileSync(process.execPath, [
    path.resolve(process.env.RELEASE, "dist/cli.js"),
    "backup",
    file,
    "--data",
    server.data,
  ]);
});
