import { parseHTML } from "linkedom";

export function run() {
  const { document } = parseHTML("<html><body><a href='/a'>Köln</a></body></html>");
  return document.querySelector("a")?.textContent;
}
