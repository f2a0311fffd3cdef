// The exports by which an extension takes part in chat. A function is a hook only if `capabilities` declares it.
import type ts from "typescript";
import { type Capabilities, HOOKS, hooksOf } from "../../capabilities/schema.ts";
import { diagnose, diagnosticAt } from "./diagnostics.ts";
import type { Diagnostic } from "./protocol.ts";

export function checkHooks(
  checker: ts.TypeChecker,
  entry: ts.SourceFile,
  exports: ts.Symbol[],
  capabilities: Capabilities,
): Diagnostic[] {
  const declared = hooksOf(capabilities);
  // As a tool it would never run in chat, while its author believed that it did.
  const forgotten = exports.filter(
    ({ name }) => [...HOOKS, "contextBlocks"].includes(name) && !declared.some((hook) => hook === name),
  );
  if (forgotten.length > 0)
    return forgotten.map(({ name, declarations }) =>
      diagnose(declarations?.[0] ?? entry, {
        code: "invalid_hook",
        message: `${name} is the name of a hook, and \`capabilities\` does not declare it.`,
        hint: `Add \`${name === "contextBlocks" ? "context: true" : `hooks: ["${name}"]`}\` to \`capabilities\`, or give the function another name.`,
      }),
    );
  if (declared.length === 0) return [];
  const platform = checker.getAmbientModules().find(({ name }) => name === '"whittle"')!;
  const hooks = checker.getDeclaredTypeOfSymbol(checker.tryGetMemberInModuleExports("Hooks", platform)!);
  return declared.flatMap((name) => {
    const wanted = checker.getTypeOfSymbol(hooks.getProperty(name)!);
    const exported = exports.find((each) => each.name === name);
    if (exported && checker.isTypeAssignableTo(checker.getTypeOfSymbol(exported), wanted)) return [];
    const finding = {
      code: "invalid_hook",
      message: exported
        ? `${name} does not have the type of that hook.`
        : `\`capabilities\` declares ${name}, and no such function is exported.`,
      hint: `Write \`export const ${name}: Hooks["${name}"] = ...\`, with Hooks from "whittle". It is ${checker.typeToString(wanted)}.`,
    };
    const node = exported?.declarations?.[0];
    return node
      ? diagnose(node, finding)
      : diagnosticAt(entry, Math.max(0, entry.text.indexOf("capabilities")), "capabilities".length, finding);
  });
}
