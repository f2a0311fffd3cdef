// The host's side of a warm run: each report is one effect, which is performed at once. Nothing that the sandbox says
// about itself is believed.
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { decode, encode, isAlwaysText, isRich } from "../../runtime/guest/codec.ts";
import type { Delivery, Exchange, Issued, Reply } from "../../runtime/guest/protocol.ts";
import { nestsDeeperThan } from "../../runtime/json/depth.ts";
import { sizeOf } from "../../runtime/json/size.ts";
import type { GuestOutcome } from "../../runtime/sandbox/outcome.ts";
import type { GuestHost } from "../../runtime/sandbox/sandboxes.ts";
import { toErrorBody, WhittleError } from "../contract/errors.ts";
import type { PerformOptions } from "./attempt.ts";
import type { Kernel } from "./perform.ts";
import { Recording } from "./recording.ts";
import type { Run } from "./run.ts";

const EXAMPLES_NOTE =
  " An example has a scratch kv and workspace, and its `requests`. It has no other tools and no transcript.";

const DIVERGED: GuestOutcome = {
  ok: false,
  error: {
    message:
      "The process that ran this call was restarted, for a reason that was not this code's, and the call did not go the same way again. What it had changed stays changed.",
  },
  logs: [],
  isFault: true,
};

const overLimit = (message: string): Delivery => ({ reply: { ok: false, error: { code: "limit_exceeded", message } } });

export class WarmHost implements GuestHost {
  readonly #recording = new Recording();
  #uses = 0;

  constructor(
    private readonly kernel: Kernel,
    private readonly run: Run,
  ) {}

  get isFresh(): boolean {
    return !!this.run.call?.isFresh;
  }

  get restart(): GuestHost["restart"] {
    return this.run.isStopped ? "impossible" : this.#recording.restart;
  }

  rewind(): void {
    this.#uses = 0;
    this.run.restarts++;
    this.#recording.rewind();
  }

  /** Gives the outcome of `work`, unless that was started again and left out or altered a change that it had made. */
  async serve(work: (host: GuestHost) => Promise<GuestOutcome>): Promise<GuestOutcome> {
    const outcome = await work(this);
    const wasStopped = !outcome.ok && outcome.error.code === "limit_exceeded";
    return !wasStopped && (await this.#recording.hasDiverged()) ? DIVERGED : outcome;
  }

  readonly exchange: Exchange = async ({ issued: [given] }) => {
    const issued = { call: String(given?.call).slice(0, 120), args: given?.args };
    // An update is two effects, and one use of `ctx`.
    if (issued.call !== "kv.update" && ++this.#uses > LIMITS.hostCalls)
      return overLimit(`One call uses ctx at most ${LIMITS.hostCalls} times.`);
    // What crosses can hold the same part many times over, and so be far larger once it is written out.
    const bytes = sizeOf(issued.args, LIMITS.crossingBytes);
    if (bytes > LIMITS.crossingBytes)
      return overLimit(
        `At most ${formatBytes(LIMITS.crossingBytes)} leaves a sandbox at once. Send less, and nothing that holds itself.`,
      );
    return { reply: await this.#recording.replyTo(issued, bytes, (options) => this.#reply(issued, options)) };
  };

  async #reply(issued: Issued, options: PerformOptions): Promise<Reply> {
    try {
      return { ok: true, value: await this.#perform(issued, options) };
    } catch (error) {
      const { code, message } = toErrorBody(error);
      const note =
        code === "denied" && this.run.grant.scratch && /^(tools|transcript)\./.test(issued.call) ? EXAMPLES_NOTE : "";
      return { ok: false, error: { code, message: message + note } };
    }
  }

  async #perform({ call: name, args }: Issued, options: PerformOptions): Promise<unknown> {
    const { kernel, run } = this;
    if (!isAlwaysText(name)) return (await kernel.perform(run, { name, args }, options)).value;
    if (typeof args !== "string" || nestsDeeperThan(args, LIMITS.jsonDepth))
      throw new WhittleError("invalid_input", `The input of ${name} must be JSON.`);
    const { value } = await kernel.perform(run, { name, args: decode(name, args) }, options);
    return isRich(name) ? encode(name, value, "result") : JSON.stringify(value);
  }
}
