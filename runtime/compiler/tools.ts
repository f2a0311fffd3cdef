// Finds the tools among the entry file's exports.
import ts from "typescript";
import { LIMITS } from "../../capabilities/limits.ts";
import { jsDocOf } from "./comments.ts";
import { diagnose, Refusal } from "./diagnostics.ts";
import { Gates } from "./gates.ts";
import { describeInput } from "./input.ts";
import { Tags } from "./jsdoc.ts";
import { inexactLiterals } from "./literals.ts";
import type { CompiledTool, Diagnostic } from "./protocol.ts";
import { SchemaBuilder } from "./schema.ts";
import { unaliased } from "./syntax.ts";

/** Every declaration between an export and its function: a tag on any of them counts. */
function declarationsOf(checker: ts.TypeChecker, exported: ts.Symbol): ts.Node[] {
  const nodes = new Set<ts.Node>();
  const seen = new Set<ts.Symbol>();
  for (let symbol: ts.Symbol | undefined = exported; symbol && !seen.has(symbol);) {
    seen.add(symbol);
    const declaration: ts.Declaration | undefined = symbol.valueDeclaration;
    for (const node of symbol.declarations ?? []) {
      if (ts.isExportSpecifier(node)) nodes.add(node).add(node.parent.parent);
      else if (!ts.isTypeAliasDeclaration(node) && !ts.isInterfaceDeclaration(node)) nodes.add(node);
    }
    if (symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getImmediateAliasedSymbol(symbol);
    else if (declaration && ts.isVariableDeclaration(declaration) && declaration.initializer) {
      symbol = checker.getSymbolAtLocation(declaration.initializer);
    }
  }
  return [...nodes];
}

function isTypeOnly(node: ts.Node): boolean {
  return ts.isTypeOnlyImportOrExportDeclaration(node);
}

/** A tool has one schema, so an overloaded function is taken as it is implemented. */
function signatureOf(checker: ts.TypeChecker, type: ts.Type, declarations: ts.Node[]): ts.Signature | undefined {
  const signatures = type.getCallSignatures();
  const implementation = declarations.find((node) => ts.isFunctionDeclaration(node) && node.body);
  return signatures.length > 1 && implementation
    ? checker.getSignatureFromDeclaration(implementation as ts.FunctionDeclaration)
    : signatures.at(-1);
}

export interface Discovery {
  tools: CompiledTool[];
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

export function discoverTools(
  checker: ts.TypeChecker,
  entry: ts.SourceFile,
  exports: ts.Symbol[],
  files: ts.SourceFile[],
  hooks: string[],
): Discovery {
  const found: Discovery = { tools: [], errors: [], warnings: [] };
  const gates = new Gates(checker);
  const tags = new Tags(checker, files);
  const budget = { nodes: 0 };
  let defaultExport: ts.Node | undefined;

  for (const exported of exports) {
    const { name } = exported;
    if (hooks.includes(name)) continue;
    const declarations = declarationsOf(checker, exported);
    const [node = entry] = declarations;
    const target = unaliased(checker, exported);
    if (!(target.flags & ts.SymbolFlags.Value) || declarations.some(isTypeOnly)) continue;
    if (name === "default") {
      defaultExport = node;
      continue;
    }
    const signature = signatureOf(checker, checker.getTypeOfSymbol(target), declarations);
    if (!signature) continue;
    const written = signature.declaration;
    const commented = written && !written.getSourceFile().isDeclarationFile ? [...declarations, written] : declarations;
    if (declarations.some((each) => jsDocOf(each).tags.some((tag) => tag.name === "internal"))) continue;

    try {
      if (!/^[\p{ID_Continue}$]+$/u.test(name)) {
        throw new Refusal(node, {
          code: "invalid_tool_name",
          message: `"${name}" cannot name a tool.`,
          hint: "Export it under an identifier.",
        });
      }
      if (target.valueDeclaration && ts.getCombinedModifierFlags(target.valueDeclaration) & ts.ModifierFlags.Ambient) {
        throw new Refusal(node, {
          code: "no_body",
          message: `${name} is declared, but has no code.`,
          hint: "Remove `declare` and write its body.",
        });
      }
      for (const each of commented) tags.warnings.reached(each);
      const input = describeInput(checker, new SchemaBuilder(checker, "input", budget, tags), signature, [
        node,
        ...commented,
      ]);
      const outputs = new SchemaBuilder(checker, "output", budget, tags);
      const returned = checker.getAwaitedType(signature.getReturnType()) ?? checker.getAnyType();
      const outputSchema = outputs.finish(outputs.of(returned, { path: "result", node }));
      found.tools.push({
        name,
        description: commented.map((each) => jsDocOf(each).description).find(Boolean) ?? "",
        needsApproval: gates.gates(commented),
        ...(gates.isDurable(commented) && { isDurable: true }),
        ...input,
        ...(Object.keys(outputSchema).length > 0 && !outputSchema.not && { outputSchema }),
      });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      found.errors.push(error.diagnostic);
      if (budget.nodes > LIMITS.schemaNodes) break;
    }
  }

  const named = "Export each tool by name: `export function greet(name: string) { ... }`.";
  if (found.tools.length + found.errors.length + hooks.length === 0) {
    const message = defaultExport
      ? "This module has only a default export, which is not a tool."
      : "This module exports no function, so it has no tool.";
    found.errors.push(diagnose(defaultExport ?? entry, { code: "no_tools", message, hint: named }));
  } else if (defaultExport) {
    found.warnings.push(
      diagnose(defaultExport, { code: "default_export", message: "The default export is not a tool.", hint: named }),
    );
  }
  found.warnings.push(...[...tags.warnings.all(), ...inexactLiterals(files)].slice(0, LIMITS.diagnostics));
  if (found.errors.length === 0) found.errors.push(...gates.idle(files));
  if (found.tools.length > LIMITS.toolsPerExtension) {
    const message = `This module has ${found.tools.length} tools; the limit is ${LIMITS.toolsPerExtension}.`;
    found.errors.push(
      diagnose(entry, { code: "too_many_tools", message, hint: "Split it, or tag helpers @internal." }),
    );
  }
  return found;
}
