// The library's operations, as one session does them.
import * as z from "zod";
import { createVerifier, type Sign } from "../../capabilities/jwt.ts";
import type { Jwks } from "../../capabilities/keys.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { checkExtensionName } from "../contract/names.ts";
import type { Input, Output } from "../contract/operations.ts";
import { Entry } from "../contract/operations/library.ts";
import { parseInput } from "../contract/parse.ts";
import { type Actor, actorOf } from "../contract/roles.ts";
import type { Tool } from "../contract/shapes.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Builder } from "./builder.ts";
import type { Build, Catalog } from "./catalog.ts";
import type { Deployer } from "./deployer.ts";
import { filesOf } from "./source.ts";
import type { ExtensionViews } from "./views.ts";
import type { Run } from "../kernel/run.ts";
import type { LibraryChanges } from "./library-changes.ts";
import { isoTime } from "../storage/time.ts";
import type { RemoteLibrary, LibraryItem } from "./library-store.ts";

export interface LibraryDependencies {
  session: string;
  audit: AuditLog;
  catalog: Catalog;
  views: ExtensionViews;
  builder: Builder;
  deployer: Deployer;
  store: RemoteLibrary;
  changes: LibraryChanges;
  sign: Sign;
  jwks: Jwks;
}

const Texts = z.record(z.string(), z.string());
const PackageId = z.string().regex(/^(@\w[\w.~-]*\/)?\w[\w.~-]*@[\w.+-]+$/);
const Ids = z.record(z.string(), PackageId);
const Signed = z.object({
  entry: Entry,
  files: Texts,
  lock: z
    .object({
      requested: Texts,
      root: Ids,
      packages: z.record(PackageId, z.object({ integrity: z.string(), dependencies: Ids })),
    })
    .refine(({ packages }) => Object.keys(packages).length <= LIMITS.packages, "it has too many packages")
    .optional(),
});

const toolsOf = ({ tools }: Build): Tool[] =>
  tools.map(({ name, description, inputSchema, outputSchema, needsApproval }) => ({
    name,
    description,
    inputSchema,
    outputSchema,
    needsApproval,
  }));

export class Library {
  constructor(private readonly deps: LibraryDependencies) {}

  async publish(
    { extension: name, version: number, description }: Input<"library.publish">,
    by: Actor,
  ): Promise<Entry> {
    const { session, catalog, views } = this.deps;
    const version = number === undefined ? views.live(name) : views.version(name, number);
    const { digest, capabilities, lock } = version;
    const entry: Entry = {
      name,
      version: 0,
      digest,
      capabilities,
      dependencies: lock?.requested ?? {},
      tools: toolsOf(version),
      description: description ?? version.tools[0]?.description.slice(0, 2000) ?? "",
      publisher: { ...actorOf(by), session },
      publishedAt: isoTime(Date.now()),
    };
    return this.#put({ entry, files: catalog.files(version), lock }, "library.published", by);
  }

  async get(name: string, version: number | undefined): Promise<LibraryItem> {
    const item = await this.deps.store("get", name, version);
    if (!item)
      throw new WhittleError(
        "not_found",
        `The library has no ${JSON.stringify(name)}${version ? ` of version ${version}` : ""}. GET /library lists what it has.`,
      );
    return item;
  }

  async install(
    { name, version, as = name, replace }: Input<"library.install">,
    run: Run,
    template?: string,
  ): Promise<Output<"library.install">> {
    const { entry, files, lock } = await this.get(name, version);
    const live = this.deps.catalog.live(as);
    // An extension's kv goes with its name.
    if (live && !replace && live.digest !== entry.digest && !live.installedFrom?.startsWith(`${name}@`))
      throw new WhittleError(
        "name_taken",
        template
          ? `This session has an extension of its own that is called ${as}. Delete that, or deploy it under another name.`
          : `This session's ${as} is not this entry, or was edited since. Install under another name, or with \`replace\`, which hands the entry its kv.`,
      );
    return this.deps.deployer.deploy({ name: as, files, expectedVersion: live?.version ?? 0 }, run, {
      lock,
      installedFrom: `${name}@${entry.version}`,
      template,
    });
  }

  async export({ name, version }: Input<"library.export">, by: Actor): Promise<string> {
    const item = await this.get(name, version);
    const { instance } = item.entry.publisher;
    if (instance)
      throw new WhittleError(
        "conflict",
        `${name} came from ${instance}, and this instance does not sign for others. Pass on the original file.`,
      );
    const signed = await this.deps.sign("entry", item);
    this.deps.audit.append("library.exported", by, {
      name,
      version: item.entry.version,
      digest: item.entry.digest,
    });
    return signed;
  }

  /** What the entry says of itself is not believed: its capabilities and tools are what it compiles to here. */
  async import(signed: string, run: Run): Promise<Entry> {
    const by = run.caller;
    const { claims, instance } = await this.#open(signed, by);
    const { entry, files: sent, lock } = parseInput(Signed, claims, "The signed entry: ");
    checkExtensionName(entry.name);
    const files = filesOf({ files: sent });
    const { build } = await this.deps.builder.compile(entry.name, files, lock);
    if (build.digest !== entry.digest || canonicalJson(build.capabilities) !== canonicalJson(entry.capabilities))
      throw new WhittleError(
        "invalid_input",
        "The entry's files do not compile to the digest and capabilities that it states. Ask its publisher.",
      );
    const checked = {
      ...entry,
      tools: toolsOf(build),
      dependencies: lock?.requested ?? {},
      publisher: { ...entry.publisher, instance },
    };
    run.checkLive();
    return this.#put({ entry: checked, files, lock }, "library.imported", by);
  }

  async remove(name: string, by: Actor): Promise<void> {
    const event = { type: "library.removed", by, data: { name } } as const;
    const { isDone, template } = await this.deps.changes.make("remove", [name], event);
    if (template)
      throw new WhittleError("conflict", `The template ${template} has ${name}. Take it out of that first.`);
    if (!isDone) await this.get(name, undefined);
  }

  async trust({ name, keys }: Input<"publishers.trust">, by: Actor): Promise<void> {
    const data = { name, keys: keys.map(({ kid }) => kid) };
    await this.deps.changes.make("trust", [name, keys], { type: "publisher.trusted", by, data });
  }

  async distrust(name: string, by: Actor): Promise<void> {
    const { isDone } = await this.deps.changes.make("distrust", [name], {
      type: "publisher.removed",
      by,
      data: { name },
    });
    if (!isDone) throw new WhittleError("not_found", `No publisher ${name} is trusted. GET /publishers lists them.`);
  }

  async #open(signed: string, by: Actor): Promise<{ claims: unknown; instance?: string }> {
    const { store, jwks, audit } = this.deps;
    for (const { name, keys } of [{ name: undefined, ...jwks }, ...(await store("publishers"))]) {
      const claims = await createVerifier({ keys })("entry", signed.trim()).catch(() => undefined);
      if (claims) return { claims, instance: name };
    }
    audit.append("library.refused", by, { code: "untrusted" });
    throw new WhittleError(
      "untrusted",
      "No trusted publisher signed this file, or it was changed since. To trust one, PUT its /.well-known/jwks.json to /publishers/{name}.",
    );
  }

  async #put(item: LibraryItem, type: "library.published" | "library.imported", by: Actor): Promise<Entry> {
    const { name, digest, publisher } = item.entry;
    const mayReplace = by.role === "admin" && type === "library.published";
    const data = { name, digest, instance: publisher.instance };
    const { isDone, version } = await this.deps.changes.make("put", [item, mayReplace], { type, by, data });
    const { entry } = await this.get(name, version);
    if (isDone) return entry;
    throw new WhittleError(
      "name_taken",
      `The library's ${name} comes from ${entry.publisher.instance ?? `the session ${entry.publisher.session}`}. Use another name, or have the admin remove that entry.`,
    );
  }
}
