import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import type { Role } from "./roles.ts";

export interface Operation<In extends z.ZodObject = z.ZodObject, Out extends z.ZodType = z.ZodType> {
  description: string;
  /** Its HTTP route. Without one, only another surface (MCP, the supervisor) reaches it. */
  route?: `${"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} /${string}`;
  /** Who may, besides the admin. */
  roles: readonly Role[];
  /** The path's parameters, with the query (GET, DELETE) or the body (POST, PUT, PATCH). */
  input: In;
  output: Out;
  /**
   * A body that is not the input as JSON: `source` may be raw code; `input` and `content` fill that one field. A
   * `document` is the input as JSON, or its `spec` alone. It is too large to parse on the way, so it arrives as `content`.
   */
  body?: "source" | "input" | "content" | "document";
  /** The statuses of a good answer, 200 if absent. Where there are several, `statusOf` picks. */
  statuses?: readonly number[];
  /** Its answer holds a credential, so it is never kept for an Idempotency-Key. */
  secret?: true;
  /** It answers with server-sent events to a client that accepts them. */
  streams?: true;
}

/** Whether it has a route stays in its type, for the client. */
export function operation<In extends z.ZodObject, Out extends z.ZodType>(
  spec: Operation<In, Out> & { route: string },
): Operation<In, Out> & { route: string };
export function operation<In extends z.ZodObject, Out extends z.ZodType>(spec: Operation<In, Out>): Operation<In, Out>;
export function operation(spec: Operation): Operation {
  return spec;
}

/** One that is about all sessions, so its route has no /sessions/{session}. Its `roles` are those of the account's tokens. */
export function accountOperation<In extends z.ZodObject, Out extends z.ZodType>(
  spec: Operation<In, Out> & { route: string },
): typeof spec & { scope: "instance" } {
  return { ...spec, scope: "instance" };
}

export function statusOf({ statuses = [200] }: Operation, output: unknown): number {
  const { status, unchanged } = Object(output) as { status?: unknown; unchanged?: unknown };
  if ((status === "paused" || status === "running") && statuses.includes(202)) return 202;
  return unchanged ? 200 : statuses[0]!;
}

export function routeOf({ route }: Operation): { method: string; path: string } | undefined {
  const [method, path] = route?.split(" ") ?? [];
  return method && path ? { method, path } : undefined;
}

export const Nothing = z.undefined();
export const NoInput = z.strictObject({});
export const ById = z.strictObject({ id: z.string().max(100) });
export const Flag = z.union([z.boolean(), z.stringbool()]).default(false);
/** Text to look for in a list, in any case. */
export const Query = z.string().trim().max(200).optional();
export const Stream = z.custom<ReadableStream<Uint8Array>>();
export const Bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array, "expected bytes");

/** A whole number, which in a path or a query arrives as text. */
export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): z.ZodType<number, number | string> {
  const digits = (value: unknown): unknown =>
    typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
  return z.preprocess(digits, z.int().min(min).max(max)) as z.ZodType<number, number | string>;
}

/** A larger `limit` is not an error: the page is cut short, and `next` says where to go on. */
export const Paging = {
  limit: wholeNumber(1).optional().describe(`At most ${LIMITS.pageItems} are given.`),
  after: z.string().max(1100).optional().describe("The `next` of the page before."),
};

export const Next = z.string().nullable();
