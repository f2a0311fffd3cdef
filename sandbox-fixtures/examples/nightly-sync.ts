// Copies a CRM's changed contacts into the workspace. CRM is an oauth2 secret, and a fiber runs `sync` each night:
// docs/oauth.md and docs/fibers.md have the commands.
import type { Context } from "whittle";

export const capabilities = { net: ["crm.example.com"], secrets: ["CRM"], kv: true, state: { write: ["/crm"] } };

const API = "https://crm.example.com";

interface Page {
  contacts: { id: string; name: string; updatedAt: string }[];
  next: string | null;
}

/**
 * Fetch the contacts that have changed since the last sync, and write each to /crm.
 * @durable
 */
export async function sync(ctx: Context): Promise<{ written: number }> {
  const since = (await ctx.kv.get<string>("since")) ?? "";
  let latest = since;
  let written = 0;
  let cursor: string | null = "";
  while (cursor !== null) {
    const response = await fetch(`${API}/contacts?${new URLSearchParams({ since, cursor })}`, {
      headers: { authorization: `Bearer ${ctx.secrets.CRM}` },
    });
    if (!response.ok) throw new Error(`The CRM answered ${response.status}`);
    const page: Page = await response.json();
    for (const contact of page.contacts) {
      await ctx.state.writeJson({ path: `/crm/${encodeURIComponent(contact.id)}.json`, value: contact });
      if (contact.updatedAt > latest) latest = contact.updatedAt;
      written++;
    }
    cursor = page.next;
  }
  // Only now, so that a sync that fails halfway is made again in full.
  await ctx.kv.put("since", latest);
  return { written };
}

const contact = { id: "c1", name: "A customer", updatedAt: "2026-01-31T09:00:00Z" };
export const examples = [
  {
    tool: "sync",
    requests: [{ url: `${API}/contacts?*`, json: { contacts: [contact], next: null } }],
    output: { written: 1 },
  },
  { tool: "sync", requests: [{ url: `${API}/contacts?since=2026*`, status: 503 }], throws: "answered 503" },
];
