import type { Plugin } from "esbuild";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import ts from "typescript";
import { WEB_GLOBALS } from "../../runtime/compiler/web-globals.ts";
import { nodeTypes } from "./node-types.ts";

const require = createRequire(import.meta.url);
const LIB = path.dirname(require.resolve("typescript"));
const printer = ts.createPrinter({ removeComments: true });

function parse(text: string): ts.SourceFile {
  return ts.createSourceFile("lib.d.ts", text, ts.ScriptTarget.Latest, true);
}

function print(statements: readonly ts.Statement[]): string {
  return statements.map((node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile())).join("\n");
}

/** A library's statements, after those of the libraries that it references. */
function library(name: string, seen = new Set<string>()): ts.Statement[] {
  if (seen.has(name)) return [];
  seen.add(name);
  const file = parse(fs.readFileSync(path.join(LIB, `lib.${name}.d.ts`), "utf8"));
  // A library that is a module would make the whole file one, so it becomes an ambient module inside it.
  const { statements } = ts.isExternalModule(file)
    ? parse(`declare module "lib:${name}" {${file.text.replace(/^declare /gm, "")}}`)
    : file;
  return [...file.libReferenceDirectives.flatMap((reference) => library(reference.fileName, seen)), ...statements];
}

function declaredName(statement: ts.Statement): string {
  const named = ts.isVariableStatement(statement) ? statement.declarationList.declarations[0] : statement;
  return ts.getNameOfDeclaration(named as ts.Declaration)?.getText() ?? "";
}

/** The standard declarations of the globals that a sandbox has, and of the types that those mention. */
function webGlobals(): string {
  const all = parse(fs.readFileSync(path.join(LIB, "lib.webworker.d.ts"), "utf8")).statements;
  const isType = (node: ts.Node): boolean => ts.isInterfaceDeclaration(node) || ts.isTypeAliasDeclaration(node);
  const byName = Map.groupBy(all, declaredName);
  const kept = new Set<ts.Statement>();
  const keep = (statement: ts.Statement): void => {
    if (kept.has(statement)) return;
    kept.add(statement);
    const visit = (node: ts.Node): void => {
      if (ts.isIdentifier(node)) byName.get(node.text)?.filter(isType).forEach(keep);
      ts.forEachChild(node, visit);
    };
    visit(statement);
  };
  for (const name of WEB_GLOBALS) {
    const statements = byName.get(name);
    if (!statements) throw new Error(`TypeScript's web library does not declare ${name}.`);
    statements.forEach(keep);
  }
  return print(all.filter((statement) => kept.has(statement)));
}

/** `@cloudflare/shell`'s declarations as a namespace, without the symlink methods: the workspace has no symlinks. */
export function stateTypes(): string {
  const folder = path.resolve("node_modules/@cloudflare/shell/dist");
  const prompt = fs.readdirSync(folder).find((file) => /^prompt-.*\.js$/.test(file)) ?? "";
  const declared = /const STATE_TYPES = `([^]*?)`\.trim\(\)/.exec(
    fs.readFileSync(path.join(folder, prompt), "utf8"),
  )?.[1];
  if (!declared?.includes("declare const state: {")) throw new Error("@cloudflare/shell's STATE_TYPES has moved.");
  const text = print(parse(declared.replace("declare const state: {", "interface State {")).statements)
    .replace(/^ {4}(symlink|readlink|getCapabilities)\([^]*?Promise<\w+>;\n/gm, "")
    // Like Response.json(): the author knows what the file holds.
    .replaceAll("Promise<unknown>", "Promise<any>")
    // A plain Uint8Array might be over shared memory, which Blob, fetch and crypto do not take.
    .replaceAll("Promise<Uint8Array>", "Promise<Uint8Array<ArrayBuffer>>")
    .replace(/(\b(?:write|append)File\([^)]*content: )[^;]+/g, "$1string | Uint8Array | ArrayBuffer")
    .replace(/(\bwriteFileBytes\([^)]*content: )[^;]+/, "$1Uint8Array | ArrayBuffer");
  return `declare namespace WhittleState {\n${text}\n}`;
}

/** Each state method's declaration on one line, by name, with its named types spelt out. */
export function stateSignatures(): Record<string, string> {
  const { statements } = (parse(stateTypes()).statements[0] as ts.ModuleDeclaration).body as ts.ModuleBlock;
  const aliases = new Map(
    statements.filter(ts.isTypeAliasDeclaration).map(({ name, type }) => [name.text, type.getText()]),
  );
  const spell = (text: string, open: string[]): string =>
    text.replace(/\bState[A-Z]\w+(\[\])?/g, (match) => {
      const name = match.replace("[]", "");
      const type = open.includes(name) ? "any" : spell(aliases.get(name) ?? "any", [...open, name]);
      return match === name ? type : `Array<${type}>`;
    });
  const members = statements.find(ts.isInterfaceDeclaration)?.members ?? [];
  return Object.fromEntries(
    members.map((member) => [member.name?.getText() ?? "", spell(member.getText(), []).replace(/\s+/g, " ")] as const),
  );
}

/** The runtime gives a reviver each number's own text, and TypeScript's library does not know that yet. */
const JSON_SOURCE =
  "interface JSON { parse(text: string, reviver?: (this: any, key: string, value: any, context: { source?: string }) => any): any; }";

let whole: string | undefined;

/** Everything that is in scope for guest code, as one declaration file. */
export function guestLibrary(): string {
  return (whole ??= [
    print([...library("es2025"), ...library("esnext.typedarrays", new Set(["es2015.iterable"]))]),
    JSON_SOURCE,
    webGlobals(),
    stateTypes(),
  ]
    .join("\n")
    .replace(/^ +/gm, ""));
}

let node: string | undefined;

/** What is in scope as well once an extension uses Node's modules. */
export function nodeLibrary(): string {
  const known = new Set(["es2015.symbol", "es2015.iterable", "es2018.asynciterable"]);
  return (node ??= `${print(library("esnext.disposable", known))}\n${nodeTypes()}`);
}

/** Provides those as `whittle:type-libraries`. */
export function typeLibraries(): Plugin {
  return {
    name: "type-libraries",
    setup(build) {
      build.onResolve({ filter: /^whittle:type-libraries$/ }, ({ path }) => ({ path, namespace: "types" }));
      build.onLoad({ filter: /./, namespace: "types" }, () => ({
        contents: `export default ${JSON.stringify(guestLibrary())}; export const nodeLibrary = ${JSON.stringify(nodeLibrary())};`,
      }));
    },
  };
}
