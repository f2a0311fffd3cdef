import { Buffer } from "node:buffer";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { Program } from "../../runtime/compiler/protocol.ts";
import type { Sandboxes } from "../../runtime/sandbox/sandboxes.ts";
import { WhittleError } from "../contract/errors.ts";
import { compileFailed } from "../extensions/builder.ts";
import { cleanCode } from "../extensions/source.ts";
import type { Connector } from "../tools/connectors.ts";
import { reachableFrom, type Snippets, type SnippetSources } from "../tools/snippets.ts";

export interface Script {
  /** As it was sent, but cleaned. */
  code: string;
  program: Program;
  /** The snippets that were compiled with it. */
  snippets: SnippetSources;
}

/** Checks and compiles code for `execute` against the session's connectors. */
export class ScriptCompiler {
  constructor(
    private readonly sandboxes: Sandboxes,
    readonly connectors: readonly Connector[],
    private readonly snippets: Snippets,
  ) {}

  /** Throws `compile_failed`. */
  async compile(sent: string, sources = (): SnippetSources => this.snippets.sources()): Promise<Script> {
    if (Buffer.byteLength(sent) > LIMITS.codeBytes) {
      const limit = formatBytes(LIMITS.codeBytes);
      throw new WhittleError(
        "too_large",
        `Code is at most ${limit}. Put data in the workspace, and read it from there.`,
      );
    }
    const code = cleanCode(sent);
    const snippets = reachableFrom(code, sources);
    const connectors = Object.fromEntries(
      this.connectors.map((connector) => [connector.name, connector.typeFor(code)]),
    );
    const compiled = await this.sandboxes.compile("script", { code, connectors, snippets });
    if (!compiled.ok) throw compileFailed(compiled.diagnostics);
    return { code, program: compiled.program, snippets };
  }
}
