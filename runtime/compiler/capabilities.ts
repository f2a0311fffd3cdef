// Reads `export const capabilities` from the syntax alone: no author code runs.
import ts from "typescript";
import { Capabilities } from "../../capabilities/schema.ts";
import { Refusal } from "./diagnostics.ts";
import { unwrap } from "./syntax.ts";

const EXAMPLE = 'Write it out in index.ts: `export const capabilities = { net: ["api.example.com"], kv: true };`.';
const FORMS =
  'The capabilities are net: ["host"], secrets: ["NAME"], kv: true, state: { read: ["/a"], write: ["/b"] } and tools: ["name"].';
const MAX_NODES = 5000;

export function notLiteral(node: ts.Node): Refusal {
  const message = "`capabilities` is read without running the code, so it must be made of literals.";
  return new Refusal(node, { code: "invalid_capabilities", message, hint: EXAMPLE });
}

function topLevelVariables(file: ts.SourceFile): ts.VariableDeclaration[] {
  return file.statements.filter(ts.isVariableStatement).flatMap(({ declarationList }) => declarationList.declarations);
}

/** The local name of what the file exports as `capabilities`. */
function exportedName(file: ts.SourceFile): ts.Node | undefined {
  const direct = topLevelVariables(file).find(
    (each) => each.name.getText() === "capabilities" && ts.getCombinedModifierFlags(each) & ts.ModifierFlags.Export,
  );
  if (direct) return direct.name;
  for (const { exportClause, moduleSpecifier } of file.statements.filter(ts.isExportDeclaration)) {
    if (!exportClause || !ts.isNamedExports(exportClause) || moduleSpecifier) continue;
    const specifier = exportClause.elements.find(({ name }) => name.text === "capabilities");
    if (specifier) return specifier.propertyName ?? specifier.name;
  }
  return undefined;
}

/** What the entry file declares, or undefined if it declares nothing in a form that can be read. */
export function readCapabilities(file: ts.SourceFile): Capabilities | undefined {
  const root = exportedName(file);
  if (!root) return undefined;
  const variables = new Map(topLevelVariables(file).map(({ name, initializer }) => [name.getText(), initializer]));
  const places = new Map<string, ts.Node>();
  let nodes = 0;

  const read = (wrapped: ts.Node, path: string[]): unknown => {
    const node = unwrap(wrapped as ts.Expression);
    if (++nodes > MAX_NODES || path.length > 4) throw notLiteral(node);
    places.set(path.join("."), node);
    if (ts.isStringLiteralLike(node)) return node.text;
    if (ts.isNumericLiteral(node)) return Number(node.text);
    if (node.kind === ts.SyntaxKind.TrueKeyword || node.kind === ts.SyntaxKind.FalseKeyword) {
      return node.kind === ts.SyntaxKind.TrueKeyword;
    }
    if (ts.isArrayLiteralExpression(node)) return node.elements.map((item, index) => read(item, [...path, `${index}`]));
    if (ts.isObjectLiteralExpression(node)) {
      return Object.fromEntries(
        node.properties.map((property) => {
          const { name } = property;
          const value = ts.isPropertyAssignment(property) ? property.initializer : name;
          const plain = ts.isPropertyAssignment(property) || ts.isShorthandPropertyAssignment(property);
          if (!plain || !value || !name || !(ts.isIdentifier(name) || ts.isStringLiteral(name)))
            throw notLiteral(property);
          return [name.text, read(value, [...path, name.text])];
        }),
      );
    }
    const constant = ts.isIdentifier(node) && variables.get(node.text);
    if (!constant || (constant.end > node.pos && node !== root)) throw notLiteral(node);
    return read(constant, path);
  };

  const parsed = Capabilities.safeParse(read(root, []));
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const path = issue?.path.join(".") ?? "";
  throw new Refusal(places.get(path) ?? root, {
    code: "invalid_capabilities",
    message: `${["capabilities", path].filter(Boolean).join(".")}: ${issue?.message}.`,
    hint: FORMS,
  });
}
