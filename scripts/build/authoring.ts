// The types that an author's editor reads: for `whittle init`, and for `import type { Context } from "whittle"`.
import fs from "node:fs";
import { openContextTypes } from "../../runtime/compiler/context-types.ts";
import { guestLibrary, nodeLibrary, stateTypes } from "./type-libraries.ts";

export function writeAuthoringTypes(): void {
  const declared = 'typeof import("../index.ts") extends { capabilities: infer Declared } ? Declared : {}';
  fs.mkdirSync("dist/authoring", { recursive: true });
  fs.writeFileSync("dist/authoring/library.d.ts", guestLibrary());
  fs.writeFileSync("dist/authoring/node.d.ts", nodeLibrary());
  fs.writeFileSync("dist/authoring/whittle.d.ts", `declare module "whittle" {${openContextTypes(declared)}\n}\n`);
  fs.writeFileSync("dist/index.d.ts", `${stateTypes()}\n${openContextTypes("Required<Capabilities>")}\nexport {};\n`);
  fs.writeFileSync("dist/index.js", "export {};\n");
}
