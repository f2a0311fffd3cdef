// @cloudflare/shell's state methods: what each takes, in the shell's order, and which rules cover it.
import * as z from "zod";
import { Doubtful } from "../../../capabilities/doubtful.ts";
import { LIMITS } from "../../../capabilities/limits.ts";
import { normalizePath } from "../../../capabilities/paths.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import { WhittleError } from "../errors.ts";
import { Bytes } from "../operation.ts";
import { parseInput } from "../parse.ts";

/** The shell's parser loops for ever on a stray "]", and a huge index makes a huge array. */
function isJsonPath(query: string): boolean {
  return !/[[\]]/.test(query.replace(/\[\d{1,5}\]/g, "."));
}

const text = z.string();
const path = z.string().max(4 * LIMITS.pathBytes);
const scalar = z.union([z.boolean(), z.number(), text, z.date(), z.array(text), z.undefined()]);
const options = z.record(z.string(), scalar).optional();
const bytes = z.preprocess((value) => (value instanceof ArrayBuffer ? new Uint8Array(value) : value), Bytes);
const content = z.union([text, bytes], "expected a string or bytes");
const edits = z.array(z.object({ path, content: text }));

const jsonPath = path.refine(isJsonPath, "expected a JSON path such as a.b[0]");
const operation = z.discriminatedUnion("op", [
  z.object({ op: z.literal("set"), path: jsonPath, value: z.json() }),
  z.object({ op: z.literal("delete"), path: jsonPath }),
]);
const instruction = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("write"), path, content: text }),
  z.object({ kind: z.literal("replace"), path, search: text, replacement: text, options }),
  z.object({ kind: z.literal("writeJson"), path, value: z.unknown(), options }),
]);

const READ = ["state.read"];
const WRITE = ["state.write"];
const BOTH = [...READ, ...WRITE];

type Row = [rules: string[], parameters: z.ZodRawShape, description: string];

const TABLE: Record<string, Row> = {
  readFile: [READ, { path }, "Read a file as text."],
  readFileBytes: [READ, { path }, "Read a file as bytes."],
  readJson: [READ, { path }, "Read and parse a JSON file."],
  queryJson: [READ, { path, query: jsonPath }, "Read one value of a JSON file, by a path such as a.b[0]."],
  exists: [READ, { path }, "Whether a file or folder exists."],
  stat: [READ, { path }, "An entry's type, size and time, or null."],
  lstat: [READ, { path }, "The same as stat."],
  readdir: [READ, { path }, "List the names in a folder."],
  readdirWithFileTypes: [READ, { path }, "List the names and types in a folder."],
  find: [READ, { path, options }, "Find entries by name, type, size or time."],
  walkTree: [READ, { path, options }, "A folder as a tree."],
  summarizeTree: [READ, { path, options }, "Count a folder's files and bytes."],
  glob: [READ, { pattern: path }, "List the paths that match a pattern, such as /data/**/*.csv."],
  searchText: [READ, { path, query: text, options }, "Search the text of one file."],
  searchFiles: [READ, { pattern: path, query: text, options }, "Search the text of the files that match a pattern."],
  realpath: [READ, { path }, "An existing path in its normal form."],
  resolvePath: [READ, { base: path, path }, "Join a path to a base."],
  diff: [READ, { pathA: path, pathB: path }, "A unified diff of two files."],
  diffContent: [READ, { path, newContent: text }, "A unified diff of a file and a text."],
  listArchive: [READ, { path }, "List a tar archive."],
  hashFile: [READ, { path, options }, "Hash a file."],
  detectFile: [READ, { path }, "Guess a file's media type."],
  planEdits: [READ, { instructions: z.array(instruction) }, "Work out edits to several files, without making them."],
  writeFile: [WRITE, { path, content }, "Write text or bytes to a file, making the folders above it."],
  writeFileBytes: [WRITE, { path, content: bytes }, "Write bytes to a file."],
  writeJson: [WRITE, { path, value: z.unknown(), options }, "Write a value as JSON."],
  appendFile: [WRITE, { path, content }, "Add to the end of a file."],
  mkdir: [WRITE, { path, options }, "Make a folder."],
  rm: [WRITE, { path, options }, "Remove a file or folder."],
  removeTree: [WRITE, { path }, "Remove a folder and all in it."],
  mv: [WRITE, { src: path, dest: path, options }, "Move or rename a file or folder."],
  moveTree: [WRITE, { src: path, dest: path }, "Move a folder."],
  cp: [BOTH, { src: path, dest: path, options }, "Copy a file or folder."],
  copyTree: [BOTH, { src: path, dest: path }, "Copy a folder."],
  updateJson: [BOTH, { path, operations: z.array(operation) }, "Set or delete values in a JSON file."],
  replaceInFile: [BOTH, { path, search: text, replacement: text, options }, "Replace text in one file."],
  replaceInFiles: [
    BOTH,
    { pattern: path, search: text, replacement: text, options },
    "Replace text in the files that match a pattern.",
  ],
  applyEdits: [BOTH, { edits, options }, "Write several files at once."],
  applyEditPlan: [BOTH, { plan: z.looseObject({ edits }), options }, "Make the edits that planEdits worked out."],
  createArchive: [BOTH, { path, sources: z.array(path) }, "Pack files into a tar archive."],
  extractArchive: [BOTH, { path, destination: path }, "Unpack a tar archive."],
  compressFile: [BOTH, { path, destination: path.optional() }, "Compress a file with gzip."],
  decompressFile: [BOTH, { path, destination: path.optional() }, "Decompress a gzip file."],
};

export const STATE_METHODS = new Map(
  Object.entries(TABLE).map(([name, [rules, shape, description]]) => [
    name,
    { rules, description, input: z.strictObject(shape) },
  ]),
);

export function isStateWrite(call: string): boolean {
  return call.startsWith("state.") && !!STATE_METHODS.get(call.slice("state.".length))?.rules.includes("state.write");
}

export interface StateCall {
  rules: string[];
  /** The paths and patterns that it names, for the audit log. */
  paths: string[];
  /** For conditions, with one spelling of each path. */
  args: Record<string, unknown>;
  /** In the order in which the shell's method takes them. */
  values: unknown[];
}

const PATH_FIELDS = /^(path[AB]?|src|dest|destination|sources)$/;
const LISTS_OF_PATHS = /^(edits|plan|instructions)$/;

export function withNormalPaths(args: object): Record<string, unknown> {
  const normal = (name: string, value: unknown): unknown => {
    if (Array.isArray(value) && (name === "sources" || LISTS_OF_PATHS.test(name)))
      return value.map((item) => normal(name, item));
    if (typeof value === "string") return PATH_FIELDS.test(name) ? normalizePath(value) : value;
    return value && typeof value === "object" && LISTS_OF_PATHS.test(name) ? withNormalPaths(value) : value;
  };
  return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, normal(name, value)]));
}

const REACHES_FURTHER = /^(find|\w+Tree|(create|extract)Archive|(de)?compressFile)$/;

/** Where `path` is not all that a call reaches, a condition on it would be fooled. */
export function conditionArgs(method: string, args: object): Record<string, unknown> {
  const normal = withNormalPaths(args);
  const { recursive } = Object(normal.options) as { recursive?: unknown };
  const isWide = "path" in normal && (REACHES_FURTHER.test(method) || (method === "rm" && !!recursive));
  return isWide ? { ...normal, path: new Doubtful(`${method} reaches more than its path`) } : normal;
}

export function parseStateCall(method: string, given: unknown): StateCall {
  const spec = STATE_METHODS.get(method);
  if (!spec)
    throw new WhittleError("not_found", `state.${method} does not exist.${didYouMean(method, STATE_METHODS.keys())}`);
  const names = Object.keys(spec.input.shape);
  const args = parseInput(spec.input, given, `state.${method} takes { ${names.join(", ")} }. `);
  return {
    rules: spec.rules,
    paths: names.filter((name) => spec.input.shape[name] === path).map((name) => args[name] as string),
    args: conditionArgs(method, args),
    values: names.map((name) => args[name]),
  };
}
