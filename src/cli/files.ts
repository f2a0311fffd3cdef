// Reads what users have saved or piped in.
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline/promises";
import { buffer } from "node:stream/consumers";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { checkNumbers } from "../../runtime/json/numbers.ts";
import { suggestExtensionName } from "../contract/names.ts";
import { decodeText } from "../contract/text.ts";
import { Problem } from "../serve/problem.ts";

const RELATIVE_IMPORT = /\b(?:from|import)\s{0,20}\(?\s{0,20}["'](\.[^"'\n]{0,300})["']/g;
const ENDINGS = ["", ".ts", ".d.ts", ".js", ".json", "/index.ts", "/index.js"];
const CURE = "Save it as UTF-8";

function statOf(file: string): fs.Stats {
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new Problem(`There is no file or folder ${file}.`);
  return stats;
}

function bytesOf(file: string, limit: number): Uint8Array {
  const stats = statOf(file);
  if (stats.isDirectory()) throw new Problem(`${file} is a folder. Name a file.`);
  if (stats.size > 2 * limit)
    throw new Problem(`${file} is ${formatBytes(stats.size)}, and the limit is ${formatBytes(limit)}.`);
  return fs.readFileSync(file);
}

function readFile(file: string, limit: number): string {
  return decodeText(bytesOf(file, limit), file, undefined, CURE);
}

/** A file's bytes, or standard input's for "-". */
export async function readBytes(file: string): Promise<Uint8Array> {
  return file === "-" ? buffer(process.stdin) : bytesOf(file, LIMITS.fileBytes);
}

/** A file's text, or standard input's for "-". */
export async function readText(file: string, limit: number = LIMITS.bodyBytes): Promise<string> {
  return file === "-"
    ? decodeText(await buffer(process.stdin), "Standard input", undefined, CURE)
    : readFile(file, limit);
}

/** Never from an argument, where the shell's history and the process list would have it. */
export async function readSecret(prompt: string): Promise<string> {
  if (!process.stdin.isTTY) return readText("-");
  process.stderr.write(`${prompt} (not shown): `);
  const unechoed = createInterface({ input: process.stdin, terminal: true });
  try {
    return await unechoed.question("");
  } finally {
    unechoed.close();
    process.stderr.write("\n");
  }
}

/** For a flag that names a file. If the secret itself was typed there, it is not said back. */
export async function readSecretFile(file: string, prompt: string): Promise<string> {
  if (file === "-") return readSecret(prompt);
  if (fs.existsSync(file)) return readText(file);
  throw new Problem("--secret names a file, and there is none of that name. To type or pipe it in, give --secret -");
}

/** Code itself, a file of it, or "-" for standard input. */
export async function readCode(given: string): Promise<string> {
  const isFile = given === "-" || /^[^\s()]+\.[cm]?[jt]s$/.test(given) || fs.existsSync(given);
  const code = isFile ? await readText(given) : given;
  if (!code.trim()) throw new Problem("The code is empty.");
  return code;
}

export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Problem(`${what} is not valid JSON: ${(error as Error).message}`);
  }
  checkNumbers(text, what);
  return value;
}

/** Text itself, "@file", or "-" for standard input. */
export async function readArgument(given: string): Promise<string> {
  return given === "-" || given.startsWith("@") ? readText(given.replace(/^@/, "")) : given;
}

/** The same, for JSON. */
export async function readJson(given: string, what: string): Promise<unknown> {
  return parseJson(await readArgument(given), what);
}

export interface Source {
  name: string;
  files: Record<string, string>;
  /** Where one of the files is on this machine. */
  pathOf: (file: string) => string;
}

/** A lone file is the entry, whatever it is called. An index.ts stands for its folder. */
export function readSource(target: string): Source {
  const isFolder = statOf(target).isDirectory();
  if (!isFolder && path.basename(target) !== "index.ts") {
    const name = suggestExtensionName(path.parse(target).name);
    return { name, files: { "index.ts": readFile(target, LIMITS.sourceBytes) }, pathOf: () => target };
  }
  const root = isFolder ? target : path.dirname(target);
  if (!fs.existsSync(path.join(root, "index.ts")))
    throw new Problem(
      `${root} has no index.ts. Name an extension's folder or file, or make one with \`whittle init\`.`,
    );
  const files = new Map<string, string>();
  const isSource = (file: string): boolean =>
    /\.(ts|js|json)$/.test(file) &&
    !file.startsWith("../") &&
    fs.existsSync(path.join(root, file)) &&
    statOf(path.join(root, file)).isFile();
  // Only what is imported is sent, since a source may be published: a credentials.json beside it stays here.
  const wanted = new Set([
    "index.ts",
    ...fs.readdirSync(root).filter((file) => /^package\.json$|\.d\.ts$/.test(file) && isSource(file)),
  ]);
  for (const file of wanted) {
    if (wanted.size > LIMITS.sourceFiles)
      throw new Problem(`${root} has more than ${LIMITS.sourceFiles} source files. Use fewer.`);
    const text = readFile(path.join(root, file), LIMITS.sourceBytes);
    files.set(file, text);
    for (const [, specifier = ""] of file.endsWith(".json") ? [] : text.matchAll(RELATIVE_IMPORT)) {
      const base = path.posix.join(path.posix.dirname(file), specifier);
      const spellings = [base.replace(/\.js$/, ".ts"), ...ENDINGS.map((ending) => path.posix.normalize(base + ending))];
      for (const found of spellings.filter(isSource)) wanted.add(found);
    }
  }
  return {
    name: suggestExtensionName(path.basename(path.resolve(root))),
    files: Object.fromEntries(files),
    pathOf: (file) => path.join(root, file),
  };
}
