// Code for `execute`. Each file is emitted as a function, so a top-level `return` needs no wrapper that would move lines.
import ts from "typescript";
import { SCRIPT, snippetFile } from "../guest/protocol.ts";
import { Certainty } from "./certain.ts";
import { attempt, diagnose, failure, fromTypeScript } from "./diagnostics.ts";
import { emitProgram } from "./emit.ts";
import { hintForScript, NO_FETCH, NO_IMPORTS } from "./hints.ts";
import { createProject, Sources, usesOfGlobal } from "./program.ts";
import type { Compiled, Diagnostic, Program, ScriptRequest } from "./protocol.ts";
import { unwrap, walk } from "./syntax.ts";

const isFunction = (node: ts.Expression): boolean =>
  ts.isArrowFunction(unwrap(node)) || ts.isFunctionExpression(unwrap(node));

/** As a last statement, these could only be meant as the result. */
const isBareValue = (node: ts.Expression): boolean =>
  [ts.isIdentifier, ts.isPropertyAccessExpression, ts.isObjectLiteralExpression, ts.isArrayLiteralExpression].some(
    (is) => is(unwrap(node)),
  );

/** The sandbox would fail to start on one of these, with no word of where. */
function badRegExps(file: ts.SourceFile): Diagnostic[] {
  const found: Diagnostic[] = [];
  walk(file, (node) => {
    const [, pattern, flags] = (ts.isRegularExpressionLiteral(node) && /^\/(.*)\/(\w*)$/.exec(node.text)) || [];
    try {
      if (pattern) new RegExp(pattern, flags);
    } catch (error) {
      found.push(diagnose(node, { code: "invalid_regexp", message: (error as Error).message }));
    }
  });
  return found;
}

/** `main()`, `await main()` or `(async () => {})()`: the script's work is in a function of its own. */
function runsOwnFunction(node: ts.Expression, file: ts.SourceFile): boolean {
  const call = ts.isAwaitExpression(node) ? node.expression : node;
  if (!ts.isCallExpression(call)) return false;
  const callee = call.expression;
  if (ts.isPropertyAccessExpression(callee))
    return ["then", "catch", "finally"].includes(callee.name.text) && runsOwnFunction(callee.expression, file);
  const isCallee = ({ name }: ts.NamedDeclaration): boolean => name?.getText() === callee.getText();
  const declares = (statement: ts.Statement): boolean =>
    ts.isVariableStatement(statement)
      ? statement.declarationList.declarations.some(isCallee)
      : ts.isFunctionDeclaration(statement) && isCallee(statement);
  return isFunction(callee) || file.statements.some(declares);
}

/** Makes the other ways of writing a script into a body that returns. A function that is returned is then called. */
const returnTheResult: ts.TransformerFactory<ts.SourceFile> =
  ({ factory }) =>
  (file) => {
    const statements = file.statements.filter((statement) => !ts.isEmptyStatement(statement));
    const last = statements.at(-1);
    const only = statements.length === 1;
    const returning = (kept: ts.Statement[], value: ts.Expression): ts.SourceFile =>
      factory.updateSourceFile(file, [...kept, factory.createReturnStatement(value)]);
    if (!last) return file;
    if (ts.isExportAssignment(last)) return returning(statements.slice(0, -1), last.expression);
    if (ts.isFunctionDeclaration(last)) {
      const isDefault = ts.getCombinedModifierFlags(last) & ts.ModifierFlags.Default;
      if (isDefault)
        return returning(
          statements,
          factory.createPropertyAccessExpression(factory.createIdentifier("exports"), "default"),
        );
      if (last.name && only) return returning(statements, factory.createIdentifier(last.name.text));
    }
    const mentionsMain = file.text.match(/\bmain\b/g)?.length;
    if (mentionsMain === 1 && /\b(function|const)\s+main\b/.test(file.text) && !ts.isReturnStatement(last)) {
      return returning(statements, factory.createIdentifier("main"));
    }
    const isResult =
      ts.isExpressionStatement(last) &&
      (only || isBareValue(last.expression) || isFunction(last.expression) || runsOwnFunction(last.expression, file));
    return isResult ? returning(statements.slice(0, -1), last.expression) : file;
  };

export function compileScript({ code, connectors, snippets }: ScriptRequest): Compiled<{ program: Program }> {
  const texts = new Map([
    [`/${SCRIPT}`, code],
    ...Object.entries(snippets).map(([name, text]) => [`/${snippetFile(name)}`, text] as const),
  ]);
  const platform = Object.entries(connectors).map(
    ([name, type]) => `interface ${name}Connector ${type}\ndeclare const ${name}: ${name}Connector;`,
  );
  return attempt(SCRIPT, [...texts.values()].join("").length, () => {
    const sources = new Sources(texts);
    const project = createProject(sources, sources.names, platform.join("\n"), { compilerOptions: { strict: false } });
    const { program } = project;
    const file = sources.get(`/${SCRIPT}`)!;
    const syntax = program.getSyntacticDiagnostics(file);
    if (syntax.length > 0) return failure(fromTypeScript(syntax, hintForScript));

    const certainty = new Certainty(program.getTypeChecker());
    const certain = program
      .getSemanticDiagnostics(file)
      .filter((each) => each.file && certainty.fails(each as ts.DiagnosticWithLocation));
    const imports = project.imports.filter(
      ({ literal }) =>
        literal.pos >= 0 && !ts.findAncestor(literal, ts.isTypeOnlyImportDeclaration) && literal.text !== "whittle",
    );
    const all = [
      ...imports.map(({ literal }) =>
        diagnose(literal, { code: "TS2307", message: `Cannot import '${literal.text}'.`, hint: NO_IMPORTS }),
      ),
      ...usesOfGlobal(project, [file], "fetch").map((node) =>
        diagnose(node, { code: "TS2304", message: "Cannot find name 'fetch'.", hint: NO_FETCH }),
      ),
      ...badRegExps(file),
      ...fromTypeScript(certain, hintForScript),
    ];
    return all.length > 0 ? failure(all) : { ok: true, program: emitProgram(project, [returnTheResult]) };
  });
}
