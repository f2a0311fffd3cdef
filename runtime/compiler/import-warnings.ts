// Warnings about what an extension imports.
import { adviceOn } from "../bundler/advice.ts";
import { splitSpecifier } from "../bundler/protocol.ts";
import { nodeModuleOf } from "../guest/node-modules.ts";
import { diagnose, type Finding } from "./diagnostics.ts";
import { USE_STATE } from "./hints.ts";
import { nodeImports } from "./node-use.ts";
import type { Project } from "./program.ts";
import type { Diagnostic, ExtensionRequest } from "./protocol.ts";

type Packages = NonNullable<ExtensionRequest["packages"]>;

const USE_FETCH = "Use fetch, and declare its hosts in `capabilities.net`.";

const UNUSABLE_MODULES: [names: string, problem: string, hint: string][] = [
  ["fs fs/promises", "does not see the workspace, and keeps nothing", USE_STATE],
  ["net tls dgram http2 dns dns/promises", "reaches nothing, since a sandbox has no sockets", USE_FETCH],
  ["child_process cluster worker_threads", "can start nothing", "Do the work in the call itself."],
  ["vm", "can run no code", "Write the logic as functions, or interpret the text yourself."],
];

/** These work but for one function. */
const TEMPLATE_ONLY = /^(lodash|lodash-es|underscore)$/;

function aboutModule(specifier: string): Finding | undefined {
  const row = UNUSABLE_MODULES.find(([names]) => names.split(" ").includes(nodeModuleOf(specifier)!));
  return row && { code: "unusable_module", message: `${specifier} ${row[1]}.`, hint: row[2] };
}

function aboutPackage(name: string, { makesCode = {} }: Packages, source: string): Finding | undefined {
  const code = "unusable_package";
  const advice = adviceOn(name);
  if (advice) return { code, message: `${name} ${advice.problem}.`, hint: advice.instead };
  if (TEMPLATE_ONLY.test(name)) {
    const message = `The template function of ${name} makes code from text, so it throws EvalError.`;
    return /\btemplate\(/.test(source) ? { code, message, hint: "Use mustache." } : undefined;
  }
  if (!Object.hasOwn(makesCode, name)) return undefined;
  return {
    code: "package_makes_code",
    message: `${name} uses eval, new Function or WebAssembly, in ${makesCode[name]}. A sandbox refuses those, so a call that gets there throws.`,
    hint: "Add an example that uses the package as you mean to. If it fails, use one that works under a strict Content Security Policy.",
  };
}

function aboutTypes(specifier: string, { overLimit }: Packages): Finding {
  const why = overLimit?.specifiers.includes(specifier)
    ? `The types of ${specifier} are over the limit of ${overLimit.limit}`
    : `${specifier} has no types, of its own or in @types`;
  return {
    code: "untyped_package",
    message: `${why}, so it is \`any\` and its use is not checked.`,
    hint: `To describe it, add a .d.ts file with \`declare module "${specifier}" { ... }\`.`,
  };
}

export function importWarnings(project: Project, packages: Packages | undefined): Diagnostic[] {
  const bundled = packages?.specifiers ?? [];
  const warnings = new Map<string, Diagnostic>();
  const warn = ({ literal }: Project["imports"][number], finding: Finding | undefined): void => {
    if (finding && !warnings.has(finding.message)) warnings.set(finding.message, diagnose(literal, finding));
  };
  for (const each of nodeImports(project, bundled)) warn(each, aboutModule(each.literal.text));
  for (const each of project.imports.filter(({ literal }) => bundled.includes(literal.text))) {
    warn(each, aboutPackage(splitSpecifier(each.literal.text).name, packages!, each.importer.text));
    if (!each.isTyped) warn(each, aboutTypes(each.literal.text, packages!));
  }
  return [...warnings.values()];
}
