// The OpenAPI document, made from the operations.
import * as z from "zod";
import { ERROR_STATUS } from "./errors.ts";
import { Bytes, type Operation, routeOf, Stream } from "./operation.ts";
import { operations } from "./operations.ts";
import { type GatewayTraits, isInSession } from "./operations/gateway.ts";

type Json = Record<string, unknown>;

const BINARY = { "application/octet-stream": { schema: { type: "string", format: "binary" } } };
const ErrorAnswer = z
  .object({
    error: z.object({
      code: z.enum(Object.keys(ERROR_STATUS)),
      message: z.string(),
      details: z.record(z.string(), z.unknown()).optional(),
    }),
  })
  .meta({ id: "Error" });

class Document {
  readonly schemas: Json = {};

  /** Named shapes move to `components`. Answers stay open to fields that later releases add. */
  schemaOf(type: z.ZodType): Json {
    const text = JSON.stringify(z.toJSONSchema(type, { io: "input", unrepresentable: "any" }));
    const { $defs, $schema: _, ...schema } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/')) as Json;
    Object.assign(this.schemas, $defs);
    return schema;
  }

  json(type: z.ZodType): Json {
    return { "application/json": { schema: this.schemaOf(type) } };
  }

  content({ output, answers }: Operation & Partial<GatewayTraits>): Json {
    if (answers) return { [answers]: { schema: { type: "string" } } };
    const options = output instanceof z.ZodUnion ? (output.options as z.ZodType[]) : [output];
    const json = options.filter(
      (option) => option !== Bytes && option !== Stream && !(option instanceof z.ZodUndefined),
    );
    return {
      ...(json.length > 0 && this.json(json.length > 1 ? z.union(json) : json[0]!)),
      ...(options.includes(Bytes) && BINARY),
      ...(options.includes(Stream) && { "text/event-stream": { schema: { type: "string" } } }),
    };
  }

  describe(operation: Operation & Partial<GatewayTraits>, method: string, path: string): Json {
    const { description, roles, scope, body, statuses = [200] } = operation;
    const fields = Object.entries(operation.input.shape as Record<string, z.ZodType>);
    const inPath = fields.filter(([name]) => path.includes(`{${name}}`));
    const others = fields.filter(
      (field) => !inPath.includes(field) && !(body === "document" && field[0] === "content"),
    );
    const hasBody = method !== "GET" && method !== "DELETE";
    const inQuery = hasBody
      ? others.filter(([name]) => body === "source" && ["name", "expectedVersion"].includes(name))
      : others;
    const text = { schema: { type: "string" } };
    const bodies = {
      json: () => this.json(z.strictObject(Object.fromEntries(others))),
      source: () => ({ ...bodies.json(), "text/plain": text }),
      input: () => ({ "application/json": { schema: { type: "object" } } }),
      content: () => BINARY,
      document: () => ({ ...bodies.json(), "application/yaml": text }),
    };
    return {
      summary: description,
      description: scope === "open" ? "Open to all." : `Roles: ${["admin", ...roles].join(", ")}.`,
      ...(scope === "open" && { security: [] }),
      parameters: [
        ...(path.includes("{session}") ? [{ name: "session", in: "path", required: true, ...text }] : []),
        ...inPath.map(([name]) => ({ name, in: "path", required: true, ...text })),
        ...inQuery.map(([name, type]) => ({ name, in: "query", schema: this.schemaOf(type) })),
        ...(method === "POST" && !operation.secret ? [{ name: "Idempotency-Key", in: "header", ...text }] : []),
      ],
      ...(hasBody && { requestBody: { content: bodies[body ?? "json"]() } }),
      responses: {
        ...Object.fromEntries(
          statuses.map((status) => [
            status,
            status === 204
              ? { description: "Done." }
              : { description: "Done, or paused (202).", content: this.content(operation) },
          ]),
        ),
        default: { description: "An error.", content: this.json(ErrorAnswer) },
      },
    };
  }
}

let made: Json | undefined;

export function openApiDocument(): Json {
  if (made) return made;
  const document = new Document();
  const paths: Record<string, Json> = {};
  for (const [name, operation] of Object.entries<Operation & Partial<GatewayTraits>>(operations)) {
    const route = routeOf(operation);
    if (!route) continue;
    for (const path of isInSession(operation) ? [route.path, `/sessions/{session}${route.path}`] : [route.path]) {
      const operationId = path === route.path ? name : `session.${name}`;
      (paths[path] ??= {})[route.method.toLowerCase()] = {
        operationId,
        ...document.describe(operation, route.method, path),
      };
    }
  }
  return (made = {
    openapi: "3.1.0",
    info: {
      title: "Whittle",
      version: "1",
      description:
        "Without /sessions/{session}, a route addresses the token's own session, or `default` for the admin key.",
    },
    security: [{ bearer: [] }],
    paths,
    components: { schemas: document.schemas, securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
  });
}
