// The /files operations.
import { normalizePath } from "../../../capabilities/paths.ts";
import type { Input, Output } from "../../contract/operations.ts";
import type { Actor } from "../../contract/roles.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { Gate } from "../../kernel/policy.ts";
import { isoTime, sha256 } from "../../storage/ids.ts";
import { fillPage, pageSize } from "../../storage/page.ts";
import { typeOf } from "./overlay.ts";
import { ANYWHERE, type Files, type Transaction } from "./workspace.ts";

export class FileRoutes {
  constructor(
    private readonly files: Files,
    private readonly gate: Gate,
    private readonly audit: AuditLog,
  ) {}

  get({ path, ...request }: Input<"files.get">, by: Actor): Promise<Output<"files.get">> {
    return this.#run<Output<"files.get">>("state.read", by, {
      work: (draft) => {
        if (draft.entry(normalizePath(path))?.content !== null) return draft.readFileBytes(path);
        const entries = new Map(draft.list(path).map((entry) => [entry.path, entry]));
        const paths = [...entries.keys()].filter((each) => each > (request.after ?? ""));
        const { items, next } = fillPage(paths, pageSize(request), (each) => {
          const entry = entries.get(each)!;
          return { path: each, type: typeOf(entry), size: entry.size, modifiedAt: isoTime(entry.modified) };
        });
        return { entries: items, next };
      },
      record: () => undefined,
    });
  }

  put({ path, content }: Input<"files.put">, by: Actor): Promise<void> {
    return this.#run("state.write", by, {
      work: (draft) => draft.writeFileBytes(path, content),
      record: () =>
        this.audit.append("file.written", by, {
          path: normalizePath(path),
          size: content.length,
          digest: sha256(content),
        }),
    });
  }

  delete({ path, recursive }: Input<"files.delete">, by: Actor): Promise<void> {
    return this.#run("state.write", by, {
      work: (draft) => draft.rm(path, { recursive }),
      record: (_, changes) =>
        this.audit.append("file.deleted", by, { path: normalizePath(path), entries: changes.length }),
    });
  }

  #run<T>(rule: string, by: Actor, { work, record }: Omit<Transaction<T>, "access">): Promise<T> {
    return this.files.transact({
      access: ANYWHERE,
      work: (draft) => {
        if (by.role !== "admin" && by.role !== "system") this.gate.enforce({ call: rule, rules: [rule] }, by);
        return work(draft);
      },
      record,
    });
  }
}
