// Source as people and models send it, made into the files that are compiled, stored and digested.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { Lock } from "../../runtime/bundler/protocol.ts";
import { ENTRY, type Files } from "../../runtime/compiler/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Source } from "../contract/operations/extensions.ts";
import { parseInput } from "../contract/parse.ts";
import { canonicalJson } from "../storage/canonical.ts";
import { sha256 } from "../storage/ids.ts";

const OPENING_FENCE = /^[ \t]*(`{3,}|~{3,})[^\n`]*\n/m;
/** A fence after any of these is inside the code: in a comment, or in a template literal. */
const LOOKS_LIKE_CODE =
  /\/\*|^\s*(\/\/|(export|import|const|let|var|function|return|await|async|class)\b)|[;{]\s*$|[=(]\s*`/m;

/** The first block. A closing fence inside a comment or a template literal does not end it. */
function unfence(text: string): string {
  const opening = OPENING_FENCE.exec(text);
  if (!opening || LOOKS_LIKE_CODE.test(text.slice(0, opening.index))) return text;
  const body = text.slice(opening.index + opening[0].length);
  const closings = body
    .matchAll(new RegExp(`[ \\t]{0,8}${opening[1]}[ \\t]*$`, "gm"))
    .take(20)
    .map(({ index }) => body.slice(0, index))
    .toArray();
  const isWhole = (code: string): boolean =>
    code.split("`").length % 2 === 1 && code.lastIndexOf("/**") <= code.lastIndexOf("*/");
  return closings.find(isWhole) ?? closings.at(-1) ?? body;
}

/** Without a byte-order mark, carriage returns or a Markdown fence around it. */
export function cleanCode(text: string): string {
  return unfence(text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n")).toWellFormed();
}

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

function cleanName(given: string): string {
  const name = given
    .replaceAll("\\", "/")
    .replace(/^(\.?\/)+/, "")
    .normalize("NFC");
  const odd = name.split("/").some((part) => ["", ".", "..", "__proto__"].includes(part));
  if (odd || name.length > 255 || /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}:]/u.test(name)) {
    throw invalid(
      `${JSON.stringify(given.slice(0, 100))} cannot name a file. Use a relative path, like "lib/util.ts".`,
    );
  }
  return name;
}

export function filesOf({ source, files }: Pick<Source, "source" | "files">): Files {
  if ((source === undefined) === (files === undefined))
    throw invalid("Send either `source`, the text of index.ts, or `files`.");
  const given = Object.entries(files ?? { [ENTRY]: source ?? "" });
  const bytes = given.reduce((sum, [, text]) => sum + Buffer.byteLength(text), 0);
  if (given.length > LIMITS.sourceFiles || bytes > LIMITS.sourceBytes) {
    const limit = `${LIMITS.sourceFiles} files and ${formatBytes(LIMITS.sourceBytes)}`;
    throw new WhittleError(
      "too_large",
      `The source is ${given.length} files and ${formatBytes(bytes)}; the limit is ${limit}. Split the extension.`,
    );
  }
  const cleaned = new Map<string, string>();
  for (const [original, text] of given) {
    const name = cleanName(original);
    if (cleaned.has(name)) throw invalid(`Two files are both ${name}. Send it once.`);
    cleaned.set(name, /\.(ts|js|json)$/.test(name) ? cleanCode(text) : text.toWellFormed());
  }
  if (!cleaned.has(ENTRY))
    throw invalid(
      `The entry must be called ${ENTRY}. The files sent are: ${[...cleaned.keys()].slice(0, 20).join(", ")}.`,
    );
  return Object.fromEntries(cleaned);
}

const Ranges = z.record(z.string(), z.string()).default({});
const Manifest = z.object({ dependencies: Ranges, devDependencies: Ranges });

/** The ranges in a package.json among the files, with `given` over them. Of its devDependencies, only types count. */
export function dependenciesOf(files: Files, given: Source["dependencies"]): Lock["requested"] {
  let json: unknown;
  try {
    json = JSON.parse(files["package.json"] ?? "{}");
  } catch (error) {
    throw invalid(`package.json is not valid JSON: ${(error as Error).message}`);
  }
  const { dependencies, devDependencies } = parseInput(Manifest, json, "package.json: ");
  const types = Object.entries(devDependencies).filter(([name]) => name.startsWith("@types/"));
  const all = Object.entries({ ...Object.fromEntries(types), ...dependencies, ...given });
  return Object.fromEntries(all.filter(([name]) => name !== "whittle").sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function digestOf(files: Files, lock?: Lock): string {
  return sha256(canonicalJson({ files, dependencies: lock ? { root: lock.root, packages: lock.packages } : {} }));
}
