import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText } from "ai";
import { expect, test } from "vitest";
import { whittleTools } from "../dist/client/ai.js";
import { createClient, WhittleError } from "../dist/client/index.js";
import { newSession, ownServer } from "./support/api.ts";
import { withEffects } from "./support/executions.ts";
import { calling, startModel } from "./support/model.ts";

const clientOf = ({ url, key, session }, more = {}) => createClient({ url, key, session, ...more });

test("operations are methods, lists page by themselves, and errors are typed", async () => {
  const client = clientOf(newSession());
  for (const name of ["a", "b", "c"]) await client.extensions.deploy({ name, source: "export const f = () => 1;" });
  expect((await Array.fromAsync(client.all("tools.list", { limit: 2 }))).map(({ name }) => name)).toEqual([
    "a_f",
    "b_f",
    "c_f",
  ]);
  await client.files.put({ path: "/a b/50%?#.bin", content: new Uint8Array([0, 255]) });
  expect(await client.files.get({ path: "/a b/50%?#.bin" })).toEqual(new Uint8Array([0, 255]));
  await expect(client.files.delete({ path: "/../webhook" })).rejects.toMatchObject({ code: "invalid_input" });
  const error = await client.extensions
    .deploy({ name: "d", source: "export const f = () => x;" })
    .catch((thrown) => thrown);
  expect([error instanceof WhittleError, error.code, error.status, error.details.diagnostics.length]).toEqual([
    true,
    "compile_failed",
    422,
    1,
  ]);
});

test("a call whose answer is lost is tried again, and has its effect once", async () => {
  const { api, effects } = await withEffects();
  let sent = 0;
  const losing = async (url, init) => {
    const response = await fetch(url, init);
    if (++sent % 3 > 0) throw new TypeError("lost");
    return response;
  };
  const client = clientOf(api, { fetch: losing });
  expect((await client.tools.call({ tool: "fx_free", input: { value: 1 } })).result).toBe(1);
  await expect(client.tokens.create({ role: "agent" })).rejects.toMatchObject({ code: "unavailable" });
  expect([sent, effects()]).toEqual([4, ["free 1"]]);
});

test("events go on across a restart, with no gap", async () => {
  const { api, server } = await ownServer();
  await api.deploy("before", "export const f = () => 1;");
  const { promise: connected, resolve } = Promise.withResolvers<void>();
  const events = clientOf(api, { fetch: (url, init) => fetch(url, init).finally(resolve) }).events();
  const next = events.next();
  await connected;
  await server.crash();
  await api.deploy("after", "export const f = () => 1;");
  expect((await next).value.data.extension).toBe("after");
  await events.return();
});

test("an AI SDK agent writes and calls its own tool", async () => {
  const model = await startModel();
  model.say(
    calling("whittle_deploy", { name: "m", source: "export const f = () => 6 * 7;" }),
    calling("whittle_call", { tool: "m_f" }),
  );
  const { text } = streamText({
    model: createOpenAICompatible({ name: "mock", baseURL: model.url })("m"),
    tools: await whittleTools(clientOf(newSession())),
    prompt: "Go",
    stopWhen: stepCountIs(5),
  });
  expect([await text, model.sent().at(-1).messages.at(-1).content]).toEqual(["ok", "42"]);
});
