// Source to tools: check, discover, emit.
import type ts from "typescript";
import { type Capabilities, hooksOf } from "../../capabilities/schema.ts";
import { notLiteral, readCapabilities } from "./capabilities.ts";
import { contextTypes } from "./context-types.ts";
import { attempt, diagnose, diagnosticAt, failure, fromTypeScript } from "./diagnostics.ts";
import { emitProgram } from "./emit.ts";
import { hintForExtension, hintForImport } from "./hints.ts";
import { checkHooks } from "./hooks.ts";
import { createProject, type Declarations, type Project, Sources, usesOfGlobal } from "./program.ts";
import { type Compiled, type CompiledExtension, type Diagnostic, ENTRY, type ExtensionRequest } from "./protocol.ts";
import { discoverTools } from "./tools.ts";

// Top-level await and import attributes are fine here, whatever the emit format. Unresolved imports get our own report.
const NOT_ERRORS = new Set([1378, 1432, 2854, 2823, 2856, 2307, 2732, 2882]);

/** Our own check, since an ambient `declare module` or a `@ts-ignore` would get past TypeScript's. */
function unresolvedImports(
  { imports }: Project,
  names: string[],
  packages: ExtensionRequest["packages"],
): Diagnostic[] {
  return imports
    .filter(
      ({ literal, isTyped }) =>
        !isTyped && literal.text !== "whittle" && !packages?.specifiers.includes(literal.text) && literal.pos >= 0,
    )
    .map(({ literal }) =>
      diagnose(literal, {
        code: "TS2307",
        message: `Cannot find module '${literal.text}'.`,
        hint: hintForImport(literal.text, names, packages?.names),
      }),
    );
}

function untypedImports({ imports }: Project, bundled: string[]): Diagnostic[] {
  return imports
    .filter(({ literal, isTyped }) => !isTyped && bundled.includes(literal.text))
    .map(({ literal }) =>
      diagnose(literal, {
        code: "untyped_package",
        message: `${literal.text} has no types, of its own or in @types, so its use is not checked.`,
        hint: `To describe it, add a .d.ts file with \`declare module "${literal.text}" { ... }\`.`,
      }),
    );
}

function fetchWithoutNet(project: Project, capabilities: Capabilities): Diagnostic[] {
  const uses = capabilities.net?.length ? [] : usesOfGlobal(project, project.files, "fetch");
  return uses.slice(0, 1).map((node) =>
    diagnose(node, {
      code: "undeclared_capability",
      message: "This fetch will be refused, because no hosts are declared.",
      hint: 'Declare them: `export const capabilities = { net: ["api.example.com"] };`.',
    }),
  );
}

function secretsWithoutNet(entry: ts.SourceFile, { secrets, net }: Capabilities): Diagnostic[] {
  if (!secrets?.length || net?.length) return [];
  const finding = {
    code: "undeclared_capability",
    message: "A secret works only in a request's headers, and no hosts are declared.",
    hint: "Add its hosts to `net`.",
  };
  return [diagnosticAt(entry, Math.max(0, entry.text.indexOf("secrets")), "secrets".length, finding)];
}

export function compileExtension(
  { files, tools: sessionTools, packages }: ExtensionRequest,
  declarations?: Declarations,
): Compiled<CompiledExtension> {
  const characters = Object.values(files).reduce((sum, text) => sum + text.length, 0);
  return attempt(ENTRY, characters, () => {
    const sources = new Sources(new Map(Object.entries(files).map(([name, text]) => [`/${name}`, text])));
    const entry = sources.get(`/${ENTRY}`)!;
    const declared = readCapabilities(entry);
    const capabilities = declared ?? {};
    const project = createProject(
      sources,
      [entry.fileName],
      contextTypes(capabilities, sessionTools),
      undefined,
      declarations,
    );
    const bundled = packages?.specifiers ?? [];
    const { program } = project;

    const syntax = project.files.flatMap((file) => program.getSyntacticDiagnostics(file));
    if (syntax.length > 0) return failure(fromTypeScript(syntax, hintForExtension));

    const checker = program.getTypeChecker();
    const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(entry)!);
    const unread = !declared && exports.find(({ name }) => name === "capabilities")?.declarations?.[0];
    if (unread) throw notLiteral(unread);

    const unresolved = unresolvedImports(project, Object.keys(files), packages);
    const isReported = ({ file, start }: ts.Diagnostic): boolean =>
      project.imports.some(
        ({ literal, importer, target }) => !target && importer === file && literal.getStart() === start,
      );
    const semantic = project.files
      .flatMap((file) => program.getSemanticDiagnostics(file))
      .filter((each) => !NOT_ERRORS.has(each.code) && !(unresolved.length > 0 && isReported(each)));
    const { tools, errors, warnings } = discoverTools(checker, entry, exports, project.files, hooksOf(capabilities));
    const all = [
      ...unresolved,
      ...fromTypeScript(semantic, hintForExtension),
      ...errors,
      ...checkHooks(checker, entry, exports, capabilities),
    ];
    if (all.length > 0) return failure(all);

    return {
      ok: true,
      capabilities,
      tools,
      hasExamples: exports.some(({ name }) => name === "examples") && !tools.some(({ name }) => name === "examples"),
      program: emitProgram(project, [], bundled),
      warnings: [
        ...warnings,
        ...untypedImports(project, bundled),
        ...fetchWithoutNet(project, capabilities),
        ...secretsWithoutNet(entry, capabilities),
      ],
    };
  });
}
