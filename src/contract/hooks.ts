// What each hook may answer.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import type { Hook } from "../../capabilities/schema.ts";

const Words = z.string().max(LIMITS.hookCharacters);

export const HOOK_ANSWERS = {
  beforeTurn: Words.nullable(),
  beforeToolCall: z.strictObject({ block: Words.optional() }).nullable(),
  afterToolCall: z.unknown(),
  afterStep: z.unknown(),
  contextBlocks: z
    .record(z.string().regex(/^[\w.-]{1,64}$/), Words)
    .refine(
      (blocks) => Object.values(blocks).join().length <= LIMITS.hookCharacters && Object.keys(blocks).length <= 20,
    ),
} satisfies Record<Hook, z.ZodType>;

export type HookAnswer<Name extends Hook> = z.infer<(typeof HOOK_ANSWERS)[Name]>;
