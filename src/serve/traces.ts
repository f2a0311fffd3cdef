// Passes workerd's OpenTelemetry spans on to a collector. workerd puts whole URLs into them, and a URL can hold a
// secret or a token. So only the attributes that are listed here leave.
import type http from "node:http";
import { json } from "node:stream/consumers";
import { Problem } from "./problem.ts";

const KEPT =
  /^(whittle\.\w+|http\.(request\.method|response\.status_code)|server\.(address|port)|url\.scheme|cloudflare\.(outcome|handler_type|entrypoint)|jsrpc\.method)$/;
const SEND_MS = 9000;

interface Span {
  name: string;
  attributes?: { key: string }[];
  events?: unknown;
  status?: { code?: number };
}

interface Export {
  resourceSpans?: { scopeSpans?: { spans?: Span[] }[] }[];
}

export interface Collector {
  url: URL;
  headers: Record<string, string>;
  sampleRatio: number;
}

/** From OpenTelemetry's usual variables. */
export function collectorOf(env: NodeJS.ProcessEnv): Collector | undefined {
  const { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: exact, OTEL_EXPORTER_OTLP_ENDPOINT: base } = env;
  const given = exact || (base && `${base.trim().replace(/\/+$/, "")}/v1/traces`);
  if (!given || env.OTEL_SDK_DISABLED === "true") return undefined;
  const url = URL.parse(given);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Problem(
      "OTEL_EXPORTER_OTLP_ENDPOINT must be a collector's URL for OTLP over HTTP, as http://127.0.0.1:4318.",
    );
  const sampleRatio = Number(env.OTEL_TRACES_SAMPLER_ARG || 1);
  if (!(sampleRatio >= 0 && sampleRatio <= 1))
    throw new Problem("OTEL_TRACES_SAMPLER_ARG must be the share of traces to keep, from 0 to 1.");
  const pairs = (env.OTEL_EXPORTER_OTLP_HEADERS ?? "")
    .replaceAll("+", "%2B")
    .replaceAll("&", "%26")
    .replaceAll(",", "&");
  const headers = [...new URLSearchParams(pairs)].map(([name, value]) => [name.trim(), value.trim()] as const);
  return { url, headers: Object.fromEntries(headers), sampleRatio };
}

function clean(spans: Export): Export {
  for (const scope of spans.resourceSpans?.flatMap(({ scopeSpans = [] }) => scopeSpans) ?? []) {
    // There is one of these for each SQL statement.
    scope.spans = scope.spans?.filter(({ name }) => name !== "durable_object_storage_exec");
    for (const span of scope.spans ?? []) {
      span.attributes = span.attributes?.filter(({ key }) => KEPT.test(key));
      // Both quote errors, whose words may be a guest's.
      span.events = undefined;
      span.status &&= { code: span.status.code };
    }
  }
  return spans;
}

export class TraceRelay {
  /** So that a collector which is down is one line in the log. */
  #isFailing = false;

  constructor(private readonly collector: Collector) {}

  /** Never rejects. Spans that cannot be delivered are dropped. */
  async answer(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const { url, headers } = this.collector;
    try {
      const spans = clean((await json(request)) as Export);
      const answer = await fetch(url, {
        method: "POST",
        headers: { ...headers, "content-type": "application/json" },
        body: JSON.stringify(spans),
        signal: AbortSignal.timeout(SEND_MS),
      });
      await answer.arrayBuffer();
      if (!answer.ok) throw new Error(`it answered ${answer.status}`);
      this.#isFailing = false;
    } catch (error) {
      const { message, cause } = error as Error & { cause?: Error };
      if (!this.#isFailing) console.error(`whittle: traces are not reaching ${url.host}: ${cause?.message ?? message}`);
      this.#isFailing = true;
    }
    response.end();
  }
}
