// What the names in a written type stand for.
import ts from "typescript";
import { membersOf } from "./shapes.ts";
import { symbolAt, unwrap } from "./syntax.ts";

/** A type as it is written, with what its type parameters stand for there. */
export interface Written {
  node: ts.Node;
  bindings: Bindings;
}

/** A string is the key that a mapped type is at. */
export type Bindings = ReadonlyMap<ts.Symbol, Written | string>;

export type Reference = ts.TypeReferenceNode | ts.ExpressionWithTypeArguments | ts.ImportTypeNode;

export const isReference = (node: ts.Node): node is Reference =>
  ts.isTypeReferenceNode(node) || ts.isExpressionWithTypeArguments(node) || ts.isImportTypeNode(node);

export function targetOf(checker: ts.TypeChecker, node: Reference): ts.Symbol | undefined {
  if (ts.isImportTypeNode(node)) return node.qualifier && symbolAt(checker, node.qualifier);
  return symbolAt(checker, ts.isTypeReferenceNode(node) ? node.typeName : node.expression);
}

/** The bindings inside a generic declaration, for one reference to it. */
export function bind(checker: ts.TypeChecker, declaration: ts.Node, reference: Reference, outer: Bindings): Bindings {
  const bindings = new Map<ts.Symbol, Written>();
  for (const [index, parameter] of (declaration as ts.TypeAliasDeclaration).typeParameters?.entries() ?? []) {
    const argument = reference.typeArguments?.[index];
    const symbol = checker.getSymbolAtLocation(parameter.name)!;
    if (argument) bindings.set(symbol, { node: argument, bindings: outer });
    else if (parameter.default) bindings.set(symbol, { node: parameter.default, bindings: new Map(bindings) });
  }
  return bindings;
}

/** Follows a type parameter to what it stands for. */
export function resolve(checker: ts.TypeChecker, written: Written): Written | string {
  const symbol = ts.isTypeReferenceNode(written.node) && targetOf(checker, written.node);
  const bound = symbol && written.bindings.get(symbol);
  if (bound === undefined || bound === false) return written;
  return typeof bound === "string" ? bound : resolve(checker, bound);
}

/** The names that a key type lists, if it lists any. */
export function keysOf(checker: ts.TypeChecker, written: Written): string[] | undefined {
  const resolved = resolve(checker, written);
  if (typeof resolved === "string") return [resolved];
  const { node, bindings } = resolved;
  if (ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.KeyOfKeyword) {
    const object = resolve(checker, { node: node.type, bindings });
    const type = typeof object === "string" ? undefined : checker.getTypeAtLocation(object.node);
    const properties = type && !type.getStringIndexType() ? type.getProperties() : [];
    return properties.length > 0 ? properties.map(({ name }) => name) : undefined;
  }
  const members = membersOf(checker.getTypeAtLocation(node));
  return members.every((member) => member.isStringLiteral() || member.isNumberLiteral())
    ? members.map(({ value }) => String(value))
    : undefined;
}

/** The type that a declaration is written with. Where that is inferred, its initializer may lead to one. */
export function typeNodeOf(checker: ts.TypeChecker, declaration: ts.Node): ts.TypeNode | undefined {
  const seen = new Set<ts.Node>();
  for (let node: ts.Node | undefined = declaration; node && !seen.has(node);) {
    seen.add(node);
    const { type = ts.getJSDocType(node), initializer } = node as Partial<ts.VariableDeclaration>;
    if (type) return type;
    if (ts.isShorthandPropertyAssignment(node)) {
      node = checker.getShorthandAssignmentValueSymbol(node)?.valueDeclaration;
      continue;
    }
    if (!initializer) return undefined;
    if (ts.isAssertionExpression(initializer) && !ts.isConstTypeReference(initializer.type)) return initializer.type;
    node = symbolAt(checker, unwrap(initializer))?.valueDeclaration;
  }
  return undefined;
}
