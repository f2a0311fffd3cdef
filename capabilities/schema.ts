import * as z from "zod";
import { normalizeHostPattern } from "./hosts.ts";
import { LIMITS } from "./limits.ts";
import { normalizePath } from "./paths.ts";

function listOf<T extends z.ZodType>(item: T): z.ZodArray<T> {
  return z.array(item).max(LIMITS.capabilityEntries);
}

export const HostPattern = z
  .string()
  .max(260)
  .refine((text) => normalizeHostPattern(text) !== undefined, {
    error: ({ input }) => {
      const host = URL.parse(String(input))?.host;
      const cure = host ? `"${host}"` : '"api.example.com", "*.example.com" or "127.0.0.1:9000"';
      return `${JSON.stringify(input)} is not a host. Write ${cure}, with no scheme or path`;
    },
  })
  .overwrite((text) => normalizeHostPattern(text) ?? text);

export const SecretName = z
  .string()
  .regex(/^[A-Za-z_][A-Za-z0-9_]{0,63}$/, "a secret's name is up to 64 letters, digits and underscores, like API_KEY");

const Folder = z
  .string()
  .max(LIMITS.pathBytes)
  .regex(/^\/[^*]*$/, 'a folder starts with "/" and has no "*": "/data" covers everything under it')
  .overwrite(normalizePath);

export const ToolPattern = z
  .string()
  .max(LIMITS.toolNameLength)
  .regex(/^[\p{ID_Continue}$*]+$/u, 'write a tool\'s name, like "github_stars", or a pattern, like "csv_*"');

export const HOOKS = ["beforeTurn", "beforeToolCall", "afterToolCall", "afterStep"] as const;

export const Capabilities = z
  .strictObject({
    net: listOf(HostPattern).optional(),
    secrets: listOf(SecretName).optional(),
    kv: z.boolean().optional(),
    state: z.strictObject({ read: listOf(Folder).optional(), write: listOf(Folder).optional() }).optional(),
    tools: listOf(ToolPattern).optional(),
    hooks: listOf(z.enum(HOOKS)).optional(),
    context: z.boolean().optional(),
    transcript: z.boolean().optional(),
  })
  .meta({ id: "Capabilities" });

export type Capabilities = z.infer<typeof Capabilities>;

export type Hook = (typeof HOOKS)[number] | "contextBlocks";

/** The exports that are hooks, and so are not tools. */
export function hooksOf({ hooks = [], context }: Capabilities): Hook[] {
  return [...new Set(hooks), ...(context ? ["contextBlocks" as const] : [])];
}
