// The helper's isolate. It has no network and no bindings, and keeps nothing of a job.
import type { FileSystem } from "@cloudflare/shell";
import { WorkerEntrypoint } from "cloudflare:workers";
import { LRUCache } from "lru-cache";
import type { Reply } from "../guest/protocol.ts";
import { sayIdle, sayRunning, traced } from "../guest/trace.ts";
import type { JsonSchema } from "../json/schema.ts";
import { checkResultSize } from "../json/size.ts";
import { type Problem, Validator } from "../json/validate.ts";
import { Backend } from "./backend.ts";
import { HostFiles } from "./host-files.ts";
import { ManyFiles } from "./many-files.ts";
import type { FileExchange, FilesRequest, ValidateRequest } from "./protocol.ts";

type Methods = Record<string, (...values: unknown[]) => Promise<unknown>>;

const BATCH_METHODS = ["applyEdits", "applyEditPlan", "replaceInFiles"];

/** By the schema's text. */
const validators = new LRUCache<string, Validator>({
  maxSize: 4_000_000,
  sizeCalculation: (_, schema) => schema.length,
  memoMethod: (schema) => new Validator(JSON.parse(schema) as JsonSchema),
});

export default class Helper extends WorkerEntrypoint {
  validate({ schema, json }: ValidateRequest, _: undefined, trace?: string): Problem | undefined {
    return traced(trace, () => validators.memo(schema).check(JSON.parse(json), "input"));
  }

  async files({ method, values }: FilesRequest, exchange: FileExchange, trace?: string): Promise<Reply> {
    sayRunning(trace);
    const files = new HostFiles(async (operations) => {
      const replies = await exchange(operations);
      sayRunning(trace);
      return replies;
    });
    try {
      const Class = method === "searchFiles" || method === "replaceInFiles" ? ManyFiles : Backend;
      const value = await (new Class(files as unknown as FileSystem) as unknown as Methods)[method]!(...values);
      await files.flush();
      return { ok: true, value: checkResultSize(value) };
    } catch (error) {
      const { code, message } = error as Error & { code?: string };
      // These wrap whatever stops them in an error of their own, and a write that was held back is no different.
      return { ok: false, error: { code: BATCH_METHODS.includes(method) ? undefined : code, message } };
    } finally {
      sayIdle(trace);
    }
  }
}
