// Nothing that happens in a conversation leads to a request that its provider refuses.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { listable } from "../src/chat/toolbox/schemas.ts";
import { Api, eventually } from "./support/api.ts";
import { filePart, png } from "./support/images.ts";
import { PROVIDERS, withModel } from "./support/model.ts";
import { anthropicRefusal } from "./support/providers/anthropic-rules.ts";
import { openAiRefusal } from "./support/providers/openai-rules.ts";
import { workersAiRefusal } from "./support/providers/workers-ai-rules.ts";
import { sized } from "./support/sized.ts";

const SEED = Number(process.env.SEED ?? 16);

const text = fc.constantFrom("Hello", "", " \n", "hi \ud83d", "\ude00", "\0", "ends in a space ", '{"$ref":"#/a"}');
const key = fc.constantFrom("a", "b", "$filter", "page[size]", "", "é", "__proto__", "k".repeat(70), "\ud83d", "$ref");
const junk = fc.oneof(text, fc.constantFrom(null, true, false, 0, -1, 1.5, [], {}, [[]]));

const { schema } = fc.letrec((tie) => {
  const some = (arbitrary) => fc.oneof({ arbitrary, weight: 4 }, { arbitrary: junk, weight: 1 });
  const child = fc.oneof({ maxDepth: 3 }, junk, tie("schema"), tie("schema"));
  const children = fc.array(child, { maxLength: 2 });
  const named = fc.dictionary(key, child, { maxKeys: 3 });
  const type = fc.constantFrom("object", "array", "string", "null", "file", "String");
  const keywords = {
    type: fc.oneof(type, fc.array(type, { maxLength: 3 })),
    properties: named,
    $defs: named,
    definitions: named,
    patternProperties: named,
    required: fc.array(key, { maxLength: 3 }),
    items: fc.oneof(child, children),
    prefixItems: children,
    anyOf: children,
    oneOf: children,
    allOf: children,
    not: child,
    additionalProperties: child,
    $ref: fc.constantFrom("#", "#/$defs/a", "#/definitions/b", "#/properties/a", "#/%", "#a", "https://example.com/s"),
    pattern: fc.constantFrom("^a$", "a", "^\\p{L}$", "^(?<=a)$", "^($"),
    ...Object.fromEntries(
      ["enum", "description", "minLength", "exclusiveMinimum", "multipleOf", "nullable"].map((name) => [name, junk]),
    ),
  };
  const entry = fc.oneof(...Object.entries(keywords).map(([name, value]) => fc.tuple(fc.constant(name), some(value))));
  return {
    schema: fc.array(entry, { maxLength: 6 }).map((entries) => JSON.parse(JSON.stringify(Object.fromEntries(entries)))),
  };
});

test("any schema is listed in a form that every provider takes, and listing it again changes nothing", async () => {
  await fc.assert(
    fc.property(schema, (inputSchema: any) => {
      const listed = listable({ name: "t", description: "A tool.", inputSchema });
      // A request's text is made well-formed as a whole.
      const parameters = JSON.parse(JSON.stringify(listed.inputSchema).replace(/\\+ud[89a-f]\w\w/g, "?"));
      const { name, description } = listed;
      const body = { model: "m", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] };
      const tools = [{ type: "function", function: { name, description, parameters } }];
      expect(
        anthropicRefusal({ ...body, tools: [{ name, description, input_schema: parameters }] }, {}),
      ).toBeUndefined();
      expect(openAiRefusal({ ...body, tools })).toBeUndefined();
      expect(workersAiRefusal({ ...body, tools })).toBeUndefined();
      expect(listable(listed)).toEqual(listed);
      if (
        Array.isArray(inputSchema.required) &&
        inputSchema.required.includes("a") &&
        inputSchema.properties?.a !== false
      )
        expect(listed.inputSchema.required).toContain("a");
    }),
    { seed: SEED, numRuns: sized(30_000, 1500), examples: [[{ properties: { $ref: { items: [{ $ref: "#" }] } } }]] },
  );
});

test("a union's members are merged through their $refs, and keep what they all require", () => {
  const member = (name) => ({ properties: { kind: { const: name }, [name]: {} }, required: ["kind", name] });
  const inputSchema = {
    allOf: [{ required: ["id"] }],
    anyOf: [{ $ref: "#/definitions/a" }, member("b")],
    definitions: { a: member("a") },
  };
  expect(listable({ name: "t", description: "", inputSchema }).inputSchema).toEqual({
    type: "object",
    properties: { kind: { anyOf: [{ const: "a" }, { const: "b" }] }, a: {}, b: {}, id: {} },
    required: ["id", "kind"],
  });
});

const bytes = fc.constantFrom(
  png(2, 2),
  png(2001, 1),
  png(2, 2).subarray(0, 40),
  Buffer.from("Not Found"),
  Buffer.alloc(0),
);
const mediaType = fc.constantFrom("image/png", "image/jpeg", "image/svg+xml", "application/pdf", "text/plain");
const item = fc.oneof(
  fc.record({ type: fc.constant("text"), text }),
  fc.record({ type: fc.constant("image"), data: bytes.map((each) => each.toString("base64")), mimeType: mediaType }),
);
const value = fc.oneof(
  junk,
  fc.dictionary(key, text),
  fc.record({ content: fc.array(item, { minLength: 1, maxLength: 3 }) }),
);
const parts = fc.array(
  fc.oneof(
    fc.record({ type: fc.constant("text"), text }),
    fc.tuple(bytes, mediaType).map(([data, type]) => filePart(data, type)),
  ),
  { minLength: 1, maxLength: 2 },
);
const call = fc.tuple(
  fc.constantFrom("x_echo", "x_echo", "x_gated", "x_gated", "x_fail", "x_odd", "mine", "no.such tool", "9"),
  fc.oneof(
    { arbitrary: fc.record({ value }), weight: 5 },
    { arbitrary: fc.constantFrom("[1]", "null", '{"a', ""), weight: 1 },
  ),
  fc.constantFrom(undefined, undefined, "call_0", "functions.x:0", "i".repeat(80)),
);
const rarely = (...values) => fc.constantFrom(...Array(4 * values.length).fill(undefined), ...values);
const reply = fc.record({
  text,
  thinking: fc.constantFrom("Hm.", "Hm.", ""),
  calls: fc.oneof(fc.constant([]), fc.array(call, { minLength: 1, maxLength: 3 })),
  finish: rarely("length", "refusal"),
  then: rarely("drop", "error"),
});
const action = fc.record({
  kind: fc.constantFrom(
    ...["say", "approve", "approve", "approve", "reject", "result", "result", "cancel", "regenerate"],
    ...["append", "fork", "compact", "refresh", "delete"],
  ),
  parts,
  value,
  pick: fc.nat(),
  tool: fc.option(schema, { nil: undefined }),
});

const SOURCE = `export const echo = (value?: unknown) => value;
  /** @approval */ export const gated = (value?: unknown) => value;
  export function fail(value?: unknown): never { throw new Error(typeof value === "string" ? value : ""); }
  export const odd = (input: { $filter?: string; at?: [number, number]; value?: unknown }) => input;`;

/** Sends a message, and then does one thing to the conversation. The server may refuse it, but never fail. */
async function act(api, { kind, parts, value, pick, tool }, holdNext) {
  const one = async (path, field) => {
    const all = (await api.get(path)).body[field] ?? [];
    return all[pick % all.length] ?? {};
  };
  const requests = {
    say: () => api.post("/chat", { message: parts, clientTools: tool && [{ name: "mine", parameters: tool }] }),
    approve: async () => api.post(`/approvals/${(await one("/approvals", "approvals")).id}/approve`),
    reject: async () => api.post(`/approvals/${(await one("/approvals", "approvals")).id}/reject`),
    async result() {
      const { toolCallId = "" } = await one("/chat", "toolCalls");
      return api.post("/chat/tool-result", { toolCallId, ...(pick % 3 ? { output: value } : { error: "" }) });
    },
    async cancel() {
      const held = holdNext();
      const turn = api.post("/chat", { message: parts });
      await Promise.race([held, turn]);
      await api.post("/chat/cancel");
      return turn;
    },
    regenerate: () => api.post("/chat/regenerate"),
    append: () => api.post("/messages", { role: ["user", "assistant", "system"][pick % 3], content: parts }),
    fork: async () => api.post("/fork", { fromMessageId: (await one("/tree", "tree")).id }),
    compact: async () => api.post("/compact", { upToMessageId: (await one("/messages", "messages")).id }),
    refresh: () => api.put("/context/a", { content: `${pick}\ud83d` }).then(() => api.post("/context/refresh")),
    delete: () => (pick % 3 ? api.get("/chat") : api.delete("/extensions/x")),
  };
  for (const each of ["say", kind]) {
    const answer = await requests[each]();
    expect(answer.status, `${each}: ${answer.text}`).not.toBe(500);
    expect(answer.body?.error?.message ?? "").not.toContain("Whittle failed unexpectedly");
  }
}

test.each(PROVIDERS)(
  "with %s, no tool, result, pause, cancel or crash leads to a refused request",
  async (provider) => {
    // Several conversations run at once, so that one crash meets each at another point. Each has its name in its prompt.
    const scripts = new Map();
    const otherwise = (body) => {
      const script = scripts.get(/<<(.*?)>>/.exec(JSON.stringify(body.system ?? body.messages[0]))?.[1]);
      if (!body.stream || !script) return "A summary.";
      const step = script.replies.shift() ?? { text: "ok" };
      const { onHold } = script;
      script.onHold = undefined;
      onHold?.();
      return onHold ? { ...step, hold: new Promise(() => {}) } : step;
    };
    const { api: first, server, model } = await withModel(provider, {}, { otherwise });
    const life = fc.record({
      replies: fc.array(reply, { minLength: 25, maxLength: 25 }),
      actions: fc.array(action, { minLength: 8, maxLength: 8 }),
    });
    const lives = await fc.sample(life, { seed: SEED + PROVIDERS.indexOf(provider), numRuns: sized(80, 3) });
    for (let from = 0; from < lives.length; from += 4) {
      const apis = lives.slice(from, from + 4).map(() => new Api(first.url));
      for (const [n, api] of apis.entries()) {
        scripts.set(api.session, { replies: lives[from + n].replies });
        await api.deploy("x", SOURCE);
        await api.put("/context/name", { content: `<<${api.session}>>` });
      }
      let crash;
      const live = async (api, n) => {
        const holdNext = () => new Promise((onHold) => (scripts.get(api.session).onHold = onHold));
        for (const [index, each] of lives[from + n].actions.entries()) {
          if (n === 0 && index === 4) crash = server.killSessions();
          // Only a request that the crash cut off may fail.
          await act(api, each, holdNext).catch((error) =>
            crash && error instanceof TypeError ? crash : Promise.reject(error),
          );
          scripts.get(api.session).onHold = undefined;
        }
        scripts.get(api.session).replies = [];
        await eventually(async () => (await api.post("/chat", { message: "Still there?" })).body.text).toBe("ok");
      };
      await Promise.all(apis.map(live));
      await crash;
      for (const api of apis) await api.delete("");
      expect(model.refusals, `in lives ${from} to ${from + 3}`).toEqual([]);
    }
    expect(model.requests.length).toBeGreaterThan(10 * lives.length);
    if (provider === "anthropic") expect(model.requests.some(({ body }) => body.includes('"signature"'))).toBe(true);
  },
  sized(1_200_000, 60_000),
);
