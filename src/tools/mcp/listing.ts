// Reads an outside server's list of tools to its end. An entry that cannot be used is skipped, and spares the rest.
import * as z from "zod";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";
import { jsonWithin } from "../../../runtime/json/depth.ts";
import { isObject } from "../../../runtime/json/schema.ts";
import type { SkippedTool } from "../../contract/operations/mcp-servers.ts";
import type { Scrubber } from "../../credentials/scrubber.ts";
import type { Connection } from "./connection.ts";
import { headerParametersOf } from "./headers.ts";
import type { McpLink } from "./link.ts";
import { Timeout } from "../../storage/deadline.ts";

/** A server may filter a page down to nothing. After this many in a row with nothing new, it is going round. */
const MAX_BARREN_PAGES = 10;

const anything = z.unknown().optional();
const fields = (...names: string[]): z.ZodType => z.object(Object.fromEntries(names.map((name) => [name, anything])));
const ifSo = (type: z.ZodType): z.ZodType => type.optional().catch(undefined);

/** A tool's digest is of exactly these fields. To add one would void every approval that is remembered for such a tool. */
const ListedTool = z.object({
  name: z.string(),
  title: anything,
  description: anything,
  inputSchema: anything,
  outputSchema: anything,
  icons: ifSo(z.array(fields("src", "mimeType", "sizes", "theme"))),
  annotations: ifSo(fields("title", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")),
  execution: ifSo(fields("taskSupport")),
  _meta: anything,
});
export type ListedTool = z.infer<typeof ListedTool>;

export interface Listing {
  tools: ListedTool[];
  skipped: SkippedTool[];
}

/** Of several entries with one name, the last counts. */
async function entriesOf(connection: Connection, timeoutMs: number): Promise<unknown[]> {
  using timeout = new Timeout(timeoutMs);
  const entries = new Map<string | undefined, unknown>();
  const cursors = new Set<unknown>();
  let cursor: unknown;
  let barren = 0;
  do {
    if (entries.size > LIMITS.mcpTools) throw new Error(`it lists more than ${LIMITS.mcpTools} tools`);
    cursors.add(cursor);
    const page = await connection.request("tools/list", cursor ? { cursor } : {}, { signal: timeout.signal });
    const tools = isObject(page) ? (page.tools ?? []) : undefined;
    if (!isObject(page) || !Array.isArray(tools)) throw new Error("its answer has no list of tools");
    const before = entries.size;
    for (const entry of tools as unknown[])
      entries.set(jsonWithin(isObject(entry) ? (entry.name ?? entry) : entry, LIMITS.jsonDepth), entry);
    barren = entries.size > before ? 0 : barren + 1;
    cursor = page.nextCursor;
  } while (cursor && !cursors.has(cursor) && barren < MAX_BARREN_PAGES);
  return [...entries.values()];
}

function usableOf(entries: unknown[], isModern: boolean, scrubber: Scrubber): Listing {
  const listing: Listing = { tools: [], skipped: [] };
  let size = 0;
  for (const entry of entries) {
    const tool = ListedTool.safeParse(entry).data;
    const skip = (reason: string): void => {
      if (listing.skipped.length < LIMITS.mcpTools)
        listing.skipped.push({ tool: tool && scrubber.text(tool.name).slice(0, 200), reason });
    };
    // The 2026 revision has no `execution`.
    const json = tool && jsonWithin(isModern ? { ...tool, execution: undefined } : tool, LIMITS.jsonDepth);
    if (!tool) skip("It has no name.");
    else if (!json) skip(`It nests more than ${LIMITS.jsonDepth} deep.`);
    else if (isModern && !headerParametersOf(tool.inputSchema).areAllValid)
      skip("An x-mcp-header of its input is no header's name, is used twice, or marks what no header can carry.");
    else {
      const scrubbed = scrubber.json(json);
      size += scrubbed.length;
      if (size > LIMITS.valueBytes) throw new Error(`its list of tools is over ${formatBytes(LIMITS.valueBytes)}`);
      listing.tools.push(JSON.parse(scrubbed) as ListedTool);
    }
  }
  // Scrubbing can make two names one.
  return { ...listing, tools: [...new Map(listing.tools.map((tool) => [tool.name, tool])).values()] };
}

export async function listTools(link: McpLink, scrubber: () => Scrubber): Promise<Listing> {
  const { entries, isModern } = await link.use({ isRepeatable: true }, async (connection) => ({
    entries: await entriesOf(connection, link.callMs),
    isModern: connection.isModern,
  }));
  return usableOf(entries, isModern, scrubber());
}
