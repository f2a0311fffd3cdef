import ts from "typescript";
import { type ModuleTable, PACKAGE } from "../guest/protocol.ts";
import { Refusal } from "./diagnostics.ts";
import { insertGuards, METER, RESERVED_PREFIX } from "./guards.ts";
import { type Project, walk } from "./program.ts";
import type { Program } from "./protocol.ts";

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

function emitFile(program: ts.Program, file: ts.SourceFile, before: Transformers): { text: string; mappings: string } {
  const output = { text: "", mappings: "" };
  const write = (name: string, text: string): void => {
    if (name.endsWith(".map")) output.mappings = (JSON.parse(text) as { mappings: string }).mappings;
    else output.text = text.replace(/\/\/# sourceMappingURL=.*$/, "").replace(/^#!.*/, "");
  };
  program.emit(file, write, undefined, false, { before, after: [insertGuards] });
  return output;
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
    const targets = (importsByFile.get(file) ?? []).flatMap(({ literal, target }) =>
      target ? [[literal.text, target.slice(1)]] : bundled.includes(literal.text) ? [[literal.text, PACKAGE]] : [],
    );
    modules[name] = { imports: Object.fromEntries(targets) as Record<string, string>, awaits };
    const { text, mappings } = emitFile(program, file, before);
    const typesOnly = importsByFile
      .get(file)
      ?.find(
        ({ literal, target, isTyped }) =>
          isTyped && !target && !bundled.includes(literal.text) && text.includes(`require("${literal.text}")`),
      );
    if (typesOnly)
      throw new Refusal(typesOnly.literal, {
        code: "TS2307",
        message: `${typesOnly.literal.text} has types, and no code that can be imported.`,
        hint: "Use `import type`, or check the package's `exports`.",
      });
    code += `${JSON.stringify(name)}: ${awaits ? "async " : ""}function (exports, require, ${METER}) {\n${text}\n},\n`;
    maps.push({ file: name, offset: lines + 1, mappings });
    lines += text.split(/\r\n|[\n\r\u2028\u2029]/).length + 2;
  }
  return { format: 1, code: `${code}};`, modules, maps };
}
