// Inserts the checks that let runtime/guest/meter.ts stop runaway code. They add no frames and move no source positions.
//
//   a function that calls anything:  --meter.fuel < 0 && meter.check()
//   each turn of a loop:             if (--laps < 0) laps = meter.lap()      `laps` is local, so it stays in a register
//   a catch clause:                  meter.caught()                          rethrows once the budget is spent
import ts from "typescript";

export const RESERVED_PREFIX = "__whittle";
export const METER = `${RESERVED_PREFIX}Meter`;
const LAPS = `${RESERVED_PREFIX}Laps`;
/** Turns before a loop first reports. Few, since one turn can be slow. */
const FIRST_LAPS = 4;

const { factory: f } = ts;

const member = (name: string): ts.Expression => f.createPropertyAccessExpression(f.createIdentifier(METER), name);
const call = (name: string): ts.Expression => f.createCallExpression(member(name), undefined, []);
const runsOut = (counter: ts.Expression): ts.Expression =>
  f.createLessThan(f.createPrefixDecrement(counter), f.createNumericLiteral(0));

const entryGuard = (): ts.Expression => f.createLogicalAnd(runsOut(member("fuel")), call("check"));

function loopGuard(loop: ts.Node): ts.Statement {
  const report = ts.setSourceMapRange(call("lap"), { pos: loop.pos, end: loop.pos });
  return f.createIfStatement(
    runsOut(f.createIdentifier(LAPS)),
    f.createExpressionStatement(f.createAssignment(f.createIdentifier(LAPS), report)),
  );
}

function lapCounter(): ts.Statement {
  const declaration = f.createVariableDeclaration(LAPS, undefined, undefined, f.createNumericLiteral(FIRST_LAPS));
  return f.createVariableStatement(undefined, [declaration]);
}

function prepend(body: ts.Statement, statements: ts.Statement[]): ts.Block {
  return ts.isBlock(body)
    ? f.updateBlock(body, [...statements, ...body.statements])
    : f.createBlock([...statements, body]);
}

export const insertGuards: ts.TransformerFactory<ts.SourceFile> = (context) => {
  let scope = { calls: false, loops: false };

  /** Visits a node's children, and swaps one of them, its body, for what `change` makes of the visited one. */
  const withBody = <Body extends ts.Node>(node: ts.Node, body: Body, change: (visited: Body) => ts.Node): ts.Node =>
    ts.visitEachChild(node, (child) => (child === body ? change(visit(child) as Body) : visit(child)), context);

  const visit = (node: ts.Node): ts.Node => {
    if (ts.isCallLikeExpression(node)) scope.calls = true;
    if (ts.isIterationStatement(node, false)) {
      scope.loops = true;
      return withBody(node, node.statement, (body) => prepend(body, [loopGuard(node)]));
    }
    if (ts.isCatchClause(node)) {
      return withBody(node, node.block, (block) => prepend(block, [f.createExpressionStatement(call("caught"))]));
    }
    const body = (ts.isFunctionLike(node) || ts.isClassStaticBlockDeclaration(node)) && "body" in node && node.body;
    if (!body) return ts.visitEachChild(node, visit, context);

    const outer = scope;
    scope = { calls: false, loops: false };
    const guarded = withBody(node, body, (visited) => {
      if (!ts.isBlock(visited))
        return scope.calls ? f.createParenthesizedExpression(f.createComma(entryGuard(), visited)) : visited;
      const guard = scope.calls ? [f.createExpressionStatement(entryGuard())] : [];
      return prepend(visited, scope.loops ? [...guard, lapCounter()] : guard);
    });
    scope = outer;
    return guarded;
  };

  return (file) => {
    const visited = ts.visitEachChild(file, visit, context);
    return f.updateSourceFile(visited, [lapCounter(), ...visited.statements]);
  };
};
