import * as z from "zod";
import { Capabilities } from "../../../capabilities/schema.ts";
import { Next, Nothing, operation, Paging, wholeNumber } from "../operation.ts";
import { Actor, JsonObject, Time, Tool } from "../shapes.ts";
import { Deployed } from "./extensions.ts";

const READERS = ["agent", "approver", "auditor"] as const;
const ByName = z.strictObject({ name: z.string().max(100) });
const Version = wholeNumber(1).optional().describe("By default, the latest.");

export const Entry = z
  .object({
    name: z.string(),
    version: z.int().describe("Counted by this library."),
    description: z.string().max(2000),
    digest: z.string(),
    capabilities: Capabilities,
    dependencies: z.record(z.string(), z.string()),
    tools: z.array(Tool),
    publisher: Actor.extend({
      session: z.string(),
      instance: z.string().optional().describe("For an imported entry, the trusted publisher whose key signed it."),
    }),
    publishedAt: Time,
  })
  .meta({ id: "LibraryEntry" });
export type Entry = z.infer<typeof Entry>;

const One = z.object({ entry: Entry });
const EntryFile = z.strictObject({ signed: z.string().describe("An EdDSA JWT of the entry, its files and its lock.") });
const PublicKey = z.object({
  kty: z.literal("OKP"),
  crv: z.literal("Ed25519"),
  x: z.string().max(100),
  kid: z.string().max(200),
});

export const libraryOperations = {
  "library.publish": operation({
    description: "Publish a version of one of this session's extensions to the library of the whole instance.",
    route: "POST /library",
    roles: ["approver"],
    input: z.strictObject({
      extension: z.string().max(100),
      version: Version,
      description: Entry.shape.description.optional(),
    }),
    output: One,
    statuses: [201],
  }),
  "library.list": operation({
    description: "List the library's entries by name, or those that have the words of ?query=.",
    route: "GET /library",
    roles: READERS,
    input: z.strictObject({ query: z.string().optional(), ...Paging }),
    output: z.object({ entries: z.array(Entry), next: Next }),
  }),
  "library.import": operation({
    description: "Take in an exported entry, if a trusted publisher signed it and it compiles here.",
    route: "POST /library/import",
    roles: [],
    input: EntryFile,
    output: One,
    statuses: [201],
  }),
  "library.get": operation({
    description: "Get an entry, with its files.",
    route: "GET /library/{name}",
    roles: READERS,
    input: ByName.extend({ version: Version }),
    output: One.extend({ files: z.record(z.string(), z.string()) }),
  }),
  "library.versions": operation({
    description: "List an entry's versions, newest first.",
    route: "GET /library/{name}/versions",
    roles: READERS,
    input: ByName.extend(Paging),
    output: z.object({ versions: z.array(Entry), next: Next }),
  }),
  "library.export": operation({
    description: "Get an entry as one signed file.",
    route: "GET /library/{name}/export",
    roles: ["approver"],
    input: ByName.extend({ version: Version }),
    output: EntryFile,
  }),
  "library.install": operation({
    description: "Deploy an entry in this session. It is authorized as any deploy is.",
    route: "POST /library/{name}/install",
    roles: ["agent"],
    input: ByName.extend({
      version: Version,
      as: z.string().max(100).optional().describe("The extension's name here."),
      replace: z.boolean().optional().describe("Take the place, and the kv, of another extension of that name."),
    }),
    output: Deployed,
    statuses: [201, 200, 202],
  }),
  "library.delete": operation({
    description: "Remove an entry, with all its versions. What was installed stays.",
    route: "DELETE /library/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),
  "publishers.trust": operation({
    description: "Trust another instance's entries. The body is its /.well-known/jwks.json.",
    route: "PUT /publishers/{name}",
    roles: [],
    input: z.strictObject({
      name: z.string().regex(/^[\w.-]{1,100}$/, "a publisher's name is up to 100 letters, digits and _ . -"),
      keys: z.array(PublicKey).min(1).max(100),
    }),
    output: Nothing,
    statuses: [204],
  }),
  "publishers.list": operation({
    description: "List the trusted publishers, by name.",
    route: "GET /publishers",
    roles: [],
    input: z.strictObject(Paging),
    output: z.object({ publishers: z.array(z.object({ name: z.string(), keys: z.array(JsonObject) })), next: Next }),
  }),
  "publishers.delete": operation({
    description: "Stop trusting a publisher. What was imported stays.",
    route: "DELETE /publishers/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),
};
