import * as z from "zod";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "./errors.ts";

function fieldsAt(schema: unknown, path: PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) return fieldsAt(schema.unwrap(), path);
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  return path.length === 0 ? Object.keys(schema.shape) : fieldsAt(schema.shape[path[0] as string], path.slice(1));
}

function describe(issue: z.core.$ZodIssue, schema: z.ZodType): string {
  const path = z.core.toDotPath(issue.path).slice(0, 200);
  if (issue.code !== "unrecognized_keys")
    return `${path || "The input"}: ${issue.message.replace(/^Invalid input: /, "").replace(/\.$/, "")}.`;
  const [key = ""] = issue.keys;
  const known = fieldsAt(schema, issue.path);
  const fields = known.length > 0 ? ` The fields are: ${known.join(", ")}.` : "";
  return `${JSON.stringify(key.slice(0, 80))} is not a field${path && ` of ${path}`}.${didYouMean(key, known)}${fields}`;
}

/** Parses, or throws `invalid_input` with what is wrong in plain sentences. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, value: unknown, prefix = ""): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, 5).map((issue) => describe(issue, schema));
  throw new WhittleError("invalid_input", prefix + problems.join(" "));
}
