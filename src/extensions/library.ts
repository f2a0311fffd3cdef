// The library's operations, as one session does them. The shelf is another object's, so an event here follows its change.
import * as z from "zod";
import { createVerifier, type Sign } from "../../capabilities/jwt.ts";
import type { Jwks } from "../../capabilities/keys.ts";
import { LIMITS } from "../../capabilities/limits.ts";
import { WhittleError } from "../contract/errors.ts";
import { checkExtensionName } from "../contract/names.ts";
import type { Input, Output } from "../contract/operations.ts";
import { Entry } from "../contract/operations/library.ts";
import { parseInput } from "../contract/parse.ts";
import { type Actor, actorOf, type Caller } from "../contract/roles.ts";
import type { Tool } from "../contract/shapes.ts";
import { canonicalJson } from "../storage/canonical.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Builder } from "./builder.ts";
import type { Build, Catalog } from "./catalog.ts";
import type { Deployer } from "./deployer.ts";
import { filesOf } from "./source.ts";
import type { ExtensionViews } from "./views.ts";
import { isoTime } from "../storage/ids.ts";
import type { AskShelf, Shelved } from "../account/library-store.ts";

export interface LibraryParts {
  session: string;
  audit: AuditLog;
  catalog: Catalog;
  views: ExtensionViews;
  builder: Builder;
  deployer: Deployer;
  shelf: AskShelf;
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
  constructor(private readonly parts: LibraryParts) {}

  async publish(
    { extension: name, version: number, description }: Input<"library.publish">,
    by: Actor,
  ): Promise<Entry> {
    const { session, catalog, views } = this.parts;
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
    return this.#shelve({ entry, files: catalog.files(version), lock }, "library.published", by);
  }

  async get(name: string, version: number | undefined): Promise<Shelved> {
    const shelved = await this.parts.shelf("get", name, version);
    if (!shelved)
      throw new WhittleError(
        "not_found",
        `The library has no ${JSON.stringify(name)}${version ? ` of version ${version}` : ""}. GET /library lists what it has.`,
      );
    return shelved;
  }

  async install(
    { name, version, as = name, replace }: Input<"library.install">,
    by: Caller,
  ): Promise<Output<"library.install">> {
    const { entry, files, lock } = await this.get(name, version);
    const live = this.parts.catalog.live(as);
    // An extension's kv goes with its name.
    if (live && !replace && live.digest !== entry.digest && !live.installedFrom?.startsWith(`${name}@`))
      throw new WhittleError(
        "name_taken",
        `This session's ${as} is not this entry, or was edited since. Install under another name, or with \`replace\`, which hands the entry its kv.`,
      );
    return this.parts.deployer.deploy({ name: as, files, expectedVersion: live?.version ?? 0 }, by, {
      lock,
      installedFrom: `${name}@${entry.version}`,
    });
  }

  async export({ name, version }: Input<"library.export">, by: Actor): Promise<string> {
    const shelved = await this.get(name, version);
    const { instance } = shelved.entry.publisher;
    if (instance)
      throw new WhittleError(
        "conflict",
        `${name} came from ${instance}, and this instance does not sign for others. Pass on the original file.`,
      );
    const signed = await this.parts.sign("entry", shelved);
    this.parts.audit.append("library.exported", by, {
      name,
      version: shelved.entry.version,
      digest: shelved.entry.digest,
    });
    return signed;
  }

  /** What the entry says of itself is not believed: its capabilities and tools are what it compiles to here. */
  async import(signed: string, by: Actor): Promise<Entry> {
    const { claims, instance } = await this.#open(signed, by);
    const { entry, files: sent, lock } = parseInput(Signed, claims, "The signed entry: ");
    checkExtensionName(entry.name);
    const files = filesOf({ files: sent });
    const { build } = await this.parts.builder.compile(entry.name, files, lock);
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
    return this.#shelve({ entry: checked, files, lock }, "library.imported", by);
  }

  async remove(name: string, by: Actor): Promise<void> {
    if (!(await this.parts.shelf("remove", name))) await this.get(name, undefined);
    this.parts.audit.append("library.removed", by, { name });
  }

  async trust({ name, keys }: Input<"publishers.trust">, by: Actor): Promise<void> {
    await this.parts.shelf("trust", name, keys);
    this.parts.audit.append("publisher.trusted", by, { name, keys: keys.map(({ kid }) => kid) });
  }

  async distrust(name: string, by: Actor): Promise<void> {
    if (!(await this.parts.shelf("distrust", name)))
      throw new WhittleError("not_found", `No publisher ${name} is trusted. GET /publishers lists them.`);
    this.parts.audit.append("publisher.removed", by, { name });
  }

  async #open(signed: string, by: Actor): Promise<{ claims: unknown; instance?: string }> {
    const { shelf, jwks, audit } = this.parts;
    for (const { name, keys } of [{ name: undefined, ...jwks }, ...(await shelf("publishers"))]) {
      const claims = await createVerifier({ keys })("entry", signed.trim()).catch(() => undefined);
      if (claims) return { claims, instance: name };
    }
    audit.append("library.refused", by, { code: "untrusted" });
    throw new WhittleError(
      "untrusted",
      "No trusted publisher signed this file, or it was changed since. To trust one, PUT its /.well-known/jwks.json to /publishers/{name}.",
    );
  }

  async #shelve(shelved: Shelved, type: "library.published" | "library.imported", by: Actor): Promise<Entry> {
    const { entry, taken } = await this.parts.shelf(
      "put",
      shelved,
      by.role === "admin" && type === "library.published",
    );
    const { name, version, digest, publisher } = entry;
    if (taken)
      throw new WhittleError(
        "name_taken",
        `The library's ${name} comes from ${publisher.instance ?? `the session ${publisher.session}`}. Use another name, or have the admin remove that entry.`,
      );
    this.parts.audit.append(type, by, { name, version, digest, instance: publisher.instance });
    return entry;
  }
}
