// What Workers AI refuses in the inputs of `run`. Each model has its own schema: "the schema" is what
// Cloudflare publishes for Llama 3.3 70B and Llama 4 Scout. It also asks every parameter for a type and a
// description, which is left out here because no report of that being enforced was found.
import { fromDataUrl, imageRefusals } from "./media.ts";
import { argumentRefusals, pairingRefusals } from "./openai-rules.ts";
import { blocksOf, first, isCount, isObject, loneSurrogates } from "./values.ts";

/** Why Workers AI would refuse these inputs. They do not name the model, so a second argument describes it. */
export function workersAiRefusal(body, { window = 256_000, vision = true } = {}): string | undefined {
  return first(refusals(body, window, vision));
}

// The schema.
const RANGES = { temperature: [0, 5], top_p: [0, 2], top_k: [1, 50], seed: [1, 9_999_999_999] };
const DEFAULT_MAX_TOKENS = 256;

function* refusals(body, window, vision) {
  if (!Array.isArray(body.messages) || body.messages.length === 0) return yield "/messages: there are none";
  if (body.max_tokens !== undefined && !isCount(body.max_tokens))
    yield "/max_tokens: must be a whole number above zero";
  for (const [key, [low, high]] of Object.entries(RANGES)) {
    if (body[key] < low || body[key] > high) yield `/${key}: must be from ${low} to ${high}`;
  }
  for (const [t, tool] of (body.tools ?? []).entries()) yield* toolRefusals(tool.function ?? tool, `/tools/${t}`);
  for (const [m, message] of body.messages.entries()) yield* messageRefusals(message, `/messages/${m}`, vision);
  // No report names Workers AI for these three. Its models run behind chat templates, which need them.
  yield* loneSurrogates(body);
  yield* argumentRefusals(body.messages);
  yield* pairingRefusals(body.messages);
  // Reported in anomalyco/models.dev#4422: the answer's whole allowance counts, used or not.
  if (estimate(body) + (body.max_tokens ?? DEFAULT_MAX_TOKENS) > window) {
    yield `/max_tokens: with the input, it passes the window of ${window} tokens`;
  }
}

/** Four characters to a token, images aside. */
const estimate = ({ messages, tools }) =>
  JSON.stringify([messages, tools], (key, value) => (key === "image_url" ? undefined : value)).length / 4;

// The schema.
function* toolRefusals({ name, description, parameters }, path) {
  if (typeof name !== "string") yield `${path}: has no name`;
  if (typeof description !== "string") yield `${path}: has no description`;
  if (typeof parameters?.type !== "string" || !isObject(parameters.properties)) {
    return yield `${path}: the parameters need a type and properties`;
  }
  if (!Array.isArray(parameters.required ?? [])) yield `${path}: required must be a list`;
}

function* messageRefusals({ role, content }, path, vision) {
  // The schema. Reported in anomalyco/opencode#30381 for missing content, and for a list.
  if (typeof role !== "string") yield `${path}/role: is missing`;
  if (typeof content !== "string" && !Array.isArray(content)) yield `${path}/content: is missing`;
  if (Array.isArray(content) && !vision) yield `${path}/content: this model takes only a string`;
  for (const [p, part] of blocksOf(content).entries()) {
    if (part.type !== "image_url") continue;
    const image = fromDataUrl(part.image_url?.url);
    // The schema takes only data URLs. It gives no size, but the bytes have to be decoded.
    if (image) yield* imageRefusals(`${path}/content/${p}`, image, { maxLength: Infinity });
    else yield `${path}/content/${p}: an image must be a data URL`;
  }
}
