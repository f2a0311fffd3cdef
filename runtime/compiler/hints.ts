// What to do instead, for the mistakes that authors make most.
import type ts from "typescript";
import { adviceOn } from "../bundler/advice.ts";
import { splitSpecifier } from "../bundler/protocol.ts";
import { NODE_MODULES } from "../guest/node-modules.ts";

const NO_NODE = "This is not Node.js";
export const USE_STATE =
  'For files, declare `state: { read: ["/data"], write: ["/out"] }` in `capabilities` and use ctx.state.readFile({ path }).';

const GLOBALS: [names: string, hint: string][] = [
  ["require", 'There is no require(). Write `import { x } from "./x"`.'],
  ["module exports", "There is no module.exports. Write `export function name() {}`."],
  [
    "process env",
    `${NO_NODE}. For an API key, declare \`secrets: ["NAME"]\` in \`capabilities\` and use ctx.secrets.NAME.`,
  ],
  ["__dirname __filename fs Deno Bun", `There is no local file system. ${USE_STATE}`],
  ["global window", "Use globalThis."],
  ["setImmediate", `${NO_NODE}. Use setTimeout or queueMicrotask.`],
  ["NodeJS", `${NO_NODE}. A timer's handle is a number.`],
  ["document DOMParser HTMLElement Element location alert", "There is no DOM. Work on the text of the page."],
  [
    "localStorage sessionStorage indexedDB caches",
    "To keep data, declare `kv: true` in `capabilities` and use ctx.kv.",
  ],
  [
    "XMLHttpRequest WebSocket EventSource axios",
    'Use fetch, and declare its hosts: `net: ["api.example.com"]` in `capabilities`.',
  ],
  ["Context Capabilities", 'Add `import type { Context, Capabilities } from "whittle";`.'],
  ["ctx context host", 'Give the tool a parameter `ctx: Context`, with `import type { Context } from "whittle";`.'],
  [
    "state kv secrets tools",
    "In an extension this is a member of a `ctx: Context` parameter, once `capabilities` declares it.",
  ],
];

const DECLARATIONS = new Map([
  ["kv", "kv: true"],
  ["secrets", 'secrets: ["NAME"]'],
  ["hmac", 'secrets: ["NAME"]'],
  ["state", 'state: { read: ["/data"], write: ["/out"] }'],
  ["tools", 'tools: ["other_tool"]'],
  ["transcript", "transcript: true"],
]);

const MODULES: [RegExp, string][] = [
  [/^node:/, `A sandbox has these of Node's modules: ${NODE_MODULES.join(", ")}.`],
  [/^cloudflare:/, "The runtime's own modules are closed to extensions. Use `ctx` and fetch."],
];

/** The codes of "Cannot find name" in its many forms. */
export const UNKNOWN_NAME = new Set([
  2304, 2503, 2552, 2580, 2581, 2582, 2583, 2584, 2591, 2592, 2593, 2867, 2868, 18004,
]);

function spanOf({ file, start, length }: ts.DiagnosticWithLocation): string {
  return file.text.slice(start, start + length);
}

function hintForGlobal(name: string): string | undefined {
  return GLOBALS.find(([names]) => names.split(" ").includes(name))?.[1];
}

export function hintForImport(specifier: string, files: string[], packages: string[] = []): string {
  const { name } = splitSpecifier(specifier);
  if (packages.includes(name))
    return `The package ${name} does not offer this path. Check its documentation for what it exports.`;
  const known = MODULES.find(([pattern]) => pattern.test(specifier))?.[1];
  if (known) return known;
  const advice = adviceOn(name);
  if (advice) return `${name} ${advice.problem}. ${advice.instead}`;
  if (!specifier.startsWith("."))
    return `For an npm package, send \`dependencies: { "${name}": "latest" }\`, or add it to your package.json. The extension's own files are imported as "./x".`;
  return `Send it too, as a .ts, .js or .json file. The files sent are: ${files.slice(0, 20).join(", ")}.`;
}

export function hintForExtension(diagnostic: ts.DiagnosticWithLocation, message: string): string | undefined {
  const span = spanOf(diagnostic);
  if (UNKNOWN_NAME.has(diagnostic.code)) return hintForGlobal(span);
  const owner = /does not exist on type '(Context|Secrets|Tools)'/.exec(message)?.[1];
  if (owner === "Secrets") return `Declare it: \`secrets: ["${span}"]\` in \`capabilities\`.`;
  if (owner === "Tools")
    return `Declare it: \`tools: ["${span}"]\` in \`capabilities\`. A pattern covers only the tools deployed so far.`;
  if (owner === "Context") {
    const declaration = DECLARATIONS.get(span);
    if (declaration) return `Declare it: \`export const capabilities = { ${declaration} };\`.`;
    if (span === "fetch" || span === "net") return "Use the global fetch, and declare its hosts in `capabilities.net`.";
    return "Context has callId, and kv, secrets, state and tools once `capabilities` declares them.";
  }
  if (diagnostic.code === 7006 || diagnostic.code === 7031) {
    return span === "ctx"
      ? hintForGlobal(span)
      : "Give it a type. A tool's input schema comes from its parameters' types.";
  }
  if (diagnostic.code === 18046)
    return `Narrow or cast it first, as in \`${span} instanceof Error ? ${span}.message : String(${span})\`.`;
  if (/type 'string' is not assignable to parameter of type '\{ (path|pattern)/.test(message)) {
    return "Each state method takes one object, as in readFile({ path }).";
  }
  return undefined;
}

export const NO_FETCH =
  "There is no fetch in execute. Deploy an extension that declares `net`, and call it as tools.<name>.";
export const NO_IMPORTS =
  "Code for execute imports nothing. It has state, tools, shell, codemode and console as globals.";

const SCRIPT_GLOBALS: [names: string, hint: string][] = [
  [
    "cdp browser page",
    "The browser is `cdp`, present only where one is configured: install Chromium or set WHITTLE_BROWSER, or on Cloudflare bind BROWSER.",
  ],
  [
    "fs __dirname Deno Bun",
    "Files are in the workspace: state.readFile({ path }), state.writeFile({ path, content }).",
  ],
  ["sandbox", "There is no container here. For bash over the workspace, use shell.run({ command })."],
  ["bash exec execSync", "For bash over the workspace, use shell.run({ command })."],
  ["ctx context host kv secrets env process require module", NO_IMPORTS],
  ["XMLHttpRequest WebSocket axios", NO_FETCH],
  ["Buffer", `${NO_NODE}. Use Uint8Array with TextEncoder and TextDecoder, or btoa and atob for base64.`],
];

export function hintForScript(diagnostic: ts.DiagnosticWithLocation, message: string): string | undefined {
  const span = spanOf(diagnostic);
  if (UNKNOWN_NAME.has(diagnostic.code))
    return SCRIPT_GLOBALS.find(([names]) => names.split(" ").includes(span))?.[1] ?? hintForGlobal(span);
  const connector = /does not exist on type '(\w+)Connector'/.exec(message)?.[1];
  if (connector) return `await codemode.describe("${connector}") lists what there is.`;
  if (message.includes("'Promise<")) return "Await it first.";
  return diagnostic.code === 2554 || diagnostic.code === 2345
    ? "Each method takes one object, as in state.readFile({ path })."
    : undefined;
}
