// The library's entries, as the CLI and the console show them.
import type { Item } from "./index.ts";

export function publisherOf({ publisher: { subject, session, instance } }: Item<"library.list">): string {
  return `${subject} in ${session}${instance ? ` at ${instance}` : ""}`;
}
