// Whittle with tools of a developer's own.
import { tool } from "ai";
import * as z from "zod";
import { Sandbox as WhittleSandbox, Session as WhittleSession } from "../../dist/worker/index.js";

export { default, Directory, Signer } from "../../dist/worker/index.js";

/** Containers cannot run here, so this stands in for one: it says back what it was asked to run. */
export class Sandbox extends WhittleSandbox {
  protected override container() {
    const stream = (text) => new Response(text).body;
    return {
      exec: async (argv, { cwd }) => ({
        stdout: stream(argv.join(" ")),
        stderr: stream(cwd),
        exitCode: Promise.resolve(3),
      }),
    };
  }
}

let tries = 0;

export class Session extends WhittleSession {
  protected override tools() {
    return {
      shaky: tool({
        inputSchema: z.object({}),
        execute() {
          if (++tries < 2)
            throw new Error("The query failed.", {
              cause: new Error("Durable Object reset because its code was updated."),
            });
          return tries;
        },
      }),
      refund: tool({
        description: "Refund an order.",
        inputSchema: z.object({ order: z.string(), cents: z.int().positive() }),
        needsApproval: ({ cents }) => cents > 10_000,
        execute: ({ order, cents }, { toolCallId }) => ({ order, cents, reference: toolCallId }),
      }),
    };
  }
}
