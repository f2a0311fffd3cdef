// A set of rules is a generator of refusals, each "path: why". A provider names only the first.

export const first = (refusals: Iterable<string>): string | undefined => refusals[Symbol.iterator]().next().value;

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export const isBlank = (text) => typeof text !== "string" || text.trim() === "";

export const isCount = (value) => Number.isInteger(value) && value >= 1;

export const matches = (pattern, value) => typeof value === "string" && pattern.test(value);

/** A message's content as a list. Every provider takes a string as short for one text block. */
export function blocksOf(content) {
  if (typeof content !== "string") return Array.isArray(content) ? content : [];
  return content === "" ? [] : [{ type: "text", text: content }];
}

/** Every value inside `value`, itself included, with its path. */
export function* valuesIn(value, path = "body") {
  yield [value, path];
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) yield* valuesIn(inner, `${path}.${key}`);
}

export function* loneSurrogates(body) {
  for (const [value, path] of valuesIn(body)) {
    const texts = isObject(value) ? Object.keys(value) : [value];
    if (texts.some((text) => typeof text === "string" && !text.isWellFormed())) yield `${path}: has a lone surrogate`;
  }
}

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
