// Getting around a syntax tree, and from a name in it to what that stands for.
import ts from "typescript";

/** Calls `visit` on every node under `root`, parents first, without recursion. */
export function walk(root: ts.Node, visit: (node: ts.Node) => void): void {
  const stack = [root];
  for (let node = stack.pop(); node; node = stack.pop()) {
    visit(node);
    const children: ts.Node[] = [];
    ts.forEachChild(node, (child) => void children.push(child));
    for (let index = children.length - 1; index >= 0; index--) stack.push(children[index]!);
  }
}

/** The expression inside any parentheses, casts and `satisfies`. */
export function unwrap(node: ts.Expression): ts.Expression {
  const wraps =
    ts.isAsExpression(node) ||
    ts.isSatisfiesExpression(node) ||
    ts.isParenthesizedExpression(node) ||
    ts.isTypeAssertionExpression(node);
  return wraps ? unwrap(node.expression) : node;
}

/** What an imported or re-exported symbol stands for. Any other stands for itself. */
export function unaliased(checker: ts.TypeChecker, symbol: ts.Symbol): ts.Symbol {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

export function symbolAt(checker: ts.TypeChecker, name: ts.Node): ts.Symbol | undefined {
  const symbol = checker.getSymbolAtLocation(name);
  return symbol && unaliased(checker, symbol);
}

/** Where a name was declared. That of `{ name }` is the variable's, and not the property's. */
export function declarationOf(checker: ts.TypeChecker, node: ts.Node): ts.Declaration | undefined {
  if (!ts.isIdentifier(node)) return undefined;
  const symbol = ts.isShorthandPropertyAssignment(node.parent)
    ? checker.getShorthandAssignmentValueSymbol(node.parent)
    : checker.getSymbolAtLocation(node);
  return symbol?.valueDeclaration;
}
