// just-bash's `read` and `mapfile` put each byte of their input into a variable as a character, so "ö" becomes "Ã¶".
// Nothing can replace a built-in. So a plugin follows each use with a command that decodes what it assigned.
import { type Bash, type CommandContext, defineCommand, type ExecResult } from "just-bash/browser";
import { Buffer, isUtf8 } from "node:buffer";

type Statement = ReturnType<Bash["transform"]>["ast"]["statements"][number];
type Command = Statement["pipelines"][number]["commands"][number];
type SimpleCommand = Extract<Command, { type: "SimpleCommand" }>;
type Word = SimpleCommand["args"][number];

const NOT_ASCII = /[^\0-\x7f]/;
/** By built-in: an option that takes a value, which is the rest of its word or else the next word. */
const WITH_VALUE = new Map([
  ["read", /^-[^adinNptu]*([adinNptu])([^]*)/],
  ["mapfile", /^-([dnOsuCc])$/],
  ["readarray", /^-([dnOsuCc])$/],
]);

interface Use {
  options: Map<string, string>;
  /** What it assigns to: an array, or else variables. */
  array?: string;
  variables: string[];
}

function useOf([builtin = "", ...words]: string[]): Use {
  const options = new Map<string, string>();
  const names: string[] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    const [, option, value] = WITH_VALUE.get(builtin)?.exec(word) ?? [];
    if (option) options.set(option, value || (words[++index] ?? ""));
    else if (!word.startsWith("-")) names.push(word);
  }
  const array = builtin === "read" ? options.get("a") : (names.at(-1) ?? "MAPFILE");
  return { options, array, variables: array !== undefined ? [] : names.length > 0 ? names : ["REPLY"] };
}

/** Undefined if these are no UTF-8 bytes. What a loop reads from a numbered descriptor is text already. */
function textOf(value: string): string | undefined {
  const bytes = Buffer.from(value, "latin1");
  return /[^\0-\xff]/.test(value) || !isUtf8(bytes) ? undefined : bytes.toString();
}

const refusal = (message: string): ExecResult => ({ stdout: "", stderr: `bash: ${message}\n`, exitCode: 2 });

/** Takes the built-in's status, the size of its array, that array's indexes and values, and then its own words. */
async function decode([status, size, ...rest]: string[], context: CommandContext): Promise<ExecResult> {
  const { env } = context;
  const indexes = rest.splice(0, Number(size));
  const values = rest.splice(0, Number(size));
  const { options, array = "", variables } = useOf(rest);
  const done = { stdout: "", stderr: "", exitCode: Number(status) };
  const isRead = rest[0] === "read";
  if (isRead && Number(options.get("u")) > 0) return done;
  if (NOT_ASCII.test(`${options.get("d")}${isRead && env.get("IFS")}`))
    return refusal(`${rest[0]}: IFS and -d must be ASCII here. Split with awk -F instead.`);

  for (const [position, value] of values.entries()) {
    const text = NOT_ASCII.test(value) ? textOf(value) : undefined;
    if (text !== undefined) await context.assignShellVariable!(array, text, indexes[position]);
  }
  for (const variable of variables.filter((name) => NOT_ASCII.test(env.get(name) ?? ""))) {
    const text = textOf(env.get(variable)!);
    if (text !== undefined) env.set(variable, text);
    else if (options.has("n") || options.has("N")) {
      env.set(variable, "");
      return refusal("read: -n and -N count bytes here, and cut a character. Read the line, and use ${line:0:n}.");
    }
  }
  return done;
}

/** A word as it is written. "$" stands for what only the run knows. */
function spelling({ parts }: Pick<Word, "parts">): string {
  return parts
    .map((part) => ("value" in part ? part.value : part.type === "DoubleQuoted" ? spelling(part) : "$"))
    .join("");
}

/** `isTested` says that the script looks at the status, so that `set -e` must not. */
function withDecoding(bash: Bash, command: SimpleCommand, isTested: boolean): Command {
  const all = command.name ? [command.name, ...command.args] : [];
  const words = all[0] && ["builtin", "command"].includes(spelling(all[0])) ? all.slice(1) : all;
  if (!words[0] || !WITH_VALUE.has(spelling(words[0]))) return command;
  if (command.redirections.some(({ operator }) => operator === "<&")) return command;

  const { array, variables } = useOf(words.map(spelling));
  const isNamed = [array ?? "_", ...variables].every((name) => /^[A-Za-z_]\w*$/.test(name));
  const elements = array && isNamed ? `\${#${array}[@]} "\${!${array}[@]}" "\${${array}[@]}"` : "0";
  const decoding = (status: string): string => `/bin/__decode ${status} ${elements}${isTested ? " && :" : ""}`;
  // A test costs a third of a command, and a loop makes one for each line.
  const values = (array ? [`${array}[*]`] : variables).map((name) => `\${${name}-}`).join("");
  const unlessAscii = isNamed ? `[[ ${values} != *[^\\ -~\\\t]* ]] ||` : "";
  const template = `if :; then ${unlessAscii} ${decoding("0")}; else ${decoding("$?")}; fi`;

  const mended = bash.transform(template).ast.statements[0]!.pipelines[0]!.commands[0] as Extract<
    Command,
    { type: "If" }
  >;
  const { condition, body } = mended.clauses[0]!;
  condition[0]!.pipelines[0]!.commands = [command];
  for (const { pipelines } of [...body, ...mended.elseBody!]) {
    const decoder = pipelines.at(isTested ? -2 : -1)!.commands[0] as SimpleCommand;
    decoder.assignments = command.assignments;
    decoder.args.push(...words);
  }
  return mended;
}

function mendCommands(bash: Bash, node: unknown): void {
  if (typeof node !== "object" || node === null) return;
  for (const child of Object.values(node)) mendCommands(bash, child);
  if ((node as { type?: string }).type !== "Statement") return;
  const { pipelines } = node as Statement;
  for (const pipeline of pipelines) {
    const isTested = pipeline.negated || pipeline !== pipelines.at(-1) || pipeline.commands.length > 1;
    pipeline.commands = pipeline.commands.map((each) =>
      each.type === "SimpleCommand" ? withDecoding(bash, each, isTested) : each,
    );
  }
}

export function mendRead(bash: Bash): void {
  bash.registerCommand(defineCommand("__decode", decode));
  bash.registerTransformPlugin({
    name: "read",
    transform({ ast }) {
      mendCommands(bash, ast);
      return { ast };
    },
  });
}
