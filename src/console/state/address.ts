// The part of the URL after the #: /sessions/<session>/<page>/<id>?<filters>. All that picks what a page shows is there.
import { Store, useStore } from "./store.ts";

export type Params = Record<string, string | number | string[] | undefined>;

export interface Address {
  session?: string;
  page?: string;
  id?: string;
  params: URLSearchParams;
}

function read(): Address {
  const [, path = "", query] = /^#\/sessions\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const params = new URLSearchParams(query);
  try {
    const [session, page, id] = path.split("/").map((part) => decodeURIComponent(part) || undefined);
    return { session, page, id, params };
  } catch {
    return { params };
  }
}

const address = new Store(read());
/** By a list's plain link, the one with which it was last seen. */
const lastSeen = new Map<string, string>();
const scrolls = new Map<string, number>();
let shownHash = location.hash;

function update(): void {
  shownHash = location.hash;
  lastSeen.set(shownHash.split("?")[0]!, shownHash);
  address.set(read());
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => scrolls.set(shownHash, scrollY), { passive: true });
addEventListener("hashchange", () => {
  const top = scrolls.get(location.hash) ?? 0;
  update();
  // By then the page has been drawn, from the cache if it was seen before.
  requestAnimationFrame(() => scrollTo(0, top));
});
update();

export const useAddress = (): Address => useStore(address);

export function linkTo(session: string, ...parts: (string | number)[]): string {
  return `#/sessions/${[session, ...parts].map(encodeURIComponent).join("/")}`;
}

/** An empty value takes its parameter out. */
export function withParams(link: string, params: Params): string {
  const [path, query] = link.split(/\?(.*)/);
  const all = new URLSearchParams(query);
  for (const [name, value] of Object.entries(params)) {
    all.delete(name);
    for (const each of [value ?? []].flat()) if (each !== "") all.append(name, String(each));
  }
  return all.size > 0 ? `${path}?${all}` : path!;
}

/** The present address, changed. `Shell` sees to it that it names its session and page. */
export const linkHere = (params: Params): string => withParams(location.hash, params);

/** The list with the filters and the page that it had when it was left. */
export const linkBack = (link: string): string => lastSeen.get(link) ?? link;

export function go(link: string): void {
  location.hash = link;
}

/** For the end of an action. It leaves alone someone who has gone elsewhere since they set that off. */
export function useGoOn(): (link: string) => void {
  useAddress();
  const from = location.hash;
  return (link) => void (location.hash === from && go(link));
}

/** A step in the history that does not scroll. */
export function pushAddress(link: string): void {
  history.pushState(null, "", link);
  update();
}

/** Changes the address without a step in the history, and without scrolling. */
export function replaceAddress(link: string): void {
  history.replaceState(null, "", link);
  update();
}

/** A list starts from its first page again when a filter changes. */
export const setFilters = (params: Params): void => replaceAddress(linkHere({ ...params, after: undefined }));

export function useParam(name: string): string | undefined {
  return useAddress().params.get(name) || undefined;
}
