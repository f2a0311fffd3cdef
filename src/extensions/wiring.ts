// Builds the parts of this folder that deploy, for the session's wiring. The catalog comes earlier, since the drivers read it.
import type { NetworkRules } from "../../capabilities/hosts.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import type { Secrets } from "../credentials/secrets.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { TemplateCopy } from "../kernel/template.ts";
import { Builder, type ToolNames } from "./builder.ts";
import { Deployer, type DeployerDependencies } from "./deployer.ts";
import { Drafts } from "./drafts.ts";
import { LibraryChanges } from "./library-changes.ts";
import { Library, type LibraryDependencies } from "./library.ts";
import { Reviews } from "./reviews.ts";
import { TemplateExtensions } from "./template.ts";
import { ExtensionViews } from "./views.ts";
import { SessionWarnings, type ToolSubjects } from "./warnings.ts";

type ExtensionFeatureDependencies = Omit<
  DeployerDependencies,
  "views" | "builder" | "drafts" | "warnings" | "reviews"
> &
  Pick<LibraryDependencies, "store" | "jwks"> & {
    sandboxes: Sandboxes;
    kernel: Kernel;
    secrets: Secrets;
    template: TemplateCopy;
    tools: ToolNames & ToolSubjects;
    network: NetworkRules & { privateHosts: string[] };
    /** The session has come from another installation. */
    hasMoved: boolean;
  };

export interface ExtensionFeatures {
  views: ExtensionViews;
  reviews: Reviews;
  deployer: Deployer;
  library: Library;
  libraryChanges: LibraryChanges;
  templateExtensions: TemplateExtensions;
}

export function createExtensions(deps: ExtensionFeatureDependencies): ExtensionFeatures {
  const { session, db, audit, events, policy, approvals, catalog, bundles, kv, sign } = deps;
  const { sandboxes, kernel, secrets, template, tools, network, store, jwks } = deps;
  const views = new ExtensionViews(catalog, policy);
  const builder = new Builder(sandboxes, catalog, bundles, tools, kernel, kv, () => ({
    places: secrets.places,
    privateHosts: network.privateHosts,
  }));
  const drafts = new Drafts(db);
  const warnings = new SessionWarnings(secrets, policy, tools, network);
  const reviews = new Reviews(policy, catalog, approvals, warnings);
  const deployer = new Deployer({
    session,
    db,
    audit,
    events,
    policy,
    catalog,
    views,
    builder,
    bundles,
    drafts,
    warnings,
    approvals,
    reviews,
    sign,
    kv,
  });
  const changes = new LibraryChanges(db, audit, store);
  const library = new Library({ session, audit, catalog, views, builder, deployer, store, changes, sign, jwks });
  const templateExtensions = new TemplateExtensions(template, catalog, library, deployer, deps.hasMoved);
  return { views, reviews, deployer, library, libraryChanges: changes, templateExtensions };
}
