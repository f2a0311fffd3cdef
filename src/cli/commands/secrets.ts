import type { Command } from "commander";
import { isObject } from "../../../runtime/json/schema.ts";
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

function fieldsIn(text: string, type: string): Fields {
  let fields: unknown;
  try {
    fields = JSON.parse(text);
  } catch {
    // The parser's message quotes the text.
  }
  if (isObject(fields)) return fields;
  throw new Problem(
    `For the type ${type}, standard input is its fields as one JSON object. docs/credentials.md lists them.`,
  );
}

async function readFields({ hosts, type, in: places, hash, signingKey }: SetFlags): Promise<Fields> {
  const isValue = type === undefined || type === "value" || type === "hmac";
  if (!hosts && isValue && type !== "hmac")
    throw new Problem("Say where it may be sent, as in --hosts api.github.com.");
  const given = isValue
    ? { value: await readSecret("Value") }
    : fieldsIn(await readSecret("Its fields, as one line of JSON"), type);
  const fields: Fields = { ...given, type, hash };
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
    async (client, [name = ""], flags) => {
      const fields = await readFields(flags);
      await client.secrets.set({ ...fields, name });
      const next = fields.authorizeUrl && !fields.refreshToken ? ` Now run: whittle secret connect ${name}` : "";
      return { value: { set: name }, text: `Set ${name}.${next}` };
    },
  );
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
      return { value: { deleted: name }, text: `Deleted ${name}.` };
    },
  );
}
