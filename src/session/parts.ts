// Builds a session's features, and hands each the few others that it needs.
import type { Sign } from "../../capabilities/jwt.ts";
import { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { ExtensionRunner } from "../connectors/extensions.ts";
import { type Resolved, ToolsConnector } from "../connectors/tools.ts";
import { ApprovalQueue } from "../features/approvals/queue.ts";
import { AuditLog } from "../features/audit/log.ts";
import { Builder } from "../features/extensions/builder.ts";
import { Catalog } from "../features/extensions/catalog.ts";
import { Deployer } from "../features/extensions/deployer.ts";
import { ExtensionViews } from "../features/extensions/views.ts";
import { Kv } from "../features/kv/kv.ts";
import { Gate } from "../features/policy/gate.ts";
import { Secrets, Vault } from "../features/secrets/secrets.ts";
import type { Database } from "../features/storage/database.ts";
import { Locks } from "../features/storage/locks.ts";
import { Tokens } from "../features/tokens/tokens.ts";
import { FileRoutes } from "../features/workspace/routes.ts";
import { StoredTree } from "../features/workspace/tree.ts";
import { Workspace } from "../features/workspace/workspace.ts";
import { type Env, settingsOf } from "./settings.ts";

export interface Surroundings {
  session: string;
  db: Database;
  env: Env;
  sign: Sign;
  embedded: ReadonlyMap<string, Resolved>;
}

export interface Parts extends Surroundings {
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
  const catalog = new Catalog(db);
  const views = new ExtensionViews(catalog, gate);

  const approvals: ApprovalQueue = new ApprovalQueue(db, audit, {
    session,
    lifeSeconds: settings.approvalSeconds,
    onDropped: (approval) => deployer.dropProposal(approval),
  });
  const tokens = new Tokens(db, audit, session, sign, (id, by) => {
    approvals.dropAll(
      approvals.pendingIds("token_id", id),
      "withdrawn",
      by,
      "The token that asked for it was revoked.",
    );
  });

  const world = {
    db,
    kv,
    kvLocks: new Locks(),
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
  const tools = new ToolsConnector({ db, audit, gate, catalog, runner, embedded });
  const builder = new Builder(sandboxes, catalog, {
    declarations: (text) => tools.declarations(text),
    isBuiltIn: (name) => embedded.has(name),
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
    approvals,
    sign,
    onDeleted: (name) => kv.erase(name),
  });

  return {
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
    files: new FileRoutes(workspace, gate, audit),
  };
}
