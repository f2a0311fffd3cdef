// What the host and the isolate that reads OpenAPI documents say to each other.
import type { JsonSchema } from "../json/schema.ts";

/** How a value is spelt in a URL, a header or a form, in OpenAPI's words. `json` is for a parameter with `content`. */
export interface Spelling {
  style: string;
  explode: boolean;
}

export interface Parameter extends Spelling {
  /** Its name in the tool's input. */
  field: string;
  name: string;
  in: "path" | "query" | "header" | "cookie";
  /** It is the rest of the path, slashes and all. */
  isRest?: true;
}

export interface RequestBody {
  kind: "json" | "form" | "multipart" | "text" | "bytes";
  type: string;
  /** For the fields of a form. */
  spellings?: Record<string, Spelling>;
  /** Those that are files. */
  files?: string[];
}

/** Where the API wants its secret. */
export type Placement = { in: "bearer" | "basic" } | { in: "header" | "query" | "cookie"; name: string };

/** It is stored, so what this means must not change. */
export interface ApiOperation {
  method: string;
  path: string;
  /** Where it has one of its own. */
  server?: string;
  description: string;
  parameters: Parameter[];
  body?: RequestBody;
  /** Any one will do. One that is open to all has none. */
  placements: Placement[];
  accept?: string;
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
}

export interface ListedOperation extends Pick<ApiOperation, "method" | "path" | "server" | "placements"> {
  /** Its `operationId`, or else its method and path. */
  id: string;
  summary: string;
  /** Each way to authorize it takes more than one key. */
  needsSeveralKeys: boolean;
  /** The whole `ApiOperation`. */
  json: string;
}

export interface ApiDocument {
  /** What stood beside `spec`. */
  fields: Record<string, unknown>;
  title: string;
  version: string;
  server?: string;
  operations: ListedOperation[];
  skipped: { tool: string; reason: string }[];
}

export interface ReaderApi {
  /** `text` is a document, or `{ spec, ... }` in JSON. */
  read(text: string): { ok: true; document: ApiDocument } | { ok: false; message: string };
}
