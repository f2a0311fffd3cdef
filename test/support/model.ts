// A scripted model on loopback, in each provider's wire format.
import { setTimeout as sleep } from "node:timers/promises";
import { ownServer } from "./api.ts";
import { keptServer } from "./kept.ts";
import { KEPT, startMock } from "./mock.ts";

let calls = 0;
const data = (value) => `data: ${typeof value === "string" ? value : JSON.stringify(value)}\n\n`;
const event = (type, fields = {}) => `event: ${type}\n${data({ type, ...fields })}`;
const choice = (delta, finish_reason = null) =>
  data({ id: "c", model: "m", choices: [{ index: 0, delta, finish_reason }] });

const openAi = {
  open: () => choice({ role: "assistant" }),
  text: (text) => choice({ content: text }),
  call: (id, name, input, index) =>
    choice({ tool_calls: [{ index, id, type: "function", function: { name, arguments: JSON.stringify(input) } }] }),
  error: (message) => data({ error: { message, type: "server_error" } }),
  close: (called) => choice({}, called ? "tool_calls" : "stop") + data("[DONE]"),
  whole: (content) => ({
    id: "c",
    choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }],
  }),
};

const WIRES = {
  "openai-compatible": openAi,
  "workers-ai": { ...openAi, open: () => "", text: (response) => data({ response }) },
  anthropic: {
    open: () =>
      event("message_start", { message: { id: "m", model: "m", role: "assistant", usage: { input_tokens: 1 } } }) +
      event("content_block_start", { index: 0, content_block: { type: "text", text: "" } }),
    text: (text) => event("content_block_delta", { index: 0, delta: { type: "text_delta", text } }),
    call: (id, name, input, n) =>
      (n === 0 ? event("content_block_stop", { index: 0 }) : "") +
      event("content_block_start", { index: n + 1, content_block: { type: "tool_use", id, name, input: {} } }) +
      event("content_block_delta", {
        index: n + 1,
        delta: { type: "input_json_delta", partial_json: JSON.stringify(input) },
      }) +
      event("content_block_stop", { index: n + 1 }),
    error: (message) => event("error", { error: { type: "api_error", message } }),
    close: (called) =>
      (called ? "" : event("content_block_stop", { index: 0 })) +
      event("message_delta", {
        delta: { stop_reason: called ? "tool_use" : "end_turn" },
        usage: { output_tokens: 1 },
      }) +
      event("message_stop"),
  },
};

export const PROVIDERS = Object.keys(WIRES);
export const MODEL_KEY = "model-key-123";

/**
 * Each request takes the next step of `script`; with none left, `otherwise`. A step is text, a function of the request that gives
 * a step, or { text?, calls?: [[name, input]], status?, hold?: Promise, then?: "error" | "drop" }.
 */
export async function startModel(provider = "openai-compatible", otherwise: unknown = "ok", port = 0) {
  const wire = WIRES[provider];
  const script = [];
  const mock = await startMock(async (request, response) => {
    const body = JSON.parse(request.body);
    let step = script.shift() ?? otherwise;
    if (typeof step === "function") step = await step(body);
    const { text, calls: wanted = [], status, hold, then } = typeof step === "string" ? ({ text: step } as any) : step;
    if (status) {
      response.writeHead(status, { "content-type": "application/json", "retry-after": "0" });
      return response.end(JSON.stringify({ type: "error", error: { type: "error", message: text } }));
    }
    if (!body.stream) return wire.whole(text);
    response.writeHead(200, { "content-type": "text/event-stream" }).write(wire.open() + (text ? wire.text(text) : ""));
    const more = await hold;
    if (then) await sleep(50);
    if (then === "drop") return response.destroy();
    if (then === "error") return response.end(wire.error("it broke"));
    response.write(more ? wire.text(more) : "");
    response.end(
      wanted.map(([name, input], n) => wire.call(`call_${++calls}`, name, input, n)).join("") +
        wire.close(wanted.length > 0),
    );
  }, port);
  const env = {
    WHITTLE_MODEL: `${provider}/claude-sonnet-4-5`,
    WHITTLE_MODEL_URL: `${mock.url}/v1`,
    WHITTLE_MODEL_KEY: MODEL_KEY,
  };
  const sent = () => mock.requests.map(({ body }) => JSON.parse(body));
  return {
    ...mock,
    env,
    sent,
    say: (...steps) => script.push(...steps),
    last: () => JSON.stringify(sent().at(-1).messages),
  };
}

/** A session on a server with a scripted model. */
export async function withModel(provider?, env = {}, { isAlone = false } = {}) {
  const model = await startModel(provider, undefined, KEPT);
  const { api, server } = await (isAlone ? ownServer : keptServer)({ ...model.env, ...env });
  const chat = async (message, fields = {}) => (await api.post("/chat", { message, ...fields })).body;
  return { api, server, model, chat };
}

export const calling = (name, input = {}) => ({ calls: [[name, input]] });
