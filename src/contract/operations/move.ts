// The steps of a move to another installation. src/client/move.ts takes them in order, and each can be taken again.
//
// The session stops at its source before anything is copied. The destination starts it only when given `release`, a
// secret that the source reveals only once it has given up the right to go on. So it never runs in both places.
import * as z from "zod";
import { Bytes, Flag, NoInput, Nothing, operation } from "../operation.ts";
import { JsonObject } from "../shapes.ts";

const Url = z.url({ protocol: /^https?$/ }).max(2000);
const Id = z.string().max(100);
const Cursor = z.string().max(20_000);
const OfDeparture = z.strictObject({ departureId: Id });

export const Manifest = z.strictObject({
  departureId: Id,
  session: z.string().max(200),
  incarnation: Id,
  format: z.int(),
  seq: z.int().describe("Its last audit event. Of two departures, the later has the greater."),
  hash: z.string().max(64),
  checkpoint: z.string().max(2000).describe("Of that event, signed by the source."),
  jwks: z.object({ keys: z.array(JsonObject) }).describe("The source's."),
  template: Id.optional(),
  labels: z.record(z.string(), z.string()),
  rows: z.record(z.string(), z.int()).describe("How many each table has."),
  sealedKeys: z.string().max(100_000).describe("What opens its secrets, as a JWE for the destination."),
  releaseDigest: z.string().length(64),
});
export type Manifest = z.infer<typeof Manifest>;

export const MoveStatus = z.object({
  status: z.enum(["none", "here", "leaving", "released", "moved", "arriving", "ready"]),
  format: z.int().describe("The storage format of this release."),
  incarnation: Id.optional(),
  template: Id.optional(),
  url: z.string().optional().describe("Where it is going, has gone, or is coming from."),
  departureId: Id.optional().describe("Of the move that is under way, or that brought it here."),
  key: JsonObject.optional().describe("While it arrives: the public key for `sealedKeys`."),
  after: Cursor.nullish().describe("While it arrives: the page that is wanted next, or null once it has all."),
  rows: z.int().optional().describe("While it arrives: how many it has."),
});
export type MoveStatus = z.infer<typeof MoveStatus>;

/** Only the admin may, and the session need not be able to run. */
export const moveOperations = {
  "move.status": operation({
    description: "Whether the session is here, has moved away, or is on its way from here or to here.",
    route: "GET /move",
    roles: [],
    input: NoInput,
    output: MoveStatus,
  }),
  "arrival.begin": operation({
    description: "Step 1 of a move, at the destination: check that the session can come, and keep its name for it.",
    route: "PUT /arrival",
    roles: [],
    input: z.strictObject({ from: Url, format: z.int(), incarnation: Id, template: Id.optional() }),
    output: MoveStatus,
  }),
  "departure.begin": operation({
    description: "Step 2, at the source: let the session's work come to rest, and stop it.",
    route: "PUT /departure",
    roles: [],
    input: z.strictObject({
      to: Url,
      key: z.object({ kty: z.literal("EC"), crv: z.literal("P-256"), x: Id, y: Id }),
    }),
    output: z.object({ manifest: Manifest }),
  }),
  "arrival.expect": operation({
    description: "Step 3, at the destination: say what is coming.",
    route: "PUT /arrival/manifest",
    roles: [],
    input: z.strictObject({ manifest: Manifest }),
    output: MoveStatus,
  }),
  "departure.page": operation({
    description: "Step 4, at the source: get the next page of the session's data.",
    route: "GET /departure/page",
    roles: [],
    input: z.strictObject({ after: Cursor.default("") }),
    output: Bytes,
  }),
  "arrival.page": operation({
    description: "Step 5, at the destination: store that page. One that it has already changes nothing.",
    route: "PUT /arrival/page",
    roles: [],
    body: "content",
    input: z.strictObject({ content: Bytes }),
    output: MoveStatus,
  }),
  "arrival.check": operation({
    description: "Step 6, at the destination: check that the copy is whole, and make it ready to run.",
    route: "PUT /arrival/check",
    roles: [],
    input: OfDeparture,
    output: MoveStatus,
  }),
  "departure.release": operation({
    description: "Step 7, at the source: give the session up for good.",
    route: "PUT /departure/release",
    roles: [],
    secret: true,
    input: OfDeparture,
    output: z.object({ release: z.string() }),
  }),
  "arrival.start": operation({
    description: "Step 8, at the destination: start the session.",
    route: "PUT /arrival/start",
    roles: [],
    input: OfDeparture.extend({ release: Id }),
    output: MoveStatus,
  }),
  "departure.end": operation({
    description: "Step 9, at the source: erase the session, and keep where it went.",
    route: "PUT /departure/end",
    roles: [],
    input: OfDeparture,
    output: Nothing,
    statuses: [204],
  }),
  "departure.cancel": operation({
    description: "Let a session that is leaving go on here. One that has been released needs `force`.",
    route: "DELETE /departure",
    roles: [],
    input: z.strictObject({ force: Flag }),
    output: Nothing,
    statuses: [204],
  }),
  "arrival.cancel": operation({
    description: "Throw away what has arrived of a session. Cancel its departure first.",
    route: "DELETE /arrival",
    roles: [],
    input: z.strictObject({ departureId: Id.optional().describe("That of the copy, once it has one.") }),
    output: Nothing,
    statuses: [204],
  }),
};
