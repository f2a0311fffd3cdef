// Every driver, by its family. Only the session's wiring imports this, and hands the result straight to the kernel.
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import type { Verify } from "../../capabilities/jwt.ts";
import type { SessionContainer } from "../contract/connectors/sandbox.ts";
import type { Credentials } from "../credentials/authorize.ts";
import type { Catalog } from "../extensions/catalog.ts";
import type { Driver, Drivers } from "../kernel/effect.ts";
import type { Database } from "../storage/database.ts";
import type { StoredTree } from "../storage/files/tree.ts";
import type { Undo } from "../storage/files/undo.ts";
import type { Kv } from "../storage/kv.ts";
import type { ToolSource } from "../tools/tool.ts";
import { localBrowser, renderingBrowser } from "./browser/browser.ts";
import { BrowserDriver } from "./browser/driver.ts";
import { codemodeDriver, type MethodReference } from "./codemode.ts";
import { containerDriver } from "./container.ts";
import { FetchDriver } from "./fetch/driver.ts";
import type { Network } from "./fetch/send.ts";
import { filesDriver } from "./files/routes.ts";
import { stateDriver } from "./files/state.ts";
import { Workspace } from "./files/workspace.ts";
import { hmacDriver } from "./hmac.ts";
import { KvDriver } from "./kv.ts";
import { shellDriver } from "./shell.ts";
import { sleepDriver } from "./sleep.ts";
import { revertDriver } from "./tools/connector.ts";
import { toolsDriver } from "./tools/driver.ts";
import { exampleDriver } from "./tools/example.ts";
import { ExtensionRunner } from "./tools/extension.ts";
import { hookDriver } from "./tools/hook.ts";
import { transcriptDriver, type TranscriptSource } from "./transcript.ts";

/** What effects act on. */
export interface Resources {
  session: string;
  db: Database;
  kv: Kv;
  tree: StoredTree;
  undo: Undo;
  credentials: Credentials;
  network: Network;
  sandboxes: Sandboxes;
  catalog: Catalog;
  verify: Verify;
  tools: ToolSource;
  reference: MethodReference;
  transcript: TranscriptSource;
  container?: () => SessionContainer;
  browser?: { kind: "rendering" | "local"; binding: Fetcher };
}

export function createDrivers(resources: Resources): Drivers {
  const { session, db, credentials, network, sandboxes, catalog, container, browser } = resources;
  const { secrets } = credentials;
  const workspace = new Workspace(resources.tree, resources.undo);
  const extensions = new ExtensionRunner(session, sandboxes, catalog, resources.verify, secrets);
  const drivers = new Map<string, Driver>([
    ["fetch", new FetchDriver(network, credentials)],
    ["hmac", hmacDriver(secrets)],
    ["kv", new KvDriver(resources.kv)],
    ["state", stateDriver(workspace, sandboxes)],
    ["files", filesDriver(workspace, resources.undo)],
    ["tools", toolsDriver(session, resources.tools, extensions, sandboxes, secrets)],
    ["revert", revertDriver(resources.tools)],
    ["hook", hookDriver(catalog, extensions)],
    ["example", exampleDriver(extensions)],
    ["shell", shellDriver(session, sandboxes)],
    ["sleep", sleepDriver],
    ["transcript", transcriptDriver(resources.transcript)],
    ["codemode", codemodeDriver(resources.reference)],
  ]);
  if (container) drivers.set("sandbox", containerDriver(container));
  if (browser) {
    const pages = browser.kind === "local" ? localBrowser(browser.binding) : renderingBrowser(browser.binding);
    drivers.set("cdp", new BrowserDriver(db, pages, workspace, secrets, network.ownPort));
  }
  return drivers;
}
