import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";
import { HostPattern, SecretName } from "../../../capabilities/schema.ts";
import { Next, Nothing, operation, Paging } from "../operation.ts";
import { JsonObject, Time } from "../shapes.ts";

const PLACES = ["header", "query", "path", "body"] as const;
export type SecretPlace = (typeof PLACES)[number];

const ALGORITHMS = [
  ...["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"],
  ...["EdDSA", "Ed25519", "HS256", "HS384", "HS512"],
] as const;

const ONE_LINE = /^[^\p{Cc}\p{Cs}]*$/u;

// What is pasted often ends in a line break.
const Text = z
  .string()
  .trim()
  .min(1, "it is empty")
  .max(LIMITS.secretBytes)
  .regex(/^\P{Cs}*$/u, "it has half of a character. Copy it again");
const Line = Text.regex(ONE_LINE, "it must be one line");
const Word = z
  .string()
  .trim()
  .regex(/^[\w-]{1,64}$/, 'expected one word, such as "us-east-1" or "s3"');
const Hosts = z.array(HostPattern).min(1).max(LIMITS.capabilityEntries);
const Url = z.url({ protocol: /^https?$/, error: "expected a whole URL, with its https://" }).max(2000);

const Signing = z.strictObject({
  algorithm: z.enum(ALGORITHMS),
  key: z
    .union([Text, JsonObject], { error: "expected the key as text (PEM, or for HS256 the secret itself), or a JWK" })
    .refine((key) => JSON.stringify(key).length <= 2 * LIMITS.secretBytes, "it is too long for a key"),
  claims: JsonObject.refine(
    (claims) => JSON.stringify(claims).length <= 4096,
    "at most 4,096 characters of JSON",
  ).default({}),
  ttlSeconds: z.int().min(1).max(86_400).optional(),
  keyId: Line.max(200).optional().describe("For the header's `kid`."),
});
export type Signing = z.output<typeof Signing>;

/** What each `type` takes. */
export const SECRET_FORMS = {
  value: z
    .strictObject({
      type: z.literal("value").default("value"),
      value: Text,
      hosts: Hosts,
      in: z.array(z.enum(PLACES)).min(1).max(10).default(["header"]),
    })
    .refine(({ value, in: places }) => ONE_LINE.test(value) || places.every((place) => place === "body"), {
      path: ["value"],
      error: "a secret that goes in a header or a URL must be one line",
    }),
  oauth2: z.strictObject({
    type: z.literal("oauth2"),
    hosts: Hosts,
    tokenUrl: Url,
    clientId: Line,
    clientSecret: Line.optional(),
    scopes: z.union([z.array(Line.max(500)).max(200), Line], { error: "expected a list of scopes" }).optional(),
    refreshToken: Line.optional(),
    params: z
      .record(z.string().max(100), Line.max(2000))
      .refine((params) => Object.keys(params).length <= 20, "at most 20")
      .optional()
      .describe("More fields for each request to `tokenUrl`, such as `audience` or `resource`."),
    authorizeUrl: Url.optional(),
    assertion: Signing.extend({
      in: z.enum(["body", "header"]).default("body").describe("A GitHub App sends it in a header."),
    }).optional(),
  }),
  jwt: z.strictObject({ type: z.literal("jwt"), hosts: Hosts, ...Signing.shape }),
  aws: z.strictObject({
    type: z.literal("aws"),
    hosts: Hosts,
    accessKeyId: Line,
    secretAccessKey: Line,
    sessionToken: Line.optional(),
    region: Word,
    service: Word,
  }),
  hmac: z.strictObject({
    type: z.literal("hmac"),
    value: Text,
    hash: z
      .string()
      .overwrite((name) => name.toLowerCase().replace("-", ""))
      .regex(/^sha(1|256|384|512)$/, 'expected "sha1", "sha256", "sha384" or "sha512"')
      .default("sha256"),
    hosts: z.array(HostPattern).max(LIMITS.capabilityEntries).default([]),
  }),
};

export type SecretType = keyof typeof SECRET_FORMS;
export type SecretForm<Type extends SecretType = SecretType> = z.output<(typeof SECRET_FORMS)[Type]>;

const Type = z.enum(Object.keys(SECRET_FORMS) as SecretType[]);
const ByName = z.strictObject({ name: SecretName });
const { value, oauth2, aws } = SECRET_FORMS;

/** An operation's input is one object, so this has the fields of every form. The session then holds it to its own. */
export const AnyForm = z
  .strictObject({
    ...oauth2.shape,
    ...aws.shape,
    ...Signing.shape,
    type: Type.describe("By default, `value`."),
    hosts: z.array(HostPattern).max(LIMITS.capabilityEntries),
    value: Text,
    in: value.shape.in.unwrap().describe("Where a `value` is put in. By default, only in headers."),
    claims: JsonObject,
    hash: z.string(),
  })
  .partial();

const ListedSecret = z
  .object({
    name: z.string(),
    hosts: z.array(z.string()),
    updatedAt: Time,
    type: Type.optional().describe("Absent for a `value`."),
    in: z.array(z.enum(PLACES)).optional().describe("Absent for one that goes only in headers."),
    connection: z
      .enum(["connected", "not_connected", "revoked"])
      .optional()
      .describe("For an `oauth2` secret that acts for a person."),
    template: z.string().optional().describe("The template that it belongs to. The session cannot change it."),
    canConnect: z.literal(true).optional().describe("It has an `authorizeUrl`."),
  })
  .meta({ id: "Secret" });
export type ListedSecret = z.infer<typeof ListedSecret>;

export const secretOperations = {
  "secrets.set": operation({
    description: "Set a secret, and the hosts that it may be sent to. It can never be read back.",
    route: "PUT /secrets/{name}",
    roles: [],
    input: ByName.extend(AnyForm.shape),
    output: Nothing,
    statuses: [204],
  }),
  "secrets.list": operation({
    description: "List the secrets' names, types and hosts.",
    route: "GET /secrets",
    roles: ["agent", "approver"],
    input: z.strictObject(Paging),
    output: z.object({ secrets: z.array(ListedSecret), next: Next }),
  }),
  "secrets.delete": operation({
    description: "Delete a secret.",
    route: "DELETE /secrets/{name}",
    roles: [],
    input: ByName,
    output: Nothing,
    statuses: [204],
  }),
  "secrets.connect": operation({
    description: "Make a link, good for one use, where a person authorizes an `oauth2` secret.",
    route: "POST /secrets/{name}/connect",
    roles: [],
    secret: true,
    input: ByName,
    output: z.object({
      url: z.string(),
      redirectUri: z.string().describe("The provider must know this for the client."),
      expiresAt: Time,
    }),
  }),
  "secrets.consented": operation({
    description: "The person has come back from the provider, with this query.",
    roles: ["system"],
    input: z.strictObject({ id: z.string(), query: z.string() }),
    output: z.object({ name: z.string(), lasts: z.boolean() }),
  }),
};
