// Which feature answers each operation. An operation does not compile until it has a line here.
import { WhittleError } from "../contract/errors.ts";
import type { Input, Output, SessionOperation } from "../contract/operations.ts";
import type { Caller } from "../contract/roles.ts";
import { streamOf } from "../contract/stream.ts";
import { warningAbout } from "../kernel/audit/log.ts";
import { nextEvents } from "../kernel/audit/feed.ts";
import type { PreparedCall } from "../kernel/effect.ts";
import { newId } from "../storage/ids.ts";
import { type Page, pageByName } from "../storage/page.ts";
import { MAIN } from "../chat/transcript/messages.ts";
import { Decisions } from "./decisions.ts";
import { exportSession } from "./export.ts";
import type { Parts } from "./parts.ts";

type Result<Name extends SessionOperation> = Output<Name> extends undefined ? void : Output<Name>;

export type Handlers = {
  [Name in SessionOperation]: (input: Input<Name>, caller: Caller) => Result<Name> | Promise<Result<Name>>;
};

function named<Key extends string, Item>(
  key: Key,
  { items, next }: Page<Item>,
): Record<Key, Item[]> & { next: string | null } {
  return { ...({ [key]: items } as Record<Key, Item[]>), next };
}

export function createHandlers(parts: Parts): Handlers {
  const { session, audit, gate, secrets, tokens, approvals, files, catalog, views, deployer, tools } = parts;
  const { ledger, executor, snippets, webhook, toolbox, chat, transcript, blocks, library, shelf } = parts;
  const { fibers, fiberStore, agents, mcp } = parts;
  const decisions = new Decisions(parts);
  /** One call as an execution of its own, which can pause and be rolled back. */
  const asExecution = async (prepared: PreparedCall, caller: Caller): Promise<Output<"tools.call">> => {
    const {
      id,
      approvals: [approval],
      error,
      result,
      logs,
    } = ledger.view(await executor.startCall(prepared, caller), caller);
    if (error)
      throw new WhittleError(
        error.code === "limit_exceeded" || error.code === "denied" ? error.code : "tool_failed",
        error.message,
      );
    return approval ? { status: "paused", executionId: id, approval } : { status: "completed", result, logs };
  };
  const checkExists = (): void => {
    if (audit.head().seq === 0)
      throw new WhittleError("not_found", `There is no session ${session}. GET /sessions lists them.`);
  };
  return {
    "extensions.deploy": (source, by) => deployer.deploy(source, by),
    "extensions.check": (source) => deployer.check(source),
    "extensions.list": (page) => named("extensions", views.list(page)),
    "extensions.get": ({ name }) => ({ extension: views.of(views.live(name)) }),
    "extensions.versions": ({ name, ...page }) => named("versions", views.versions(name, page)),
    "extensions.version": ({ name, version: number }) => {
      const version = views.version(name, number);
      return { extension: { ...views.of(version), files: catalog.files(version), lock: version.lock } };
    },
    "extensions.rollback": (input, by) => deployer.rollback(input, by),
    "extensions.delete": ({ name }, by) => deployer.delete(name, by),
    "extensions.suspend": (input) => deployer.suspend(input),

    "tools.list": (page) => named("tools", tools.list(page)),
    "tools.call": async ({ tool, input }, caller) => {
      const prepared = await tools.prepareAudited(tool, input, caller);
      if (gate.verdict(prepared, caller).action === "ask") return asExecution(prepared, caller);
      const { value, logs = [] } = await prepared.run({ caller, callId: newId("call"), depth: 0 });
      return { status: "completed", result: value, logs };
    },
    "shell.run": (input, by) => asExecution(parts.shell.prepare("run", input), by),

    "executions.start": async ({ code }, by) => ({ execution: ledger.view(await executor.start(code, by), by) }),
    "executions.list": (request, by) => named("executions", ledger.list(request, by)),
    "executions.get": ({ id }, by) => ({ execution: ledger.view(id, by) }),
    "executions.call": ({ id, seq }) => ({ call: ledger.call(id, seq) }),
    "executions.cancel": ({ id }, by) => {
      ledger.cancel(id, by);
      return { execution: ledger.view(id, by) };
    },
    "executions.rollback": async ({ id }, by) => {
      await ledger.rollback(id, by);
      return { execution: ledger.view(id, by) };
    },
    "executions.blame": ({ id, reason }) => ledger.blame(id, reason),
    "snippets.save": async ({ executionId, code: given, ...snippet }, by) => {
      const sent =
        executionId === undefined ? given : given === undefined ? ledger.view(executionId, by).code : undefined;
      if (sent === undefined)
        throw new WhittleError(
          "invalid_input",
          "Send either `code`, or the `executionId` of an execution that has code.",
        );
      return { snippet: snippets.save({ ...snippet, code: (await executor.compile(sent)).code }, by) };
    },
    "snippets.list": (page) => named("snippets", snippets.list(page)),
    "snippets.delete": ({ name }, by) => snippets.delete(name, by),
    "events.next": (request) => nextEvents(audit, request),
    "webhook.set": (target, by) => webhook.set(target, by),
    "webhook.get": () => ({ url: webhook.target?.url ?? null }),
    "webhook.delete": (_, by) => webhook.delete(by),

    "approvals.list": (request, by) => {
      const { items, next } = approvals.list(request);
      return { approvals: items.map((approval) => approvals.present(approval, by)), next };
    },
    "approvals.get": ({ id }, by) => ({ approval: approvals.present(approvals.get(id), by) }),
    "approvals.approve": (input, by) => decisions.approve(input, by),
    "approvals.reject": (input, by) => decisions.reject(input, by),
    "approvals.decide": (input, by) => decisions.decideAll(input, by),
    "approvals.withdraw": ({ id }, by) => decisions.outcome(approvals.withdraw(id, by).id, by),

    me: (_, { role, subject }) => ({ role, subject, session }),
    "tokens.create": (input, by) => tokens.create(input, by),
    "tokens.list": (page) => named("tokens", tokens.list(page)),
    "tokens.revoke": ({ id }, by) => tokens.revoke(id, by),
    "policy.get": () => ({ policy: gate.policy }),
    "policy.set": (fields, by) => ({ policy: gate.setPolicy(fields, by) }),
    "secrets.set": (secret, by) => secrets.set(secret, by),
    "secrets.list": (page) => named("secrets", secrets.list(page)),
    "secrets.delete": ({ name }, by) => secrets.delete(name, by),

    "files.get": (input, by) => files.get(input, by),
    "files.put": (input, by) => files.put(input, by),
    "files.delete": (input, by) => files.delete(input, by),

    "fibers.create": (input, by) => fibers.create(input, by),
    "fibers.list": (request) => named("fibers", fiberStore.list(request)),
    "fibers.get": ({ id }) => ({ fiber: fiberStore.view(fiberStore.get(id)) }),
    "fibers.execute": (input, by) => fibers.execute(input, by),
    "fibers.cancel": ({ id }, by) => {
      fibers.cancel(id, by);
      return { fiber: fiberStore.view(fiberStore.get(id)) };
    },
    "agents.start": async (input, by) => ({ agent: await agents.start(input, by) }),
    "agents.list": (page, by) => named("agents", agents.list(page, by)),
    "agents.get": ({ id, ...page }, by) => ({
      agent: agents.view(id, by),
      ...named("messages", transcript.list({ ...page, order: "oldest", compacted: true }, id)),
    }),
    "agents.cancel": async ({ id }, by) => {
      await agents.cancel(id, by);
      return { agent: agents.view(id, by) };
    },
    "mcpServers.set": async (input, by) => ({ server: await mcp.set(input, by) }),
    "mcpServers.list": (page) => named("servers", pageByName(mcp.all(), page)),
    "mcpServers.delete": ({ name }, by) => mcp.delete(name, by),

    "session.export": (_, by) => {
      checkExists();
      audit.append("session.exported", by, {});
      return streamOf(async function* () {
        for await (const record of exportSession(parts, by)) yield `${JSON.stringify(record)}\n`;
      });
    },
    "session.end": async () => {
      checkExists();
      await chat.cancel(() => true);
      await Promise.all([
        executor.releaseAll(),
        parts.workspace.tree.emptyBucket(),
        parts.env.SANDBOX?.getByName(session).destroy(),
      ]);
    },

    "library.publish": async (input, by) => ({ entry: await library.publish(input, by) }),
    "library.list": async (request) => named("entries", await shelf("list", request)),
    "library.get": async ({ name, version }) => ({ ...(await library.get(name, version)), lock: undefined }),
    "library.install": (input, by) => library.install(input, by),
    "library.export": async (input, by) => ({ signed: await library.export(input, by) }),
    "library.import": async ({ signed }, by) => ({ entry: await library.import(signed, by) }),
    "library.delete": ({ name }, by) => library.remove(name, by),
    "publishers.trust": (input, by) => library.trust(input, by),
    "publishers.list": async (page) => named("publishers", pageByName(await shelf("publishers"), page)),
    "publishers.delete": ({ name }, by) => library.distrust(name, by),

    "model.tools": (page) => named("tools", toolbox.page(page)),
    "model.call": ({ tool, input }, by) => toolbox.call(tool, input, by),

    "chat.send": async (input, by) => chat.answer(await chat.send(input, by), input.stream, by),
    "chat.regenerate": async (input, by) => chat.answer(await chat.regenerate(input, by), input.stream, by),
    "chat.toolResult": async (input, by) => chat.answer(await chat.toolResult(input, by), input.stream, by),
    "chat.follow": ({ turnId, stream }, by) => chat.answer(chat.row(turnId).id, stream, by),
    "chat.cancel": async ({ turnId }, by) => {
      const stopped = await chat.cancel(({ id, conversation }) => conversation === MAIN && id === (turnId ?? id));
      return { cancelled: (turnId === undefined && (await agents.cancelBelow(MAIN, by))) || stopped };
    },
    "chat.window": () =>
      chat.driver
        .store(MAIN)
        .window()
        .map((message) => ({ ...message })),

    "messages.append": async (input, by) => ({ message: await transcript.append(input, by) }),
    "messages.list": (request) => named("messages", transcript.list(request)),
    "messages.tree": (page) => transcript.tree(page),
    "messages.branch": ({ fromMessageId }, by) => transcript.branch(fromMessageId, by),
    "messages.import": (input, by) => transcript.import(input, by),
    "messages.compact": (input, by) => transcript.compact(input, by),
    "messages.search": (request) => named("messages", transcript.search(request)),
    "context.list": (page) => named("blocks", blocks.list(page)),
    "context.set": (input, by) => ({ block: blocks.set(input, by) }),
    "context.delete": ({ label }, by) => blocks.delete(label, by),
    "context.refresh": (_, by) => {
      blocks.refresh(by);
      return { pending: true };
    },

    "audit.list": (filter) => ({
      ...named("events", audit.list(filter, filter.payloads)),
      warning: warningAbout(filter),
    }),
    "audit.activity": (filter) => audit.activity(filter),
    "audit.erase": ({ seq }, by) => audit.erasePayload(seq, by),
    "audit.checkpoint": async () => {
      const { seq, hash } = audit.head();
      return { checkpoint: await parts.sign("checkpoint", { session, seq, hash }) };
    },
  };
}
