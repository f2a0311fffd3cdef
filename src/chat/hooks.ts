// Runs the hooks of the session's extensions, in the order of their names. A hook runs under its extension's grant and
// the policy, like a tool. What it answers can add words or block a call, and can allow nothing.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { type Hook, hooksOf } from "../../capabilities/schema.ts";
import type { Argument } from "../../runtime/guest/protocol.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { Block } from "../contract/operations/transcript.ts";
import type { Caller } from "../contract/roles.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { ChatHooks } from "./driver.ts";
import { tokensIn } from "./context-blocks.ts";
import type { Catalog, Live } from "../extensions/catalog.ts";
import { newId } from "../storage/ids.ts";
import type { ToolsConnector } from "../tools/directory.ts";

const Words = z.string().max(LIMITS.hookCharacters);
const ANSWERS = {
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

type Answer<Name extends Hook> = { extension: string } & (
  { value: z.infer<(typeof ANSWERS)[Name]> } | { failure: string }
);

export class Hooks implements ChatHooks {
  /** What each extension last contributed. A failure leaves that standing, and does not tell the model that it is gone. */
  readonly #blocks = new Map<string, Record<string, string>>();

  constructor(
    private readonly catalog: Catalog,
    private readonly audit: AuditLog,
    private readonly tools: () => ToolsConnector,
  ) {}

  async beforeTurn(message: string, caller: Caller): Promise<{ notes: string[]; blocks: Block[] }> {
    const notes = (await this.#run("beforeTurn", { message }, caller)).flatMap((answer) =>
      "value" in answer && answer.value ? `From the extension ${answer.extension}: ${answer.value}` : [],
    );
    const blocks = (await this.#run("contextBlocks", {}, caller)).flatMap((answer) => {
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

  async beforeToolCall(tool: string, input: unknown, caller: Caller, nested = false): Promise<void> {
    for (const answer of await this.#run("beforeToolCall", { tool, input }, caller, nested)) {
      const why = "failure" in answer ? `its check failed: ${answer.failure}` : answer.value?.block;
      if (why === undefined) continue;
      const reason = `The extension ${answer.extension} blocked ${tool}: ${why}`;
      this.audit.append(
        "call.denied",
        caller,
        { call: tool.slice(0, 100), extension: answer.extension, code: "denied" },
        { reason },
      );
      throw new WhittleError("denied", reason);
    }
  }

  async tell(name: "afterToolCall" | "afterStep", event: object, caller: Caller): Promise<void> {
    await this.#run(name, event, caller);
  }

  async #run<Name extends Hook>(name: Name, event: object, caller: Caller, nested = false): Promise<Answer<Name>[]> {
    const answers: Answer<Name>[] = [];
    for (const extension of this.catalog.withHooks()) {
      const live = this.catalog.live(extension);
      if (live && hooksOf(live.capabilities).includes(name))
        answers.push(await this.#one(live, name, event, { ...caller, inChat: undefined, tools: undefined }, nested));
    }
    return answers;
  }

  async #one<Name extends Hook>(
    live: Live,
    hook: Name,
    event: object,
    caller: Caller,
    nested: boolean,
  ): Promise<Answer<Name>> {
    const { extension, version } = live;
    const callId = newId("call");
    const plan: Argument[] = [
      ...(hook === "contextBlocks" ? [] : [{ from: "input" as const, optional: false }]),
      { from: "context" },
    ];
    let failure: string;
    try {
      if (live.suspended) throw new WhittleError("suspended", `${extension} is suspended.`);
      const scope = { caller, callId, depth: Number(nested) };
      const outcome = await this.tools().invoke({
        live,
        tool: { exported: hook, arguments: plan },
        input: JSON.stringify(event),
        scope,
        wallMs: LIMITS.hookMs,
      });
      const parsed = outcome.ok ? ANSWERS[hook].safeParse(outcome.value) : undefined;
      if (parsed?.success) {
        this.audit.append(
          "hook.invoked",
          caller,
          { extension, version, hook, callId },
          parsed.data === null ? undefined : { result: parsed.data },
        );
        return { extension, value: parsed.data as never };
      }
      failure = outcome.ok
        ? `It returned what its type does not allow, or more than ${LIMITS.hookCharacters} characters.`
        : outcome.error.message;
    } catch (error) {
      failure = toErrorBody(error).message;
    }
    this.audit.append("hook.failed", caller, { extension, version, hook, callId }, { error: failure });
    return { extension, failure };
  }
}
