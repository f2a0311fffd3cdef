/**
 * Characters that a reader would not see, or that move what they do see: controls, direction marks, zero-width and blank
 * ones, and odd spaces. Line feeds, tabs and the joints of an emoji are not among them.
 */
export const HIDDEN =
  /(?![\n\t ]|(?<=\p{Extended_Pictographic})\uFE0F|(?<=\p{Extended_Pictographic}\uFE0F?)\u200D(?=\p{Extended_Pictographic}))[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

export const codeOf = (character: string): string =>
  `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;

export const plain = (text: string): string => text.replace(HIDDEN, (character) => `<${codeOf(character)}>`);

/** For a table's cell or a one-line field, where a line break could pass for another row. */
export const oneLine = (text: string): string => plain(text).replaceAll("\n", "\\n").replaceAll("\t", " ");

/** The same JSON, with every hidden character as an escape. */
export function jsonText(value: unknown, indent?: number): string {
  const escape = (character: string): string =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return (JSON.stringify(value, null, indent) ?? "null").replace(HIDDEN, escape);
}
