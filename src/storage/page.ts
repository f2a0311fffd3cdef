import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";

export interface PageRequest {
  limit?: number;
  after?: string;
}

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageSize({ limit }: PageRequest, usual: number = LIMITS.pageItems): number {
  return Math.min(limit ?? usual, LIMITS.pageItems);
}

/** For lists whose cursor is a number. */
export function numericCursor({ after }: PageRequest): number | undefined {
  if (after === undefined) return undefined;
  if (/^\d{1,15}$/.test(after)) return Number(after);
  throw new WhittleError("invalid_input", "after: send the `next` of the page before, unchanged.");
}

/** Makes items of `keys` until the page is full, by count or by bytes. Pass one key more than `size`, if there is one. */
export function fillPage<Key extends string | number, Item>(
  keys: readonly Key[],
  size: number,
  itemOf: (key: Key) => Item,
): Page<Item> {
  const items: Item[] = [];
  let bytes = 0;
  for (const key of keys) {
    if (items.length === size || bytes > LIMITS.pageBytes) return { items, next: String(keys[items.length - 1]) };
    const item = itemOf(key);
    bytes += JSON.stringify(item).length;
    items.push(item);
  }
  return { items, next: null };
}

/** For a short list that is in memory, sorted by name. */
export function pageByName<Item extends { name: string }>(all: readonly Item[], request: PageRequest): Page<Item> {
  const later = new Map(all.filter(({ name }) => name > (request.after ?? "")).map((item) => [item.name, item]));
  return fillPage([...later.keys()], pageSize(request), (name) => later.get(name)!);
}
