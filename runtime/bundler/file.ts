// One JavaScript file of a package as a guarded function, with what it imports. It is parsed once for all of that.
import * as acorn from "acorn";
import { fullAncestor } from "acorn-walk";
import MagicString from "magic-string";
import { Guards, RESERVED_PREFIX } from "../guards/insert.ts";
import { EsModule, FILE, isFunction } from "./es-module.ts";

export interface Import {
  /** With `isPrefix`, how a specifier that is put together at run time begins. */
  specifier: string;
  isPrefix: boolean;
  purpose: "import" | "require";
}

export interface WrappedFile {
  code: string;
  /** Its import declarations. CommonJS has no such list. */
  declared?: string[];
  /** What it may ask for as it runs. */
  asked: Import[];
  awaits: boolean;
  /** It uses `eval` or WebAssembly, which a sandbox refuses. */
  makesCode: boolean;
}

const LOOKS_LIKE_MODULE =
  /(^|[;}])\s{0,8}(import\s{0,8}[\w{*"']|export\s{0,8}[{*]|export (default|const|let|var|class|function|async)\b)/m;
const CODE_MAKER = /^((Function|eval)(\.apply|\.call)?|WebAssembly\.(instantiate|compile|Module))$/;

function parseAs(
  sourceType: "module" | "commonjs",
  source: string,
): { tree: acorn.Program; comments: acorn.Comment[] } {
  const comments: acorn.Comment[] = [];
  const options = { ecmaVersion: "latest", sourceType, preserveParens: true, onComment: comments } as const;
  return { tree: acorn.parse(source, options), comments };
}

/** As in Node, a file that is not said to be a module is one only if it cannot be CommonJS. */
function parse(source: string, isModule: boolean): ReturnType<typeof parseAs> {
  if (isModule) return parseAs("module", source);
  try {
    return parseAs("commonjs", source);
  } catch (error) {
    if (!LOOKS_LIKE_MODULE.test(source)) throw error;
    return parseAs("module", source);
  }
}

function importOf(argument: acorn.AnyNode | undefined, purpose: Import["purpose"]): Import[] {
  switch (argument?.type) {
    case "Literal":
      return [{ specifier: String(argument.value), isPrefix: false, purpose }];
    case "TemplateLiteral":
      return [{ specifier: argument.quasis[0]!.value.cooked!, isPrefix: argument.expressions.length > 0, purpose }];
    case "BinaryExpression":
      return importOf(argument.left, purpose).map((each) => ({ ...each, isPrefix: true }));
    case "ConditionalExpression":
      return [...importOf(argument.consequent, purpose), ...importOf(argument.alternate, purpose)];
    case "ParenthesizedExpression":
      return importOf(argument.expression, purpose);
    default:
      return [];
  }
}

class Wrapper {
  readonly found: Omit<WrappedFile, "code" | "declared"> = { asked: [], awaits: false, makesCode: false };
  /** The names under which the file keeps the result of `createRequire`. */
  readonly #requires = new Set<string>();

  constructor(
    private readonly source: string,
    private readonly text: MagicString,
  ) {}

  visit(node: acorn.AnyNode, ancestors: acorn.AnyNode[]): void {
    switch (node.type) {
      case "Identifier":
        if (node.name.startsWith(RESERVED_PREFIX))
          throw new SyntaxError(`names that start with ${RESERVED_PREFIX} are reserved`);
        break;
      case "CallExpression":
      case "NewExpression":
        return this.#visitCall(node, ancestors);
      case "ImportExpression":
        this.found.asked.push(...importOf(node.source, "import"));
        this.text.update(node.start, node.start + "import".length, `${FILE}.import`);
        break;
      case "MetaProperty":
        if (node.meta.name === "import") this.text.update(node.start, node.end, `${FILE}.meta`);
        break;
      case "AwaitExpression":
      case "ForOfStatement":
        if (node.type === "AwaitExpression" || node.await) this.found.awaits ||= !ancestors.some(isFunction);
    }
  }

  #visitCall(node: acorn.CallExpression | acorn.NewExpression, ancestors: acorn.AnyNode[]): void {
    const { start, end } = node.callee;
    if (end - start > 60) return;
    const callee = this.source.slice(start, end);
    const parent = ancestors.at(-2)!;
    if (callee.includes("createRequire") && parent.type === "VariableDeclarator" && parent.id.type === "Identifier")
      this.#requires.add(parent.id.name);
    // Bundlers and packages give `require` other names. A file that is taken along in vain does no harm.
    if (/require/i.test(callee) || this.#requires.has(callee))
      this.found.asked.push(...importOf(node.arguments[0], "require"));
    // Code that is tried and caught, or has only literals, is mostly a test of what the runtime can do.
    this.found.makesCode ||=
      CODE_MAKER.test(callee) &&
      node.arguments.some(({ type }) => type !== "Literal") &&
      !ancestors.some(({ type }) => type === "TryStatement");
  }
}

/** Throws a `SyntaxError` for a file that a sandbox cannot run. */
export function wrapFile(source: string, isModule: boolean): WrappedFile {
  const { tree, comments } = parse(source, isModule);
  const text = new MagicString(source);
  // A line break in a comment can end a statement.
  for (const { start, end, value } of comments) text.update(start, end, /[\n\r\u2028\u2029]/.test(value) ? "\n" : " ");
  const guards = new Guards(text);
  const wrapper = new Wrapper(source, text);
  const module = tree.sourceType === "module" ? new EsModule(tree, text) : undefined;
  fullAncestor(tree, (node, _, ancestors, type) => {
    guards.visit(node, ancestors);
    wrapper.visit(node, ancestors);
    if (node.type === "Identifier") module?.visitName(node, ancestors, type === "VariablePattern");
  });
  const { found } = wrapper;
  if (!module)
    return { ...found, code: `function(${FILE},require,module,exports,__filename,__dirname){${text.toString()}\n}` };
  const links = module.finish();
  // It yields once its exports are known. Within a block, it may declare a `require` of its own.
  const code = `${found.awaits ? "async " : ""}function*(${FILE},require){"use strict";{${links}yield;${text.toString()}\n}}`;
  return { ...found, code, declared: module.specifiers };
}
