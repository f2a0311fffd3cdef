/** The start of a text, and how much of it is left out. */
export function clip(text: string, length: number): string {
  return text.length > length
    ? `${text.slice(0, length).toWellFormed()}... (${text.length - length} more characters)`
    : text;
}
