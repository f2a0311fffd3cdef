// An answer in each provider's wire format. A wire is made for one request.
import { signThinking } from "./anthropic-rules.ts";

const data = (value) => `data: ${typeof value === "string" ? value : JSON.stringify(value)}\n\n`;
const event = (type, fields = {}) => `event: ${type}\n${data({ type, ...fields })}`;

/** What each call of the mock reports. */
export const TOKENS = { input: 100, cached: 40, output: 7 };

function openAi(body) {
  const choice = (delta, finish_reason = null) =>
    data({ id: "c", model: "m", choices: [{ index: 0, delta, finish_reason }] });
  const usage = {
    prompt_tokens: TOKENS.input,
    completion_tokens: TOKENS.output,
    prompt_tokens_details: { cached_tokens: TOKENS.cached },
  };
  const reasons = { calls: "tool_calls", stop: "stop", length: "length", refusal: "content_filter" };
  let index = 0;
  return {
    usage,
    open: () => choice({ role: "assistant" }),
    think: (text) => choice({ reasoning_content: text }),
    text: (text) => choice({ content: text }),
    call: (id, name, json) =>
      choice({ tool_calls: [{ index: index++, id, type: "function", function: { name, arguments: json } }] }),
    error: (type, message) => data({ error: { message, type: type === "api_error" ? "server_error" : type } }),
    finish: (finish) => choice({}, reasons[finish]),
    close(finish) {
      const counts = body.stream_options?.include_usage ? data({ id: "c", choices: [], usage }) : "";
      return this.finish(finish) + counts + data("[DONE]");
    },
    whole: (content) => ({
      id: "c",
      choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }],
      usage,
    }),
  };
}

/** Its own format gives no reason when it stops at `max_tokens`. */
function workersAi(body) {
  const wire = openAi(body);
  return {
    ...wire,
    open: () => "",
    text: (response) => data({ response }),
    close(finish) {
      const usage = { ...wire.usage, ...(finish === "length" && { completion_tokens: body.max_tokens ?? 256 }) };
      const reason = ["calls", "refusal"].includes(finish) ? wire.finish(finish) : "";
      return reason + data({ response: "", usage }) + data("[DONE]");
    },
    whole: (response) => ({ success: true, result: { response, usage: wire.usage } }),
  };
}

function anthropic(body) {
  const reasons = { calls: "tool_use", stop: "end_turn", length: "max_tokens", refusal: "refusal" };
  const usage = { input_tokens: TOKENS.input - TOKENS.cached, cache_read_input_tokens: TOKENS.cached };
  const message = { id: "m", type: "message", model: "m", role: "assistant" };
  const blocks = [];
  let isOpen = false;
  const delta = (fields) => event("content_block_delta", { index: blocks.length - 1, delta: fields });
  function stop() {
    const wasOpen = isOpen;
    isOpen = false;
    return wasOpen ? event("content_block_stop", { index: blocks.length - 1 }) : "";
  }
  function start(block, empty) {
    const stopped = stop();
    isOpen = true;
    return (
      stopped + event("content_block_start", { index: blocks.push(block) - 1, content_block: { ...block, ...empty } })
    );
  }
  return {
    open: () => event("message_start", { message: { ...message, usage } }),
    think(thinking) {
      const signature = signThinking(body, blocks, thinking);
      return (
        start({ type: "thinking", thinking, signature }, { thinking: "", signature: undefined }) +
        delta({ type: "thinking_delta", thinking }) +
        delta({ type: "signature_delta", signature })
      );
    },
    text(text) {
      const opening = isOpen && blocks.at(-1).type === "text" ? "" : start({ type: "text", text: "" }, {});
      blocks.at(-1).text += text;
      return opening + delta({ type: "text_delta", text });
    },
    call: (id, name, partial_json) =>
      start({ type: "tool_use", id, name, input: {} }, {}) + delta({ type: "input_json_delta", partial_json }),
    error: (type, text) => event("error", { error: { type, message: text } }),
    close: (finish) =>
      stop() +
      event("message_delta", { delta: { stop_reason: reasons[finish] }, usage: { output_tokens: TOKENS.output } }) +
      event("message_stop"),
    whole: (text) => ({
      ...message,
      content: [{ type: "text", text }],
      stop_reason: "end_turn",
      usage: { ...usage, output_tokens: TOKENS.output },
    }),
  };
}

export const WIRES = { "openai-compatible": openAi, "workers-ai": workersAi, anthropic };
