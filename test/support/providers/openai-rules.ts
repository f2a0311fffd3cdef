// What Chat Completions refuses. "Protocol" marks the basic shape of a request, for which no page is cited.
// "Reported" with no issue named means that the message is quoted in other clients' public source.
import { imageRefusals, fromDataUrl, MB, pdfRefusals } from "./media.ts";
import { danglingRefs, draftRefusals, patternsOf, subschemas, typesOf } from "./schemas.ts";
import { blocksOf, first, isBlank, isCount, isObject, loneSurrogates, matches, parsed, valuesIn } from "./values.ts";

/** Why OpenAI, or a well-known compatible server, would refuse this request. The latter is named in brackets. */
export function openAiRefusal(body): string | undefined {
  return openAiOwnRefusal(body) ?? first(compatibleRefusals(body));
}

/** Why OpenAI itself would. */
export function openAiOwnRefusal(body): string | undefined {
  return first(ownRefusals(body));
}

function* ownRefusals(body) {
  if (!Array.isArray(body.messages) || body.messages.length === 0) return yield "messages: there are none";
  for (const key of ["max_tokens", "max_completion_tokens"]) {
    if (!isCount(body[key] ?? 1)) yield `${key}: must be a whole number above zero`;
  }
  // Reported in ThinkInAIXYZ/deepchat#336 and koosoli/ESPHomeDesigner#379.
  if (body.max_tokens !== undefined && /^(o\d|gpt-[5-9])/.test(body.model)) {
    yield "max_tokens: this model takes max_completion_tokens";
  }
  yield* toolRefusals(body);
  for (const [m, message] of body.messages.entries()) yield* messageRefusals(message, `messages[${m}]`);
  yield* pairingRefusals(body.messages);
}

function* toolRefusals({ tools, tool_choice }) {
  // The first is reported, the second protocol.
  if (tools?.length === 0) yield "tools: must be left out when there are none";
  if (tool_choice && !tools) yield "tool_choice: needs tools";
  // Reported in vishalmysore/Tools4AI#16.
  if (tools?.length > 128) yield "tools: there are over 128";
  for (const [t, { function: tool }] of (tools ?? []).entries()) {
    // Protocol.
    if (!matches(/^[\w-]{1,64}$/, tool?.name))
      return yield `tools[${t}].function.name: must be 1 to 64 of a-z A-Z 0-9 _ -`;
    if (tool.parameters === undefined) continue;
    yield* schemaRefusals(tool.parameters, `tools[${t}].function.parameters`);
    if (tool.strict) yield* strictRefusals(tool.parameters, `tools[${t}].function.parameters`);
  }
  const forced = tool_choice?.function?.name;
  if (forced && !tools?.some((tool) => tool.function.name === forced)) yield "tool_choice: is not a listed tool";
}

function* schemaRefusals(root, rootPath) {
  // Both reported in nspady/google-calendar-mcp#39.
  if (root?.type !== "object") return yield `${rootPath}.type: must be object`;
  for (const key of ["oneOf", "anyOf", "allOf", "enum", "not"]) {
    if (key in root) yield `${rootPath}: ${key} at the top`;
  }
  // Reported in spring-projects/spring-ai#4776, of the top only.
  if (!root.properties) yield `${rootPath}: has no properties`;
  // A bad pattern is reported in BerriAI/litellm#40485. A check against the whole meta-schema is inferred from it.
  yield* draftRefusals(root, rootPath);
  for (const { schema, path } of subschemas(root, rootPath)) {
    // Reported in PrefectHQ/fastmcp#2464, where `prefixItems` did not do instead.
    if (typesOf(schema).includes("array") && schema.items === undefined) yield `${path}: an array with no items`;
    // The same report as for the meta-schema.
    if (patternsOf(schema).some((pattern) => /(?<!\\)(\\\\)*\\[pP]\{/.test(pattern))) {
      yield `${path}: a pattern has a Unicode property escape`;
    }
  }
}

// OpenAI's "Structured Outputs". No limit of depth or size was found for tools that are not strict.
function* strictRefusals(root, rootPath) {
  let count = 0;
  for (const { schema, path, depth } of subschemas(root, rootPath)) {
    if (!typesOf(schema).includes("object")) continue;
    const keys = Object.keys(schema.properties ?? {});
    if (depth >= 10) yield `${path}: nested over 10 deep`;
    if ((count += keys.length) > 5000) yield `${rootPath}: over 5000 properties`;
    if (schema.additionalProperties !== false) yield `${path}: a strict object must be closed`;
    if (!keys.every((key) => schema.required?.includes(key))) yield `${path}: a strict object requires every key`;
  }
}

function* messageRefusals({ role, content, tool_calls }, path) {
  // Protocol.
  if (!["system", "developer", "user", "assistant", "tool"].includes(role)) yield `${path}.role: ${role} is unknown`;
  const hasContent = typeof content === "string" || (Array.isArray(content) && content.length > 0);
  if (!hasContent && !(tool_calls && (content ?? null) === null)) yield `${path}.content: is missing`;
  if (tool_calls?.length === 0) yield `${path}.tool_calls: must be left out when there are none`;
  for (const [c, { id, function: call }] of (tool_calls ?? []).entries()) {
    // Reported in vercel/ai#8132. Newer models seem to take more.
    if (!matches(/^.{1,40}$/s, id)) yield `${path}.tool_calls[${c}].id: must be 1 to 40 characters`;
    // Reported. The name may be one that the model made up, and it comes back in every later request.
    if (!matches(/^[\w-]+$/, call?.name)) yield `${path}.tool_calls[${c}].function.name: must be of a-z A-Z 0-9 _ -`;
    if (typeof call?.arguments !== "string") yield `${path}.tool_calls[${c}].function.arguments: must be a string`;
  }
  for (const [p, part] of blocksOf(content).entries()) {
    if (part.type === "text") continue;
    const at = `${path}.content[${p}]`;
    // Reported in OpenHands/OpenHands#7700.
    if (role !== "user") yield `${at}: only a user's message may hold more than text`;
    if (part.type === "image_url" && !/^https?:/.test(part.image_url?.url)) {
      // Reported in CosmosShadow/gptpdf#6: 20 MB, here as base64.
      yield* imageRefusals(at, fromDataUrl(part.image_url?.url) ?? {}, { maxLength: Math.ceil((20 * MB) / 3) * 4 });
    }
    // OpenAI's "File inputs": Chat Completions takes PDFs only.
    if (part.type === "file" && !part.file?.file_id) yield* pdfRefusals(at, fromDataUrl(part.file?.file_data) ?? {});
  }
}

// Protocol: tool messages answer the calls of the message just before them, each once.
export function* pairingRefusals(messages) {
  let open: string[] = [];
  for (const [m, { role, tool_calls, tool_call_id }] of messages.entries()) {
    if (role !== "tool") {
      if (open.length > 0) yield `messages[${m}]: the results of ${open} must come first`;
      open = (tool_calls ?? []).map(({ id }) => id);
    } else if (open.includes(tool_call_id)) open.splice(open.indexOf(tool_call_id), 1);
    else yield `messages[${m}]: ${tool_call_id} is not a call that awaits a result`;
  }
  if (open.length > 0) yield `messages[${messages.length - 1}]: no result follows for ${open}`;
}

/** Chat templates read a call's arguments as a map, so the server parses them first. */
export function* argumentRefusals(messages) {
  for (const [m, { tool_calls }] of messages.entries()) {
    for (const [c, call] of (tool_calls ?? []).entries()) {
      if (isObject(parsed(call.function?.arguments))) continue;
      yield `messages[${m}].tool_calls[${c}].function.arguments: is not a JSON object`;
    }
  }
}

function* from(server, refusals) {
  for (const refusal of refusals) yield `${refusal} (${server})`;
}

// One request can satisfy all of these, and OpenAI too.
function* compatibleRefusals(body) {
  // Reported of Claude in remorses/playwriter#10; such text cannot be encoded as UTF-8.
  yield* from("gateways to Claude", loneSurrogates(body));
  yield* from("vLLM, llama.cpp", argumentRefusals(body.messages));
  yield* compatibleToolRefusals(body.tools ?? []);
  yield* compatibleMessageRefusals(body);
}

function* compatibleToolRefusals(tools) {
  const names = new Set();
  for (const [t, { function: tool }] of tools.entries()) {
    const path = `tools[${t}].function`;
    // Reported in decolua/9router#3333.
    if (names.has(tool.name)) yield `${path}.name: ${tool.name} is listed twice (DeepSeek)`;
    names.add(tool.name);
    // Reported in google-gemini/gemini-cli#7869.
    if (!/^[A-Za-z_]/.test(tool.name)) yield `${path}.name: must start with a letter or _ (Gemini)`;
    // Reported in charmbracelet/crush#3782 and Rahularya01/pi-antigravity#33.
    yield* from("Moonshot, Gemini", danglingRefs(tool.parameters, `${path}.parameters`));
    // Reported in aws-solutions-library-samples/accelerated-intelligent-document-processing-on-aws#709.
    for (const key of Object.keys(tool.parameters?.properties ?? {})) {
      if (!/^[\w.-]{1,64}$/.test(key)) yield `${path}.parameters.properties: the key ${key} is not allowed (Bedrock)`;
    }
    // Reported in ggml-org/llama.cpp#26930.
    for (const { schema, path: at } of subschemas(tool.parameters, `${path}.parameters`)) {
      if (!/^\^.*\$$/s.test(schema.pattern ?? "^$")) yield `${at}.pattern: must be anchored at both ends (llama.cpp)`;
    }
  }
}

function* compatibleMessageRefusals({ model, messages, tools }) {
  const ids = new Set();
  for (const [m, { role, content, tool_calls }] of messages.entries()) {
    const path = `messages[${m}]`;
    const before = messages[m - 1]?.role ?? "system";
    // Reported in suitenumerique/conversations#197.
    if (role === "system" && m > 0) yield `${path}: only the first message may be the system's (vLLM)`;
    // Reported in datapizza-labs/datapizza-ai#98.
    if (role === "user" && before === "tool") yield `${path}: a user's message straight after a result (Mistral)`;
    // Reported in ggml-org/llama.cpp#19851, of Mistral's template; Gemma's is as strict.
    if (role === "user" ? before === "user" : role === "assistant" && ["system", "assistant"].includes(before)) {
      yield `${path}: user and assistant must take turns, the user first (llama.cpp)`;
    }
    // Reported in 0xPlaygrounds/rig#1130.
    if (role === "assistant" && m === messages.length - 1) yield `${path}: the assistant speaks last (Mistral)`;
    // Reported in anomalyco/opencode#31259. Blank results pass, as measured in NousResearch/hermes-agent#55092.
    const blocks = blocksOf(content);
    const blank = blocks.some(({ type, text }) => type === "text" && isBlank(text)) || !(blocks.length || tool_calls);
    if (blank && role !== "tool") yield `${path}.content: is blank (gateways to Claude)`;
    // Reported in NousResearch/hermes-agent#100441 and RooCodeInc/Roo-Code#11430: it is read as naming an attachment.
    if (role === "tool" && [...valuesIn(parsed(content))].some(([value]) => typeof value?.$ref === "string")) {
      yield `${path}.content: a JSON result holds a $ref (Gemini)`;
    }
    // Reported in vercel/ai#7537.
    if (tool_calls && !tools) yield `${path}: a tool call in a request that lists no tools (Bedrock)`;
    for (const [c, { id }] of (tool_calls ?? []).entries()) {
      const at = `${path}.tool_calls[${c}].id`;
      // Reported in craft-ai-agents/craft-agents-oss#630.
      if (ids.has(id)) yield `${at}: ${id} is used twice (DeepSeek)`;
      ids.add(id);
      // Reported in anomalyco/opencode#1279.
      if (!/^[\w-]+$/.test(id)) yield `${at}: must be made of a-z A-Z 0-9 _ - (gateways to Claude)`;
      // Reported in anomalyco/opencode#1680. By model, since other servers issue ids that would fail it.
      if (/stral|xtral/i.test(model) && !/^[A-Za-z0-9]{9}$/.test(id))
        yield `${at}: must be 9 letters or digits (Mistral)`;
    }
  }
}
