// Calls one of an extension's exports.
import { createContext } from "./context.ts";
import { toJson } from "./json.ts";
import { setSecretPlaces } from "./misplaced-secrets.ts";
import type { Argument, ExportEntry } from "./protocol.ts";

function argumentsFor(plan: Argument[], entry: ExportEntry): unknown[] {
  const input = JSON.parse(entry.input) as Record<string, unknown>;
  const own = (name: string): unknown => (Object.hasOwn(input, name) ? input[name] : undefined);
  const unlessEmpty = (value: object, optional: boolean): unknown =>
    optional && Object.keys(value).length === 0 ? undefined : value;
  return plan.flatMap((argument): unknown[] => {
    switch (argument.from) {
      case "context":
        return [createContext(entry)];
      case "input":
        return [unlessEmpty(input, argument.optional)];
      case "property":
        return [own(argument.name)];
      case "rest":
        return (own(argument.name) as unknown[] | undefined) ?? [];
      case "properties": {
        const present = argument.names.filter((name) => Object.hasOwn(input, name));
        return [unlessEmpty(Object.fromEntries(present.map((name) => [name, input[name]])), argument.optional)];
      }
    }
  });
}

/** Gives its result as JSON. */
export async function invoke(module: { exports: Record<string, unknown> }, entry: ExportEntry): Promise<string> {
  setSecretPlaces(entry.places);
  const exported = module.exports[entry.name];
  if (!entry.arguments) return toJson(exported, entry.name, "invalid_result");
  const result: unknown = await Reflect.apply(
    exported as () => unknown,
    undefined,
    argumentsFor(entry.arguments, entry),
  );
  return toJson(result, "result", "invalid_result");
}
