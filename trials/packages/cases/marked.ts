import { marked } from "marked";

export async function run() {
  const markdown = "# Notes\n\nSome **bold** and a [link](/docs).\n\n- [x] done\n\n| a | b |\n| - | - |\n| 1 | 2 |\n";
  return { html: await marked.parse(markdown) };
}
