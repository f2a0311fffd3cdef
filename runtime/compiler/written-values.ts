// What can be told of a value from how it is written, through the constants that it names.
import ts from "typescript";
import { PLATFORM } from "./program.ts";
import { declarationOf, unwrap } from "./syntax.ts";

export interface Start {
  text: string;
  isWhole: boolean;
}

const UNKNOWN: Start = { text: "", isWhole: false };
const LONGEST = 2000;
const DEEPEST = 100;
/** These give back what they are given, in another form. Any other function may use a secret rightly. */
const PASSES_ON = /^(JSON\.stringify|encodeURI(Component)?|String|btoa|Buffer\.from|.*\.encode)$/;
const METHOD_PASSES_ON = /^(toString|trim|join)$/;

export class WrittenValues {
  readonly #starts = new Map<ts.Node, Start>();
  readonly #secrets = new Map<ts.Node, ts.Node | undefined>();
  /** For each file, whether it sets a URL's host. */
  readonly #movesUrls = new Map<ts.SourceFile, boolean>();
  #depth = 0;

  constructor(private readonly checker: ts.TypeChecker) {}

  /** What a property of an object that is written out is set to. */
  propertyOf(given: ts.Expression | undefined, name: string): ts.Expression | undefined {
    const object = given && unwrap(this.#valueOf(given) ?? given);
    const properties = object && ts.isObjectLiteralExpression(object) ? object.properties : undefined;
    const property = properties?.find((each) => each.name?.getText() === name);
    if (property && ts.isShorthandPropertyAssignment(property)) return property.name;
    return property && ts.isPropertyAssignment(property) ? property.initializer : undefined;
  }

  /** As much of the beginning of a string or a URL as is written out. */
  startOf(node: ts.Expression): Start {
    return this.#once(this.#starts, node, () => this.#findStart(unwrap(node))) ?? UNKNOWN;
  }

  /** A secret that is written into a value. */
  secretIn(node: ts.Node): ts.Node | undefined {
    return this.#once(this.#secrets, node, () => this.#findSecret(node));
  }

  /** Constants may name each other many times over, and in a chain that is longer than the stack. */
  #once<Key, Value>(known: Map<Key, Value>, key: Key, find: () => Value): Value | undefined {
    if (!known.has(key) && this.#depth < DEEPEST) {
      this.#depth++;
      known.set(key, find());
      this.#depth--;
    }
    return known.get(key);
  }

  #findStart(node: ts.Expression): Start {
    if (ts.isStringLiteralLike(node)) return { text: node.text, isWhole: true };
    if (ts.isTemplateExpression(node))
      return this.#join([node.head, ...node.templateSpans.flatMap(({ expression, literal }) => [expression, literal])]);
    if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.PlusToken)
      return this.#join([node.left, node.right]);
    if (ts.isNewExpression(node) && node.expression.getText() === "URL") return this.#startOfUrl(node);
    if (ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression))
      return node.expression.name.text === "toString" ? this.startOf(node.expression.expression) : UNKNOWN;
    const type = ts.isIdentifier(node) ? this.checker.getTypeAtLocation(node) : undefined;
    if (type?.isStringLiteral()) return { text: type.value, isWhole: true };
    const value = this.#valueOf(node);
    return value ? this.startOf(value) : UNKNOWN;
  }

  /** Only its origin, since the rest is often set afterwards. */
  #startOfUrl(node: ts.NewExpression): Start {
    const [path = UNKNOWN, base] = node.arguments?.map((each) => this.startOf(each)) ?? [];
    const { text, isWhole } = base && /^\/[^/]/.test(path.text) ? base : path;
    const [, origin] = /^(\w+:\/\/[^/?#]+)[/?#]/.exec(isWhole ? `${text}/` : text) ?? [];
    const file = node.getSourceFile();
    const isMoved = this.#once(this.#movesUrls, file, () => /\.(host|hostname|href|port|protocol)\s?=/.test(file.text));
    return origin && isMoved === false ? { text: `${origin}/`, isWhole: false } : UNKNOWN;
  }

  #join(parts: (ts.Expression | ts.TemplateLiteralToken)[]): Start {
    let text = "";
    for (const part of parts) {
      const start = ts.isTemplateLiteralToken(part) ? { text: part.text, isWhole: true } : this.startOf(part);
      text += start.text;
      if (!start.isWhole || text.length > LONGEST) return { text: text.slice(0, LONGEST), isWhole: false };
    }
    return { text, isWhole: true };
  }

  #findSecret(node: ts.Node): ts.Node | undefined {
    if (ts.isAwaitExpression(node) || ts.isFunctionLike(node) || ts.isPrefixUnaryExpression(node)) return undefined;
    if (ts.isPropertyAccessExpression(node) || ts.isElementAccessExpression(node)) {
      if (this.#isSecrets(node.expression)) return node;
      const isHref = ts.isPropertyAccessExpression(node) && node.name.text === "href";
      return isHref ? this.secretIn(node.expression) : undefined;
    }
    if (ts.isConditionalExpression(node)) return this.secretIn(node.whenTrue) ?? this.secretIn(node.whenFalse);
    if (ts.isPropertyAssignment(node)) return this.secretIn(node.initializer);
    if (ts.isBinaryExpression(node) && !/^(\+|\?\?|\|\|)$/.test(node.operatorToken.getText())) return undefined;
    if (ts.isNewExpression(node) && !/^(URL|URLSearchParams|Blob)$/.test(node.expression.getText())) return undefined;
    if (ts.isCallExpression(node)) {
      const { expression: callee } = node;
      if (ts.isPropertyAccessExpression(callee) && METHOD_PASSES_ON.test(callee.name.text))
        return this.secretIn(callee.expression);
      if (!PASSES_ON.test(callee.getText())) return undefined;
    }
    const declaration = declarationOf(this.checker, node);
    if (declaration && ts.isBindingElement(declaration)) return this.#isSecrets(declaration.parent) ? node : undefined;
    const value = this.#valueOf(node);
    return value ? this.secretIn(value) : ts.forEachChild(node, (child) => this.secretIn(child));
  }

  #isSecrets(node: ts.Node): boolean {
    const symbol = this.checker.getTypeAtLocation(node).getSymbol();
    return symbol?.name === "Secrets" && symbol.declarations?.[0]?.getSourceFile().fileName === PLATFORM;
  }

  /** What a constant was set to. Only one that stands earlier in the file is followed, so there is no cycle. */
  #valueOf(node: ts.Node): ts.Expression | undefined {
    const declaration = declarationOf(this.checker, node);
    const isConstant =
      declaration && ts.isVariableDeclaration(declaration) && declaration.parent.flags & ts.NodeFlags.Const;
    const isEarlier = isConstant && declaration.getSourceFile() === node.getSourceFile() && declaration.end <= node.pos;
    return isEarlier ? declaration.initializer : undefined;
  }
}
