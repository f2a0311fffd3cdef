// The compiler's isolate. It has no network and no bindings, and never runs the code that it reads.
import { WorkerEntrypoint } from "cloudflare:workers";
import { traced } from "../guest/trace.ts";
import { compileExtension } from "./extension.ts";
import { declarationsFor } from "./packages.ts";
import type { Compiled, CompiledExtension, CompilerApi, ExtensionRequest, Program, ScriptRequest } from "./protocol.ts";
import { compileScript } from "./script.ts";

export default class Compiler extends WorkerEntrypoint implements CompilerApi {
  extension(request: ExtensionRequest, _?: undefined, trace?: string): Compiled<CompiledExtension> | undefined {
    return traced(trace, () => {
      const { packages } = request;
      const declarations = packages && declarationsFor(packages.key, packages.types);
      return packages && !declarations ? undefined : compileExtension(request, declarations);
    });
  }

  script(request: ScriptRequest, _?: undefined, trace?: string): Compiled<{ program: Program }> {
    return traced(trace, () => compileScript(request));
  }
}
