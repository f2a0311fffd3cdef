// The Prometheus text format. Every label's value comes from a fixed list, so the text does not grow with the sessions.
import { EVENT_TYPES } from "../contract/events.ts";
import { HEALTH } from "../contract/operations/sessions.ts";
import type { Database } from "../storage/database.ts";
import type { Rollouts } from "./rollouts.ts";
import type { SessionIndex } from "./sessions.ts";
import { BUCKETS_MS, type Totals } from "./totals.ts";

/** `suffix` follows the metric's name, and has its labels. */
type Sample = [suffix: string, value: number];

function metric(name: string, type: string, help: string, samples: Sample[] | number): string {
  const all: Sample[] = typeof samples === "number" ? [["", samples]] : samples;
  const lines = all.map(([suffix, value]) => `whittle_${name}${suffix} ${value}\n`);
  return `# HELP whittle_${name} ${help}\n# TYPE whittle_${name} ${type}\n${lines.join("")}`;
}

function labelled(label: string, values: readonly string[], counts: Map<string, number>): Sample[] {
  return values.map((value) => [`{${label}="${value}"}`, counts.get(value) ?? 0]);
}

function histogram(durations: Map<string, number>): Sample[] {
  const samples: Sample[] = [];
  let count = 0;
  for (const bound of BUCKETS_MS) {
    count += durations.get(String(bound)) ?? 0;
    samples.push([`_bucket{le="${bound === Infinity ? "+Inf" : bound / 1000}"}`, count]);
  }
  return [...samples, ["_sum", (durations.get("sum") ?? 0) / 1000], ["_count", count]];
}

export function metricsText(db: Database, totals: Totals, sessions: SessionIndex, rollouts: Rollouts): string {
  const use = totals.of("use");
  const used = (count: string): number => use.get(count) ?? 0;
  const health = new Map(sessions.countByHealth().map((row) => [row.health, row.count]));
  const statuses = new Map(rollouts.countByStatus().map((row) => [row.status, row.count]));
  const events = labelled("type", Object.keys(EVENT_TYPES), totals.of("events"));
  const { pending, bytes, lagMs } = db.one<Record<"pending" | "bytes" | "lagMs", number>>(
    "SELECT total(pending) AS pending, total(storage_bytes) AS bytes, ifnull(? - min(nullif(complete_at, 0)), 0) AS lagMs FROM sessions",
    Date.now(),
  )!;
  return [
    metric("sessions", "gauge", "Sessions, by health.", labelled("health", HEALTH, health)),
    metric(
      "templates",
      "gauge",
      "Templates, by their rollout.",
      labelled("rollout", ["running", "done", "failed"], statuses),
    ),
    metric("approvals_pending", "gauge", "Approvals that wait for a person.", pending),
    metric("storage_bytes", "gauge", "In all workspaces and kv.", bytes),
    metric(
      "audit_lag_seconds",
      "gauge",
      "How far the slowest session's reports are behind.",
      Math.max(0, lagMs) / 1000,
    ),
    metric("calls_total", "counter", "Calls of tools.", used("calls")),
    metric("call_failures_total", "counter", "Calls of tools that failed.", used("failures")),
    metric("call_duration_seconds", "histogram", "How long calls took.", histogram(totals.of("durations"))),
    metric("cpu_seconds_total", "counter", "Guests' CPU time.", used("cpuMs") / 1000),
    metric("requests_total", "counter", "Guests' requests.", used("requests")),
    metric("model_tokens_total", "counter", "Tokens, in and out.", used("modelTokens")),
    metric("denials_total", "counter", "Refusals of every kind.", used("denials")),
    metric("audit_events_total", "counter", "Audit events, by type.", events),
  ].join("");
}
