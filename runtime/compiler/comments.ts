// The comments on a declaration. They are read from the text, because TypeScript attaches none that shares a line with
// what precedes it, and a bound or a gate must not be lost for that.
import ts from "typescript";

export interface Tag {
  name: string;
  text: string;
  /** Whether it shares a line with what comes before it. */
  inline: boolean;
  file: ts.SourceFile;
  /** Of its "@". */
  position: number;
}

export interface JsDoc {
  description: string;
  tags: Tag[];
}

/** A slip such as `@requiresApproval` or `@aproval` still means the gate. */
const APPROVAL = /^(requires?|needs?)?app?rov(al|e)$/i;
const DURABLE = /^durable$/i;
/** In the middle of a line only these are tags: "post to @channel" is prose. */
const INLINE_TAG =
  /^((exclusive)?(min|max)[a-z]*|multipleOf|integer|pattern|format|uniqueItems|default|param|returns?)$/i;

function statementOf(node: ts.Node): ts.Node | undefined {
  const declaration = ts.isBindingElement(node) ? ts.findAncestor(node, ts.isVariableDeclaration) : node;
  return declaration && ts.isVariableDeclaration(declaration) ? declaration.parent.parent : undefined;
}

interface Comment {
  text: string;
  file: ts.SourceFile;
  position: number;
}

function commentsBefore(node: ts.Node): Comment[] {
  const file = node.getSourceFile();
  const end = node.getStart();
  const trivia = file.text.slice(node.pos, end);
  // A comment that ends the line before is about that line.
  const own = ts.isPropertySignature(node) ? trivia.replace(/^[^\n]*\*\/[ \t]*\n/, "") : trivia;
  return [...own.matchAll(/\/\*[^]*?\*\/|\/\/.*/g)].map(({ 0: text, index }) => ({
    text,
    file,
    position: end - own.length + index,
  }));
}

function parseComment({ text, file, position }: Comment): JsDoc {
  const body = text.replace(/^\/[*/]+|\*+\/$/g, "").replace(/^[ \t]*\*(?=\s|$) ?/gm, "");
  const marks = [...body.matchAll(/(?:^|(?<=\s))@([A-Za-z]+)(?![\w/-])/g)]
    .map(({ 0: mark, 1: name = "", index }) => ({
      name,
      index,
      end: index + mark.length,
      inline: /\S[ \t]*$/.test(body.slice(Math.max(0, index - 100), index)),
    }))
    .filter(
      ({ name, end, inline }) =>
        !inline ||
        INLINE_TAG.test(name) ||
        APPROVAL.test(name) ||
        DURABLE.test(name) ||
        /^[ \t]*(\n|$|@)/.test(body.slice(end, end + 100)),
    );
  // The body has lost only stars and spaces, so its nth "@" is the comment's.
  const signs = [...text.matchAll(/@/g)];
  const offsets = new Map([...body.matchAll(/@/g)].map(({ index }, n) => [index, signs[n]!.index]));
  const tags = marks.map(({ name, index, end, inline }, n) => ({
    name,
    inline,
    file,
    position: position + offsets.get(index)!,
    text: body.slice(end, marks[n + 1]?.index).trim(),
  }));
  return { description: body.slice(0, marks[0]?.index).trim(), tags };
}

export function jsDocOf(node: ts.Node): JsDoc {
  const statement = statementOf(node);
  const isFirst = statement && ts.isVariableStatement(statement) && statement.declarationList.declarations[0] === node;
  const comments = [...(isFirst ? commentsBefore(statement) : []), ...commentsBefore(node)];
  const last = comments.findLast(({ text }) => text.startsWith("/**"));
  return last ? parseComment(last) : { description: "", tags: [] };
}

/** What `@param name` (or `@param input.name`) says in a function's comment, with the tags on its line. */
export function parameterDoc(owners: ts.Node[], name: string): JsDoc | undefined {
  const tags = owners.flatMap((owner) => jsDocOf(owner).tags);
  for (const [index, tag] of tags.entries()) {
    const match =
      tag.name === "param" &&
      /^(?:\{[^\n]*?\}\s+)?(?:\[([^\s\]=]+)[^\]]*\]|([^\s:]+):?)\s*(?:-\s+)?([^]*)/.exec(tag.text);
    if (!match || (match[1] ?? match[2]) !== name) continue;
    const following = tags.slice(index + 1);
    const end = following.findIndex((each) => !each.inline || each.name === "param");
    return { description: match[3]!, tags: end === -1 ? following : following.slice(0, end) };
  }
  return undefined;
}

/** The nodes of a declaration that carry `@approval`. Any kind of comment counts: whoever wrote it meant the gate. */
export function approvalMarks(node: ts.Node, jsDocOnly = false): ts.Node[] {
  const asks = (comment: Comment): boolean =>
    (!jsDocOnly || comment.text.startsWith("/**")) &&
    parseComment(comment).tags.some(({ name }) => APPROVAL.test(name));
  return [node, statementOf(node)].filter((holder): holder is ts.Node => !!holder && commentsBefore(holder).some(asks));
}

export function isMarkedDurable(node: ts.Node): boolean {
  const comments = [node, statementOf(node)].flatMap((holder) => (holder ? commentsBefore(holder) : []));
  return comments.some((comment) => parseComment(comment).tags.some(({ name }) => DURABLE.test(name)));
}
