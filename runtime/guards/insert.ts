// Inserts into JavaScript the checks that let runtime/guest/meter.ts stop runaway code. They add no frames.
//
//   a function that calls anything:  --meter.fuel < 0 && meter.check()
//   each turn of a loop:             if (--left < 0) left = laps = meter.lap(laps)     both local, so they stay in registers
//   a catch clause:                  meter.caught()                                    rethrows once the budget is spent
import * as acorn from "acorn";
import { fullAncestor } from "acorn-walk";
import MagicString from "magic-string";

export const RESERVED_PREFIX = "__whittle";
// Short, since a large package has a hundred thousand of them.
export const METER = `${RESERVED_PREFIX}M`;

const LEFT = `${RESERVED_PREFIX}L`;
const TURN = `${RESERVED_PREFIX}T`;
const LAPS = `${RESERVED_PREFIX}N`;
const ENTRY_GUARD = `--${METER}.fuel<0&&${METER}.check()`;
const NEXT_LAPS = `${LAPS}=${METER}.lap(${LAPS})`;

const QUICK_LAPS = 2048;

type Loop =
  acorn.ForStatement | acorn.ForInStatement | acorn.ForOfStatement | acorn.WhileStatement | acorn.DoWhileStatement;

/** A piece of a loop's new header: text, or a part of the old header, which stays where it is. */
type Piece = string | acorn.Node | null | undefined;

const isWithin = (inner: acorn.Node | undefined, outer: acorn.Node): boolean =>
  !!inner && inner.start >= outer.start && inner.end <= outer.end;

function isQuickCall({ callee }: acorn.CallExpression): boolean {
  if (callee.type !== "MemberExpression" || callee.computed) return false;
  const { object, property } = callee;
  if (object.type === "Identifier" && object.name === "Math") return true;
  return property.type === "Identifier" && /^(charCodeAt|codePointAt|push|pop|get|has)$/.test(property.name);
}

function headerOf(loop: Loop): Piece[] {
  switch (loop.type) {
    case "ForStatement":
      return ["for(", loop.init, ";", loop.test, ";", loop.update, ")"];
    case "ForInStatement":
      return ["for(", loop.left, " in ", loop.right, ")"];
    case "ForOfStatement":
      return [loop.await ? "for await(" : "for(", loop.left, " of ", loop.right, ")"];
    case "WhileStatement":
      return ["while(", loop.test, ")"];
    case "DoWhileStatement":
      return ["do"];
  }
}

/** It is shown each node after all that are inside it. So a node holds one of a kind if it holds the latest of that kind. */
export class Guards {
  /** The calls that no function has answered for yet. */
  readonly #calls: acorn.Node[] = [];
  #latestLoop: acorn.Node | undefined;
  #latestClosure: acorn.Node | undefined;
  #latestSlow: acorn.Node | undefined;

  readonly #text: MagicString;

  constructor(text: MagicString) {
    this.#text = text;
  }

  visit(node: acorn.AnyNode, ancestors: acorn.Node[]): void {
    switch (node.type) {
      case "CallExpression":
      case "NewExpression":
      case "TaggedTemplateExpression":
        this.#calls.push(node);
        if (node.type !== "CallExpression" || !isQuickCall(node)) this.#latestSlow = node;
        break;
      case "SpreadElement":
        this.#latestSlow = node;
        break;
      case "ClassBody":
        this.#latestClosure = node;
        break;
      case "FunctionDeclaration":
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        this.#guardFunction(node);
        this.#latestClosure = node;
        break;
      case "BinaryExpression":
        // In a script, which a package's module ends up in, `<!--` begins a comment.
        if (node.operator === "<" && node.right.type === "UnaryExpression")
          this.#text.prependRight(node.right.start, " ");
        break;
      case "WithStatement":
        throw new SyntaxError("`with` could hide a guard, so it is not allowed");
      case "CatchClause":
        this.#text.appendLeft(node.body.start + 1, `${METER}.caught();`);
        break;
      case "ForStatement":
      case "ForInStatement":
      case "ForOfStatement":
      case "WhileStatement":
      case "DoWhileStatement":
        this.#guardLoop(node, ancestors);
        this.#latestLoop = node;
    }
  }

  #guardFunction(node: acorn.Function): void {
    const { body } = node;
    if (!isWithin(this.#calls.at(-1), node)) return;
    while (isWithin(this.#calls.at(-1), node)) this.#calls.pop();
    if (body.type !== "BlockStatement") {
      this.#text.prependRight(body.start, `(${ENTRY_GUARD},`).appendLeft(body.end, ")");
      return;
    }
    // "use strict" counts only where it comes first.
    const directive = body.body.findLast((statement) => "directive" in statement);
    this.#text.appendLeft(directive?.end ?? body.start + 1, `;${ENTRY_GUARD};`);
  }

  #guardLoop(loop: Loop, ancestors: acorn.Node[]): void {
    const isInnermost = !isWithin(this.#latestLoop, loop);
    const isSlow = isWithin(this.#latestSlow, loop);
    // Labels stay on their loop, so the counters are declared outside them.
    let outermost = ancestors.length - 1;
    while (ancestors[outermost - 1]?.type === "LabeledStatement") outermost--;
    const statement = ancestors[outermost]!;
    // A closure must get its own copy of the loop's variables, which strips would not give it.
    const isPlain = isInnermost && statement === loop && !isWithin(this.#latestClosure, loop);
    // A report reads the clock, so a loop whose turns are surely quick waits longer before its first.
    let counters = `let ${LAPS}=${!isInnermost ? 8 : isSlow ? 32 : QUICK_LAPS};`;
    if (isPlain && (loop.type === "ForStatement" || loop.type === "WhileStatement")) {
      this.#inStrips(loop, isSlow);
    } else {
      counters += `let ${LEFT}=${LAPS};`;
      this.#rewriteHeader(loop, [...headerOf(loop), `{if(--${LEFT}<0)${LEFT}=${NEXT_LAPS};`]);
      this.#text.appendLeft(loop.body.end, "}");
    }
    this.#text.prependRight(statement.start, `{${counters}`).appendLeft(statement.end, "}");
  }

  /**
   * A call inside a loop, even one seldom made, stops V8 from hoisting anything out of it. So an innermost loop runs in strips:
   *
   *   init; for (;; laps = meter.lap(laps)) { let turn = 0; for (; turn < laps && test; ++turn, update) body; if (turn < laps) break }
   */
  #inStrips(loop: acorn.ForStatement | acorn.WhileStatement, isSlow: boolean): void {
    const { init, test, update } = loop as Partial<acorn.ForStatement>;
    // V8 does best counting up to a constant, and quick turns need no adapting to.
    const hasLeft = `${TURN}<${isSlow ? LAPS : QUICK_LAPS}`;
    this.#rewriteHeader(loop, [
      ...(init && init.type !== "VariableDeclaration" ? ["(", init, ")"] : [" ", init]),
      `;for(;;${NEXT_LAPS}){let ${TURN}=0;for(;${hasLeft}`,
      ...(test ? ["&&(", test, ")"] : []),
      `;++${TURN}`,
      ...(update ? [",", update] : []),
      ")",
    ]);
    this.#text.appendLeft(loop.end, `;if(${hasLeft})break}`);
  }

  #rewriteHeader(loop: Loop, pieces: Piece[]): void {
    let from = loop.start;
    let text = "";
    for (const piece of [...pieces, loop.body]) {
      if (typeof piece === "string") text += piece;
      else if (piece) {
        if (from < piece.start) this.#text.update(from, piece.start, text);
        else this.#text.appendLeft(from, text);
        from = piece.end;
        text = "";
      }
    }
  }
}

/** `code` is an ES module. Throws a `SyntaxError`, with its `loc`, if it is not. */
export function insertGuards(code: string): MagicString {
  const tree = acorn.parse(code, { ecmaVersion: "latest", sourceType: "module", preserveParens: true });
  const text = new MagicString(code);
  const guards = new Guards(text);
  fullAncestor(tree, (node, _, ancestors) => guards.visit(node, ancestors));
  return text;
}
