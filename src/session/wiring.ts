// Builds a session's features from the bottom up, and hands each the few others that it needs. Nothing here is given
// anything that is built after it: what goes the other way is an event, in reactions.ts.
import type { Sign } from "../../capabilities/jwt.ts";
import { CLOUDFLARE_LIMITS, LIMITS } from "../../capabilities/limits.ts";
import { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { ContextBlocks } from "../chat/context-blocks.ts";
import type { ChatSockets, SocketDependencies } from "../chat/sockets/sockets.ts";
import type { ToolboxOperation } from "../chat/toolbox/toolbox.ts";
import { Messages } from "../chat/transcript/messages.ts";
import { TranscriptReader } from "../chat/transcript/reader.ts";
import { Windows } from "../chat/transcript/window.ts";
import { createChat } from "../chat/wiring.ts";
import { CONDUCTOR } from "../contract/names.ts";
import { Consents } from "../credentials/consents.ts";
import { Secrets } from "../credentials/secrets.ts";
import { TemplateSecrets } from "../credentials/template-secrets.ts";
import { SecretTokens } from "../credentials/tokens.ts";
import { createDrivers } from "../drivers/index.ts";
import { ScriptCompiler } from "../executions/compiler.ts";
import { createExecutions } from "../executions/wiring.ts";
import { Catalog } from "../extensions/catalog.ts";
import { Bundles } from "../extensions/packages/bundles.ts";
import { Registry } from "../extensions/packages/registry.ts";
import { createExtensions } from "../extensions/wiring.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { AuditReader } from "../kernel/audit/reader.ts";
import { CallHistory } from "../kernel/calls/history.ts";
import { CallReader } from "../kernel/calls/reader.ts";
import { Checks } from "../kernel/checks.ts";
import { Erasure } from "../kernel/erasure.ts";
import { Intents } from "../kernel/intents.ts";
import { Kernel } from "../kernel/perform.ts";
import { Retention } from "../kernel/retention.ts";
import { Runs } from "../kernel/run.ts";
import { Scheduler } from "../kernel/scheduler.ts";
import { shutdown } from "../kernel/shutdown.ts";
import { Slots } from "../kernel/slots.ts";
import type { Database } from "../storage/database.ts";
import { Contents } from "../storage/files/contents.ts";
import { StoredTree } from "../storage/files/tree.ts";
import { Undo } from "../storage/files/undo.ts";
import { Kv } from "../storage/kv.ts";
import { Apis } from "../tools/apis/apis.ts";
import { ApiStore } from "../tools/apis/store.ts";
import { createConnectors } from "../tools/connectors.ts";
import { ToolDirectory } from "../tools/directory.ts";
import type { Embedded } from "../tools/embedded.ts";
import type { HostConnectors } from "../tools/host-connectors.ts";
import { McpServers } from "../tools/mcp/servers.ts";
import { Reference } from "../tools/reference.ts";
import { Snippets } from "../tools/snippets.ts";
import { createTriggers } from "../triggers/wiring.ts";
import { CONDUCTOR_INSTRUCTIONS } from "./conductor.ts";
import { Dispatcher, Operations } from "./dispatcher.ts";
import { approvalHandlers } from "./handlers/approvals.ts";
import { auditHandlers } from "./handlers/audit.ts";
import { authorityHandlers } from "./handlers/authority.ts";
import { callHandlers } from "./handlers/calls.ts";
import { agentHandlers, chatHandlers, contextHandlers, messageHandlers, modelHandlers } from "./handlers/chat.ts";
import { effectHandlers } from "./handlers/effects.ts";
import { executionHandlers, snippetHandlers } from "./handlers/executions.ts";
import { extensionHandlers, libraryHandlers } from "./handlers/extensions.ts";
import { fiberHandlers } from "./handlers/fibers.ts";
import { apiHandlers, mcpServerHandlers } from "./handlers/outside-tools.ts";
import { policyHandlers } from "./handlers/policy.ts";
import { sessionHandlers } from "./handlers/session.ts";
import { templateHandlers } from "./handlers/template.ts";
import { triggerHandlers, webhookHandlers } from "./handlers/triggers.ts";
import { Idempotency } from "./idempotency.ts";
import { remoteLibrary } from "./link.ts";
import type { Listing } from "./listing.ts";
import { connectChat, connectEmbedded, connectUpkeep, connectWork } from "./reactions.ts";
import { openRecords } from "./records.ts";
import type { Reporter } from "./reporter.ts";
import { createReports } from "./reports.ts";
import { type Env, settingsOf } from "./settings.ts";

/** What the Durable Object brings. */
export interface SessionHost {
  session: string;
  db: Database;
  env: Env;
  sign: Sign;
  embedded: Embedded;
  connections: SocketDependencies["connections"];
  setAlarm: (time: number) => Promise<unknown>;
}

/** The ways into a session that is awake. */
export interface OpenSession {
  dispatcher: Dispatcher;
  audit: AuditLog;
  scheduler: Scheduler;
  listing: Listing;
  reporter: Reporter;
  sockets: ChatSockets;
  connectors: HostConnectors;
  /** They cannot go with a session that moves. */
  closeBrowserPages: () => Promise<unknown>;
}

export async function openSession(host: SessionHost): Promise<OpenSession> {
  const { session, db, env, sign, embedded, connections } = host;
  const settings = settingsOf(env);
  const { adminFetch, verify, links, ownPort, privateHosts } = settings;
  const { events, audit, vault, template, usage, tallies, policy, tokens, approvals, access, isNew } =
    await openRecords(host);

  // What effects act on.
  const kv = new Kv(db);
  const tree = new StoredTree(db, new Contents(db, session, env.BUCKET));
  const undo = new Undo(db, tree.contents);
  const secrets = new Secrets(db, audit, vault, new TemplateSecrets(db, vault, template), privateHosts);
  const consents = new Consents({ session, db, audit, vault, secrets, links, send: adminFetch });
  const credentials = { secrets, tokens: new SecretTokens({ session, db, audit, secrets, send: adminFetch }) };
  const incarnation = db.value<string>("SELECT incarnation FROM session")!;
  const sandboxes = new Sandboxes(settings.platform, session, incarnation, (ms) => usage.add("cpuMs", ms));
  const bundles = new Bundles(db, sandboxes, () => new Registry(settings.registry, adminFetch));
  const catalog = new Catalog(db, bundles);
  const callMs = sandboxes.budget.wallMs;
  const apiStore = new ApiStore(db);
  const mcp = new McpServers({
    isStopping: () => shutdown.covers(session),
    db,
    audit,
    policy,
    approvals,
    vault,
    credentials,
    privateHosts,
    catalog,
    embedded,
    apis: apiStore,
    send: adminFetch,
    callMs,
  });
  const tools = new ToolDirectory(embedded, catalog, mcp, apiStore, policy);
  const apis = new Apis({
    db,
    audit,
    policy,
    approvals,
    sandboxes,
    secrets,
    network: settings,
    store: apiStore,
    tools,
  });
  const snippets = new Snippets(db, audit);
  const container = env.SANDBOX && (() => env.SANDBOX!.getByName(session));
  const { browser } = settings;
  const connectors = createConnectors(tools, embedded.connectors, policy, {
    container: !!container,
    browser: !!browser,
  });
  const reference = new Reference(connectors, snippets);
  const messages = new Messages(db);
  const windows = new Windows(db, messages);
  const reader = new TranscriptReader(messages, windows);

  // The kernel, which alone holds the drivers.
  const runs = new Runs(tokens, session);
  const slots = new Slots();
  const intents = new Intents(db, audit);
  const history = new CallHistory(db);
  const calls = new CallReader(db, policy);
  const wholeBytes = sandboxes.isOnCloudflare ? CLOUDFLARE_LIMITS.scriptValueBytes : LIMITS.durableResponseBytes;
  const network = { local: env.LOCAL_NETWORK, private: env.PRIVATE_NETWORK, ownPort, privateHosts, wholeBytes };
  const kernel = new Kernel(
    { db, audit, checks: new Checks(policy, audit, usage), intents, history, slots, hooks: catalog },
    createDrivers({
      session,
      db,
      kv,
      tree,
      undo,
      credentials,
      network,
      sandboxes,
      catalog,
      verify,
      tools,
      reference,
      transcript: reader,
      container,
      browser,
    }),
  );

  // Extensions.
  const store = remoteLibrary(env);
  const { views, reviews, deployer, library, libraryChanges, templateExtensions } = createExtensions({
    session,
    db,
    audit,
    events,
    policy,
    approvals,
    catalog,
    bundles,
    kv,
    sign,
    sandboxes,
    kernel,
    secrets,
    template,
    tools,
    network,
    store,
    jwks: settings.jwks,
    hasMoved: vault.hasFormerKeys,
  });

  // Executions, and what sets them off.
  const compiler = new ScriptCompiler(sandboxes, connectors, snippets);
  const { executionStore, executionViews, executions, executor, decisions, previews, rollbacks, waker } =
    createExecutions({
      session,
      db,
      audit,
      events,
      policy,
      approvals,
      kernel,
      runs,
      usage,
      slots,
      sandboxes,
      compiler,
      undo,
      connectors: embedded.connectors,
    });
  const { fiberStore, fibers, triggers, deliveries, webhook } = createTriggers({
    session,
    db,
    audit,
    events,
    tokens,
    approvals,
    vault,
    links,
    secrets,
    tools,
    kernel,
    runs,
    snippets,
    compiler,
    executionStore,
    executionViews,
    executions,
    executor,
    template,
    send: adminFetch,
  });
  const blocks = new ContextBlocks(db, audit);
  const belowChat = {
    ...authorityHandlers(session, tokens, secrets, consents),
    ...policyHandlers(policy, template, tools, catalog),
    ...auditHandlers(session, audit, new AuditReader(db, tallies), events, sign),
    ...extensionHandlers(deployer, views, catalog),
    ...libraryHandlers(library, store, template),
    ...templateHandlers(audit, template, templateExtensions, usage),
    ...mcpServerHandlers(mcp),
    ...apiHandlers(apis),
    ...effectHandlers(kernel, tools, executor, executionViews, access),
    ...callHandlers(calls),
    ...executionHandlers(executor, executions, executionViews, rollbacks, previews),
    ...snippetHandlers(snippets, compiler, executionViews),
    ...fiberHandlers(fibers, fiberStore),
    ...triggerHandlers(triggers, deliveries, fiberStore),
    ...webhookHandlers(webhook),
    ...approvalHandlers(approvals, deployer, reviews, decisions, executionViews),
    ...contextHandlers(blocks),
  };

  // The chat, whose model uses those operations.
  const {
    turns,
    queue,
    chat,
    agents,
    outcomes,
    cancellation,
    resumer,
    offer,
    toolbox,
    transcript,
    media,
    sockets,
    erasables,
  } = createChat({
    db,
    audit,
    events,
    tokens,
    approvals,
    access,
    kernel,
    runs,
    tools,
    executions,
    executionViews,
    fibers,
    fiberStore,
    messages,
    windows,
    reader,
    blocks,
    connections,
    settings: settings.model,
    usage,
    instructions: session === CONDUCTOR ? CONDUCTOR_INSTRUCTIONS : undefined,
    operations: new Operations<ToolboxOperation>(belowChat, access, approvals),
    describing: { catalog, views, deployer, reference, library: store, template, calls, secrets },
  });
  const belowSession = {
    ...belowChat,
    ...chatHandlers(chat, cancellation),
    ...agentHandlers(agents, outcomes, reader, cancellation, resumer),
    ...modelHandlers(offer, toolbox),
    ...messageHandlers(transcript, reader),
  };

  // The session as a whole.
  const operations = new Operations(belowSession, access, approvals);
  const handlers = {
    ...belowSession,
    ...sessionHandlers({
      session,
      operations,
      catalog,
      kv,
      tree,
      reader,
      sign,
      audit,
      runs,
      kernel,
      executionStore,
      cancellation,
      mcp,
      connectors: embedded.connectors,
      container,
    }),
  };
  const idempotency = new Idempotency(db);
  const dispatcher = new Dispatcher(
    new Operations(handlers, access, approvals),
    access,
    audit,
    template,
    runs,
    idempotency,
  );
  const { listing, reporter } = createReports({ session, env, db, audit, events, approvals, template, usage, catalog });
  const erasure = new Erasure(
    db,
    audit,
    template,
    [executions, approvals, turns],
    [history, fiberStore, idempotency, ...erasables],
  );
  const tasks = [approvals, waker, fibers, webhook, queue, listing, reporter, erasure];
  const scheduler = new Scheduler(session, tasks, audit, host.setAlarm);
  const retention = new Retention(
    db,
    [executions, approvals, fiberStore, turns, tokens],
    [tokens, idempotency, history, deliveries, usage],
  );
  connectWork(events, { runs, approvals, reviews, executionStore, executions, executor, fiberStore, fibers, webhook });
  connectEmbedded(events, embedded.connectors);
  connectChat(events, { queue, resumer, cancellation, media, sockets });
  connectUpkeep(events, { scheduler, listing, reporter, retention, history, tallies, usage });

  // Settle what the last waking left unfinished.
  if (isNew) await template.renew();
  await libraryChanges.recover();
  db.transaction(() => executions.recover(intents.recover()));
  queue.runDue();
  if (queue.nextDue) scheduler.rearm();
  void resumer.resumeDue();
  reporter.runDue();
  return {
    dispatcher,
    audit,
    scheduler,
    listing,
    reporter,
    sockets,
    connectors: embedded.connectors,
    closeBrowserPages: () => Promise.all(executionStore.open().map((id) => kernel.release(id))),
  };
}
