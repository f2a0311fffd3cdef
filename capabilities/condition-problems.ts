// Why a condition cannot be saved. Import this only once there is one, as conditions.ts.
import { isCelError, parse, plan } from "@bufbuild/cel";
import { childrenOf, constantsOf, type Expr } from "./condition-tree.ts";
import { env } from "./conditions.ts";

/** What a condition is about, beside `caller` and `extension`. */
export type Topic = "args" | "request";

const FIELDS: Record<string, string[]> = {
  request: ["method", "host", "path", "query", "headers", "json", "form"],
  caller: ["role", "subject"],
};
const TYPES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/** "request.headers.accept", for a field or a constant index of a variable. */
function pathOf({ exprKind: { case: kind, value } }: Expr): string {
  if (kind === "identExpr") return value.name;
  if (kind === "selectExpr") return `${pathOf(value.operand!)}.${value.field}`;
  const [key] = kind === "callExpr" && value.function === "_[_]" ? constantsOf(value.args[1]!) : [];
  return kind === "callExpr" && typeof key === "string" ? `${pathOf(value.args[0]!)}.${key}` : "";
}

/** A test that no request can pass would look like protection and be none. */
function neverHolds(expr: Expr): string | undefined {
  if (/^request\.headers\..*[A-Z]/.test(pathOf(expr))) return "the names of request.headers are in lower case";
  const { case: kind, value } = expr.exprKind;
  if (kind !== "callExpr" || !/^(_[=!]=_|_[<>]=?_|@in)$/.test(value.function)) return undefined;
  const path = value.args.map(pathOf).find(Boolean) ?? "";
  const constants = value.args.flatMap(constantsOf);
  const hasText = (pattern: RegExp): boolean =>
    constants.some((each) => typeof each === "string" && pattern.test(each));
  if (path === "request.method" && hasText(/[a-z]/)) return "request.method is in capitals, as in 'POST'";
  if (/^request\.(host|headers)$/.test(path) && hasText(/[A-Z]/)) return `${path} is in lower case`;
  const isText = /^request\.(query|form|headers)\.[^.]+$/.test(path);
  if (isText && constants.some((each) => typeof each !== "string"))
    return `${path} is text. Compare it with text in quotes, or put double() round it for a number`;
  return undefined;
}

function problemIn(expr: Expr, names: string[], local: string[]): string | undefined {
  const { case: kind, value } = expr.exprKind;
  if (kind === "identExpr" && ![...names, ...local, ...TYPES].includes(value.name))
    return `there is no "${value.name}" here. It sees ${names.join(", ")}, and text goes in quotes`;
  if (kind === "selectExpr" && value.operand!.exprKind.case === "identExpr") {
    const { name } = value.operand!.exprKind.value;
    const fields = names.includes(name) && !local.includes(name) ? FIELDS[name] : undefined;
    if (fields && !fields.includes(value.field)) return `${name} has no "${value.field}". It has ${fields.join(", ")}`;
    if (name === "extension" && !local.includes(name)) return "extension is a name, as in extension == 'pay'";
  }
  if (kind === "callExpr" && /^[a-z]/i.test(value.function) && !env.funcs.find(value.function))
    return `CEL has no function ${value.function}()`;
  if (kind === "callExpr" && value.function === "matches" && value.args.at(-1)?.exprKind.case === "constExpr") {
    const probe = parse("''.matches('')").expr;
    Object.assign(probe.exprKind.value!, { args: value.args.slice(-1) });
    const result = plan(env, probe)();
    if (isCelError(result)) return `its pattern is not RE2: ${result.message}`;
  }
  const mistake = names.includes("request") && !local.includes("request") && neverHolds(expr);
  if (mistake) return mistake;
  const inner = kind === "comprehensionExpr" ? [...local, value.iterVar, value.accuVar] : local;
  return childrenOf(expr)
    .map((child) => problemIn(child, names, inner))
    .find(Boolean);
}

/** Whether it could never give true or false, as `args.amount + 1` or `'yes'`. */
function isNoTest({ exprKind: { case: kind, value } }: Expr): boolean {
  if (kind === "constExpr") return value.constantKind.case !== "boolValue";
  return kind === "listExpr" || kind === "structExpr" || (kind === "callExpr" && /^_[-+*/%]_$/.test(value.function));
}

export function problemOf(condition: string, topic: Topic): string | undefined {
  try {
    const { expr } = parse(condition);
    if (isNoTest(expr))
      return `it must give true or false, as in ${topic === "args" ? topic : "request.json"}.amount < 50`;
    return problemIn(expr, [topic, "caller", "extension"], []);
  } catch (error) {
    if (/[“”‘’\u00a0]/.test(condition)) return "it has a curly quote or a no-break space. Type plain ones";
    const hint = /[^=!<>]=[^=]|===|\b(and|or|not)\b/.test(condition) ? ". CEL writes ==, !=, &&, || and !" : "";
    return `it is not CEL: ${(error as Error).message.replace("<input>:", "at ")}${hint}`;
  }
}
