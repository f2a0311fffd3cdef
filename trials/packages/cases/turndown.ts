import TurndownService from "turndown";

export async function run() {
  const service = new TurndownService({ headingStyle: "atx" });
  const html = '<h1>Notes</h1><p>Some <b>bold</b> and a <a href="/docs">link</a>.</p><ol><li>one<li>two</ol>';
  return { markdown: service.turndown(html) };
}
