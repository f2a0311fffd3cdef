// Wires the two ways in which a session tells the account of itself. A request waits for its listing, so that the inbox
// has an approval as soon as its caller does. Its events and its use go in the background.
import { SYSTEM } from "../contract/roles.ts";
import type { Catalog } from "../extensions/catalog.ts";
import { AccountLink } from "./link.ts";
import { Listing } from "./listing.ts";
import type { SessionBase, Records } from "./records.ts";
import { Reporter, type ReporterDependencies } from "./reporter.ts";

export function createReports(
  deps: SessionBase & Pick<Records, "audit" | "events" | "approvals" | "template" | "usage"> & { catalog: Catalog },
): { listing: Listing; reporter: Reporter } {
  const { session, env, db, audit, events, approvals, template, usage, catalog } = deps;
  const account = new AccountLink(env, { caller: SYSTEM });
  const announce = (pending: number): Promise<void> =>
    account.call("account.announce", { session, template: template.name, pending });
  const send: ReporterDependencies["send"] = async (report) => {
    const answer = await account.call("account.report", { session, template: template.name, report });
    // A session that was restored from before it had a template would never ask for one.
    if (answer.template !== template.name) await template.renew();
    return answer.seq;
  };
  return {
    listing: new Listing(db, audit, approvals, announce),
    reporter: new Reporter({ db, audit, events, usage, send, suspended: () => catalog.suspendedNames() }),
  };
}
