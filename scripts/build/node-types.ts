// Node's declarations, for extensions that use its modules. Of its globals they keep `Buffer` alone: the rest are the web's.
import fs from "node:fs";
import ts from "typescript";
import { nodeModuleOf } from "../../runtime/guest/node-modules.ts";

const FOLDER = "node_modules/@types/node";
const KEPT_GLOBALS = /^(NodeJS|ErrorConstructor|(NonShared|AllowShared)?Buffer\w*)$/;

function nameOf(statement: ts.Node): string {
  const named = ts.isVariableStatement(statement) ? statement.declarationList.declarations[0] : statement;
  return ts.getNameOfDeclaration(named as ts.Declaration)?.getText() ?? "";
}

const keepFewGlobals: ts.TransformerFactory<ts.SourceFile> = (context) => {
  const visit = (node: ts.Node): ts.Node | undefined => {
    if (ts.isModuleDeclaration(node) && (ts.isStringLiteral(node.name) || node.name.text === "global"))
      return ts.visitEachChild(node, visit, context);
    if (ts.isModuleBlock(node)) return ts.visitEachChild(node, visit, context);
    const { parent } = node;
    const isGlobal = ts.isSourceFile(parent) || (ts.isModuleBlock(parent) && parent.parent.name.text === "global");
    return !isGlobal || KEPT_GLOBALS.test(nameOf(node)) ? node : undefined;
  };
  return (file) => ts.visitEachChild(file, visit, context);
};

function declarationsIn(name: string): string {
  let text = fs.readFileSync(`${FOLDER}/${name}`, "utf8");
  // A file that is a module would make the whole library one.
  if (/^export \{\}/m.test(text)) text = `declare module "lib:${name}" {${text.replace(/^declare /gm, "")}}`;
  const file = ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true);
  return ts.createPrinter({ removeComments: true }).printFile(ts.transform(file, [keepFewGlobals]).transformed[0]!);
}

export function nodeTypes(): string {
  const isWanted = (name: string): boolean =>
    /^(globals|compatibility)/.test(name) || !!nodeModuleOf(name.replace(/\..*/, ""));
  return fs
    .globSync("**/*.d.ts", { cwd: FOLDER })
    .filter(isWanted)
    .sort()
    .map(declarationsIn)
    .join("\n")
    .replace("export = process;", "const process: NodeJS.Process; export = process;")
    .replace(/^ +/gm, "");
}
