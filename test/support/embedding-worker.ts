// Whittle with tools of a developer's own.
import { tool } from "ai";
import * as z from "zod";
import { Session as WhittleSession } from "../../dist/worker/index.js";

export { default, Directory, Signer } from "../../dist/worker/index.js";

export class Session extends WhittleSession {
  protected override tools() {
    return {
      refund: tool({
        description: "Refund an order.",
        inputSchema: z.object({ order: z.string(), cents: z.int().positive() }),
        needsApproval: ({ cents }) => cents > 10_000,
        execute: ({ order, cents }, { toolCallId }) => ({ order, cents, reference: toolCallId }),
      }),
    };
  }
}
