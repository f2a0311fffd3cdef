const QUOTE = 34;
const BACKSLASH = 92;
const OPEN_BRACKET = 91;
const CLOSE_BRACKET = 93;
const OPEN_BRACE = 123;
const CLOSE_BRACE = 125;

/** Whether JSON text nests deeper than `limit`. It reads the text, so that nothing recursive ever meets the value. */
export function nestsDeeperThan(json: string, limit: number): boolean {
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) {
      for (index++; index < json.length && json.charCodeAt(index) !== QUOTE; index++) {
        if (json.charCodeAt(index) === BACKSLASH) index++;
      }
    } else if (code === OPEN_BRACKET || code === OPEN_BRACE) {
      if (++depth > limit) return true;
    } else if (code === CLOSE_BRACKET || code === CLOSE_BRACE) depth--;
  }
  return false;
}

/** A parsed value as JSON, or undefined if it nests deeper than `limit`. */
export function jsonWithin(value: unknown, limit: number): string | undefined {
  try {
    const json = JSON.stringify(value);
    return nestsDeeperThan(json, limit) ? undefined : json;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
