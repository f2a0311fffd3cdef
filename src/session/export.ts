// A session whole, as records of `{ kind, ... }`. Secrets' values, headers and the webhook's URL stay behind.
import { Buffer } from "node:buffer";
import type { Caller } from "../contract/roles.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import { MAIN } from "../chat/transcript/messages.ts";
import { SESSION_MIGRATIONS } from "../storage/migrate.ts";
import type { Parts } from "./parts.ts";

function* each<Item>(list: (request: PageRequest) => Page<Item>): Generator<Item> {
  for (let page = list({}); ; page = list({ after: page.next })) {
    yield* page.items;
    if (page.next === null) return;
  }
}

export async function* exportSession(parts: Parts, by: Caller): AsyncGenerator<object> {
  const { session, audit, catalog, views, kv, ledger, approvals, transcript, agents, workspace } = parts;
  const as = function* (kind: string, items: Iterable<object>, more?: object): Generator<object> {
    for (const item of items) yield { kind, ...more, [kind]: item };
  };
  yield { kind: "session", session: { name: session, format: SESSION_MIGRATIONS.length } };
  yield* as("policy", [parts.gate.policy]);
  yield* as(
    "secret",
    each((page) => parts.secrets.list(page)),
  );
  yield* as(
    "token",
    each((page) => parts.tokens.list(page)),
  );
  yield* as("mcpServer", parts.mcp.all());
  for (const name of catalog.everyName()) {
    for (let number = 1; number <= catalog.latest(name); number++) {
      const version = views.version(name, number);
      yield {
        kind: "version",
        version: {
          ...views.of(version),
          files: catalog.files(version),
          lock: version.lock,
          live: catalog.live(name)?.version === number,
        },
      };
    }
    for (const key of kv.everyKey(name))
      yield { kind: "kv", kv: { extension: name, key, value: JSON.parse(kv.get(name, key) ?? "null") as unknown } };
  }
  for (const { path, content } of workspace.tree.descendants("/")) {
    const bytes = content && workspace.tree.entry(path)?.content ? await parts.files.get({ path }, by) : undefined;
    yield {
      kind: "file",
      file: { path, base64: bytes instanceof Uint8Array ? Buffer.from(bytes).toString("base64") : undefined },
    };
  }
  yield* as("snippet", parts.snippets.all());
  yield* as(
    "block",
    each((page) => parts.blocks.list(page)),
  );
  yield* as("message", transcript.everything(MAIN));
  for (const agent of each((page) => agents.list(page, by))) {
    yield { kind: "agent", agent };
    yield* as("message", transcript.everything(agent.id), { agentId: agent.id });
  }
  yield* as(
    "fiber",
    each((page) => parts.fiberStore.list(page)),
  );
  for (const execution of each((page) => ledger.list(page, by)))
    yield {
      kind: "execution",
      execution: {
        ...execution,
        calls: execution.calls.map((call) => (call.truncated ? ledger.call(execution.id, call.seq) : call)),
      },
    };
  yield* as(
    "approval",
    each((page) => approvals.list({ ...page, status: "all" })),
  );
  let last: { seq: number; hash: string | null } = { seq: 0, hash: null };
  for (last of each((page) => audit.list(page))) yield { kind: "event", event: last };
  const { seq, hash } = last;
  yield { kind: "checkpoint", checkpoint: await parts.sign("checkpoint", { session, seq, hash }) };
}
