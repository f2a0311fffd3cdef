// Builds a session's features, and hands each the few others that it needs.
import type { Sign } from "../../capabilities/jwt.ts";
import { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { localBrowser, renderingBrowser } from "../drivers/browser/browser.ts";
import { CdpConnector } from "../drivers/browser/driver.ts";
import { CodemodeApi } from "../tools/reference.ts";
import { ExtensionRunner } from "../drivers/tools/extension.ts";
import { Hooks } from "../chat/hooks.ts";
import { McpServers } from "../tools/mcp/servers.ts";
import { SandboxConnector } from "../drivers/container.ts";
import { ShellConnector } from "../drivers/shell.ts";
import { StateConnector } from "../drivers/files/state.ts";
import { type Resolved, ToolsConnector } from "../tools/directory.ts";
import { SYSTEM } from "../contract/roles.ts";
import { ApprovalQueue } from "../kernel/approvals.ts";
import { AuditLog } from "../kernel/audit/log.ts";
import type { Harness } from "../chat/engine.ts";
import { Webhook } from "../triggers/webhook.ts";
import { Effects } from "../executions/effects.ts";
import { Executor } from "../executions/executor.ts";
import { Ledger } from "../executions/lifecycle.ts";
import { Records } from "../executions/store.ts";
import { Snippets } from "../tools/snippets.ts";
import { Undo } from "../storage/files/undo.ts";
import { Builder } from "../extensions/builder.ts";
import { Catalog } from "../extensions/catalog.ts";
import { Deployer } from "../extensions/deployer.ts";
import { Drafts } from "../extensions/drafts.ts";
import { ExtensionViews } from "../extensions/views.ts";
import { Fibers } from "../triggers/fibers/fibers.ts";
import { FiberStore } from "../triggers/fibers/store.ts";
import { Kv } from "../storage/kv.ts";
import { Library } from "../extensions/library.ts";
import type { AskShelf } from "../account/library-store.ts";
import { Overflow } from "../chat/toolbox/overflow.ts";
import { Bundles } from "../extensions/packages/bundles.ts";
import { Registry } from "../extensions/packages/registry.ts";
import { Gate } from "../kernel/policy.ts";
import { Secrets, Vault } from "../credentials/secrets.ts";
import type { Database } from "../storage/database.ts";
import { Locks } from "../storage/locks.ts";
import { Tokens } from "../kernel/tokens.ts";
import { FileRoutes } from "../drivers/files/routes.ts";
import { StoredTree } from "../storage/files/tree.ts";
import { Workspace } from "../drivers/files/workspace.ts";
import { type ChatFeatures, createChatFeatures } from "./chat-parts.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { type Env, settingsOf } from "./settings.ts";
import { Toolbox } from "../chat/toolbox/toolbox.ts";

export interface Surroundings {
  session: string;
  db: Database;
  env: Env;
  sign: Sign;
  embedded: ReadonlyMap<string, Resolved>;
  shelf: AskShelf;
  harness: Harness;
  run: Dispatcher["run"];
  onTranscriptChanged: () => void;
}

export interface Parts extends Surroundings, ChatFeatures {
  kv: Kv;
  workspace: Workspace;
  mcp: McpServers;
  shell: ShellConnector;
  fiberStore: FiberStore;
  fibers: Fibers;
  library: Library;
  toolbox: Toolbox;
  overflow: Overflow;
  audit: AuditLog;
  gate: Gate;
  secrets: Secrets;
  tokens: Tokens;
  approvals: ApprovalQueue;
  files: FileRoutes;
  catalog: Catalog;
  views: ExtensionViews;
  deployer: Deployer;
  tools: ToolsConnector;
  codemode: CodemodeApi;
  snippets: Snippets;
  ledger: Ledger;
  executor: Executor;
  webhook: Webhook;
}

export function createParts(surroundings: Surroundings): Parts {
  const { session, db, env, sign, embedded } = surroundings;
  const settings = settingsOf(env);
  const audit = new AuditLog(db);
  const gate = new Gate(db, audit);
  const kv = new Kv(db);
  const vault = new Vault(settings.keyFor(`vault/${session}`));
  const secrets = new Secrets(db, audit, vault);
  const workspace = new Workspace(db, new StoredTree(db, session, env.BUCKET));
  const sandboxes = new Sandboxes(settings.platform);
  const bundles = new Bundles(db, sandboxes, () => new Registry(settings.registry, settings.adminFetch));
  const catalog = new Catalog(db, bundles);
  const views = new ExtensionViews(catalog, gate);

  const records = new Records(db);
  const undo = new Undo(db, workspace.tree);
  const snippets = new Snippets(db, audit);
  const webhook = new Webhook(db, audit, vault, settings.adminFetch);

  const approvals: ApprovalQueue = new ApprovalQueue(db, audit, {
    session,
    lifeSeconds: settings.approvalSeconds,
    onRequested: (approval) => webhook.announce((viewer) => approvals.present(approval, viewer)),
    onDropped: (approval, by) =>
      approval.kind === "call" ? ledger.dropped(approval, by) : deployer.dropProposal(approval),
  });
  const tokens = new Tokens(db, audit, session, sign, (id, by) => {
    const why = "The token that asked for it was revoked.";
    db.afterCommit(() => void parts.agents.cancelFor(id, { ...by, origin: "" }).catch(console.error));
    for (const fiber of fiberStore.openFor(id)) fibers.cancel(fiber, by, why);
    for (const execution of records.openFor(id)) ledger.cancel(execution, by, why);
    approvals.dropAll(approvals.pendingIds("token_id", id), "withdrawn", by, why);
    db.afterCommit(() => void parts.chat.cancel(({ caller }) => caller.tokenId === id).catch(console.error));
  });

  const world = {
    db,
    kv,
    kvLocks: new Locks(),
    transcript: () => parts.transcript,
    secrets,
    network: { local: env.LOCAL_NETWORK, ownPort: settings.ownPort },
  };
  const runner = new ExtensionRunner({
    session,
    world,
    sandboxes,
    catalog,
    audit,
    gate,
    workspace,
    verify: settings.verify,
  });
  const mcp = new McpServers({
    db,
    audit,
    gate,
    vault,
    send: settings.adminFetch,
    callMs: sandboxes.budget.wallMs,
    isTaken: (name) => embedded.has(name) || !!catalog.ownerOf(name),
    onChanged: (call) =>
      approvals.dropAll(approvals.pendingIdsOfCall(call), "withdrawn", SYSTEM, `${call} was changed or removed.`),
  });
  const hooks: Hooks = new Hooks(catalog, audit, () => tools);
  const tools = new ToolsConnector({
    db,
    audit,
    gate,
    catalog,
    runner,
    embedded,
    mcp,
    beforeCall: (tool, input, caller) => hooks.beforeToolCall(tool, input, caller, true),
  });
  const builder = new Builder(sandboxes, catalog, bundles, {
    declarations: (text) => tools.declarations(text),
    isBuiltIn: (name) => embedded.has(name) || !!mcp.resolve(name),
    rehearse: (build, code, work) => runner.rehearse(build, code, work),
  });
  const deployer = new Deployer({
    session,
    db,
    audit,
    gate,
    catalog,
    views,
    builder,
    bundles,
    drafts: new Drafts(db),
    approvals,
    sign,
    onDeleted: (name) => kv.erase(name),
  });

  const browser = env.BROWSER
    ? renderingBrowser(env.BROWSER)
    : env.SUPERVISOR && env.WHITTLE_BROWSER && localBrowser(env.SUPERVISOR);
  const shell = new ShellConnector({ session, world, sandboxes, audit, gate, workspace });
  const { SANDBOX: machines } = env;
  const connectors = [
    new StateConnector(workspace, gate, audit, (id) => executor.traceOf(id)),
    tools,
    shell,
    ...(machines ? [new SandboxConnector(() => machines.getByName(session), gate, audit)] : []),
    ...(browser ? [new CdpConnector({ db, audit, gate, workspace, browser, ownPort: settings.ownPort })] : []),
  ];
  const codemode = new CodemodeApi(connectors, snippets);
  const ledger: Ledger = new Ledger({
    db,
    audit,
    gate,
    approvals,
    records,
    undo,
    workspace,
    onEnding: (id, status, outcome) => fibers.ended(id, status, outcome),
    onEnded: (id) => executor.release(id),
  });
  const executor: Executor = new Executor({
    session,
    db,
    audit,
    gate,
    approvals,
    sandboxes,
    records,
    ledger,
    undo,
    snippets,
    connectors: [...connectors, codemode],
  });

  const fiberStore = new FiberStore(db, (id) => ledger.isPaused(id));
  const fibers: Fibers = new Fibers({
    db,
    audit,
    ledger,
    executor,
    store: fiberStore,
    effects: new Effects(
      db,
      audit,
      records,
      (call) => call.startsWith("tools.") && !!catalog.ownerOf(call.slice("tools.".length)),
    ),
    prepareTool: (name, input) => tools.prepare(name, input),
    hasEnded: (caller) => tokens.hasEnded(caller),
  });
  const files = new FileRoutes(workspace, gate, audit);
  const toolbox = new Toolbox(() => parts, surroundings.run);

  const parts: Parts = {
    ...surroundings,
    audit,
    gate,
    secrets,
    tokens,
    approvals,
    catalog,
    views,
    deployer,
    tools,
    files,
    toolbox,
    codemode,
    snippets,
    ledger,
    executor,
    webhook,
    overflow: new Overflow(db),
    kv,
    workspace,
    mcp,
    shell,
    fiberStore,
    fibers,
    library: new Library({ ...surroundings, audit, catalog, views, builder, deployer, jwks: settings.jwks }),
    ...createChatFeatures({ ...surroundings, audit, files, tokens }, hooks, toolbox),
  };
  return parts;
}
