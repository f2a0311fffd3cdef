// Which enforced tags a piece of source leads to by its names, whatever it then does with them.
import ts from "typescript";
import { jsDocOf, type Tag } from "./comments.ts";
import { ENFORCED } from "./keywords.ts";
import { symbolAt } from "./syntax.ts";

export interface Tagged {
  tag: Tag;
  holder: ts.Node;
}

/** Whether a comment on this node is read for a schema. */
export function holdsTags(node: ts.Node): boolean {
  return (
    ts.isTypeAliasDeclaration(node) ||
    ts.isInterfaceDeclaration(node) ||
    ts.isEnumDeclaration(node) ||
    ts.isClassDeclaration(node) ||
    ts.isPropertySignature(node) ||
    ts.isPropertyDeclaration(node) ||
    ts.isPropertyAssignment(node) ||
    ts.isShorthandPropertyAssignment(node) ||
    ts.isIndexSignatureDeclaration(node) ||
    ts.isNamedTupleMember(node) ||
    ts.isParameter(node)
  );
}

/** `keyof Order` and `limit * 2` are not of the types that they name. */
function makesOtherValues(node: ts.Node): boolean {
  if (ts.isTypeOperatorNode(node)) return node.operator === ts.SyntaxKind.KeyOfKeyword;
  if (ts.isBinaryExpression(node)) return !["??", "||", "&&"].includes(ts.tokenToString(node.operatorToken.kind)!);
  return ts.isPrefixUnaryExpression(node) || ts.isTemplateExpression(node);
}

export class Reach {
  readonly #direct = new Map<ts.Node, { tags: Tagged[]; named: ts.Node[] }>();

  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly files: ReadonlySet<ts.SourceFile>,
  ) {}

  /** The tags, and every declaration on the way to them. */
  from(roots: ts.Node[]): { tags: Tagged[]; nodes: Set<ts.Node> } {
    const nodes = new Set(roots);
    const tags: Tagged[] = [];
    for (const node of nodes) {
      if (!this.#direct.has(node)) this.#direct.set(node, this.#read(node));
      const direct = this.#direct.get(node)!;
      tags.push(...direct.tags);
      for (const named of direct.named) nodes.add(named);
    }
    return { tags, nodes };
  }

  #read(root: ts.Node): { tags: Tagged[]; named: ts.Node[] } {
    const tags: Tagged[] = [];
    const named: ts.Node[] = [];
    // A package's types can be vast, so only the comment of one that is named is read.
    const isOwn = this.files.has(root.getSourceFile());
    const stack = [root];
    for (let node = stack.pop(); node; node = stack.pop()) {
      const holder = node;
      if (holdsTags(holder))
        tags.push(...jsDocOf(holder).tags.flatMap((tag) => (ENFORCED.has(tag.name) ? { tag, holder } : [])));
      if (!isOwn || makesOtherValues(node)) continue;
      if (ts.isIdentifier(node)) {
        const declarations = symbolAt(this.checker, node)?.declarations ?? [];
        named.push(...declarations.filter((each) => !ts.isSourceFile(each) && !ts.isModuleDeclaration(each)));
      }
      const { name, body } = node as Partial<ts.FunctionDeclaration>;
      if (ts.isPropertyAccessExpression(node)) stack.push(node.name);
      else ts.forEachChild(node, (child) => void (child !== body && child !== name && stack.push(child)));
    }
    return { tags, named };
  }
}
