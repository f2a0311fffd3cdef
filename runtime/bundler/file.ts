// One JavaScript file of a package as a guarded function, with what it imports. It is parsed once for all of that.
import * as acorn from "acorn";
import { fullAncestor } from "acorn-walk";
import MagicString from "magic-string";
import { Guards, RESERVED_PREFIX } from "../guards/insert.ts";
import { EsModule, FILE, isFunction, namesDeclaredBy } from "./es-module.ts";
import { type Import, importsOf } from "./specifier.ts";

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
        this.found.asked.push(...importsOf(node.source, "import"));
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
    const [first] = node.arguments;
    const isGivenOwnUrl = first?.type === "MemberExpression" && first.object.type === "MetaProperty";
    const makesRequire = callee.includes("createRequire") || isGivenOwnUrl;
    if (makesRequire && parent.type === "VariableDeclarator" && parent.id.type === "Identifier")
      this.#requires.add(parent.id.name);
    // Bundlers and packages give `require` other names. A file that is taken along in vain does no harm.
    if (/require/i.test(callee) || this.#requires.has(callee)) this.found.asked.push(...importsOf(first, "require"));
    if (callee === "import.meta.resolve") this.found.asked.push(...importsOf(first, "import"));
    // Code that is tried and caught, or has only literals, is mostly a test of what the runtime can do.
    this.found.makesCode ||=
      CODE_MAKER.test(callee) &&
      node.arguments.some(({ type }) => type !== "Literal") &&
      !ancestors.some(({ type }) => type === "TryStatement");
  }
}

/** A `const` with a parameter's name would make the whole bundle a syntax error. */
function parametersFor({ body }: acorn.Program): string {
  const own = body.flatMap((each) =>
    each.type === "ClassDeclaration" || (each.type === "VariableDeclaration" && each.kind !== "var")
      ? namesDeclaredBy(each)
      : [],
  );
  const names = ["require", "module", "exports", "__filename", "__dirname"];
  return names.map((name) => (own.includes(name) ? RESERVED_PREFIX + name : name)).join();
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
  if (!module) return { ...found, code: `function(${FILE},${parametersFor(tree)}){${text.toString()}\n}` };
  const links = module.finish();
  // It yields once its exports are known. Within a block, it may declare a `require` of its own.
  const code = `${found.awaits ? "async " : ""}function*(${FILE},require){"use strict";{${links}yield;${text.toString()}\n}}`;
  return { ...found, code, declared: module.specifiers };
}
