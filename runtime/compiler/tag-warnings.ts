// Each JSDoc tag that a tool's input reaches is enforced by its schema, or else it gets a warning from here.
import { distance } from "fastest-levenshtein";
import ts from "typescript";
import type { JsonSchema } from "../json/schema.ts";
import { jsDocOf, type Tag } from "./comments.ts";
import { diagnose, diagnosticAt, type Finding } from "./diagnostics.ts";
import { ENFORCED, fits, has, kindOf } from "./keywords.ts";
import type { Diagnostic } from "./protocol.ts";
import { holdsTags, type Tagged } from "./reach.ts";

/** What other tools call our tags. */
const OTHER_NAMES: [RegExp, string][] = [
  [/^(min|minval(ue)?|gte|ge|nonnegative)$/, "@minimum, @minLength or @minItems"],
  [/^(max|maxval(ue)?|lte|le)$/, "@maximum, @maxLength or @maxItems"],
  [/^(gt|exclusivemin|positive)$/, "@exclusiveMinimum"],
  [/^(lt|exclusivemax|negative)$/, "@exclusiveMaximum"],
  [/^(range|between)$/, "@minimum and @maximum"],
  [/^(minlen|minsize|mincount|nonempty|notempty)$/, "@minLength or @minItems"],
  [/^(maxlen|maxsize|maxcount|len|length)$/, "@maxLength or @maxItems"],
  [/^(is)?int(eger)?$/, "@integer"],
  [/^step$/, "@multipleOf"],
  [/^(regexp?|matches)$/, "@pattern"],
  [/^(is)?(email|url|uri|uuid)$/, "@format, as in @format email"],
  [/^(unique|distinct)$/, "@uniqueItems"],
];
const WORDS = new Map([
  ["number", { values: "numbers", tags: "@minimum, @maximum or @integer" }],
  ["string", { values: "strings", tags: "@minLength, @maxLength, @pattern or @format" }],
  ["array", { values: "lists", tags: "@minItems, @maxItems or @uniqueItems" }],
  ["object", { values: "objects", tags: "@minProperties or @maxProperties" }],
]);
const PLACE = "right before the property, parameter or type that it bounds, or on the line of its @param";

function meantBy(name: string): string | undefined {
  const folded = name.toLowerCase().replace(/[_-]/g, "");
  const slips = folded.length > 7 ? 2 : folded.length > 5 ? 1 : 0;
  const [near] = [...ENFORCED.keys()]
    .map((tag) => ({ tag, slips: distance(folded, tag.toLowerCase()) }))
    .sort((a, b) => a.slips - b.slips);
  return near!.slips <= slips ? `@${near!.tag}` : OTHER_NAMES.find(([names]) => names.test(folded))?.[1];
}

const statementOf = (node: ts.Node): ts.Node | undefined =>
  ts.findAncestor(node, ({ parent }) => !!parent && ts.isSourceFile(parent));

/** The comments in a statement, outside the bodies of its functions, and the places of the tags that its nodes hold. */
function commentsIn(statement: ts.Node): { comments: Map<number, string>; held: Set<number> } {
  const { text } = statement.getSourceFile();
  const comments = new Map<number, string>();
  const held = new Set<number>();
  // Between two statements on a line, a comment is about the second. At the line's end, it is about the first.
  const endsLine = (end: number): boolean => /^[ \t]*(\r?\n|$)/.test(text.slice(end, end + 100));
  for (const { pos, end } of ts.getTrailingCommentRanges(text, statement.pos) ?? []) {
    if (!endsLine(end)) comments.set(pos, text.slice(pos, end));
  }
  const stack = [statement];
  for (let node = stack.pop(); node; node = stack.pop()) {
    const around = [ts.getLeadingCommentRanges(text, node.pos), ts.getTrailingCommentRanges(text, node.end)];
    for (const { pos, end } of around.flatMap((ranges) => ranges ?? [])) {
      if (pos < statement.end || endsLine(end)) comments.set(pos, text.slice(pos, end));
    }
    if (holdsTags(node)) for (const { position } of jsDocOf(node).tags) held.add(position);
    if (ts.isBlock(node)) continue;
    for (const child of node.getChildren()) if (!ts.isJSDoc(child)) stack.push(child);
  }
  return { comments, held };
}

export class TagWarnings {
  readonly #warnings = new Map<string, Diagnostic>();
  readonly #statements = new Set<ts.Node>();
  /** Each tag that was read for a schema, by file and place, with its warning until it fits one. */
  readonly #read = new Map<string, Diagnostic | undefined>();
  readonly #later: (() => void)[] = [];

  constructor(private readonly files: ReadonlySet<ts.SourceFile>) {}

  add(diagnostic: Diagnostic): void {
    const { file, line, column, message } = diagnostic;
    this.#warnings.set(`${file}:${line}:${column}:${message}`, diagnostic);
  }

  /** An input leads to this node, so the comments around it are checked. */
  reached(node: ts.Node): void {
    const statement = this.files.has(node.getSourceFile()) && statementOf(node);
    if (statement) this.#statements.add(statement);
  }

  /** `tag` was read for `schema`, with the others of its comment. */
  applied(tag: Tag, schema: JsonSchema, others: Tag[]): void {
    const { name, file, position } = tag;
    const key = `${file.fileName}:${position}`;
    if (!this.files.has(file) || (this.#read.has(key) && !this.#read.get(key))) return;
    const isList = (schema.anyOf ?? [schema]).every(({ type }) => type === "array" || type === "null");
    const isUnclear = isList && name.endsWith("Length") && !others.some((other) => other.name.endsWith("Items"));
    const own = WORDS.get(String(kindOf(schema.anyOf?.[0] ?? schema)));
    const finding = !fits(schema, name)
      ? {
          message: `@${name} is for ${WORDS.get(ENFORCED.get(name)!)!.values}, so it bounds nothing here.`,
          hint: own ? `For ${own.values}, write ${own.tags}.` : "Remove it, or change the type.",
        }
      : isUnclear && {
          message: `@${name} on a list bounds each item, and not the list.`,
          hint: "For the list, write @minItems or @maxItems. For the items, tag an alias of their type.",
        };
    this.#read.set(key, finding ? diagnosticAt(file, position, name.length + 1, ignored(finding)) : undefined);
  }

  /** These tags could not be followed into a schema. `parts` gives that, once its definitions are complete. */
  unfollowed(place: ts.Node, tags: (Tagged & { value: unknown })[], parts: () => JsonSchema[]): void {
    if (tags.length === 0) return;
    this.#later.push(() => {
      const schemas = parts();
      // A choice among literals has no room for a bound.
      if (
        schemas.every((each) => each.anyOf ?? each.enum ?? ("const" in each || /^(null|bool)/.test(String(each.type))))
      )
        return;
      for (const { tag, holder, value } of tags) {
        if (schemas.some((schema) => has(schema, tag.name, value))) continue;
        const written = `@${tag.name} ${tag.text.split("\n")[0]!.slice(0, 60)}`.trim();
        const name = (holder as ts.NamedDeclaration).name?.getText() ?? "an index signature";
        this.add(
          diagnose(
            place,
            ignored({
              message: `${written} of ${name} is not enforced here: it cannot be followed through this type.`,
              hint: `Write the type out plainly, or put /** ${written} */ on the property itself, or check it in the code.`,
            }),
          ),
        );
      }
    });
  }

  all(): Diagnostic[] {
    for (const check of this.#later) check();
    for (const diagnostic of this.#read.values()) if (diagnostic) this.add(diagnostic);
    for (const statement of this.#statements) this.#checkComments(statement);
    return [...this.#warnings.values()];
  }

  #checkComments(statement: ts.Node): void {
    const file = statement.getSourceFile();
    const lineEnd = file.getLineEndOfPosition(statement.end);
    if (!file.text.slice(statement.pos, Math.max(statement.end, lineEnd)).includes("@")) return;
    const { comments, held } = commentsIn(statement);
    for (const [start, comment] of comments) {
      for (const { 0: mark, 1: name = "", index } of comment.matchAll(/(?<=[\s*/])@([A-Za-z][\w-]*)(?![\w/-])/g)) {
        const position = start + index;
        const warn = (message: string, hint: string): void =>
          this.add(diagnosticAt(file, position, mark.length, ignored({ message, hint })));
        if (ENFORCED.has(name)) {
          if (held.has(position) || this.#read.has(`${file.fileName}:${position}`)) continue;
          const kind = comment.startsWith("/**") ? "it" : "it in a /** */ comment,";
          warn(`${mark} is not enforced where it stands.`, `Put ${kind} ${PLACE}.`);
          continue;
        }
        // "Ask @max about it" is prose.
        const startsLine = /(^|\n)[\s*/]*$/.test(comment.slice(Math.max(0, index - 100), index));
        const isTag = startsLine || !/^[ \t]+[A-Za-z]|^[.,]/.test(comment.slice(index + mark.length));
        const meant = isTag && meantBy(name);
        if (meant) warn(`${mark} is not a tag, so nothing enforces it.`, `Write ${meant}.`);
      }
    }
  }
}

export const ignored = (finding: Omit<Finding, "code">): Finding => ({ code: "ignored_tag", ...finding });
