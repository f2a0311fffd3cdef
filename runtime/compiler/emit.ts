import remapping from "@jridgewell/remapping";
import { originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import ts from "typescript";
import { insertGuards, METER, RESERVED_PREFIX } from "../guards/insert.ts";
import { NODE, nodeModuleOf } from "../guest/node-modules.ts";
import { type ModuleTable, PACKAGE } from "../guest/protocol.ts";
import { diagnosticAt, Refusal } from "./diagnostics.ts";
import { type Project } from "./program.ts";
import type { Program } from "./protocol.ts";
import { walk } from "./syntax.ts";

type Transformers = ts.TransformerFactory<ts.SourceFile>[];

function isAwait(node: ts.Node): boolean {
  return ts.isAwaitExpression(node) || (ts.isForOfStatement(node) && !!node.awaitModifier);
}

/** Whether the file awaits at its top level. Refuses a name that could shadow a guard. */
function inspect(file: ts.SourceFile): boolean {
  let awaits = false;
  walk(file, (node) => {
    if (ts.isIdentifier(node) && node.text.startsWith(RESERVED_PREFIX)) {
      throw new Refusal(node, {
        code: "reserved_name",
        message: `Names that start with ${RESERVED_PREFIX} are reserved.`,
        hint: "Rename it.",
      });
    }
    awaits ||= isAwait(node) && !ts.findAncestor(node, ts.isFunctionLike);
  });
  return awaits;
}

interface Emitted {
  text: string;
  mappings: string;
}

/** The file as a function, whose first line is its head. */
function emitFile(program: ts.Program, file: ts.SourceFile, awaits: boolean, before: Transformers): Emitted {
  let body = "";
  let mappings = "";
  const write = (name: string, text: string): void => {
    if (name.endsWith(".map")) mappings = (JSON.parse(text) as { mappings: string }).mappings;
    else body = text.replace(/\/\/# sourceMappingURL=.*$/, "").replace(/^#!.*/, "");
  };
  program.emit(file, write, undefined, false, { before });
  const text = `(${awaits ? "async " : ""}function (exports, require, ${METER}) {\n${body}\n})`;
  return { text, mappings: `;${mappings}` };
}

function withGuards(file: ts.SourceFile, { text, mappings }: Emitted): Emitted {
  const map = { version: 3 as const, sources: ["file"], names: [], mappings };
  try {
    const guarded = insertGuards(text);
    const moves = guarded.generateDecodedMap({ hires: "boundary", source: "emitted" }).mappings;
    const combined = remapping([{ ...map, mappings: moves }, map], () => null);
    return { text: guarded.toString(), mappings: combined.mappings as string };
  } catch (error) {
    if (!(error instanceof SyntaxError && "loc" in error)) throw error;
    // TypeScript lets some mistakes through, above all in JavaScript, on which the sandbox would fail to start.
    const { line, column } = originalPositionFor(new TraceMap(map), error.loc as { line: number; column: number });
    const start = line === null ? 0 : file.getLineStarts()[line - 1]! + column;
    const finding = { code: "syntax_error", message: `${error.message.replace(/ \(\d+:\d+\)$/, "")}.` };
    throw new Refusal(diagnosticAt(file, start, 1, finding));
  }
}

/** What an import names in a `ModuleTable`. */
function targetOf({ literal, target }: Project["imports"][number], bundled: string[]): string | undefined {
  if (target) return target.slice(1);
  if (bundled.includes(literal.text)) return PACKAGE;
  return nodeModuleOf(literal.text) && NODE;
}

/** The checked project as one module, in which each file is a function that runtime/guest/modules.ts can evaluate. */
export function emitProgram(
  { program, files, imports }: Project,
  before: Transformers = [],
  bundled: string[] = [],
): Program {
  const modules: ModuleTable = {};
  const maps: Program["maps"] = [];
  const importsByFile = Map.groupBy(imports, ({ importer }) => importer);
  let code = "export default {\n";
  let lines = 1;
  for (const file of files) {
    if (file.isDeclarationFile) continue;
    const name = file.fileName.slice(1);
    if (name.endsWith(".json")) {
      modules[name] = { imports: {}, json: JSON.stringify(ts.convertToObject(file as ts.JsonSourceFile, []) ?? null) };
      continue;
    }
    const awaits = inspect(file);
    const targets = (importsByFile.get(file) ?? [])
      .map((each) => [each.literal.text, targetOf(each, bundled)])
      .filter(([, target]) => target);
    modules[name] = { imports: Object.fromEntries(targets) as Record<string, string>, awaits };
    const { text, mappings } = withGuards(file, emitFile(program, file, awaits, before));
    const typesOnly = importsByFile
      .get(file)
      ?.find((each) => each.isTyped && !targetOf(each, bundled) && text.includes(`require("${each.literal.text}")`));
    if (typesOnly)
      throw new Refusal(typesOnly.literal, {
        code: "TS2307",
        message: `${typesOnly.literal.text} has types, and no code that can be imported.`,
        hint: "Use `import type`, or check the package's `exports`.",
      });
    code += `${JSON.stringify(name)}: ${text},\n`;
    maps.push({ file: name, offset: lines, mappings });
    lines += text.split(/\r\n|[\n\r\u2028\u2029]/).length;
  }
  return { format: 1, code: `${code}};`, modules, maps };
}
