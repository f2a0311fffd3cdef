// A session whole, as records of `{ kind, ... }`. Secrets' values, headers and the webhook's URL stay behind. It is read
// through the session's own operations, so it holds what the API shows.
import { Buffer } from "node:buffer";
import type { Sign } from "../../capabilities/jwt.ts";
import { MAIN } from "../chat/transcript/messages.ts";
import type { TranscriptReader } from "../chat/transcript/reader.ts";
import type { Output, SessionOperation } from "../contract/operations.ts";
import type { Catalog } from "../extensions/catalog.ts";
import type { Run } from "../kernel/run.ts";
import type { StoredTree } from "../storage/files/tree.ts";
import type { Kv } from "../storage/kv.ts";
import { SESSION_MIGRATIONS } from "../storage/migrate.ts";
import type { Operations } from "./dispatcher.ts";

type Readable = Exclude<SessionOperation, `session.${string}`>;

export interface ExportDependencies {
  session: string;
  operations: Operations<Readable>;
  catalog: Catalog;
  kv: Kv;
  tree: StoredTree;
  reader: TranscriptReader;
  sign: Sign;
}

export async function* exportSession(deps: ExportDependencies, run: Run): AsyncGenerator<object> {
  const { session, operations, catalog, kv, tree, reader } = deps;
  const record = (kind: string, item: unknown, more?: object): object => ({ kind, ...more, [kind]: item });

  /** The items of every page of a list. */
  async function* all<Name extends Readable, Key extends keyof Output<Name>>(
    name: Name,
    key: Key,
    filter = {},
  ): AsyncGenerator<Output<Name>[Key] extends (infer Item)[] ? Item : never> {
    let after: string | null | undefined;
    while (after !== null) {
      const page = (await operations.run(name, { ...filter, after } as never, run)) as Record<Key | "next", unknown>;
      yield* page[key] as [];
      after = page.next as string | null;
    }
  }

  yield record("session", { name: session, format: SESSION_MIGRATIONS.length });
  yield record("policy", (await operations.run("policy.get", {}, run)).policy);
  for await (const remembered of all("policy.remembered", "remembered")) yield record("remembered", remembered);
  for await (const secret of all("secrets.list", "secrets")) yield record("secret", secret);
  for await (const token of all("tokens.list", "tokens")) yield record("token", token);
  for await (const server of all("mcpServers.list", "servers")) yield record("mcpServer", server);
  for await (const api of all("apis.list", "apis")) yield record("api", api);
  for await (const trigger of all("triggers.list", "triggers")) yield record("trigger", trigger);
  for (const name of catalog.everyName()) {
    for (let version = 1; version <= catalog.latest(name); version++) {
      const { extension } = await operations.run("extensions.version", { name, version }, run);
      yield record("version", { ...extension, live: catalog.live(name)?.version === version });
    }
    for (const key of kv.everyKey(name))
      yield record("kv", { extension: name, key, value: JSON.parse(kv.get(name, key) ?? "null") as unknown });
  }
  for (const { path, content } of tree.everything()) {
    const bytes = content && tree.entry(path)?.content ? await operations.run("files.get", { path }, run) : undefined;
    yield record("file", {
      path,
      base64: bytes instanceof Uint8Array ? Buffer.from(bytes).toString("base64") : undefined,
    });
  }
  for await (const snippet of all("snippets.list", "snippets")) yield record("snippet", snippet);
  for await (const block of all("context.list", "blocks")) yield record("block", block);
  for (const message of reader.everything(MAIN)) yield record("message", message);
  for await (const agent of all("agents.list", "agents")) {
    yield record("agent", agent);
    for (const message of reader.everything(agent.id)) yield record("message", message, { agentId: agent.id });
  }
  for await (const fiber of all("fibers.list", "fibers")) yield record("fiber", fiber);
  for await (const execution of all("executions.list", "executions")) {
    const listed = new Map(execution.calls.filter(({ truncated }) => !truncated).map((call) => [call.seq, call]));
    const calls = [];
    for (let seq = 1; seq <= execution.calls.length + (execution.omittedCalls ?? 0); seq++)
      calls.push(listed.get(seq) ?? (await operations.run("executions.call", { id: execution.id, seq }, run)).call);
    yield record("execution", { ...execution, calls, omittedCalls: undefined });
  }
  for await (const approval of all("approvals.list", "approvals", { status: "all" }))
    yield record("approval", approval);
  let last: { seq: number; hash: string | null } = { seq: 0, hash: null };
  for await (last of all("audit.list", "events")) yield record("event", last);
  yield record("checkpoint", await deps.sign("checkpoint", { session, seq: last.seq, hash: last.hash }));
}
