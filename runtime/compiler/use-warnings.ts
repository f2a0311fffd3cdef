// Warnings about code that compiles, and is sure to fail once it is reached.
import ts from "typescript";
import { holds, permissionsOf } from "../../capabilities/compare.ts";
import { refusalOf } from "../../capabilities/hosts.ts";
import { normalizePath } from "../../capabilities/paths.ts";
import type { Capabilities } from "../../capabilities/schema.ts";
import { unwrap } from "./capabilities.ts";
import { diagnose, diagnosticAt, type Finding } from "./diagnostics.ts";
import { isLibrary, PLATFORM, type Project, usesOfGlobal, walk } from "./program.ts";
import type { CompiledTool, Diagnostic } from "./protocol.ts";

const UNDECLARED = "undeclared_capability";
const STATE_READS = /^(readFile|readFileBytes|readJson)$/;
const STATE_WRITES = /^(writeFile|writeFileBytes|writeJson|appendFile|replaceInFile)$/;

const NO_HOSTS: Finding = {
  code: UNDECLARED,
  message: "This fetch will be refused, because no hosts are declared.",
  hint: 'Declare them: `export const capabilities = { net: ["api.example.com"] };`.',
};
const SECRET_WITHOUT_HOSTS: Finding = {
  code: UNDECLARED,
  message: "A secret works only in a request's headers, and no hosts are declared.",
  hint: "Add its hosts to `net`.",
};
const MISPLACED_SECRET: Finding = {
  code: "misplaced_secret",
  message: "A secret is filled in only in a request's headers. Here it is only its placeholder.",
  hint: "Send it in a header, such as authorization. It cannot go in a URL or a body, or sign anything.",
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

function propertyOf(object: ts.Expression | undefined, name: string): ts.Expression | undefined {
  const properties = object && ts.isObjectLiteralExpression(object) ? object.properties : undefined;
  const property = properties?.find((each) => each.name?.getText() === name);
  if (property && ts.isShorthandPropertyAssignment(property)) return property.name;
  return property && ts.isPropertyAssignment(property) ? property.initializer : undefined;
}

class Uses {
  constructor(
    private readonly checker: ts.TypeChecker,
    private readonly capabilities: Capabilities,
    private readonly tools: CompiledTool[],
  ) {}

  /** What is wrong with a call, and where. */
  check(call: ts.CallExpression | ts.NewExpression): [ts.Node, Finding] | undefined {
    const callee = ts.isPropertyAccessExpression(call.expression) ? call.expression.name : call.expression;
    const name = ts.isIdentifier(callee) ? callee.text : "";
    const [first, second] = call.arguments ?? [];
    const declared = (): ts.Declaration | undefined => this.checker.getSymbolAtLocation(callee)?.declarations?.[0];
    const isBuiltIn = (): boolean => !!declared() && isLibrary(declared()!);
    if (/^(eval|Function)$/.test(name) && isBuiltIn()) return [callee, MAKES_CODE];
    if (name === "sleep" && declared()?.getSourceFile().fileName === PLATFORM)
      return this.tools.some(({ isDurable }) => isDurable) ? undefined : [callee, NOT_DURABLE];
    if (name === "fetch" && first && isBuiltIn()) return this.#checkFetch(first, propertyOf(second, "body"));
    if (name === "createHmac" && second && this.#secretIn(second)) return [second, MISPLACED_SECRET];
    const access = STATE_WRITES.test(name) ? "write" : STATE_READS.test(name) ? "read" : undefined;
    const path = access && isBuiltIn() && propertyOf(first, "path");
    return path ? this.#checkPath(path, access) : undefined;
  }

  #checkFetch(url: ts.Expression, body: ts.Expression | undefined): [ts.Node, Finding] | undefined {
    const secret = this.#secretIn(url) ?? (body && this.#secretIn(body));
    if (secret) return [secret, MISPLACED_SECRET];
    const { text, isWhole } = this.#startOf(url);
    const { net = [] } = this.capabilities;
    const parsed = net.length > 0 && (isWhole || /^\w+:\/\/[^/?#]+[/?#]/.test(text)) && URL.parse(text);
    const refusal = parsed && refusalOf(net, parsed);
    return refusal ? [url, { code: UNDECLARED, message: `This fetch will be refused. ${refusal}` }] : undefined;
  }

  #checkPath(node: ts.Expression, access: "read" | "write"): [ts.Node, Finding] | undefined {
    const { text, isWhole } = this.#startOf(node);
    if (!isWhole) return undefined;
    const target = normalizePath(text);
    if (holds(permissionsOf(this.capabilities), { kind: `state.${access}`, target })) return undefined;
    const message = `This will be refused, because ${target} is in no folder that is declared to ${access}.`;
    return [node, { code: UNDECLARED, message, hint: `Add its folder to \`state: { ${access}: [...] }\`.` }];
  }

  /** What a constant was set to. */
  #valueOf(node: ts.Node): ts.Expression | undefined {
    if (!ts.isIdentifier(node)) return undefined;
    const symbol = ts.isShorthandPropertyAssignment(node.parent)
      ? this.checker.getShorthandAssignmentValueSymbol(node.parent)
      : this.checker.getSymbolAtLocation(node);
    const declaration = symbol?.valueDeclaration;
    const isConstant =
      declaration && ts.isVariableDeclaration(declaration) && declaration.parent.flags & ts.NodeFlags.Const;
    return isConstant && declaration.end <= node.pos ? declaration.initializer : undefined;
  }

  /** As much of a string's beginning as is written out. */
  #startOf(wrapped: ts.Expression): { text: string; isWhole: boolean } {
    const node = unwrap(wrapped);
    if (ts.isStringLiteralLike(node)) return { text: node.text, isWhole: true };
    if (ts.isTemplateExpression(node)) {
      let text = node.head.text;
      for (const { expression, literal } of node.templateSpans) {
        const part = this.#startOf(expression);
        if (!part.isWhole) return { text: text + part.text, isWhole: false };
        text += part.text + literal.text;
      }
      return { text: text.slice(0, 2000), isWhole: text.length <= 2000 };
    }
    if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.PlusToken)
      return { text: this.#startOf(node.left).text, isWhole: false };
    const type = ts.isIdentifier(node) ? this.checker.getTypeAtLocation(node) : undefined;
    if (type?.isStringLiteral()) return { text: type.value, isWhole: true };
    const value = this.#valueOf(node);
    return value && ts.isTemplateExpression(value)
      ? { text: value.head.text, isWhole: false }
      : { text: "", isWhole: false };
  }

  /** A `ctx.secrets.NAME` that is written into a value, or into a constant that the value names. */
  #secretIn(root: ts.Node, follows = true): ts.Node | undefined {
    if (!this.capabilities.secrets?.length || ts.isAwaitExpression(root) || ts.isFunctionLike(root)) return undefined;
    if (ts.isPropertyAccessExpression(root)) return root.expression.getText().endsWith(".secrets") ? root : undefined;
    if (ts.isCallExpression(root)) {
      const { expression: callee } = root;
      const subject = ts.isPropertyAccessExpression(callee) && callee.name.text === "toString" && callee.expression;
      if (subject) return this.#secretIn(subject, follows);
      // Any other function may use it rightly.
      if (!/^(JSON\.stringify|encodeURI(Component)?|String)$/.test(callee.getText())) return undefined;
    }
    const value = follows && this.#valueOf(root);
    return value ? this.#secretIn(value, false) : ts.forEachChild(root, (child) => this.#secretIn(child, follows));
  }
}

export function useWarnings(
  project: Project,
  entry: ts.SourceFile,
  capabilities: Capabilities,
  tools: CompiledTool[],
): Diagnostic[] {
  const warnings: Diagnostic[] = [];
  if (!capabilities.net?.length) {
    const [use] = usesOfGlobal(project, project.files, "fetch");
    if (use) warnings.push(diagnose(use, NO_HOSTS));
    const at = Math.max(0, entry.text.indexOf("secrets"));
    if (capabilities.secrets?.length) warnings.push(diagnosticAt(entry, at, "secrets".length, SECRET_WITHOUT_HOSTS));
  }
  const uses = new Uses(project.program.getTypeChecker(), capabilities, tools);
  for (const file of project.files) {
    walk(file, (node) => {
      const found = (ts.isCallExpression(node) || ts.isNewExpression(node)) && uses.check(node);
      if (found) warnings.push(diagnose(...found));
    });
  }
  return warnings;
}
