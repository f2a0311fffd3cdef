// The compiler's isolate. It has no network and no bindings, and never runs the code that it reads.
import { WorkerEntrypoint } from "cloudflare:workers";
import { traceLine } from "../guest/protocol.ts";
import { onProgress } from "./budget.ts";
import { compileExtension } from "./extension.ts";
import { guardBundle } from "./guard-bundle.ts";
import { declarationsFor } from "./packages.ts";
import type {
  Compiled,
  CompiledExtension,
  CompilerApi,
  ExtensionRequest,
  Guarded,
  Program,
  ScriptRequest,
} from "./protocol.ts";
import { compileScript } from "./script.ts";

export default class Compiler extends WorkerEntrypoint<{ supervised: boolean }> implements CompilerApi {
  extension(request: ExtensionRequest): Compiled<CompiledExtension> | undefined {
    this.#announce();
    const { packages } = request;
    const declarations = packages && declarationsFor(packages.key, packages.types);
    return packages && !declarations ? undefined : compileExtension(request, declarations);
  }

  guard(bundled: Parameters<CompilerApi["guard"]>[0]): Guarded {
    this.#announce();
    return guardBundle(bundled, () => this.#announce());
  }

  script(request: ScriptRequest): Compiled<{ program: Program }> {
    this.#announce();
    return compileScript(request);
  }

  /** Tells the supervisor that no guest is to blame for the time that follows. */
  #announce(): void {
    if (!this.env.supervised) return;
    const announce = (): void => console.log(traceLine("run", "compiler"));
    onProgress(announce);
    announce();
  }
}
