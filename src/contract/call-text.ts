// A past call in words, for a terminal and for a model.
import { clip } from "./clip.ts";
import type { PastCall, SentRequest } from "./shapes.ts";

function requestLine({ method, url, status, durationMs, error }: SentRequest): string {
  return `${method} ${url} -> ${status ?? "no answer"} in ${durationMs} ms${error ? `: ${error}` : ""}`;
}

export function callLine({ endedAt, tool, version, status, durationMs, calledBy, id }: PastCall): string {
  const took = durationMs === undefined ? "" : ` in ${durationMs} ms`;
  return `${endedAt} ${tool}${version ? ` v${version}` : ""} ${status}${took}, for ${calledBy.subject} (${id})`;
}

/** What happened in it, a label and a text each. Its input and result are cut to `most` characters. */
export function callFacts(call: PastCall, most: number): [label: string, text: string][] {
  const { input, result, error, logs, requests, omittedRequests, truncated, withheld } = call;
  if (withheld) return [["hidden", "It is someone else's call, and the policy may keep from you what it did."]];
  const json = (value: unknown): string => clip(truncated ? "(large)" : JSON.stringify(value ?? null), most);
  const facts: [string, string][] = [["input", json(input)]];
  if (omittedRequests) facts.push(["request", `(${omittedRequests} earlier ones are left out)`]);
  for (const request of requests) facts.push(["request", requestLine(request)]);
  for (const { level, message } of logs) facts.push([level, message]);
  if (!error) return [...facts, ["result", json(result)]];
  return [...facts, [error.code, error.stack?.includes(error.message) ? error.stack : error.message]];
}
