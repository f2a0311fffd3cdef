// Warnings about code that compiles, and is sure to fail once it is reached.
import ts from "typescript";
import { holds, permissionsOf } from "../../capabilities/compare.ts";
import { refusalOf } from "../../capabilities/hosts.ts";
import { isWithin, normalizePath, parentOf } from "../../capabilities/paths.ts";
import type { Capabilities } from "../../capabilities/schema.ts";
import { ONLY_IN_HEADERS } from "../guest/protocol.ts";
import { diagnose, diagnosticAt, type Finding } from "./diagnostics.ts";
import { isLibrary, PLATFORM, type Project, usesOfGlobal } from "./program.ts";
import type { Allowed, CompiledTool, Diagnostic } from "./protocol.ts";
import { walk } from "./syntax.ts";
import { WrittenValues } from "./written-values.ts";

const UNDECLARED = "undeclared_capability";
const STATE_READS = /^(readFile|readFileBytes|readJson|readdir|glob)$/;
const STATE_WRITES = /^(writeFile|writeFileBytes|writeJson|appendFile|replaceInFile)$/;

const NO_HOSTS: Finding = {
  code: UNDECLARED,
  message: "This fetch will be refused, because no hosts are declared.",
  hint: 'Declare them: `export const capabilities = { net: ["api.example.com"] };`.',
};
const SECRET_WITHOUT_HOSTS: Finding = {
  code: UNDECLARED,
  message: "A secret works only in a request, and no hosts are declared.",
  hint: "Add its hosts to `net`.",
};
const MISPLACED_SECRET: Finding = {
  code: "misplaced_secret",
  message: `${ONLY_IN_HEADERS}. Here it is only its placeholder.`,
  hint: 'Send it in a header, or have the admin set it with `in: ["query"]`, "path" or "body". To sign, use ctx.hmac.',
};
const RELATIVE_URL: Finding = {
  code: "invalid_request",
  message: "fetch needs a whole URL, so this throws TypeError.",
  hint: "Begin it with https:// and its host.",
};
const BODY_OF_GET: Finding = {
  code: "invalid_request",
  message: "A GET request has no body, so this throws TypeError.",
  hint: 'Add `method: "POST"`, or put the values in the URL.',
};
const MAKES_CODE: Finding = {
  code: "makes_code",
  message: "A sandbox makes no code from text, so this throws EvalError.",
  hint: "Parse the text yourself. For arithmetic, use the package mathjs.",
};
const NOT_DURABLE: Finding = {
  code: "not_durable",
  message: "ctx.sleep works only in a durable tool, and none is tagged so.",
  hint: "Add @durable to the tool's comment. For a short wait, use setTimeout.",
};

type Found = [ts.Node, Finding] | undefined;

class Uses {
  readonly #values: WrittenValues;

  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly capabilities: Capabilities,
    private readonly tools: CompiledTool[],
    private readonly allowed: Allowed | undefined,
  ) {
    this.#values = new WrittenValues(checker);
  }

  /** What is wrong with a call, and where. */
  check(call: ts.CallExpression | ts.NewExpression): Found {
    const { expression } = call;
    const callee = ts.isPropertyAccessExpression(expression) ? expression.name : expression;
    const name = ts.isIdentifier(callee) ? callee.text : "";
    const [first, second] = call.arguments ?? [];
    const declared = (): ts.Declaration | undefined => this.checker.getSymbolAtLocation(callee)?.declarations?.[0];
    const isBuiltIn = (): boolean => !!declared() && isLibrary(declared()!);
    if (/^(eval|Function)$/.test(name) && isBuiltIn()) return [callee, MAKES_CODE];
    if (name === "sleep" && declared()?.getSourceFile().fileName === PLATFORM)
      return this.tools.some(({ isDurable }) => isDurable) ? undefined : [callee, NOT_DURABLE];
    if (/^(fetch|Request)$/.test(name) && first && isBuiltIn()) return this.#checkFetch(first, second);
    if (/^(createHmac|importKey)$/.test(name)) return this.#misplaced(second, ["key"]);
    if (/^(set|append)$/.test(name) && ts.isPropertyAccessExpression(expression)) {
      const misplaced = this.#misplaced(second, ["query", "body"]);
      const kind = misplaced && this.checker.getTypeAtLocation(expression.expression).getSymbol()?.name;
      return kind === "URLSearchParams" || kind === "FormData" ? misplaced : undefined;
    }
    const access = STATE_WRITES.test(name) ? "write" : STATE_READS.test(name) ? "read" : undefined;
    const path = access && isBuiltIn() && this.#values.propertyOf(first, name === "glob" ? "pattern" : "path");
    return path ? this.#checkPath(path, access, /^(glob|readdir)$/.test(name)) : undefined;
  }

  #misplaced(node: ts.Node | undefined, places: string[]): Found {
    const secret = node && !!this.capabilities.secrets?.length && this.#values.secretIn(node);
    if (!secret) return undefined;
    const [name] = /\w+(?=\W*$)/.exec(secret.getText().slice(-100)) ?? [];
    const all = Object.entries(this.allowed?.places ?? {});
    // Under another name, it may be any of them.
    const candidates = this.capabilities.secrets!.includes(name ?? "") ? all.filter(([each]) => each === name) : all;
    const isFilledIn = candidates.some(([, own]) => own.some((place) => places.includes(place)));
    return isFilledIn ? undefined : [secret, MISPLACED_SECRET];
  }

  #checkFetch(url: ts.Expression, init: ts.Expression | undefined): Found {
    const body = this.#values.propertyOf(init, "body");
    const misplaced = this.#misplaced(url, ["path", "query"]) ?? this.#misplaced(body, ["body"]);
    if (misplaced) return misplaced;
    const { text, isWhole } = this.#values.startOf(url);
    if (/^(\/|[\w.-]+\/)/.test(text) || (isWhole && !URL.canParse(text))) return [url, RELATIVE_URL];
    if (text && body && this.#isBodyOfGet(init!, body)) return [body, BODY_OF_GET];
    const { net = [] } = this.capabilities;
    const parsed = net.length > 0 && (isWhole || /^\w+:\/\/[^/?#]+[/?#]/.test(text)) && URL.parse(text);
    const refusal = parsed && refusalOf(net, parsed, this.allowed);
    return refusal ? [url, { code: UNDECLARED, message: `This fetch will be refused. ${refusal}` }] : undefined;
  }

  #isBodyOfGet(init: ts.Expression, body: ts.Expression): boolean {
    if (!ts.isObjectLiteralExpression(init) || init.properties.some(ts.isSpreadAssignment)) return false;
    const method = this.#values.propertyOf(init, "method");
    const isGet = method ? /^GET$/i.test(this.#values.startOf(method).text) : !init.getText().includes("method");
    const type = this.checker.getTypeAtLocation(body);
    return isGet && !(type.flags & ts.TypeFlags.Any) && this.checker.getNonNullableType(type) === type;
  }

  /** Of a path that is not whole, and of a listing, it is the folder that must have to do with a declared one. */
  #checkPath(node: ts.Expression, access: "read" | "write", isListing: boolean): Found {
    const { text, isWhole } = this.#values.startOf(node);
    const isFolder = isListing || !isWhole;
    const isOpen = !isWhole || /[*?[{(]/.test(text);
    const target =
      isFolder && isOpen ? parentOf(normalizePath(`${text.replace(/[*?[{(].*/s, "")}_`)) : normalizePath(text);
    const permissions = permissionsOf(this.capabilities);
    const isAbove =
      isFolder && permissions.some((each) => each.kind.startsWith("state.") && isWithin(target, each.target));
    if (isAbove || holds(permissions, { kind: `state.${access}`, target })) return undefined;
    const message = `This will be refused, because ${target} is in no folder that is declared to ${access}.`;
    return [node, { code: UNDECLARED, message, hint: `Add its folder to \`state: { ${access}: [...] }\`.` }];
  }
}

export function useWarnings(
  project: Project,
  entry: ts.SourceFile,
  capabilities: Capabilities,
  tools: CompiledTool[],
  allowed: Allowed | undefined,
): Diagnostic[] {
  const warnings: Diagnostic[] = [];
  if (!capabilities.net?.length) {
    const [use] = usesOfGlobal(project, project.files, "fetch");
    if (use) warnings.push(diagnose(use, NO_HOSTS));
    const at = Math.max(0, entry.text.indexOf("secrets"));
    const onlySigns = project.files.some(({ text }) => /\bhmac\b/.test(text));
    if (capabilities.secrets?.length && !onlySigns)
      warnings.push(diagnosticAt(entry, at, "secrets".length, SECRET_WITHOUT_HOSTS));
  }
  const uses = new Uses(project.program.getTypeChecker(), capabilities, tools, allowed);
  for (const file of project.files) {
    walk(file, (node) => {
      const found = (ts.isCallExpression(node) || ts.isNewExpression(node)) && uses.check(node);
      if (found) warnings.push(diagnose(...found));
    });
  }
  return warnings;
}
