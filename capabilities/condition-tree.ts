// A condition as the CEL library parses it.
import type { parse } from "@bufbuild/cel";

export type Expr = ReturnType<typeof parse>["expr"];

export function childrenOf({ exprKind }: Expr): Expr[] {
  switch (exprKind.case) {
    case "selectExpr":
      return [exprKind.value.operand!];
    case "callExpr":
      return [exprKind.value.target ?? [], exprKind.value.args].flat();
    case "listExpr":
      return exprKind.value.elements;
    case "structExpr":
      return exprKind.value.entries.flatMap(({ keyKind, value }) =>
        keyKind.case === "mapKey" ? [keyKind.value, value!] : [value!],
      );
    case "comprehensionExpr":
      return [exprKind.value.iterRange!, exprKind.value.loopStep!];
    default:
      return [];
  }
}

/** The value of a constant, or those in a list. */
export function constantsOf({ exprKind: { case: kind, value } }: Expr): unknown[] {
  if (kind === "constExpr") return [value.constantKind.case === "nullValue" ? null : value.constantKind.value];
  return kind === "listExpr" ? value.elements.flatMap(constantsOf) : [];
}
