// Which of TypeScript's complaints about a script are certain to be failures at run time. Untyped JavaScript draws many
// that are not: a variable changes type, an object gains properties, a string is wider than a union.
import ts from "typescript";
import { UNKNOWN_NAME } from "./hints.ts";
import { isLibrary, PLATFORM } from "./program.ts";
import { membersOf } from "./shapes.ts";
import { declarationOf, unwrap } from "./syntax.ts";

/** Redeclaring, assigning to a constant, using before the declaration, and `await` in a plain function. */
const ALWAYS = new Set([2451, 2588, 2448, 1308, 1103, 1104, 1105, 1107, 1155]);
const DUPLICATE = 2300;
const NOT_ITERABLE = 2488;
const NO_SUCH_PROPERTY = new Set([2339, 2551]);
const WRONG_SHAPE = new Set([2353, 2561, 2554]);
const WRONG_VALUE = new Set([2322, 2345, 2559, 2739, 2740, 2741, 2820]);

/** The outermost node that is exactly the span, or else the innermost around its start. */
function nodeAt({ file, start, length }: ts.DiagnosticWithLocation): ts.Node {
  let node: ts.Node = file;
  for (;;) {
    const child: ts.Node | undefined = ts.forEachChild(node, (each) =>
      each.getStart() <= start && start < each.end ? each : undefined,
    );
    if (!child) return node;
    node = child;
    if (ts.isExpression(node) && node.getStart() === start && node.end === start + length) return node;
  }
}

const isLiteral = (node: ts.Node): boolean =>
  ts.isStringLiteralLike(node) ||
  ts.isNumericLiteral(node) ||
  node.kind === ts.SyntaxKind.TrueKeyword ||
  node.kind === ts.SyntaxKind.FalseKeyword;

const literally = (name: string): string => name.replace(/\W/g, "\\$&");

export class Certainty {
  constructor(private readonly checker: ts.TypeChecker) {}

  fails(diagnostic: ts.DiagnosticWithLocation): boolean {
    const { code } = diagnostic;
    if (ALWAYS.has(code)) return true;
    const node = nodeAt(diagnostic);
    if (UNKNOWN_NAME.has(code)) {
      const name = literally(node.getText());
      const guarded = new RegExp(`typeof ${name}(?![\\w$])|globalThis\\.${name} =`).test(diagnostic.file.text);
      return !guarded && !ts.findAncestor(node, ts.isTypeNode);
    }
    if (code === DUPLICATE) return ts.isParameter(node.parent);
    if (code === NOT_ITERABLE) return this.#isConnectorCall(node);
    if (NO_SUCH_PROPERTY.has(code))
      return ts.isPropertyAccessExpression(node.parent) && this.#missingMethod(node.parent);
    const call = ts.findAncestor(node, ts.isCallExpression);
    if (!call || !this.#isConnectorCall(call)) return false;
    return WRONG_SHAPE.has(code) || (WRONG_VALUE.has(code) && this.#wrongValue(node));
  }

  #isConnector(node: ts.Node): boolean {
    return declarationOf(this.checker, node)?.getSourceFile().fileName === PLATFORM;
  }

  #isConnectorCall(node: ts.Node): boolean {
    return (
      ts.isCallExpression(node) &&
      ts.isPropertyAccessExpression(node.expression) &&
      this.#isConnector(node.expression.expression)
    );
  }

  /** Whether an expression's kind of value is known for sure: it is written out, or came from a connector. */
  #isSure(wrapped: ts.Expression, depth = 0): boolean {
    const node = unwrap(wrapped);
    if (node !== wrapped && !ts.isParenthesizedExpression(wrapped)) return false;
    if (
      isLiteral(node) ||
      ts.isTemplateExpression(node) ||
      ts.isArrayLiteralExpression(node) ||
      this.#isConnectorCall(node)
    )
      return true;
    if (ts.isAwaitExpression(node)) return this.#isSure(node.expression, depth);
    const declaration = declarationOf(this.checker, node);
    if (
      depth > 5 ||
      !declaration ||
      !ts.isVariableDeclaration(declaration) ||
      !declaration.initializer ||
      declaration.type
    )
      return false;
    return !!(declaration.parent.flags & ts.NodeFlags.Const) && this.#isSure(declaration.initializer, depth + 1);
  }

  #kinds(type: ts.Type): string[] {
    return membersOf(type).map((member) => {
      if (member.flags & ts.TypeFlags.StringLike) return "string";
      if (member.flags & ts.TypeFlags.NumberLike) return "number";
      if (member.flags & ts.TypeFlags.BooleanLike) return "boolean";
      if (this.checker.isArrayLikeType(member)) return "array";
      return member.getSymbol()?.name === "Promise" ? "promise" : "object";
    });
  }

  #missingMethod(access: ts.PropertyAccessExpression): boolean {
    const { expression: receiver, parent, name } = access;
    const used =
      (ts.isCallExpression(parent) || ts.isPropertyAccessExpression(parent)) &&
      parent.expression === access &&
      !parent.questionDotToken;
    // Code that also tests for the method, or assigns it, may know what it is doing.
    const probed = new RegExp(`\\.${literally(name.text)}(?![\\w$])(?!\\s*[(.])`).test(access.getSourceFile().text);
    if (!used || probed) return false;
    if (this.#isConnector(receiver)) return true;
    const declaration = declarationOf(this.checker, receiver);
    // The compiler runs on the same engine as the script, which may be newer than its types.
    if (declaration && isLibrary(declaration))
      return !(name.text in Object(Reflect.get(globalThis, receiver.getText()) ?? { [name.text]: 1 }));
    const type = this.checker.getTypeAtLocation(receiver);
    return (
      ts.isCallExpression(parent) &&
      this.#isSure(receiver) &&
      !type.isUnionOrIntersection() &&
      !(type.flags & ts.TypeFlags.Never)
    );
  }

  #wrongValue(node: ts.Node): boolean {
    const value =
      ts.isPropertyAssignment(node.parent) && node.parent.name === node
        ? node.parent.initializer
        : (node as ts.Expression);
    if (isLiteral(value)) return true;
    const wanted = this.checker.getContextualType(value);
    if (!wanted) return false;
    if (ts.isObjectLiteralExpression(value) && !value.properties.some(ts.isSpreadAssignment)) {
      const given = this.checker.getTypeAtLocation(value);
      const lacksSome = (member: ts.Type): boolean =>
        member
          .getProperties()
          .some(({ name, flags }) => !(flags & ts.SymbolFlags.Optional) && !given.getProperty(name));
      return !given.getStringIndexType() && membersOf(wanted).every(lacksSome);
    }
    const kinds = this.#kinds(wanted);
    return (
      this.#isSure(value) && !this.#kinds(this.checker.getTypeAtLocation(value)).some((kind) => kinds.includes(kind))
    );
  }
}
