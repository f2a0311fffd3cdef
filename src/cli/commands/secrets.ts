import type { Command } from "commander";
import { isObject } from "../../../runtime/json/schema.ts";
import { dependentsOf } from "../../client/dependents.ts";
import type { Item, Sent } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, listIn, remote } from "../command.ts";
import { readSecret, readText } from "../files.ts";
import { oneLine, table } from "../output.ts";

type Fields = Omit<Sent<"secrets.set">, "name">;

interface SetFlags {
  hosts?: string;
  type?: Fields["type"];
  in?: string;
  hash?: string;
  signingKey?: string;
}

/** A field that only one type has. */
const TELLING_FIELDS = { oauth2: "tokenUrl", aws: "secretAccessKey", jwt: "algorithm" };

function objectIn(text: string): Fields | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    // The parser's message quotes the text.
    return undefined;
  }
}

async function readInput(type: Fields["type"]): Promise<Fields> {
  const isValue = type === undefined || type === "value" || type === "hmac";
  const text = await readSecret(isValue ? "Value" : "Its fields, as one line of JSON");
  const fields = objectIn(text);
  // As a value, all of these fields would be sent to its hosts.
  const [meant] = Object.entries(TELLING_FIELDS).find(([, field]) => fields && field in fields) ?? [];
  if (!type && meant) throw new Problem(`These look like the fields of the type ${meant}. Add --type ${meant}.`);
  if (isValue) return { value: text };
  if (fields) return fields;
  if (text.includes("{"))
    throw new Problem("Standard input is not valid JSON. Look for a comment, a comma too many, or text around it.");
  const key = type === "aws" ? "" : " A PEM file goes in --signing-key.";
  throw new Problem(
    `For the type ${type}, standard input is its fields as one JSON object. docs/secrets.md lists them.${key}`,
  );
}

/** A secret that is set again keeps its hosts and its places, unless it is given others. */
async function readFields(flags: SetFlags, before: Item<"secrets.list"> | undefined): Promise<Fields> {
  const { hosts, type, in: places, hash, signingKey } = flags;
  const isValue = (type ?? "value") === "value";
  const kept = (before?.type ?? "value") === (type ?? "value") ? before : undefined;
  if (!hosts && isValue && !kept) throw new Problem("Say where it may be sent, as in --hosts api.github.com.");
  const fields: Fields = { hosts: kept?.hosts, in: kept?.in, ...(await readInput(type)), type, hash };
  if (hosts) fields.hosts = listIn(hosts);
  if (places) fields.in = listIn(places) as Fields["in"];
  if (!signingKey) return fields;
  const key = await readText(signingKey);
  return type === "oauth2"
    ? { ...fields, assertion: { algorithm: "RS256", ...fields.assertion, key } }
    : { ...fields, key };
}

function kindOf({ type = "value", in: places, connection }: Item<"secrets.list">): string {
  const note = places ? `in ${places.join(", ")}` : connection?.replace("_", " ");
  return note ? `${type} (${note})` : type;
}

export function addSecrets(program: Command): void {
  const secret = group(
    program,
    "secret",
    "Set secrets, which can never be read back",
    "whittle secret set GITHUB_TOKEN --hosts api.github.com",
  );
  remote(
    secret,
    { usage: "list", description: "List the names, hosts and types", example: "whittle secret list", isDefault: true },
    async (client) => {
      const secrets = await everything(client, "secrets.list");
      const rows = secrets.map((each) => [each.name, each.hosts.join(", "), each.updatedAt, kindOf(each)]);
      return { value: { secrets }, text: table(["NAME", "HOSTS", "SET", "TYPE"], rows, "There are no secrets.") };
    },
  );
  remote<SetFlags>(
    secret,
    {
      usage: "set <name>",
      description: "Set a secret from standard input: its value, or for oauth2, jwt and aws its fields as JSON",
      example:
        "whittle secret set GITHUB_TOKEN --hosts api.github.com < token.txt\nwhittle secret set CRM --type oauth2 --hosts crm.example.com < crm.json",
      options: [
        ["--hosts <hosts>", "where it may be sent, with commas between"],
        ["--type <type>", "value, oauth2, jwt, aws or hmac"],
        ["--in <places>", "for a value: header, query, path or body"],
        ["--hash <name>", "for hmac; sha256 by default"],
        ["--signing-key <file>", "a PEM file: the key of a jwt, or of an oauth2 assertion"],
      ],
    },
    async (client, [name = "", ...more], flags) => {
      if (more.length > 0)
        throw new Problem(
          "Pipe the value in, or type it when asked. As an argument, it stays in your shell's history.",
        );
      const before = (await everything(client, "secrets.list")).find((each) => each.name === name);
      const fields = await readFields(flags, before);
      await client.secrets.set({ ...fields, name });
      const next = fields.authorizeUrl && !fields.refreshToken ? ` Now run: whittle secret connect ${name}` : "";
      return { value: { set: name }, text: `Set ${name}.${next}` };
    },
  ).allowExcessArguments();
  remote(
    secret,
    {
      usage: "connect <name>",
      description: "Print a link where a person authorizes an oauth2 secret",
      example: "whittle secret connect CRM",
    },
    async (client, [name = ""]) => {
      const value = await client.secrets.connect({ name });
      console.error(
        oneLine(
          `It works once, until ${value.expiresAt}. The provider must know the redirect URI ${value.redirectUri}`,
        ),
      );
      return { value, text: oneLine(value.url) };
    },
  );
  remote(
    secret,
    { usage: "rm <name>", description: "Delete a secret", example: "whittle secret rm GITHUB_TOKEN" },
    async (client, [name = ""]) => {
      await client.secrets.delete({ name });
      const dependents = (await dependentsOf(client, name)).join(", ");
      const warning = dependents && ` These need it: ${dependents}.`;
      return { value: { deleted: name }, text: oneLine(`Deleted ${name}.${warning}`) };
    },
  );
}
