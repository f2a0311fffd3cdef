import * as z from "zod";
import { Bytes, Flag, Next, Nothing, operation, Paging } from "../operation.ts";
import { FileEntry } from "../shapes.ts";

const ByPath = z.strictObject({ path: z.string().default("/") });

export const fileOperations = {
  "files.get": operation({
    description: "Get a file's bytes, or a folder's entries.",
    route: "GET /files/{path}",
    roles: ["agent", "approver"],
    input: ByPath.extend({
      ...Paging,
      prefix: z.string().max(255).optional().describe("Only the entries whose names start with this."),
    }),
    output: z.union([Bytes, z.object({ entries: z.array(FileEntry), next: Next })]),
  }),
  "files.put": operation({
    description: "Write a file, and the folders above it. The body is its bytes.",
    route: "PUT /files/{path}",
    roles: ["agent"],
    body: "content",
    input: ByPath.extend({ content: Bytes }),
    output: Nothing,
    statuses: [204],
  }),
  "files.delete": operation({
    description: "Delete a file or an empty folder; with ?recursive=true, any folder.",
    route: "DELETE /files/{path}",
    roles: ["agent"],
    input: ByPath.extend({ recursive: Flag }),
    output: Nothing,
    statuses: [204],
  }),
};
