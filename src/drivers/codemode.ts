// `codemode.*`: finding out what there is to call, and keeping a step's value.
import * as z from "zod";
import { parseInput } from "../contract/parse.ts";
import type { Driver } from "../kernel/effect.ts";
import { prepareSleep } from "./sleep.ts";

export interface MethodReference {
  search(query: string): Promise<unknown>;
  describe(target: string): unknown;
}

const Args = z.object({
  query: z.string().max(500).default(""),
  target: z.string().max(200).default(""),
  value: z.unknown().optional(),
});

export function codemodeDriver(reference: MethodReference): Driver {
  return {
    prepare(method, args, run) {
      if (method === "sleep") return prepareSleep(args, run);
      const { query, target, value } = parseInput(Args, args, `codemode.${method}: `);
      return {
        class: "read",
        async perform() {
          if (method === "search") return { value: await reference.search(query) };
          return { value: method === "describe" ? reference.describe(target) : value };
        },
      };
    },
  };
}
