// Files to a build that could go live: compiled, with free tool names and passing examples. It changes nothing.
import { LIMITS } from "../../capabilities/limits.ts";
import type { Builds, Lock } from "../../runtime/bundler/protocol.ts";
import type { Allowed, Files } from "../../runtime/compiler/protocol.ts";
import { ONLY_IN_HEADERS } from "../../runtime/guest/protocol.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import { toolName } from "../contract/names.ts";
import type { Diagnostic } from "../contract/shapes.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { Run } from "../kernel/run.ts";
import { newId } from "../storage/ids.ts";
import { type Kv, scratchOwner } from "../storage/kv.ts";
import { diagnosticNear } from "./diagnostic-near.ts";
import { type Bundles, typeBytesOf } from "./packages/bundles.ts";
import type { Build, Catalog, Code, ExampleRun } from "./catalog.ts";
import { ExampleRequests } from "./example-requests.ts";
import { type ExampleFailure, type ExampleResults, type RunExport, runExamples } from "./examples.ts";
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
  runsAtStart: boolean;
}

/** What came of running a build. `built` is the one that ran, and has all warnings about the code. */
export interface Tried {
  built: Built;
  examples: ExampleResults;
}

const MOVE_INTO_TOOL = "Mend the code at its top level, or move that into the tool that needs it.";

/** One of the examples failed, so the code did start. */
const isExampleFailure = (error: unknown): boolean =>
  error instanceof WhittleError && error.details?.index !== undefined;

export function compileFailed(diagnostics: Diagnostic[]): WhittleError {
  const [first] = diagnostics;
  const more = diagnostics.length > 1 ? ` (and ${diagnostics.length - 1} more in details.diagnostics)` : "";
  const message = `${first?.file}:${first?.line}:${first?.column}: ${first?.message}${first?.hint ? ` ${first.hint}` : ""}${more}`;
  return new WhittleError("compile_failed", message, { diagnostics });
}

export class Builder {
  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly catalog: Catalog,
    private readonly bundles: Bundles,
    private readonly tools: ToolNames,
    private readonly kernel: Kernel,
    private readonly kv: Kv,
    private readonly allowed: () => Allowed,
  ) {}

  async compile(
    extension: string,
    files: Files,
    lock?: Lock,
    registry = this.bundles.registry(),
    builds?: Builds,
  ): Promise<Built> {
    const bundle = lock && (await this.bundles.bundleFor(lock, files, registry, builds));
    const tools = this.tools.declarations(Object.values(files).join("\n"));
    const packages = bundle && {
      key: bundle.key,
      names: Object.keys(lock.root),
      specifiers: bundle.specifiers,
      overLimit: bundle.overLimit,
      makesCode: bundle.makesCode,
      typeBytes: typeBytesOf(bundle),
    };
    const request = { files, tools, allowed: this.allowed() };
    // The packages' types can be megabytes, so they are sent only if the compiler does not have them yet.
    const compiled =
      (await this.sandboxes.compile("extension", { ...request, packages })) ??
      (await this.sandboxes.compile("extension", { ...request, packages: { ...packages!, types: bundle!.types } }))!;
    if (!compiled.ok) throw compileFailed(compiled.diagnostics);
    const { capabilities, program, warnings, hasExamples, runsAtStart } = compiled;
    const named = compiled.tools.map((tool) => ({
      ...tool,
      exported: tool.name,
      name: toolName(extension, tool.name),
    }));
    const build = { extension, digest: digestOf(files, lock), capabilities, tools: named, lock };

    const long = named.find(({ name }) => name.length > LIMITS.toolNameLength);
    if (long) {
      const message = `The tool name ${long.name} is longer than ${LIMITS.toolNameLength} characters. Shorten the function's name or the extension's.`;
      throw compileFailed([diagnosticNear(files, long.exported, "name_too_long", message)]);
    }
    return { build, code: { files, program, bundle }, warnings, hasExamples, runsAtStart };
  }

  /** Whether `tryOut` would run any of its code. */
  runsCode({ build, hasExamples, runsAtStart }: Built): boolean {
    return hasExamples || runsAtStart || this.#mustStart(build);
  }

  /** Code that throws as it starts must not replace a version that works, and a package may well do so. */
  #mustStart({ extension, lock }: Build): boolean {
    return !!lock || !!this.catalog.live(extension);
  }

  /** Throws, with `details.diagnostics`, if its examples fail or it does not start. Packages get a second try, with their builds for browsers. */
  async tryOut(built: Built, run: Run): Promise<Tried> {
    if (!this.runsCode(built)) return { built, examples: [] };
    const { build, code } = built;
    try {
      return await this.#tryAgainIfMoved(built, run);
    } catch (error) {
      const failedToStart = error instanceof WhittleError && !isExampleFailure(error);
      if (!failedToStart || code.bundle?.builds !== "node" || !code.bundle.hasOtherBuilds) throw error;
      return this.compile(build.extension, code.files, build.lock, undefined, "browser")
        .then((other) => this.#tryAgainIfMoved(other, run))
        .catch((second: unknown) => {
          throw isExampleFailure(second) ? second : error;
        });
    }
  }

  async #tryAgainIfMoved(built: Built, run: Run): Promise<Tried> {
    const { place } = this.sandboxes;
    try {
      return await this.#tryOnce(built, run);
    } catch (error) {
      // Later examples build on the module state of earlier ones, which is lost if the guest is moved between them.
      if (this.sandboxes.place === place) throw error;
      return this.#tryOnce(built, run);
    }
  }

  async #tryOnce(built: Built, run: Run): Promise<Tried> {
    const { build, code } = built;
    const scratch = { id: newId("examples") };
    let misplaced: string | undefined;
    const runExport: RunExport = async (what) => {
      const args: ExampleRun = { answers: new ExampleRequests(), ...what, build, code, scratch };
      const outcome = (await this.kernel.perform(run, { name: "example", args })).value as GuestOutcome;
      misplaced ??= outcome.logs.find(({ message }) => message.includes(ONLY_IN_HEADERS))?.message;
      return outcome;
    };
    const eraseScratch = (): void => {
      if (build.capabilities.kv) this.kv.erase(scratchOwner(build.extension));
    };
    eraseScratch();
    try {
      if (!built.hasExamples) {
        const warnings = [...built.warnings, ...(await this.#checkStarts(built, runExport))];
        return { built: { ...built, warnings }, examples: [] };
      }
      const { results, failure } = await runExamples(build, runExport, this.sandboxes);
      if (failure) throw examplesFailed(built, failure, results);
      return { built: withMisplacedSecret(built, misplaced), examples: results };
    } finally {
      eraseScratch();
    }
  }

  /** Starts the module and calls nothing. A `denied` is no failure here: the real grant may allow what was refused. */
  async #checkStarts(built: Built, runExport: RunExport): Promise<Diagnostic[]> {
    const started = await runExport({ name: "", input: "{}" });
    if (started.ok || started.error.code === "denied") return [];
    const { files } = built.code;
    const { stack, message: cause } = started.error;
    if (!this.#mustStart(built.build)) {
      const message = `The module failed as it started, and each call will too: ${stack ?? cause}`;
      return started.isFault ? [] : [{ ...diagnosticNear(files, "", "start_failed", message), hint: MOVE_INTO_TOOL }];
    }
    const message = `The module failed as it started, so nothing was deployed: ${cause}`;
    const diagnostic = { ...diagnosticNear(files, "", "start_failed", message), hint: blamedPackages(built) };
    // A package's own message is about Node, so what is known of it here comes first.
    throw new WhittleError("start_failed", [diagnostic.hint, message].filter(Boolean).join(" "), {
      stack,
      diagnostics: [diagnostic],
    });
  }

  /** Whether the session has room for the build now. That can change, so it is asked again as the build goes live. */
  checkRoom({ extension, tools }: Build, files: () => Files): void {
    for (const { name, exported } of tools) {
      const owner = this.tools.isReserved(name) ? "this server" : (this.catalog.ownerOf(name) ?? extension);
      if (owner === extension) continue;
      const message = `The tool name ${name} is taken by ${owner}. Rename the function or the extension.`;
      throw new WhittleError("name_taken", message, {
        diagnostics: [diagnosticNear(files(), exported, "name_taken", message)],
      });
    }
    if (!this.catalog.live(extension) && this.catalog.names().length >= LIMITS.extensions) {
      const message = `A session has at most ${LIMITS.extensions} extensions. Delete one first.`;
      throw new WhittleError("limit_exceeded", message, {
        diagnostics: [diagnosticNear(files(), "", "limit_exceeded", message)],
      });
    }
  }
}

/** An example shows what the compiler cannot follow, such as a secret that an SDK signs with. */
function withMisplacedSecret(built: Built, message: string | undefined): Built {
  const code = "misplaced_secret";
  if (!message || built.warnings.some((each) => each.code === code)) return built;
  return { ...built, warnings: [...built.warnings, diagnosticNear(built.code.files, ".secrets", code, message)] };
}

/** A refused deploy has no warnings, and these may be why it was refused. */
function blamedPackages({ warnings }: Built): string | undefined {
  const about = warnings.filter(({ code }) => code === "unusable_package" || code === "unusable_module");
  return about.map(({ message, hint }) => `${message} ${hint}`).join(" ") || undefined;
}

function examplesFailed(built: Built, failure: ExampleFailure, examples: ExampleResults): WhittleError {
  const diagnostics = [
    { ...diagnosticNear(built.code.files, "examples", "example_failed", failure.message), hint: blamedPackages(built) },
  ];
  return new WhittleError("examples_failed", failure.message, { ...failure, examples, diagnostics });
}
