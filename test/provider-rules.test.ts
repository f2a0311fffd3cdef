import { crc32, deflateSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { anthropicRefusal, signThinking } from "./support/providers/anthropic-rules.ts";
import { openAiOwnRefusal, openAiRefusal } from "./support/providers/openai-rules.ts";
import { workersAiRefusal } from "./support/providers/workers-ai-rules.ts";

/** Each row is a part of the refusal and a request that earns it. */
const refuses = (refusal, rows) =>
  test.each(rows)("refuses %#: %s", (why, body) => expect(refusal(body)).toContain(why));
const takes = (refusal, rows) => test.each(rows)("takes %s", (_, body) => expect(refusal(body)).toBeUndefined());

const base64 = (text, encoding: BufferEncoding = "latin1") => Buffer.from(text, encoding).toString("base64");
const word = (n) => n.toString(16).padStart(8, "0");
function png(width) {
  const chunk = (kind, hex) => {
    const bytes = Buffer.concat([Buffer.from(kind), Buffer.from(hex, "hex")]);
    return word(hex.length / 2) + bytes.toString("hex") + word(crc32(bytes));
  };
  const pixels = chunk("IDAT", deflateSync(Buffer.alloc(width + 1)).toString("hex"));
  return base64(
    `89504e470d0a1a0a${chunk("IHDR", `${word(width)}000000010800000000`)}${pixels}${chunk("IEND", "")}`,
    "hex",
  );
}
const JPEG = "ffd8ffc0000b080001000101011100";
const pdf = (inside = "") => base64(`%PDF-1.4 /Type /Page ${inside} %%EOF`);
const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const text = (text) => ({ type: "text", text });
const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });
const system = { role: "system", content: "Be brief." };
const hi = user("Hi");

const BAD_SCHEMAS = [
  ["must be object", { type: "string" }],
  ["at the top", object({}, { anyOf: [{}] })],
  ["the key $filter", object({ $filter: {} })],
  ["leads nowhere", object({ a: { $ref: "#/$defs/A" } })],
  ["required: must be", object({ a: { required: true } })],
  ["exclusiveMinimum: must be", object({ a: { exclusiveMinimum: true } })],
  ["items: must be", object({ a: { type: "array", items: [{}] } })],
  ["type: must be", object({ a: { type: "int" } })],
  ["anyOf: must be", object({ a: { anyOf: [] } })],
  ["properties: must be", object({ a: "string" })],
  ["enum: must be", object({ a: { enum: "x" } })],
  ["multipleOf: must be", object({ a: { multipleOf: 0 } })],
  ["minLength: must be", object({ a: { minLength: -1 } })],
  ["uniqueItems: must be", object({ a: { uniqueItems: 1 } })],
  ["description: must be", object({ a: { description: null } })],
  ["not a regular expression", object({ a: { pattern: "^($" } })],
];
const GOOD_SCHEMA = object(
  { required: { $ref: "#/$defs/a~1b%20c" }, type: object({ "page[size]": { nullable: true, default: { type: 1 } } }) },
  { $defs: { "a/b c": { type: ["string", "null"], pattern: "^a$" } } },
);
const BAD_IMAGES = [
  ["not a supported image", "image/svg+xml", base64("<svg/>")],
  ["not base64", "image/png", "no!!"],
  ["is empty", "image/png", ""],
  ["are not image/png", "image/png", base64("Not Found")],
  ["cut short", "image/png", png(1).slice(0, 60)],
  ["cut short", "image/jpeg", base64(JPEG, "hex")],
  ["cut short", "image/gif", base64("GIF89a\x01\0\x01\0")],
  ["cut short", "image/webp", base64("RIFF\xff\0\0\0WEBPVP8L")],
];

describe("Anthropic", () => {
  const headers = { "anthropic-beta": "other,thinking-binding-controls-2026-08-01" };
  const refusal = (body) => anthropicRefusal(body, headers);
  const tool = (name = "add", input_schema: object = object({})) => ({ name, input_schema });
  const ask = (messages = [hi], rest = {}) => ({
    model: "claude-opus-5-5",
    max_tokens: 4096,
    tools: [tool()],
    messages,
    ...rest,
  });
  const set = (rest) => ask([hi], rest);
  const use = (rest = {}) => ({ type: "tool_use", id: "a", name: "add", input: {}, ...rest });
  const result = (rest = {}) => ({ type: "tool_result", tool_use_id: "a", content: "3", ...rest });
  const round = (call = {}, answer = {}) => [hi, assistant([use(call)]), user([result(answer)])];
  const file = (type, media_type, data) => ({ type, source: { type: "base64", media_type, data } });
  const image = (data = png(1), type = "image/png") => file("image", type, data);
  const document = (data, type = "application/pdf") => file("document", type, data);
  const show = (...blocks) => ask([user(blocks)]);
  const old = { model: "claude-sonnet-4-5-20250929" };

  takes(refusal, [
    ["a tool round", ask(round())],
    ["an empty result", ask(round({}, { content: "" }))],
    ["an unusual schema", set({ tools: [tool("add", GOOD_SCHEMA)] })],
    ["files", show(image(), image(base64(`${JPEG}ffd9`, "hex"), "image/jpeg"), document(pdf()))],
    ["a prefill on an older model", ask([hi, assistant("So")], old)],
    ["a system message after the user's", ask([hi, system])],
  ]);
  refuses(refusal, [
    ...BAD_SCHEMAS.map(([why, schema]) => [why, set({ tools: [tool("add", schema as object)] })]),
    ...BAD_IMAGES.map(([why, type, data]) => [why, ask(round({}, { content: [image(data, type)] }))]),
    ["over 32 MB", show(text("a".repeat(33 << 20)))],
    ["lone surrogate", ask(round({}, { content: "hi 😀".slice(0, 4) }))],
    ["there are none", ask([])],
    ["max_tokens", set({ max_tokens: undefined })],
    ["1 to 64000", set({ ...old, max_tokens: 64_001 })],
    ["no sampling", set({ temperature: 0 })],
    ["cannot be forced", set({ tool_choice: { type: "any" } })],
    ["not a listed tool", set({ ...old, tool_choice: { type: "tool", name: "gone" } })],
    ["listed twice", set({ tools: [tool(), tool()] })],
    ["custom.name", set({ tools: [tool("a.b")] })],
    ["is unknown", ask([{ role: "tool", content: "3" }])],
    ["no system message", ask([hi, system], old)],
    ["goes between", ask([hi, system, hi])],
    ["at the end", ask([hi, assistant("So")])],
    ["ends in whitespace", ask([hi, assistant("So ")], old)],
    ["has no content", ask([hi, assistant([]), hi])],
    ["is blank", ask([user(" \n")])],
    ["is blank", ask(round({}, { content: [text("")] }))],
    ["four at most", show(...many(5, () => ({ ...text("a"), cache_control: { type: "ephemeral" } })))],
    ["only the assistant", show(use())],
    ["only the user", ask([hi, assistant([result()]), hi])],
    ["id: must be", ask(round({ id: "functions.add:0" }))],
    ["used twice", ask([...round(), ...round().slice(1)])],
    ["name: is blank", ask(round({ name: "" }))],
    ["must be an object", ask(round({ input: "{" }))],
    ["lists no tools", ask(round(), { tools: undefined })],
    ["needs content", ask(round({}, { is_error: true, content: "" }))],
    ["only text", ask(round({}, { is_error: true, content: [image()] }))],
    ["awaits a result", ask([...round(), user([result()])])],
    ["must come first", ask([hi, assistant([use()]), user([text("Here"), result()])])],
    ["no result follows", ask([hi, assistant([use(), use({ id: "b" })]), user([result()])])],
    ["are not image/jpeg", show(image(png(1), "image/jpeg"))],
    ["bytes", show(image("A".repeat(6 << 20)))],
    ["over 8000 pixels", show(image(png(8001)))],
    ["over 2000 pixels", show(...many(21, () => image(png(2001))))],
    ["over 100 images", show(...many(101, () => image()))],
    ["not supported", show(document(pdf(), "application/zip"))],
    ["not a PDF", show(document(base64("Not Found")))],
    ["cut short", show(document(base64("%PDF-1.4")))],
    ["encrypted", show(document(pdf("/Encrypt 5 0 R")))],
    ["over 100 pages", show(document(pdf("/Type /Page ".repeat(100))))],
    ["is empty", show({ type: "document", source: { type: "text", data: "" } })],
  ]);

  describe("thinking", () => {
    const think = (body, before: object[] = []) => ({
      type: "thinking",
      thinking: "Hm.",
      signature: signThinking(body, before, "Hm."),
    });
    function step(body, id) {
      const answer = assistant([think(body), use({ id })]);
      return { ...body, messages: [...body.messages, answer, user([result({ tool_use_id: id })])] };
    }
    const start = set({ system: "Be brief.", tools: [tool(), tool("sub")] });
    const talk = ["a", "b", "c"].reduce(step, start);
    const edit = (change, body = talk) => {
      const copy = structuredClone(body);
      change(copy.messages);
      return copy;
    };
    const without = (indexes, body = talk) =>
      edit((messages) => indexes.forEach((m) => messages[m].content.shift()), body);
    const rewritten = (body) => edit((messages) => (messages[2].content[0].content = "4"), body);
    const binding = (rest = {}) => ({
      type: "adaptive",
      block_binding: { prefix_mismatch_behavior: "drop_block" },
      ...rest,
    });
    const recovered = step({ ...rewritten(talk), thinking: binding() }, "d");
    const opening = think(start);
    const second = think(start, [opening]);
    const answered = (...blocks) => ({ ...start, messages: [hi, assistant(blocks), hi] });
    const budget = { ...old, thinking: { type: "enabled", budget_tokens: 1024 } };

    takes(refusal, [
      ["a history that only grew", talk],
      ["other settings, and tools in another order", { ...talk, max_tokens: 9, tools: talk.tools.toReversed() }],
      ["a cache mark", { ...talk, system: [{ ...text("Be brief.\n"), cache_control: { type: "ephemeral" } }] }],
      ["a deferred tool", { ...talk, tools: [...talk.tools, { ...tool("late"), defer_loading: true }] }],
      ["two blocks in one answer", answered(opening, second, text("So"))],
      ["the oldest left out", without([1])],
      ["the newest left out", without([5])],
      ["a change with the later thinking left out", without([3, 5], rewritten(talk))],
      ["a new system prompt with all left out", { ...without([1, 3, 5]), system: "New" }],
      ["a change under drop_block", recovered],
      ["what was thought after a drop", { ...without([3, 5], recovered), thinking: undefined }],
      ["a change on a model that does not bind", { ...rewritten(talk), model: "claude-opus-5" }],
    ]);
    refuses(refusal, [
      ["messages.3.content.0: this thinking was signed for another prefix", rewritten(talk)],
      ["change in system", { ...talk, system: "New" }],
      ["change in tools", { ...talk, tools: [tool()] }],
      ["change in messages", edit((messages) => messages.splice(1, 2))],
      ["change in messages", answered(text("Edited"), think(start, [text("So")]), text("So"))],
      ["change in messages", { ...recovered, thinking: undefined }],
      ["preceding thinking block", without([3])],
      ["preceding thinking block", edit((messages) => (messages[5] = talk.messages[5]), step(without([5]), "d"))],
      [
        "not one that was issued",
        { ...answered({ ...opening, signature: "made-up" }, text("So")), thinking: binding() },
      ],
      ["thinking: is required", answered({ ...opening, thinking: undefined }, text("So"))],
      ["was altered", answered({ ...opening, thinking: "Edited" }, text("So"))],
      ["was altered", answered(second, text("So"))],
      ["ends in a thinking block", answered(opening)],
      ["its opening thinking", ask(round(), budget)],
      ["type: is required", set({ thinking: binding({ type: undefined }) })],
      ["with thinking off", set({ thinking: binding({ type: "between_tools" }) })],
      ["error or drop_block", set({ thinking: binding({ block_binding: { prefix_mismatch_behavior: "drop" } }) })],
      ["takes no budget", set({ thinking: budget.thinking })],
      ["no adaptive", set({ ...old, thinking: { type: "adaptive" } })],
      ["always thinks", set({ thinking: { type: "disabled" } })],
      ["below max_tokens", set({ ...budget, max_tokens: 1024 })],
    ]);
    test("drop_block needs its beta header", () => {
      expect(anthropicRefusal(recovered, {})).toContain("needs the beta");
      expect(anthropicRefusal(recovered, new Headers(headers))).toBeUndefined();
    });
  });
});

const tool = (rest = {}) => ({
  type: "function",
  function: { name: "add", description: "Adds.", parameters: object({}), ...rest },
});
const ask = (messages: object[] = [hi], rest = {}) => ({ model: "any", tools: [tool()], messages, ...rest });
const set = (rest) => ask([hi], rest);
const list = (rest) => set({ tools: [tool(rest)] });
const call = (id = "a", rest = {}) => ({
  ...assistant(""),
  tool_calls: [{ id, function: { name: "add", arguments: "{}", ...rest } }],
});
const result = (tool_call_id = "a", content: unknown = "3") => ({ role: "tool", tool_call_id, content });
const round = (id = "a", rest = {}) => [hi, call(id, rest), result(id)];
const link = (url) => ({ type: "image_url", image_url: { url } });
const image = (data = png(1), type = "image/png") => link(`data:${type};base64,${data}`);
const BAD_CHATS = [
  ...BAD_IMAGES.map(([why, type, data]) => [why, ask([user([image(data, type)])])]),
  ["there are none", ask([])],
  ["above zero", set({ max_tokens: 0 })],
  ["content: is missing", ask([user(null)])],
  ["lone surrogate", ask([user("\ud83d")])],
  ["not a JSON object", ask(round("a", { arguments: '"{"' }))],
  ["must come first", ask([hi, call(), hi])],
  ["awaits a result", ask([hi, result()])],
  ["no result follows", ask([hi, call()])],
];

describe("OpenAI and compatible servers", () => {
  const closed = (properties) => object(properties, { additionalProperties: false, required: Object.keys(properties) });
  const nested = (depth) => closed(depth > 1 ? { a: nested(depth - 1) } : {});
  const strict = (parameters) => list({ strict: true, parameters });

  takes(openAiRefusal, [
    ["a tool round", ask([system, ...round(), assistant("Three."), user([text("And?"), image()])])],
    ["null beside a call, and an empty result", ask([hi, { ...call(), content: null }, result("a", "")])],
    ["an unusual schema", list({ parameters: GOOD_SCHEMA })],
    ["a strict schema ten deep", strict(nested(10))],
  ]);
  takes(openAiOwnRefusal, [["what only others refuse, as OpenAI alone", ask([...round(), hi])]]);
  refuses(openAiRefusal, [
    ...BAD_CHATS,
    ...BAD_SCHEMAS.map(([why, parameters]) => [why, list({ parameters })]),
    ["max_completion_tokens", set({ model: "gpt-5", max_tokens: 9 })],
    ["tools: must be left out", set({ tools: [] })],
    ["needs tools", set({ tools: undefined, tool_choice: "auto" })],
    ["not a listed tool", set({ tool_choice: { function: { name: "gone" } } })],
    ["over 128", set({ tools: many(129, (n) => tool({ name: `t${n}` })) })],
    ["1 to 64", list({ name: "a".repeat(65) })],
    ["has no properties", list({ parameters: { type: "object" } })],
    ["no items", list({ parameters: object({ a: { type: "array", prefixItems: [{}] } }) })],
    ["Unicode property", list({ parameters: object({ a: { pattern: "^\\p{L}$" } }) })],
    ["over 10 deep", strict(nested(11))],
    ["over 5000", strict(closed(Object.fromEntries(many(5001, (n) => [n, {}]))))],
    ["must be closed", strict(object({}))],
    ["requires every key", strict({ ...closed({ a: {} }), required: [] })],
    ["is unknown", ask([{ role: "bot", content: "Hi" }])],
    ["tool_calls: must be left out", ask([hi, { ...assistant("So"), tool_calls: [] }, hi])],
    ["1 to 40", ask(round("a".repeat(41)))],
    ["function.name: must be of", ask(round("a", { name: "a.b" }))],
    ["must be a string", ask(round("a", { arguments: {} }))],
    ["more than text", ask([hi, call(), result("a", [image()])])],
    ["not a PDF", ask([user([{ type: "file", file: { file_data: "data:application/pdf;base64,AAAA" } }])])],
    ["listed twice (DeepSeek)", set({ tools: [tool(), tool()] })],
    ["start with a letter", list({ name: "2fa" })],
    ["anchored", list({ parameters: object({ a: { pattern: "\\S" } }) })],
    ["only the first message", ask([hi, system])],
    ["straight after a result", ask([...round(), hi])],
    ["take turns", ask([hi, hi])],
    ["take turns", ask([system, assistant("So"), hi])],
    ["speaks last", ask([hi, assistant("So")])],
    ["is blank", ask([hi, assistant(""), hi])],
    ["holds a $ref", ask([hi, call(), result("a", '{"a":{"$ref":"#/$defs/A"}}')])],
    ["lists no tools", ask(round(), { tools: undefined })],
    ["used twice", ask([...round(), call(), result()])],
    ["must be made of", ask(round("add:0"))],
    ["9 letters or digits", ask(round("call_0"), { model: "mistral-large" })],
  ]);
});

describe("Workers AI", () => {
  takes(workersAiRefusal, [
    ["a tool round and an image", ask([system, ...round(), user([image()])], { max_tokens: 4096 })],
  ]);
  refuses(workersAiRefusal, [
    ...BAD_CHATS,
    ["/temperature", set({ temperature: 6 })],
    ["has no name", list({ name: undefined })],
    ["has no description", list({ description: undefined })],
    ["a type and properties", list({ parameters: { type: "object" } })],
    ["must be a list", list({ parameters: object({}, { required: true }) })],
    ["role: is missing", ask([{ content: "Hi" }])],
    ["a data URL", ask([user([link("https://example.com/a.png")])])],
  ]);
  refuses(
    (body) => workersAiRefusal(body, { window: 24_000, vision: false }),
    [
      ["only a string", ask([user([image()])])],
      ["passes the window", set({ max_tokens: 24_000 })],
    ],
  );
});
