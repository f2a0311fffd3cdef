// A rule's `when`, in CEL. The library takes long to start, so import this file only once there is a condition.
// The data is a guest's. So where CEL would call it false and a server might not, the condition fails, and is in doubt.
import {
  celEnv,
  celFunc,
  type CelInput,
  CelScalar,
  isCelError,
  isCelMap,
  isCelUint,
  mapType,
  parse,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { LRUCache } from "lru-cache";
import { childrenOf, constantsOf, type Expr } from "./condition-tree.ts";
import { Doubtful } from "./doubtful.ts";
import { LIMITS } from "./limits.ts";
import { folded } from "./request-body.ts";
import type { Fit } from "./rules.ts";

const { BOOL, DOUBLE, DYN, STRING } = CelScalar;

let stepsLeft = 0;
let deadline = 0;
let doubt: string | undefined;

function kindOf(value: unknown): string {
  const kinds: Record<string, string> = {
    string: "text",
    number: "a number",
    bigint: "a number",
    boolean: "true or false",
  };
  return kinds[isCelUint(value) ? "number" : typeof value] ?? "another type";
}

/** No condition can spell the names with @. */
const guards = [
  celFunc("@step", [BOOL], BOOL, (goesOn) => {
    if (Date.now() > deadline) stepsLeft = 0;
    return --stepsLeft >= 0 && goesOn;
  }),
  celFunc("@like", [DYN, STRING], DYN, (value, kind) => {
    if (value === null || kindOf(value) === kind) return value;
    throw new Error(`it has ${kindOf(value)} in place of ${kind}`);
  }),
  // The library's own `has` and `in` miss a key whose value is null.
  celFunc("@has", [DYN, STRING], BOOL, (value, key) => {
    if (isCelMap(value)) return value.get(key) !== undefined;
    throw new Error("it looks for a field in what is no object");
  }),
  celFunc("@in", [STRING, mapType(DYN, DYN)], BOOL, (key, map) => map.get(key) !== undefined),
  // The library's own gives NaN for "5,000", which is neither more nor less than anything.
  celFunc("double", [STRING], DOUBLE, (text) => {
    if (/^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text);
    throw new Error(`${JSON.stringify(text.slice(0, 40))} is not a number`);
  }),
];
export const env = celEnv({ funcs: [...strings, ...guards] });
const programs = new LRUCache<string, (variables: Record<string, CelInput>) => unknown>({ max: 5000 });

const textOf = (text: string): Expr => parse(JSON.stringify(text)).expr;

function callOf(name: string, ...args: Expr[]): Expr {
  const call = parse("f()").expr;
  Object.assign(call.exprKind.value!, { function: name, args });
  return call;
}

/** `value`, which must be of the kind of the constants that it is compared with. */
function like(value: Expr, other: Expr): Expr {
  const [kind = "", ...more] = new Set(constantsOf(other).map(kindOf));
  if (!kind || kind === "another type" || more.length > 0) return value;
  return callOf("@like", value, textOf(kind));
}

function guarded(expr: Expr): Expr {
  childrenOf(expr).forEach(guarded);
  const { case: kind, value } = expr.exprKind;
  if (kind === "comprehensionExpr") value.loopCondition = callOf("@step", value.loopCondition!);
  if (kind === "selectExpr" && value.testOnly)
    expr.exprKind = callOf("@has", value.operand!, textOf(value.field)).exprKind;
  // The library has only the method.
  if (kind === "callExpr" && value.function === "matches") value.target ??= value.args.shift();
  if (kind === "callExpr" && /^(_[=!]=_|@in)$/.test(value.function)) {
    const [left, right] = value.args as [Expr, Expr];
    if (value.function === "@in") value.args[0] = like(left, right);
    else if (right.exprKind.case === "constExpr") value.args[0] = like(left, right);
    else if (left.exprKind.case === "constExpr") value.args[1] = like(right, left);
  }
  return expr;
}

/** An object of the data. A server may match the keys of a request without regard to capitals. */
class Fields extends Map<string, CelInput> {
  #folded: Set<string> | undefined;

  constructor(
    private readonly given: Record<string, unknown>,
    private readonly isRequest: boolean,
  ) {
    const entries = Object.entries(given).filter(([, item]) => item !== undefined);
    super(entries.map(([key, item]) => [key, toCel(item, isRequest)]));
  }

  override get(key: string): CelInput | undefined {
    const item = this.given[key];
    if (item instanceof Doubtful) doubt = item.why;
    if (!this.isRequest || this.has(key) || typeof key !== "string") return super.get(key);
    this.#folded ??= new Set(this.keys().map(folded));
    if (this.#folded.has(folded(key))) doubt = `it has ${JSON.stringify(key)} in other capitals`;
    return undefined;
  }
}

const converted = new WeakMap<object, CelInput>();

/** The library would take an object with a key such as `$typeName` for a message of protobuf's. */
function toCel(value: unknown, isRequest: boolean): CelInput {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return (value ?? null) as CelInput;
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((item) => toCel(item, isRequest));
  return value instanceof Doubtful ? null : new Fields(value as Record<string, unknown>, isRequest);
}

/** Many rules may be tried on one large value. */
function toCelOnce(name: string, value: unknown): CelInput {
  if (typeof value !== "object" || value === null) return toCel(value, false);
  if (!converted.has(value)) converted.set(value, toCel(value, name === "request"));
  return converted.get(value)!;
}

/** Whether a condition holds. One that fails, or gives neither true nor false, is in doubt. */
export function evaluate(condition: string, variables: Record<string, unknown>): Fit {
  try {
    if (!programs.has(condition)) programs.set(condition, plan(env, guarded(parse(condition).expr)));
    const known = Object.entries(variables).filter(([, value]) => value !== undefined);
    const bindings = Object.fromEntries(known.map(([name, value]) => [name, toCelOnce(name, value)]));
    stepsLeft = LIMITS.conditionSteps;
    deadline = Date.now() + LIMITS.conditionMs;
    doubt = undefined;
    const result = programs.get(condition)!(bindings);
    if (stepsLeft < 0) return { doubt: "its condition took too many steps" };
    if (doubt) return { doubt };
    if (typeof result === "boolean") return result;
    if (!isCelError(result)) return { doubt: "its condition gave neither true nor false" };
    throw result;
  } catch (error) {
    const { message } = error as Error;
    const hint = /\((double, int|int, double)\)/.test(message) ? "; in arithmetic, write 2.0 for 2" : "";
    return { doubt: `its condition failed: ${message.slice(0, 200)}${hint}` };
  }
}
