// What the Messages API refuses. Titles in quotes are pages of Anthropic's docs.
// "Reported" with no issue named means that the API's message is quoted in other clients' public source.
import { isThinking, thinkingRefusals, versionOf } from "./anthropic-thinking.ts";
import { imageRefusals, MB, pagesOf, pdfRefusals } from "./media.ts";
import { danglingRefs, draftRefusals } from "./schemas.ts";
import { blocksOf, first, isBlank, isCount, isObject, loneSurrogates, matches } from "./values.ts";

export { signThinking } from "./anthropic-thinking.ts";

/** Why the API would refuse this request, if it would. `headers` is Node's lower-cased object, or a `Headers`. */
export function anthropicRefusal(body, headers): string | undefined {
  return first(refusals(body, headers));
}

function* refusals(body, headers) {
  // "Errors". The real answer is a 413.
  if (Buffer.byteLength(JSON.stringify(body)) > 32 * MB) yield "body: is over 32 MB";
  // Reported in remorses/playwriter#10.
  yield* loneSurrogates(body);
  // Reported.
  if (!Array.isArray(body.messages) || body.messages.length === 0) return yield "messages: there are none";
  yield* settingRefusals(body);
  yield* toolRefusals(body);
  yield* messageRefusals(body);
  yield* blockRefusals(body);
  yield* pairingRefusals(body);
  yield* mediaRefusals(body);
  yield* thinkingRefusals(body, headers);
}

// Ceilings, sampling and forced tools are from the model catalog of @ai-sdk/anthropic.
function* settingRefusals(body) {
  const version = versionOf(body.model);
  const ceiling = version >= 4.6 ? 128_000 : /opus-4-(0|1|2025)/.test(body.model) ? 32_000 : 64_000;
  if (!isCount(body.max_tokens) || body.max_tokens > ceiling) yield `max_tokens: must be from 1 to ${ceiling}`;
  const samples = (body.temperature ?? 1) !== 1 || body.top_p !== undefined || body.top_k !== undefined;
  if (samples && version >= 4.7) yield "temperature, top_p, top_k: this model takes no sampling settings";
  const forced = ["any", "tool"].includes(body.tool_choice?.type);
  if (forced && /fable-5-[12]|(opus|sonnet)-5-5/.test(body.model)) yield "tool_choice: this model cannot be forced";
}

// No count of tools is refused: decocms/studio#6874 shows a request with 675.
function* toolRefusals({ tools = [], tool_choice }) {
  const names = new Set();
  for (const [t, tool] of tools.entries()) {
    // Reported.
    if (names.has(tool.name)) yield `tools.${t}.name: ${tool.name} is listed twice`;
    names.add(tool.name);
    if ((tool.type ?? "custom") !== "custom") continue;
    // "Define tools".
    if (!matches(/^[\w-]{1,64}$/, tool.name)) yield `tools.${t}.custom.name: must be 1 to 64 of a-z A-Z 0-9 _ -`;
    yield* schemaRefusals(tool.input_schema, `tools.${t}.custom.input_schema`);
  }
  // A tool that is not there cannot be called.
  if (tool_choice?.type === "tool" && !names.has(tool_choice.name)) yield "tool_choice.name: is not a listed tool";
}

function* schemaRefusals(schema, path) {
  // A call's input is always an object.
  if (schema?.type !== "object") return yield `${path}.type: must be object`;
  // Reported in anthropics/claude-code#7876.
  if (schema.oneOf || schema.anyOf || schema.allOf) yield `${path}: a union or intersection at the top`;
  // Reported in anthropics/claude-code#63673.
  yield* draftRefusals(schema, path);
  // Reported in decocms/studio#6874, which says that nested keys are not checked.
  for (const key of Object.keys(schema.properties ?? {})) {
    if (!/^[\w.-]{1,64}$/.test(key)) yield `${path}.properties: the key ${key} must be 1 to 64 of a-z A-Z 0-9 _ . -`;
  }
  // Not reported of Anthropic. Refused because the model is shown a parameter that it has no way to fill.
  yield* danglingRefs(schema, path);
}

function* messageRefusals({ model, messages }) {
  for (const [m, { role, content }] of messages.entries()) {
    const blocks = blocksOf(content);
    const next = messages[m + 1];
    if (!["user", "assistant", "system"].includes(role)) yield `messages.${m}.role: ${role} is unknown`;
    if (role === "system") {
      // "Mid-conversation system messages". Such a message may carry settings alone.
      if (versionOf(model) < 4.8 || /sonnet-5$/.test(model)) yield `messages.${m}: this model takes no system message`;
      const placed = m > 0 && messages[m - 1].role !== "assistant" && next?.role !== "user";
      if (blocks.length > 0 && !placed) yield `messages.${m}: a system message goes between user and assistant`;
    } else if (role === "assistant" && !next) {
      // "Errors", on prefill.
      if (versionOf(model) >= 4.6) yield `messages.${m}: this model takes no assistant message at the end`;
      // Reported.
      if (/\s$/.test(blocks.at(-1)?.text ?? "")) yield `messages.${m}: a prefill ends in whitespace`;
    } else if (blocks.length === 0) {
      // Reported.
      yield `messages.${m}: has no content`;
    }
    // Reported. It is what a turn leaves that was stopped while the model thought.
    if (isThinking(blocks.at(-1)) && next?.role !== "assistant") yield `messages.${m}: ends in a thinking block`;
  }
}

/** Every block of the system prompt and the messages, those inside tool results included. */
function* allBlocks({ system, messages }) {
  for (const [b, block] of blocksOf(system).entries()) yield { block, path: `system.${b}` };
  for (const [m, { role, content }] of messages.entries()) {
    for (const [b, block] of blocksOf(content).entries()) {
      const path = `messages.${m}.content.${b}`;
      yield { block, path, role };
      if (block.type !== "tool_result" || !Array.isArray(block.content)) continue;
      for (const [i, inner] of block.content.entries()) yield { block: inner, path: `${path}.content.${i}`, role };
    }
  }
}

function* blockRefusals(body) {
  const ids = new Set();
  let marks = (body.tools ?? []).filter((tool) => tool.cache_control).length;
  for (const { block, path, role } of allBlocks(body)) {
    // Reported.
    if (block.cache_control && ++marks > 4) yield `${path}.cache_control: a request may have four at most`;
    // Reported in anthropics/claude-code#23440 and #59812, and of the system prompt in BoltAI/BoltAI#165.
    if (block.type === "text" && isBlank(block.text)) yield `${path}.text: is blank`;
    // "Handle tool calls": calls are the assistant's, results the user's.
    if (block.type === "tool_use" && role !== "assistant") yield `${path}: only the assistant calls tools`;
    if (block.type === "tool_result" && role !== "user") yield `${path}: only the user gives results`;
    if (block.type === "tool_use") {
      // Both reported in anomalyco/opencode#1279.
      if (!matches(/^[\w-]+$/, block.id)) yield `${path}.tool_use.id: must be made of a-z A-Z 0-9 _ -`;
      if (ids.has(block.id)) yield `${path}.tool_use.id: ${block.id} is used twice`;
      ids.add(block.id);
      // The wire types of @ai-sdk/anthropic, and "Define tools".
      if (isBlank(block.name)) yield `${path}.tool_use.name: is blank`;
      if (!isObject(block.input)) yield `${path}.tool_use.input: must be an object`;
      // Reported of Claude on Bedrock in vercel/ai#7537. "Preserved thinking" advises `tool_choice: none` instead.
      if (!body.tools?.length) yield `${path}: a tool call in a request that lists no tools`;
    }
    // Both reported.
    if (block.type === "tool_result" && block.is_error) {
      const content = blocksOf(block.content);
      if (content.length === 0) yield `${path}.tool_result: an error needs content`;
      if (content.some(({ type }) => type !== "text")) yield `${path}.tool_result: an error may hold only text`;
    }
  }
}

// "Handle tool calls": the next message answers each call once, before it says anything else.
function* pairingRefusals({ messages }) {
  const open = new Set();
  for (const [m, { role, content }] of messages.entries()) {
    // Neighbouring messages of one role count as one.
    const continues = messages[m - 1]?.role === role;
    for (const [b, block] of blocksOf(content).entries()) {
      const path = `messages.${m}.content.${b}`;
      if (block.type === "tool_result") {
        if (!open.delete(block.tool_use_id)) yield `${path}: ${block.tool_use_id} is not a call that awaits a result`;
      } else if (open.size > 0 && (role !== "assistant" || (b === 0 && !continues))) {
        yield `${path}: the results of ${[...open]} must come first`;
      }
      if (block.type === "tool_use") open.add(block.id);
    }
  }
  if (open.size > 0) yield `messages.${messages.length - 1}: no result follows for ${[...open]}`;
}

// Limits are from "Vision" and "PDF support". Where they differ by model or platform, this takes the lower:
// 5 MB is Bedrock's and Google Cloud's (10 MB direct), and 100 is for a 200k window (else 600).
function* mediaRefusals(body) {
  const media = [...allBlocks(body)].filter(({ block }) => block.type === "image" || block.type === "document");
  if (media.length > 100) yield "messages: over 100 images and documents";
  const limits = { maxLength: 5 * MB, maxSide: media.length > 20 ? 2000 : 8000, trustLabel: true };
  let pages = 0;
  for (const { block, path } of media) {
    // Reported.
    if (block.source.type === "text" && !block.source.data) yield `${path}.document.source: is empty`;
    if (block.source.type !== "base64") continue;
    const file = { type: block.source.media_type, data: block.source.data };
    // A wrong label is reported in anthropics/claude-code#6300, a bad image in #1747, a bad PDF in #14038.
    if (block.type === "image") yield* imageRefusals(`${path}.image.source`, file, limits);
    else {
      yield* pdfRefusals(`${path}.document.source`, file);
      pages += pagesOf(file.data);
    }
  }
  if (pages > 100) yield "messages: over 100 pages of PDF";
}
