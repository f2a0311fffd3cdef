// Inserts the checks that let runtime/guest/meter.ts stop runaway code. They add no frames and move no source positions.
//
//   a function that calls anything:  --meter.fuel < 0 && meter.check()
//   each turn of a loop:             if (--left < 0) left = laps = meter.lap(laps)     both local, so they stay in registers
//   a catch clause:                  meter.caught()                                    rethrows once the budget is spent
import ts from "typescript";

export const RESERVED_PREFIX = "__whittle";
export const METER = `${RESERVED_PREFIX}Meter`;

const QUICK_LAPS = 2048;

const { factory: f } = ts;

const left = (): ts.Identifier => f.createIdentifier(`${RESERVED_PREFIX}Left`);
const turn = (): ts.Identifier => f.createIdentifier(`${RESERVED_PREFIX}Turn`);
const laps = (): ts.Identifier => f.createIdentifier(`${RESERVED_PREFIX}Laps`);
const zero = (): ts.Expression => f.createNumericLiteral(0);
const member = (name: string): ts.Expression => f.createPropertyAccessExpression(f.createIdentifier(METER), name);
const call = (name: string, ...args: ts.Expression[]): ts.Expression =>
  f.createCallExpression(member(name), undefined, args);
const runsOut = (counter: ts.Expression): ts.Expression => f.createLessThan(f.createPrefixDecrement(counter), zero());
const entryGuard = (): ts.Expression => f.createLogicalAnd(runsOut(member("fuel")), call("check"));
const nextLaps = ({ pos }: ts.Node): ts.Expression =>
  f.createAssignment(laps(), ts.setSourceMapRange(call("lap", laps()), { pos, end: pos }));

function declare(name: ts.Identifier, value: ts.Expression): ts.Statement {
  return f.createVariableStatement(
    undefined,
    f.createVariableDeclarationList([f.createVariableDeclaration(name, undefined, undefined, value)], ts.NodeFlags.Let),
  );
}

function prepend(body: ts.Statement, statement: ts.Statement): ts.Block {
  return ts.isBlock(body) ? f.updateBlock(body, [statement, ...body.statements]) : f.createBlock([statement, body]);
}

function contains(root: ts.Node, is: (node: ts.Node) => boolean): boolean {
  return !!ts.forEachChild(root, (child) => is(child) || contains(child, is));
}

const isLoop = (node: ts.Node): node is ts.IterationStatement => ts.isIterationStatement(node, false);

function mayBeSlow(node: ts.Node): boolean {
  const callee =
    ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression) ? node.expression : undefined;
  const quick =
    callee &&
    (/^(charCodeAt|codePointAt|push|pop|get|has)$/.test(callee.name.text) ||
      (ts.isIdentifier(callee.expression) && callee.expression.text === "Math"));
  return (ts.isCallLikeExpression(node) && !quick) || ts.isSpreadElement(node) || ts.isSpreadAssignment(node);
}

/** Turns before a loop first reports. A report reads the clock, so a loop whose turns are surely quick waits longer. */
function firstLaps(loop: ts.Node): ts.Statement {
  return declare(
    laps(),
    f.createNumericLiteral(contains(loop, isLoop) ? 8 : contains(loop, mayBeSlow) ? 32 : QUICK_LAPS),
  );
}

/**
 * A call inside a loop, even one seldom made, stops V8 from hoisting anything out of it. So an innermost loop runs in strips:
 *
 *   { init; for (;;) { let turn = 0; for (; turn < laps && condition; ++turn, step) body; if (turn < laps) break; laps = meter.lap(laps) } }
 */
function inStrips(loop: ts.ForStatement | ts.WhileStatement, original: ts.Node): ts.Statement {
  const [init, condition, step] = ts.isForStatement(loop)
    ? [loop.initializer, loop.condition, loop.incrementor]
    : [undefined, loop.expression];
  // V8 does best counting up to a constant, and quick turns need no adapting to.
  const isSlow = contains(original, mayBeSlow);
  const hasLeft = (): ts.Expression => f.createLessThan(turn(), isSlow ? laps() : f.createNumericLiteral(QUICK_LAPS));
  const count = f.createPrefixIncrement(turn());
  const strip = f.createBlock([
    declare(turn(), zero()),
    f.createForStatement(
      undefined,
      condition ? f.createLogicalAnd(hasLeft(), condition) : hasLeft(),
      step ? f.createComma(count, step) : count,
      loop.statement,
    ),
    f.createIfStatement(hasLeft(), f.createBreakStatement()),
    f.createExpressionStatement(nextLaps(original)),
  ]);
  const start = init
    ? [
        ts.isVariableDeclarationList(init)
          ? f.createVariableStatement(undefined, init)
          : f.createExpressionStatement(init),
      ]
    : [];
  return f.createBlock([firstLaps(original), ...start, f.createForStatement(undefined, undefined, undefined, strip)]);
}

/** A closure must get its own copy of the loop's variables, which strips would not give it. */
function canRunInStrips(loop: ts.Node): loop is ts.ForStatement | ts.WhileStatement {
  return (
    (ts.isForStatement(loop) || ts.isWhileStatement(loop)) &&
    !contains(loop, (node) => isLoop(node) || ts.isFunctionLike(node) || ts.isClassLike(node))
  );
}

export const insertGuards: ts.TransformerFactory<ts.SourceFile> = (context) => {
  let calls = false;

  /** Visits a node's children, and swaps one of them, its body, for what `change` makes of the visited one. */
  const withBody = <Body extends ts.Node>(node: ts.Node, body: Body, change: (visited: Body) => ts.Node): ts.Node =>
    ts.visitEachChild(node, (child) => (child === body ? change(visit(child) as Body) : visit(child)), context);

  /** Labels stay on their loop, so the counters are declared outside them. */
  const guardLoop = (node: ts.Statement): ts.Statement => {
    if (ts.isLabeledStatement(node)) return f.updateLabeledStatement(node, node.label, guardLoop(node.statement));
    const guard = f.createIfStatement(
      runsOut(left()),
      f.createExpressionStatement(f.createAssignment(left(), nextLaps(node))),
    );
    return withBody(node, (node as ts.IterationStatement).statement, (body) =>
      f.createBlock([guard, body]),
    ) as ts.Statement;
  };

  const visit = (node: ts.Node): ts.Node => {
    if (ts.isCallLikeExpression(node)) calls = true;
    if (canRunInStrips(node)) return inStrips(ts.visitEachChild(node, visit, context), node);
    let unlabelled = node;
    while (ts.isLabeledStatement(unlabelled)) unlabelled = unlabelled.statement;
    if (isLoop(unlabelled))
      return f.createBlock([firstLaps(unlabelled), declare(left(), laps()), guardLoop(node as ts.Statement)]);
    if (ts.isCatchClause(node))
      return withBody(node, node.block, (block) => prepend(block, f.createExpressionStatement(call("caught"))));
    const body = ts.isFunctionLike(node) && "body" in node && node.body;
    if (!body) return ts.visitEachChild(node, visit, context);

    const outer = calls;
    calls = false;
    const guarded = withBody(node, body, (visited) => {
      if (!calls) return visited;
      return ts.isBlock(visited)
        ? prepend(visited, f.createExpressionStatement(entryGuard()))
        : f.createParenthesizedExpression(f.createComma(entryGuard(), visited));
    });
    calls = outer;
    return guarded;
  };

  return (file) => ts.visitEachChild(file, visit, context);
};
