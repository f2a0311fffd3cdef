// Extensions' part in a turn.
import type { Block } from "../contract/operations/transcript.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import { askBeforeToolCall, type HookIndex, runHooks } from "../kernel/hooks.ts";
import type { Kernel } from "../kernel/perform.ts";
import type { Run } from "../kernel/run.ts";
import { tokensIn } from "./context-blocks.ts";

export class ChatHooks {
  /** What each extension last contributed. A failure leaves that standing, and does not tell the model that it is gone. */
  readonly #blocks = new Map<string, Record<string, string>>();

  constructor(
    private readonly kernel: Kernel,
    private readonly index: HookIndex,
    private readonly audit: AuditLog,
  ) {}

  async beforeTurn(message: string, run: Run): Promise<{ notes: string[]; blocks: Block[] }> {
    const notes = (await runHooks(this.kernel, this.index, run, "beforeTurn", { message })).flatMap((answer) =>
      "value" in answer && answer.value ? `From the extension ${answer.extension}: ${answer.value}` : [],
    );
    const blocks = (await runHooks(this.kernel, this.index, run, "contextBlocks", {})).flatMap((answer) => {
      if ("value" in answer) this.#blocks.set(answer.extension, answer.value);
      return Object.entries(this.#blocks.get(answer.extension) ?? {}).map(([label, content]): Block => ({
        label: `${answer.extension}/${label}`,
        content,
        description: "",
        tokens: tokensIn(content),
        writable: false,
        searchable: false,
        whenChanged: "remind",
      }));
    });
    return { notes, blocks };
  }

  /** Rejects to block the call. */
  beforeToolCall(call: { tool: string; input: unknown }, run: Run): Promise<void> {
    return askBeforeToolCall(this.kernel, this.index, this.audit, run, call);
  }

  async tell(hook: "afterToolCall" | "afterStep", event: object, run: Run): Promise<void> {
    await runHooks(this.kernel, this.index, run, hook, event);
  }
}
