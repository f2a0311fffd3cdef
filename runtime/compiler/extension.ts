// Source to tools: check, discover, emit.
import ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";
import { hooksOf } from "../../capabilities/schema.ts";
import { nodeModuleOf } from "../guest/node-modules.ts";
import { notLiteral, readCapabilities } from "./capabilities.ts";
import { contextTypes } from "./context-types.ts";
import { attempt, diagnose, failure, fromTypeScript } from "./diagnostics.ts";
import { emitProgram } from "./emit.ts";
import { hintForExtension, hintForImport } from "./hints.ts";
import { checkHooks } from "./hooks.ts";
import { importWarnings } from "./import-warnings.ts";
import { needsBuffer, nodeImports } from "./node-use.ts";
import { createProject, type Declarations, type Project, Sources } from "./program.ts";
import { type Compiled, type CompiledExtension, type Diagnostic, ENTRY, type ExtensionRequest } from "./protocol.ts";
import { discoverTools } from "./tools.ts";
import { useWarnings } from "./use-warnings.ts";

// Top-level await and import attributes are fine here, whatever the emit format. Unresolved imports get our own report.
const NOT_ERRORS = new Set([1378, 1432, 2854, 2823, 2856, 2307, 2732, 2882]);
const IMPLICIT_ANY = new Set([7006, 7019, 7031]);

/** Our own check, since an ambient `declare module` or a `@ts-ignore` would get past TypeScript's. */
function unresolvedImports({ imports }: Project, { files, packages }: ExtensionRequest): Diagnostic[] {
  const isKnown = (name: string): boolean =>
    name === "whittle" ||
    !!nodeModuleOf(name) ||
    !!packages?.specifiers.includes(name) ||
    !!packages?.overLimit?.specifiers.includes(name);
  return imports
    .filter(({ literal, isTyped }) => !isTyped && !isKnown(literal.text) && literal.pos >= 0)
    .map(({ literal }) =>
      diagnose(literal, {
        code: "TS2307",
        message: `Cannot find module '${literal.text}'.`,
        hint: hintForImport(literal.text, Object.keys(files), packages?.names),
      }),
    );
}

/** A callback that is handed to a package with no types gets none for its parameters, through no fault of the author's. */
function isInCallback({ file, start = 0, code }: ts.Diagnostic): boolean {
  if (!file || !IMPLICIT_ANY.has(code)) return false;
  let node: ts.Node | undefined = file;
  let owner: ts.Node | undefined;
  for (; node; node = ts.forEachChild(node, (child) => (child.pos <= start && start < child.end ? child : undefined)))
    if (ts.isFunctionLike(node)) owner = node;
  const around = ts.findAncestor(owner?.parent, (each) => ts.isCallLikeExpression(each) || ts.isStatement(each));
  return !!around && ts.isCallLikeExpression(around);
}

/** Whether starting the file does anything that could throw. */
function runsAtStart(node: ts.Node): boolean {
  if (ts.isFunctionLike(node) || ts.isTypeNode(node)) return false;
  const runs =
    ts.isCallExpression(node) || ts.isThrowStatement(node) || (ts.isNewExpression(node) && !!node.arguments?.length);
  return runs || !!ts.forEachChild(node, runsAtStart);
}

function compileWith(
  request: ExtensionRequest,
  declarations: Declarations | undefined,
  wantsNodeTypes: boolean,
): Compiled<CompiledExtension> {
  const { files, tools: sessionTools, packages } = request;
  const sources = new Sources(new Map(Object.entries(files).map(([name, text]) => [`/${name}`, text])));
  const entry = sources.get(`/${ENTRY}`)!;
  const declared = readCapabilities(entry);
  const capabilities = declared ?? {};
  const bundled = packages?.specifiers ?? [];
  const platform = contextTypes(capabilities, sessionTools);
  const projectWith = (hasNodeTypes: boolean): Project =>
    createProject(sources, [entry.fileName], platform, { packages: declarations, hasNodeTypes });
  const plain = projectWith(false);
  const usesNode = nodeImports(plain, bundled).length > 0 || needsBuffer(plain);
  const project = usesNode || wantsNodeTypes ? projectWith(true) : plain;
  const { program } = project;

  const syntax = project.files.flatMap((file) => program.getSyntacticDiagnostics(file));
  if (syntax.length > 0) return failure(fromTypeScript(syntax, hintForExtension));

  const checker = program.getTypeChecker();
  const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(entry)!);
  const unread = !declared && exports.find(({ name }) => name === "capabilities")?.declarations?.[0];
  if (unread) throw notLiteral(unread);

  const unresolved = unresolvedImports(project, request);
  const isReported = ({ file, start }: ts.Diagnostic): boolean =>
    project.imports.some(
      ({ literal, importer, target }) => !target && importer === file && literal.getStart() === start,
    );
  const hasUntyped = project.imports.some(({ literal, isTyped }) => !isTyped && bundled.includes(literal.text));
  const semantic = project.files
    .flatMap((file) => program.getSemanticDiagnostics(file))
    .filter((each) => !NOT_ERRORS.has(each.code) && !(unresolved.length > 0 && isReported(each)))
    .filter((each) => !(hasUntyped && isInCallback(each)));
  const { tools, errors, warnings } = discoverTools(checker, entry, exports, project.files, hooksOf(capabilities));
  const all = [
    ...unresolved,
    ...fromTypeScript(semantic, hintForExtension),
    ...errors,
    ...checkHooks(checker, entry, exports, capabilities),
  ];
  if (all.length > 0) return failure(all);

  warnings.push(
    ...importWarnings(project, packages),
    ...useWarnings(project, entry, capabilities, tools, request.allowed),
  );
  return {
    ok: true,
    capabilities,
    tools,
    hasExamples: exports.some(({ name }) => name === "examples") && !tools.some(({ name }) => name === "examples"),
    runsAtStart: project.files.some(runsAtStart),
    program: { ...emitProgram(project, [], bundled), ...(usesNode && { usesNode }) },
    warnings: warnings.slice(0, LIMITS.diagnostics),
  };
}

export function compileExtension(request: ExtensionRequest, declarations?: Declarations): Compiled<CompiledExtension> {
  const { files, packages } = request;
  const characters = Object.values(files).reduce((sum, text) => sum + text.length, packages?.typeBytes ?? 0);
  const first = attempt(ENTRY, characters, () => compileWith(request, declarations, false));
  if (first.ok || !packages) return first;
  // What packages' types take from Node's is `any` without those. That is laxer, until a callback needs its parameters' types.
  if (!first.diagnostics.some(({ code }) => code === "too_complex"))
    return attempt(ENTRY, characters, () => compileWith(request, declarations, true));
  const overLimit = { specifiers: packages.specifiers, limit: "steps that a type check may take" };
  const untyped = { ...request, packages: { ...packages, overLimit } };
  return attempt(ENTRY, characters, () => compileWith(untyped, undefined, false));
}
