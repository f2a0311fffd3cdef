// A scripted model on loopback. It refuses what its provider would, and a test in which it has had to fails.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { ownServer } from "./api.ts";
import { keptServer } from "./kept.ts";
import { KEPT, startMock } from "./mock.ts";
import { anthropicRefusal } from "./providers/anthropic-rules.ts";
import { openAiRefusal } from "./providers/openai-rules.ts";
import { WIRES } from "./providers/wires.ts";
import { workersAiRefusal } from "./providers/workers-ai-rules.ts";

const RULES = {
  "openai-compatible": (body) => openAiRefusal(body),
  "workers-ai": (body) => workersAiRefusal(body),
  anthropic: anthropicRefusal,
};

export const PROVIDERS = Object.keys(WIRES);
export const MODEL_KEY = "model-key-123";

let calls = 0;

function refuse(response, status, message) {
  response.writeHead(status, { "content-type": "application/json", "retry-after": "0" });
  response.end(JSON.stringify({ type: "error", error: { type: "error", message } }));
}

/**
 * Each request takes the next step of `script`; with none left, `otherwise`. A step is text, a function of the request that gives
 * a step, or an object:
 *
 * - `text`, `calls: [[name, input, id?]]` and `thinking` are the answer. Claude thinks in each one, unless `thinking` is "".
 *   An input that is a string is sent as it is.
 * - `hold` is a promise, of more text, that the answer waits for after its text.
 * - `finish` is "length" or "refusal".
 * - `then` ends it early: "drop" the connection, "end" it cleanly, or send an error of that type. "error" is an internal one.
 * - `status` refuses the request, with `text`.
 */
export async function startModel(provider = "openai-compatible", otherwise: unknown = "ok", port = 0) {
  const script = [];
  const refusals = [];
  onTestFinished(() => expect(refusals, "what the provider refused").toEqual([]));
  const mock = await startMock(async (request, response) => {
    const body = JSON.parse(request.body);
    const refusal = RULES[provider](body, request.headers);
    if (refusal) return refuse(response, 400, refusals[refusals.push(refusal) - 1]);

    const wire = WIRES[provider](body);
    let step = script.shift() ?? otherwise;
    if (typeof step === "function") step = await step(body);
    if (typeof step === "string") step = { text: step };
    const { text, calls: wanted = [], status, hold, then, finish = wanted.length > 0 ? "calls" : "stop" } = step;
    const { thinking = provider === "anthropic" ? "Hm." : "" } = step;
    if (status) return refuse(response, status, text);
    if (!body.stream) return wire.whole(text);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(wire.open() + (thinking ? wire.think(thinking) : "") + (text ? wire.text(text) : ""));
    const more = await hold;
    if (more) response.write(wire.text(more));
    for (const [name, input, id = `call_${++calls}`] of wanted)
      response.write(wire.call(id, name, typeof input === "string" ? input : JSON.stringify(input)));
    if (!then) return response.end(wire.close(finish));
    await sleep(50);
    if (then === "drop") return response.destroy();
    response.end(then === "end" ? "" : wire.error(then === "error" ? "api_error" : then, "it broke"));
  }, port);
  const env = {
    WHITTLE_MODEL: `${provider}/claude-fable-5-2`,
    WHITTLE_MODEL_URL: `${mock.url}/v1`,
    WHITTLE_MODEL_KEY: MODEL_KEY,
  };
  const sent = () => mock.requests.map(({ body }) => JSON.parse(body));
  return {
    ...mock,
    env,
    sent,
    script,
    refusals,
    say: (...steps) => script.push(...steps),
    last: () => JSON.stringify(JSON.parse(mock.requests.at(-1).body).messages),
  };
}

/** A session on a server with a scripted model. */
export async function withModel(provider?, env = {}, { isAlone = false, otherwise = undefined } = {}) {
  const model = await startModel(provider, otherwise, KEPT);
  const { api, server } = await (isAlone ? ownServer : keptServer)({ ...model.env, ...env });
  const chat = async (message, fields = {}) => (await api.post("/chat", { message, ...fields })).body;
  return { api, server, model, chat };
}

export const calling = (name, input = {}) => ({ calls: [[name, input]] });

/** Nothing that a request has sent is changed in the next. */
export function expectEachExtends(requests) {
  const plain = (value) =>
    JSON.parse(JSON.stringify(value, (key, each) => (key === "cache_control" ? undefined : each)));
  const blocks = ({ messages }) =>
    plain(messages).flatMap(({ content, ...message }) =>
      [content].flat().map((block) => ({ ...message, block: block?.type === "text" ? block.text : block })),
    );
  for (const [n, request] of requests.slice(1).entries()) {
    expect(request.system).toEqual(requests[n].system);
    expect(request.tools).toEqual(requests[n].tools);
    expect(blocks(request).slice(0, blocks(requests[n]).length)).toEqual(blocks(requests[n]));
  }
}
