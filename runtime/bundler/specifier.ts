// What the argument of a `require` or an `import()` may name, as far as it is written out.
import type * as acorn from "acorn";

interface Start {
  /** With `isPrefix`, how a specifier that is put together at run time begins. */
  specifier: string;
  isPrefix: boolean;
}

export interface Import extends Start {
  purpose: "import" | "require";
}

const UNKNOWN: Start = { specifier: "", isPrefix: true };
const whole = (specifier: string): Start => ({ specifier, isPrefix: false });

function joined(parts: Start[], separator = ""): Start {
  const end = parts.findIndex(({ isPrefix }) => isPrefix);
  const known = end === -1 ? parts : parts.slice(0, end + 1);
  return { specifier: known.map(({ specifier }) => specifier).join(separator), isPrefix: end !== -1 };
}

function startOf(node: acorn.AnyNode | undefined): Start {
  switch (node?.type) {
    case "Literal":
      return whole(String(node.value));
    case "Identifier":
      return node.name === "__dirname" ? whole(".") : UNKNOWN;
    case "TemplateLiteral": {
      const { quasis, expressions } = node;
      return joined(
        quasis.flatMap(({ value, tail }, n) => [whole(value.cooked!), ...(tail ? [] : [startOf(expressions[n])])]),
      );
    }
    case "BinaryExpression":
      return joined([startOf(node.left), startOf(node.right)]);
    case "ParenthesizedExpression":
      return startOf(node.expression);
    // `path.join(__dirname, "a")`, and the like.
    case "CallExpression": {
      const parts = node.arguments.map(startOf);
      return parts[0]?.specifier === "." ? joined(parts, "/") : UNKNOWN;
    }
    // `new URL("./a.js", import.meta.url)`, with or without `.href`.
    case "NewExpression":
      return startOf(node.arguments[0]);
    case "MemberExpression":
      return node.object.type === "NewExpression" ? startOf(node.object) : UNKNOWN;
    default:
      return UNKNOWN;
  }
}

export function importsOf(argument: acorn.AnyNode | undefined, purpose: Import["purpose"]): Import[] {
  if (argument?.type === "ParenthesizedExpression") return importsOf(argument.expression, purpose);
  if (argument?.type === "ConditionalExpression")
    return [...importsOf(argument.consequent, purpose), ...importsOf(argument.alternate, purpose)];
  const start = startOf(argument);
  return start.specifier ? [{ ...start, purpose }] : [];
}
