// Preserved thinking, after Anthropic's "Prefix checks on thinking blocks" unless a comment says otherwise.
// Server-side compaction, and the dropping of blocks that another model wrote, are not modelled.
import { createHash } from "node:crypto";
import canonicalize from "canonicalize";
import { blocksOf, isBlank, valuesIn } from "./values.ts";

const BETA = "thinking-binding-controls-2026-08-01";

/** "claude-opus-4-5-20251101" gives 4.5. A name that is not Claude's counts as the newest, which is the strictest. */
export function versionOf(model) {
  const found = /claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?/.exec(model);
  return found ? Number(`${found[1]}.${found[2] ?? 0}`) : Infinity;
}

// Fable and Mythos from 5.1; Opus, Sonnet and Haiku 5.5. Some older accounts are spared, which no client can count on.
const binds = (model) => versionOf(model) > 5;

export const isThinking = (block) => block?.type === "thinking" || block?.type === "redacted_thinking";

const digest = (value) => createHash("sha256").update(canonicalize(value)!).digest("hex").slice(0, 16);

/** Leaves out what the check ignores. The finer points are from the keep list in anthropics/skills. */
function compared(content) {
  return blocksOf(content).flatMap(({ cache_control: _, ...block }) => {
    if (isThinking(block)) return [];
    if (block.type === "text") return isBlank(block.text) ? [] : [{ ...block, text: block.text.trim() }];
    if (block.type !== "tool_result") return [block];
    return [{ ...block, is_error: Boolean(block.is_error), content: compared(block.content) }];
  });
}

function prefixOf(body, messages) {
  // One flat list, since the API joins neighbouring messages of one role.
  const blocks = messages.flatMap(({ role, content }) => compared(content).map((block) => [role, block]));
  const isReferred = (name) =>
    [...valuesIn(blocks)].some(
      ([value]) => value?.type === "tool_reference" && (value.tool_name ?? value.name) === name,
    );
  const tools = (body.tools ?? [])
    .filter((tool) => !tool.defer_loading || isReferred(tool.name))
    .map(({ name, description, input_schema }) => [name, { description, input_schema }]);
  return { system: digest(compared(body.system)), tools: digest(Object.fromEntries(tools)), messages: digest(blocks) };
}

const encode = (record) => Buffer.from(JSON.stringify({ record, seal: digest(record) })).toString("base64");

function recordOf(block) {
  const signature = block.type === "thinking" ? block.signature : block.data;
  try {
    const { record } = JSON.parse(Buffer.from(signature, "base64").toString());
    return encode(record) === signature ? record : undefined;
  } catch {
    return undefined;
  }
}

/** Each thinking block of the request, in order. `change` names what makes it stale. */
function* replayed(body) {
  let previous;
  for (const [m, message] of body.messages.entries()) {
    const content = blocksOf(message.content);
    for (const [b, block] of content.entries()) {
      if (!isThinking(block)) continue;
      const record = recordOf(block);
      let change;
      if (record?.prefix && binds(body.model)) {
        const prefix = prefixOf(body, [...body.messages.slice(0, m), { ...message, content: content.slice(0, b) }]);
        change = Object.keys(prefix).find((part) => prefix[part] !== record.prefix[part]);
        // The first block sent needs no predecessor. So the oldest, the newest or all may go, but none in between.
        if (previous && previous !== record.previous) change ??= "the preceding thinking block";
        if (!change) previous = digest(record);
      }
      yield { path: `messages.${m}.content.${b}`, message, block, before: content[b - 1], record, change };
    }
  }
}

/**
 * The signature of a thinking block in the answer to `body`, or the `data` of a redacted one (with empty text).
 * `blocksBefore` must be as a client sends them back: thinking with its signature, a tool's input as an object.
 */
export function signThinking(body, blocksBefore, thinkingText): string {
  const text = digest(thinkingText);
  const adjoins = isThinking(blocksBefore.at(-1));
  if (!binds(body.model)) return encode({ text, adjoins });
  const messages = [...body.messages, { role: "assistant", content: blocksBefore }];
  // A block that was dropped never reached the model, so it is nobody's predecessor.
  const last = [...replayed({ ...body, messages })].findLast(({ record, change }) => record?.prefix && !change);
  return encode({ text, adjoins, prefix: prefixOf(body, messages), previous: last ? digest(last.record) : null });
}

function* settingRefusals({ model, thinking, max_tokens }, headers) {
  if (!thinking) return;
  const version = versionOf(model);
  // The AI SDK can send `block_binding` alone. Some models take that; Sonnet 5.5 is reported not to.
  if (!thinking.type) yield "thinking.type: is required";
  // "Errors", under its common validation errors.
  if (thinking.type === "enabled" && version >= 4.7) yield "thinking.type: this model takes no budget";
  if (thinking.type === "adaptive" && version <= 4.5) yield "thinking.type: this model has no adaptive thinking";
  // The model catalog of @ai-sdk/anthropic.
  if (thinking.type === "disabled" && /fable|mythos|(opus|sonnet)-5-5/.test(model)) {
    yield "thinking.type: this model always thinks";
  }
  // The options of @ai-sdk/anthropic.
  if (thinking.type === "enabled" && !(thinking.budget_tokens >= 1024 && thinking.budget_tokens < max_tokens)) {
    yield "thinking.budget_tokens: must be at least 1024, and below max_tokens";
  }
  if (!thinking.block_binding) return;
  const betas = typeof headers?.get === "function" ? headers.get("anthropic-beta") : headers?.["anthropic-beta"];
  if (
    !String(betas)
      .split(/\s*,\s*/)
      .includes(BETA)
  )
    yield `thinking.block_binding: needs the beta ${BETA}`;
  if (!["adaptive", "enabled"].includes(thinking.type)) yield "thinking.block_binding: not allowed with thinking off";
  if (!["error", "drop_block"].includes(thinking.block_binding.prefix_mismatch_behavior ?? "error")) {
    yield "thinking.block_binding.prefix_mismatch_behavior: must be error or drop_block";
  }
}

// Reported in anomalyco/opencode#3077, for a budget only. "Thinking" says that the API now goes on without thinking.
function* openTurnRefusals({ thinking, messages }) {
  if (thinking?.type !== "enabled") return;
  const isPrompt = ({ role, content }) => role === "user" && blocksOf(content)[0]?.type !== "tool_result";
  const start = messages.findLastIndex(isPrompt) + 1;
  if (messages[start]?.role === "assistant" && !isThinking(blocksOf(messages[start].content)[0])) {
    yield `messages.${start}.content.0: a turn that is under way must keep its opening thinking`;
  }
}

export function* thinkingRefusals(body, headers) {
  yield* settingRefusals(body, headers);
  const drops = body.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
  const latest = body.messages.findLast(({ role }) => role === "assistant");
  for (const { path, message, block, before, record, change } of replayed(body)) {
    // "Preserved thinking": `drop_block` does not excuse this.
    if (!record) return yield `${path}: the signature is missing or is not one that was issued`;
    // Reported in LibreChat-AI/agents#279. The text may be empty.
    if (block.type === "thinking" && typeof block.thinking !== "string") yield `${path}.thinking: is required`;
    // "Thinking", on preserving blocks: in the latest message a run of blocks goes back whole and unedited.
    if (
      message === latest &&
      (digest(block.thinking ?? "") !== record.text || (record.adjoins && !isThinking(before)))
    ) {
      yield `${path}: the thinking of the latest assistant message was altered`;
    }
    if (change && !drops) yield `${path}: this thinking was signed for another prefix, with a change in ${change}`;
  }
  yield* openTurnRefusals(body);
}
