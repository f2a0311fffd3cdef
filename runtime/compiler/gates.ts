// Which tools `@approval` gates. It must never be lost in silence: it follows a function through wrappers, and one that
// reaches no tool is an error.
import ts from "typescript";
import { approvalMarks, isMarkedDurable } from "./comments.ts";
import { diagnose } from "./diagnostics.ts";
import type { Diagnostic } from "./protocol.ts";
import { symbolAt, walk } from "./syntax.ts";

export class Gates {
  readonly #used = new Set<ts.Node>();

  constructor(private readonly checker: ts.TypeChecker) {}

  /** Whether a tool with these declarations is gated, as `export const send = withRetries(taggedSend)` is. */
  gates(declarations: ts.Node[]): boolean {
    const marks = this.#behind(declarations).flatMap((node) => approvalMarks(node));
    for (const mark of marks) this.#used.add(mark);
    return marks.length > 0;
  }

  /** `@durable` follows a function in the same way. */
  isDurable(declarations: ts.Node[]): boolean {
    return this.#behind(declarations).some(isMarkedDurable);
  }

  #behind(declarations: ts.Node[]): ts.Node[] {
    const nodes = new Set(declarations);
    const follow = (node: ts.Node): void => {
      if (ts.isFunctionLike(node)) return void nodes.add(node);
      const symbol = ts.isIdentifier(node) ? symbolAt(this.checker, node) : undefined;
      for (const each of symbol?.declarations ?? []) if (!each.getSourceFile().isDeclarationFile) nodes.add(each);
      ts.forEachChild(node, follow);
    };
    for (const node of nodes) {
      if (
        (ts.isVariableDeclaration(node) || ts.isPropertyAssignment(node)) &&
        node.initializer &&
        !ts.isObjectLiteralExpression(node.initializer)
      ) {
        follow(node.initializer);
      }
      if (ts.isFunctionLike(node) && ts.isPropertyAssignment(node.parent)) nodes.add(node.parent);
    }
    return [...nodes];
  }

  idle(files: ts.SourceFile[]): Diagnostic[] {
    const idle = new Set<ts.Node>();
    for (const file of files.filter(({ text }) => /@\w*pp?rov/i.test(text))) {
      walk(file, (node) => {
        const declares =
          ts.isFunctionDeclaration(node) ||
          ts.isVariableStatement(node) ||
          ts.isClassElement(node) ||
          ts.isObjectLiteralElement(node) ||
          ts.isClassDeclaration(node);
        if (declares && !this.#used.has(node) && approvalMarks(node, true).length > 0) idle.add(node);
      });
    }
    return [...idle].map((node) =>
      diagnose(node, {
        code: "idle_approval",
        message: "This @approval gates nothing, because it is not on a tool.",
        hint: "Move it to the exported function that should wait for a person.",
      }),
    );
  }
}
