// A span for each effect, for the runtime's own OpenTelemetry export. It has names and ids, and nothing that a guest sent.
import { tracing } from "cloudflare:workers";
import { toErrorBody } from "../contract/errors.ts";
import { type Attempt, Paused } from "./attempt.ts";

export function traced<T>({ effect, run, callId, prepared }: Attempt, work: () => Promise<T>): Promise<T> {
  if (!tracing.getActiveSpan()?.isTraced) return work();
  return tracing.enterSpan(effect.name, async (span) => {
    span.setAttributes({
      "whittle.call_id": callId,
      "whittle.execution_id": run.executionId,
      "whittle.extension": prepared.subject?.extension ?? run.grant.extension,
      "whittle.role": run.caller.role,
    });
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Paused))
        span.setAttribute("whittle.error", toErrorBody(error).code).setStatus({ code: "error" });
      throw error;
    }
  });
}

/** Names the request that the runtime's own span is about. */
export function nameSpan(session: string, operation: string): void {
  const span = tracing.getActiveSpan();
  if (span?.isTraced) span.setAttributes({ "whittle.session": session, "whittle.operation": operation });
}
