// The compiler's isolate. It has no network and no bindings, and never runs the code that it reads.
import { WorkerEntrypoint } from "cloudflare:workers";
import { traceLine } from "../guest/protocol.ts";
import { onProgress } from "./budget.ts";
import { compileExtension } from "./extension.ts";
import type { Compiled, CompiledExtension, CompilerApi, ExtensionRequest, Program, ScriptRequest } from "./protocol.ts";
import { compileScript } from "./script.ts";

export default class Compiler extends WorkerEntrypoint<{ supervised: boolean }> implements CompilerApi {
  extension(request: ExtensionRequest): Compiled<CompiledExtension> {
    this.#announce();
    return compileExtension(request);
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
