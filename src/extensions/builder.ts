// Files to a build that could go live: compiled, with free tool names and passing examples. It changes nothing.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Lock } from "../../runtime/bundler/protocol.ts";
import { codeFrame } from "../../runtime/compiler/frame.ts";
import { ENTRY, type Files } from "../../runtime/compiler/protocol.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import { toolName } from "../contract/names.ts";
import type { Diagnostic } from "../contract/shapes.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { Run } from "../kernel/run.ts";
import { newId } from "../storage/ids.ts";
import { type Kv, scratchOwner } from "../storage/kv.ts";
import type { Bundles } from "./packages/bundles.ts";
import type { Build, Catalog, Code, ExampleRun } from "./catalog.ts";
import { type ExampleFailure, type RunExport, runExamples } from "./examples.ts";
import { digestOf } from "./source.ts";

/** What the builder needs to know of the session's other tools. */
export interface ToolNames {
  /** The types of the tools that `text` may mention, by name. */
  declarations(text: string): Record<string, string>;
  /** Whether a tool that is not an extension's has this name. */
  isReserved(name: string): boolean;
}

export interface Built {
  build: Build;
  code: Code;
  warnings: Diagnostic[];
  hasExamples: boolean;
}

export function compileFailed(diagnostics: Diagnostic[]): WhittleError {
  const [first] = diagnostics;
  const more = diagnostics.length > 1 ? ` (and ${diagnostics.length - 1} more in details.diagnostics)` : "";
  const message = `${first?.file}:${first?.line}:${first?.column}: ${first?.message}${first?.hint ? ` ${first.hint}` : ""}${more}`;
  return new WhittleError("compile_failed", message, { diagnostics });
}

/** A diagnostic at the first mention of `word` in the entry file, for what the compiler itself did not find. */
function near(files: Files, word: string, code: string, message: string): Diagnostic {
  const lines = (files[ENTRY] ?? "").split("\n");
  const exporting = lines.findIndex((text) => text.includes("export") && text.includes(word));
  const index = Math.max(0, exporting === -1 ? lines.findIndex((text) => text.includes(word)) : exporting);
  const column = Math.max(0, lines[index]!.indexOf(word)) + 1;
  return {
    file: ENTRY,
    line: index + 1,
    column,
    code,
    message,
    frame: codeFrame((line) => lines[line - 1], index + 1, column, word.length),
  };
}

export class Builder {
  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly catalog: Catalog,
    private readonly bundles: Bundles,
    private readonly tools: ToolNames,
    private readonly kernel: Kernel,
    private readonly kv: Kv,
  ) {}

  async compile(extension: string, files: Files, lock?: Lock, registry = this.bundles.registry()): Promise<Built> {
    const bundle = lock && (await this.bundles.bundleFor(lock, files, registry));
    const tools = this.tools.declarations(Object.values(files).join("\n"));
    const packages = bundle && { key: bundle.key, specifiers: bundle.specifiers, names: Object.keys(lock.root) };
    const compiled =
      (await this.sandboxes.compile("extension", { files, tools, packages })) ??
      (await this.sandboxes.compile("extension", { files, tools, packages: { ...packages!, types: bundle!.types } }))!;
    if (!compiled.ok) throw compileFailed(compiled.diagnostics);
    const { capabilities, program, warnings } = compiled;
    const named = compiled.tools.map((tool) => ({
      ...tool,
      exported: tool.name,
      name: toolName(extension, tool.name),
    }));
    const build = { extension, digest: digestOf(files, lock), capabilities, tools: named, lock };

    const long = named.find(({ name }) => name.length > LIMITS.toolNameLength);
    if (long) {
      const message = `The tool name ${long.name} is longer than ${LIMITS.toolNameLength} characters. Shorten the function's name or the extension's.`;
      throw compileFailed([near(files, long.exported, "name_too_long", message)]);
    }
    return { build, code: { files, program, bundle }, warnings, hasExamples: compiled.hasExamples };
  }

  /** Whether `tryOut` would run any of its code. */
  runsCode({ build, hasExamples }: Built): boolean {
    return hasExamples || !!build.lock || !!this.catalog.live(build.extension);
  }

  /** Throws, with `details.diagnostics`, if its examples fail or it does not start. */
  async tryOut(built: Built, run: Run): Promise<void> {
    if (!this.runsCode(built)) return;
    const { place } = this.sandboxes;
    try {
      await this.#tryOnce(built, run);
    } catch (error) {
      // Later examples build on the module state of earlier ones, which is lost if the guest is moved between them.
      if (this.sandboxes.place === place) throw error;
      await this.#tryOnce(built, run);
    }
  }

  async #tryOnce(built: Built, run: Run): Promise<void> {
    const { build, code } = built;
    const scratch = { id: newId("examples") };
    const runExport: RunExport = async (what) => {
      const args: ExampleRun = { ...what, build, code, scratch };
      return (await this.kernel.perform(run, { name: "example", args })).value as GuestOutcome;
    };
    const eraseScratch = (): void => {
      if (build.capabilities.kv) this.kv.erase(scratchOwner(build.extension));
    };
    eraseScratch();
    try {
      if (!built.hasExamples) return await this.#checkStarts(code, runExport);
      const failure = await runExamples(build, runExport, this.sandboxes);
      if (failure) throw examplesFailed(code.files, failure);
    } finally {
      eraseScratch();
    }
  }

  /** Code that throws as it starts must not replace a version that works, and a package may well do so. A refusal may be for want of its real grant. */
  async #checkStarts(code: Code, runExport: RunExport): Promise<void> {
    const started = await runExport({ name: "", input: "{}" });
    if (started.ok || started.error.code === "denied") return;
    const message = `The module failed as it started, so nothing was deployed: ${started.error.message}`;
    throw new WhittleError("start_failed", message, {
      stack: started.error.stack,
      diagnostics: [near(code.files, "", "start_failed", message)],
    });
  }

  /** Whether the session has room for the build now. That can change, so it is asked again as the build goes live. */
  checkRoom({ extension, tools }: Build, files: () => Files): void {
    for (const { name, exported } of tools) {
      const owner = this.tools.isReserved(name) ? "this server" : (this.catalog.ownerOf(name) ?? extension);
      if (owner === extension) continue;
      const message = `The tool name ${name} is taken by ${owner}. Rename the function or the extension.`;
      throw new WhittleError("name_taken", message, { diagnostics: [near(files(), exported, "name_taken", message)] });
    }
    if (!this.catalog.live(extension) && this.catalog.names().length >= LIMITS.extensions) {
      const message = `A session has at most ${LIMITS.extensions} extensions. Delete one first.`;
      throw new WhittleError("limit_exceeded", message, {
        diagnostics: [near(files(), "", "limit_exceeded", message)],
      });
    }
  }
}

function examplesFailed(files: Files, failure: ExampleFailure): WhittleError {
  const diagnostics = [near(files, "examples", "example_failed", failure.message)];
  return new WhittleError("examples_failed", failure.message, { ...failure, diagnostics });
}
