/** For a message: the first `most` characters of a text, and "..." if there were more. */
export function clip(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}...` : text;
}
