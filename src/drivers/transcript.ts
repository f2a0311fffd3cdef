// `ctx.transcript`: the session's own conversation, to read.
import * as z from "zod";
import type { Message } from "../contract/operations/transcript.ts";
import { parseInput } from "../contract/parse.ts";
import type { Driver } from "../kernel/effect.ts";
import type { Page } from "../storage/page.ts";
import { unlessHeld } from "./permissions.ts";

export interface TranscriptSource {
  list(request: { limit: number; order: "newest"; compacted: false }): Page<Message>;
  search(request: { query: string; limit: number }): Page<Message>;
}

const Args = z.object({ limit: z.int().min(1).default(20), query: z.string().default("") });

export function transcriptDriver(transcript: TranscriptSource): Driver {
  return {
    refusal: (_, permissions) => unlessHeld(permissions, { kind: "transcript", target: "" }, "transcript: true"),
    prepare(method, args) {
      const { limit, query } = parseInput(Args, args, `transcript.${method}: `);
      return {
        class: "read",
        closing: () => ({ type: "capability.used", data: { capability: "transcript", method } }),
        async perform() {
          const found =
            method === "search"
              ? transcript.search({ query, limit }).items
              : transcript.list({ limit, order: "newest", compacted: false }).items.reverse();
          return { value: found.map(({ id, role, content, createdAt }) => ({ id, role, content, createdAt })) };
        },
      };
    },
  };
}
