// Rewrites an ES module as the body of a function, which runtime/guest/linker.ts links. A use of an imported name
// becomes a read of its module's namespace, so bindings stay live and cycles work as they do in Node.
import type * as acorn from "acorn";
import type MagicString from "magic-string";
import { RESERVED_PREFIX } from "../guards/insert.ts";

/** The parameter by which a file reaches its `FileApi`. */
export const FILE = `${RESERVED_PREFIX}File`;
const DEFAULT = `${RESERVED_PREFIX}Default`;

const PATTERN = /^(ObjectPattern|ArrayPattern|AssignmentPattern|RestElement)$/;
const BLOCK = /^(BlockStatement|StaticBlock|SwitchStatement|For(In|Of)?Statement)$/;

const nameOf = (node: acorn.Identifier | acorn.Literal): string =>
  node.type === "Identifier" ? node.name : String(node.value);

export const isFunction = (node: acorn.Node): node is acorn.Function => node.type.includes("Function");

function namesIn(pattern: acorn.Pattern | null): string[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap((each) => namesIn(each.type === "Property" ? each.value : each));
    case "ArrayPattern":
      return pattern.elements.flatMap(namesIn);
    case "AssignmentPattern":
      return namesIn(pattern.left);
    case "RestElement":
      return namesIn(pattern.argument);
    default:
      return [];
  }
}

export function namesDeclaredBy(declaration: acorn.Declaration): string[] {
  const patterns = "declarations" in declaration ? declaration.declarations.map(({ id }) => id) : [declaration.id];
  return patterns.flatMap(namesIn);
}

/** Where a name that stands in a pattern is in scope, if the pattern declares it. */
function scopeOf(name: acorn.Identifier, ancestors: acorn.AnyNode[]): Pick<acorn.Node, "start" | "end"> | undefined {
  const index = ancestors.findLastIndex((node) => node !== name && !PATTERN.test(node.type));
  const owner = ancestors[index]!;
  const above = ancestors.slice(0, index);
  const isHoisted = owner.type === "VariableDeclarator" && (above.at(-1) as acorn.VariableDeclaration).kind === "var";
  if (isHoisted) {
    const holder = above.findLast((node) => isFunction(node) || node.type === "StaticBlock");
    return holder && isFunction(holder) ? holder.body : holder;
  }
  const isNamedBy = (owner.type === "FunctionDeclaration" || owner.type === "ClassDeclaration") && owner.id === name;
  if (owner.type === "VariableDeclarator" || isNamedBy) {
    const block = above.findLast(({ type }) => BLOCK.test(type));
    return block?.type === "SwitchStatement" ? { start: block.discriminant.end, end: block.end } : block;
  }
  return isFunction(owner) || owner.type === "ClassExpression" || owner.type === "CatchClause" ? owner : undefined;
}

export class EsModule {
  /** What it imports, in order. */
  readonly specifiers: string[] = [];
  /** The expression for each imported name. */
  readonly #imported = new Map<string, string>();
  readonly #uses: { node: acorn.Identifier; before: string; after: string }[] = [];
  readonly #shadows = new Map<string, Pick<acorn.Node, "start" | "end">[]>();

  constructor(
    private readonly tree: acorn.Program,
    private readonly text: MagicString,
  ) {
    for (const statement of tree.body) {
      if (!("source" in statement) || !statement.source) continue;
      const namespace = this.#namespaceOf(statement.source);
      for (const each of statement.type === "ImportDeclaration" ? statement.specifiers : []) {
        const name = each.type === "ImportSpecifier" ? nameOf(each.imported) : "default";
        const read = each.type === "ImportNamespaceSpecifier" ? "" : `[${JSON.stringify(name)}]`;
        this.#imported.set(each.local.name, namespace + read);
      }
    }
  }

  /** `isPattern` holds for a name that is declared or assigned to. */
  visitName(node: acorn.Identifier, ancestors: acorn.AnyNode[], isPattern: boolean): void {
    const { name } = node;
    if (!this.#imported.has(name)) return;
    if (isPattern) {
      const scope = scopeOf(node, ancestors);
      if (!this.#shadows.has(name)) this.#shadows.set(name, []);
      if (scope) this.#shadows.get(name)!.push(scope);
      return;
    }
    const parent = ancestors.at(-2)!;
    const isCalled =
      (parent.type === "CallExpression" && parent.callee === node) || parent.type === "TaggedTemplateExpression";
    if (!isCalled) {
      this.#uses.push({ node, before: parent.type === "Property" && parent.shorthand ? `${name}:` : "", after: "" });
      return;
    }
    // It must not get the namespace as `this`. A parenthesis that began a statement would go on with the one before.
    const isFirst = ancestors.findLast(({ type }) => type === "ExpressionStatement")?.start === node.start;
    this.#uses.push({ node, before: isFirst ? "void 0,(0," : "(0,", after: ")" });
  }

  /** Call once every name has been visited. Gives the code that must come before the module's own. */
  finish(): string {
    this.#rewriteUses();
    const exports: [name: string, value: string][] = [];
    const stars: string[] = [];
    for (const statement of this.tree.body) {
      if (statement.type === "ExportDefaultDeclaration") exports.push(["default", this.#defaultOf(statement)]);
      else if (statement.type === "ExportNamedDeclaration")
        for (const each of this.#namedBy(statement)) exports.push(each);
      else if (statement.type === "ImportDeclaration") this.text.update(statement.start, statement.end, ";");
      else if (statement.type === "ExportAllDeclaration") {
        if (statement.exported) exports.push([nameOf(statement.exported), this.#namespaceOf(statement.source)]);
        else stars.push(String(statement.source.value));
        this.text.update(statement.start, statement.end, ";");
      }
    }
    const namespaces = this.specifiers.map(
      (specifier, n) => `const ${RESERVED_PREFIX}${n}=${FILE}.namespace(${JSON.stringify(specifier)});`,
    );
    const getters = exports.map(([name, value]) => `[${JSON.stringify(name)},()=>${value}]`);
    return `${namespaces.join("")}${FILE}.link([${getters.join()}],${JSON.stringify(stars)});`;
  }

  /** The uses come in the order of the source, so one pass over each name's scopes tells which are inside any. */
  #rewriteUses(): void {
    for (const [name, uses] of Map.groupBy(this.#uses, ({ node }) => node.name)) {
      const scopes = this.#shadows.get(name)?.sort((a, b) => b.start - a.start) ?? [];
      let shadowedUntil = 0;
      for (const { node, before, after } of uses.sort((a, b) => a.node.start - b.node.start)) {
        while (scopes.length > 0 && scopes.at(-1)!.start <= node.start)
          shadowedUntil = Math.max(shadowedUntil, scopes.pop()!.end);
        if (node.start >= shadowedUntil)
          this.text.update(node.start, node.end, before + this.#imported.get(name) + after);
      }
    }
  }

  #namespaceOf({ value }: acorn.Literal): string {
    const specifier = String(value);
    if (!this.specifiers.includes(specifier)) this.specifiers.push(specifier);
    return RESERVED_PREFIX + this.specifiers.indexOf(specifier);
  }

  #namedBy({ start, end, declaration, specifiers, source }: acorn.ExportNamedDeclaration): [string, string][] {
    this.text.update(start, declaration?.start ?? end, ";");
    if (declaration) return namesDeclaredBy(declaration).map((name) => [name, name]);
    return specifiers.map(({ local, exported }) => {
      const name = nameOf(local);
      const value = source ? `${this.#namespaceOf(source)}[${JSON.stringify(name)}]` : this.#imported.get(name);
      return [nameOf(exported), value ?? name];
    });
  }

  #defaultOf({ start, end, declaration }: acorn.ExportDefaultDeclaration): string {
    const isDeclaration = declaration.type === "FunctionDeclaration" || declaration.type === "ClassDeclaration";
    if (isDeclaration && declaration.id) {
      this.text.update(start, declaration.start, ";");
      return declaration.id.name;
    }
    if (declaration.type === "FunctionDeclaration") {
      // It stays a declaration, so that it is hoisted.
      const [first] = declaration.params;
      const head = `;${declaration.async ? "async " : ""}function${declaration.generator ? "*" : ""} ${DEFAULT}(`;
      this.text.update(start, (first ?? declaration.body).start, first ? head : `${head})`);
    } else {
      this.text.update(start, declaration.start, `;const ${DEFAULT}=`).appendLeft(end, ";");
    }
    return DEFAULT;
  }
}
