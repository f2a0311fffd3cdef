// What is deployed. A build is compiled source; a version is a build with a grant; an extension has one live version.
import { LRUCache } from "lru-cache";
import type { Permission } from "../../capabilities/compare.ts";
import { type Capabilities, type Hook, hooksOf } from "../../capabilities/schema.ts";
import type { Lock } from "../../runtime/bundler/protocol.ts";
import type { CompiledTool, Files, Program } from "../../runtime/compiler/protocol.ts";
import type { ExportEntry } from "../../runtime/guest/protocol.ts";
import type { Actor } from "../contract/roles.ts";
import type { PolicySubject, RequestAnswers } from "../kernel/effect.ts";
import type { Bundle, Bundles } from "./packages/bundles.ts";
import type { Database } from "../storage/database.ts";

/** `name` is the tool's full name, and `exported` its function's. */
export type BuiltTool = CompiledTool & { exported: string };

export interface Build {
  extension: string;
  digest: string;
  capabilities: Capabilities;
  tools: BuiltTool[];
  lock?: Lock;
}

export interface Code {
  files: Files;
  program: Program;
  bundle?: Bundle;
}

export interface VersionRecord {
  version: number;
  grant: string;
  deployedAt: string;
  deployedBy: Actor;
  /** The part of its grant that the admin or an approver gave. */
  approved: Permission[];
  rollbackOf?: number;
  installedFrom?: string;
  /** The template that it belongs to. */
  template?: string;
}

export type Version = Build & VersionRecord & { suspended?: string };

/** `since` is the first version after the last delete. No grant from before that counts. */
export type Live = Version & { since: number };

/** The arguments of the effect `example`. Runs with the same `scratch` share what they store. */
export interface ExampleRun extends Pick<ExportEntry, "name" | "arguments" | "input"> {
  build: Build;
  code: Code;
  scratch: { id: string };
  answers: RequestAnswers;
  /** Its tool is tagged so. */
  isDurable?: boolean;
}

export function subjectOfTool({ extension, digest }: Build, { name, needsApproval }: BuiltTool): PolicySubject {
  return { call: `tools.${name}`, rules: [`tools.${name}`], tagged: needsApproval, extension, digest };
}

const CACHE_CHARACTERS = 4_000_000;

export class Catalog {
  readonly #owners = new Map<string, string>();
  readonly #live = new LRUCache<string, Live>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: ({ tools }) => Math.min(JSON.stringify(tools).length + 1000, CACHE_CHARACTERS),
  });

  #withHooks: string[] | undefined;

  constructor(
    private readonly db: Database,
    private readonly bundles: Bundles,
  ) {}

  /** The live extensions that have this hook, by name. */
  withHook(hook: Hook): string[] {
    this.#withHooks ??= this.#column(
      `SELECT name FROM extensions JOIN versions v ON v.extension = name AND version = live JOIN builds USING (extension, digest)
       WHERE name > ? AND (capabilities ->> 'hooks' IS NOT NULL OR capabilities ->> 'context') ORDER BY name`,
      "",
    );
    return this.#withHooks.filter((name) => hooksOf(this.live(name)?.capabilities ?? {}).includes(hook));
  }

  live(name: string): Live | undefined {
    const known = this.#live.get(name);
    if (known) return known;
    const row = this.db.one<{ live: number | null; since: number }>(
      "SELECT live, since FROM extensions WHERE name = ?",
      name,
    );
    if (!row?.live) return undefined;
    const live = { ...this.version(name, row.live)!, since: row.since };
    if (!this.db.inTransaction) this.#live.set(name, live);
    return live;
  }

  names(after = ""): string[] {
    return this.#column("SELECT name FROM extensions WHERE live AND name > ? ORDER BY name", after);
  }

  suspendedNames(): string[] {
    const live = "extensions JOIN versions ON extension = name AND version = live";
    return this.#column(`SELECT name FROM ${live} WHERE suspended IS NOT NULL AND name > ?`, "");
  }

  /** The deleted ones too. */
  everyName(): string[] {
    return this.#column("SELECT name FROM extensions WHERE name > ? ORDER BY name", "");
  }

  toolNames(after = ""): string[] {
    return this.#column("SELECT name FROM tools WHERE name > ? ORDER BY name", after);
  }

  ownerOf(tool: string): string | undefined {
    const owner = this.#owners.get(tool) ?? this.db.value<string>("SELECT extension FROM tools WHERE name = ?", tool);
    if (owner && !this.db.inTransaction) this.#owners.set(tool, owner);
    return owner;
  }

  /** The newest version number ever given to this name, or 0. */
  latest(name: string): number {
    return this.db.value("SELECT latest FROM extensions WHERE name = ?", name) ?? 0;
  }

  version(name: string, version: number): Version | undefined {
    const row = this.db.one<{ digest: string; record: string; suspended: string | null }>(
      "SELECT digest, record, suspended FROM versions WHERE extension = ? AND version = ?",
      name,
      version,
    );
    return (
      row && {
        ...this.build(name, row.digest)!,
        ...(JSON.parse(row.record) as VersionRecord),
        suspended: row.suspended ?? undefined,
      }
    );
  }

  build(extension: string, digest: string): Build | undefined {
    const tools = this.#part<BuiltTool[]>("tools", { extension, digest });
    return (
      tools && {
        extension,
        digest,
        tools,
        capabilities: this.#part<Capabilities>("capabilities", { extension, digest })!,
        lock: this.#part<Lock | null>("lock", { extension, digest }) ?? undefined,
      }
    );
  }

  files(build: Build): Files {
    return this.#part("files", build)!;
  }

  /** The author's own code, without its packages. */
  source(build: Build): Pick<Code, "files" | "program"> {
    return { files: this.files(build), program: this.#part("program", build)! };
  }

  bundleKey({ extension, digest }: Build): string | undefined {
    return this.db.value("SELECT bundle FROM builds WHERE extension = ? AND digest = ?", extension, digest);
  }

  program(build: Build): Program {
    const key = this.bundleKey(build);
    return { ...this.#part<Program>("program", build)!, packages: key ? this.bundles.get(key) : undefined };
  }

  saveBuild({ extension, digest, capabilities, tools, lock }: Build, { files, program, bundle }: Code): void {
    this.#deleteBuild(extension, digest);
    if (bundle) this.bundles.keep(bundle);
    const packed = [tools, files, program, lock ?? null].map((part) => this.db.pack(JSON.stringify(part)));
    this.db.run(
      "INSERT INTO builds VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      extension,
      digest,
      JSON.stringify(capabilities),
      ...packed,
      bundle?.key,
    );
  }

  /** Deletes a build that was waiting for an approval, unless a version uses it. */
  discardBuild(extension: string, digest: string): void {
    if (!this.db.one("SELECT 1 FROM versions WHERE extension = ? AND digest = ?", extension, digest))
      this.#deleteBuild(extension, digest);
  }

  activate({ extension, digest, tools }: Build, record: VersionRecord): void {
    this.db.run(
      "INSERT INTO versions VALUES (?, ?, ?, ?, NULL)",
      extension,
      record.version,
      digest,
      JSON.stringify(record),
    );
    this.db.run(
      "INSERT INTO extensions VALUES (?1, ?2, ?2, ?2) ON CONFLICT DO UPDATE SET since = iif(live, since, ?2), live = ?2, latest = ?2",
      extension,
      record.version,
    );
    this.#clear(extension);
    for (const { name } of tools) this.db.run("INSERT INTO tools VALUES (?, ?)", name, extension);
  }

  deactivate(name: string): void {
    this.db.run("UPDATE extensions SET live = NULL WHERE name = ?", name);
    this.#clear(name);
  }

  suspend(name: string, version: number, reason: string): void {
    this.db.run("UPDATE versions SET suspended = ? WHERE extension = ? AND version = ?", reason, name, version);
    this.#live.delete(name);
  }

  #clear(name: string): void {
    this.db.run("DELETE FROM tools WHERE extension = ?", name);
    this.#owners.clear();
    this.#withHooks = undefined;
    this.#live.delete(name);
  }

  #deleteBuild(extension: string, digest: string): void {
    const row = this.db.one<Record<string, string>>(
      "DELETE FROM builds WHERE extension = ? AND digest = ? RETURNING tools, files, program, lock, bundle",
      extension,
      digest,
    );
    for (const packed of Object.values(row ?? {})) this.db.discard(packed);
    if (row?.bundle && !this.db.one("SELECT 1 FROM builds WHERE bundle = ?", row.bundle))
      this.bundles.discard(row.bundle);
  }

  #part<T>(
    column: "capabilities" | "tools" | "files" | "program" | "lock",
    { extension, digest }: Pick<Build, "extension" | "digest">,
  ): T | undefined {
    return this.db.json<T>(`SELECT ${column} FROM builds WHERE extension = ? AND digest = ?`, extension, digest);
  }

  #column(sql: string, after: string): string[] {
    return this.db.all<{ name: string }>(sql, after).map(({ name }) => name);
  }
}
