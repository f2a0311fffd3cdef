// What an extension did, or what happened in a period: the answer to a reviewer's first questions.
import { LIMITS } from "../../../capabilities/limits.ts";
import { foldPaths } from "../../../capabilities/paths.ts";
import { DENIAL } from "../../contract/events.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Figure, Version } from "../../contract/operations/audit.ts";
import type { AuditEvent } from "../../contract/shapes.ts";
import { isoTime } from "../../storage/time.ts";
import { FACT_KINDS, type FactKind } from "./facts.ts";
import type { AuditReader } from "./reader.ts";
import { addCounts, addTo, type Count, tallyOf } from "./tallies.ts";

type Request = Input<"audit.summary">;
type Counts = Record<FactKind | "extension", Map<string, Count>>;

/** Of each kind, while the blocks are added up. A crawler's hosts would otherwise fill the memory. */
const NAMES_IN_MEMORY = 20_000;
const OTHERS = "";

async function countsOf(reader: AuditReader, request: Request): Promise<Counts> {
  const filter = reader.filter(request);
  const counts: Counts = { extension: new Map(), type: new Map(), host: new Map(), secret: new Map(), file: new Map() };
  const add = (to: Map<string, Count>, name: string, count: Count): void =>
    addTo(to, to.size < NAMES_IN_MEMORY || to.has(name) ? name : OTHERS, count);
  for await (const block of reader.blocks(filter)) {
    const { tally } = block;
    const own = tally && filter.isAnsweredBy(tally) ? filter.narrow(tally) : tallyOf(reader.counted(filter, block));
    for (const [extension, facts] of own) {
      for (const kind of FACT_KINDS) for (const [name, count] of facts[kind]) add(counts[kind], name, count);
      if (extension) for (const [, count] of facts.type) add(counts.extension, extension, count);
      if (counts.file.size > 5 * LIMITS.summaryNames)
        counts.file = foldPaths(counts.file, LIMITS.summaryNames, addCounts);
    }
  }
  counts.file = foldPaths(counts.file, LIMITS.summaryNames, addCounts);
  return counts;
}

/** The most frequent first. */
function figuresOf(counts: Iterable<[string, Count]>): Figure[] {
  return [...counts]
    .filter(([name]) => name !== OTHERS)
    .sort(([a, [countOfA]], [b, [countOfB]]) => countOfB - countOfA || (a < b ? -1 : 1))
    .slice(0, LIMITS.summaryNames)
    .map(([name, [count, firstAt, lastAt]]) => ({ name, count, firstAt: isoTime(firstAt), lastAt: isoTime(lastAt) }));
}

/** A deploy is logged in the transaction of its approval, right after that. */
function versionOf(reader: AuditReader, { seq, at, actor, data }: AuditEvent): Version {
  const { extension, version, digest, rollbackOf, installedFrom, approvalId } = data as Version;
  const before = { type: "approval.approved", order: "newest", after: String(seq), limit: 1 } as const;
  const approval = approvalId ? reader.listIndexed(before, false).items[0] : undefined;
  const approvedBy = approval && approval.data.approvalId === approvalId ? approval.actor : undefined;
  return {
    seq,
    extension,
    version,
    digest,
    rollbackOf,
    installedFrom,
    deployedAt: at,
    deployedBy: actor,
    approvalId,
    approvedBy,
  };
}

/** Those that went live in the period, and then the one with which each active extension entered it. */
async function versionsOf(reader: AuditReader, request: Request, active: Iterable<string>): Promise<Version[]> {
  const { extension, since, until } = request;
  const deploys = { type: "extension.deployed", extension, order: "newest" } as const;
  const { items } = await reader.list({ ...deploys, since, until, limit: LIMITS.summaryNames + 1 }, false);
  const earlier = since && isoTime(Math.max(0, Date.parse(since) - 1));
  for (const name of earlier ? active : []) {
    if (items.length > LIMITS.summaryNames) break;
    items.push(...(await reader.list({ ...deploys, extension: name, until: earlier, limit: 1 }, false)).items);
  }
  return items.map((event) => versionOf(reader, event));
}

export async function summaryOf(reader: AuditReader, request: Request): Promise<Output<"audit.summary">> {
  const counts = await countsOf(reader, request);
  const extensions = figuresOf(counts.extension);
  const versions = await versionsOf(
    reader,
    request,
    extensions.map(({ name }) => name),
  );
  const sizes = {
    extensions: counts.extension.size,
    hosts: counts.host.size,
    secrets: counts.secret.size,
    versions: versions.length,
  };
  return {
    events: counts.type.values().reduce((sum, [count]) => sum + count, 0),
    extensions,
    hosts: figuresOf(counts.host),
    secrets: figuresOf(counts.secret),
    files: figuresOf(counts.file),
    denials: figuresOf(counts.type.entries().filter(([type]) => DENIAL.test(type))),
    versions: versions.slice(0, LIMITS.summaryNames),
    incomplete: Object.entries(sizes).flatMap(([list, size]) => (size > LIMITS.summaryNames ? list : [])),
  };
}
