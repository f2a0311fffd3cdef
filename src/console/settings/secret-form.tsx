// The form that sets a secret of any type.
import type { JSX } from "preact";
import type { Item, Sent } from "../../client/index.ts";
import { confirm, notify } from "../parts/dialogs.tsx";
import { AddForm } from "../parts/form.tsx";
import { useFields } from "../state/drafts.ts";
import { useHere } from "../state/here.ts";
import { listIn, parseJson } from "../state/input.ts";

const TYPES = {
  value: "A key or token",
  oauth2: "OAuth 2",
  assertion: "OAuth 2, by a signed JWT",
  app: "A GitHub App",
  jwt: "A signed JWT",
  aws: "AWS",
  hmac: "A key to sign with (HMAC)",
};
type Type = keyof typeof TYPES;

interface Field {
  label: string;
  isSecret?: true;
  isOptional?: true;
  isLong?: true;
  hint?: string;
  /** The text of each value. */
  choices?: Record<string, string>;
}

const asChoices = (...names: string[]): Record<string, string> => Object.fromEntries(names.map((name) => [name, name]));

const FIELDS = {
  value: { label: "Value", isSecret: true },
  hosts: { label: "Hosts", hint: "api.github.com" },
  places: {
    label: "It goes in",
    choices: {
      header: "Headers",
      query: "The query",
      path: "The path",
      body: "The body",
      "header,query": "Headers or the query",
      "header,query,path,body": "Any of them",
    },
  },
  tokenUrl: { label: "Token URL", hint: "https://" },
  authorizeUrl: { label: "Authorize URL, to connect it", isOptional: true, hint: "https://" },
  clientId: { label: "Client ID" },
  clientSecret: { label: "Client secret", isSecret: true, isOptional: true },
  scopes: { label: "Scopes", isOptional: true, hint: "offline_access contacts.read" },
  refreshToken: { label: "Refresh token, if you have one", isSecret: true, isOptional: true },
  algorithm: {
    label: "Algorithm",
    choices: asChoices("RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA", "HS256", "HS512"),
  },
  keyId: { label: "Key ID", isOptional: true },
  ttlSeconds: { label: "Seconds that it lasts", isOptional: true, hint: "300" },
  key: { label: "Private key (PEM), or the HS secret", isLong: true },
  claims: { label: "Claims (JSON)", isLong: true, isOptional: true, hint: '{ "iss": "12345" }' },
  accessKeyId: { label: "Access key ID" },
  secretAccessKey: { label: "Secret access key", isSecret: true },
  sessionToken: { label: "Session token", isSecret: true, isOptional: true },
  region: { label: "Region", hint: "us-east-1" },
  service: { label: "Service", hint: "s3" },
  hash: { label: "Hash", choices: asChoices("sha256", "sha1", "sha384", "sha512") },
} satisfies Record<string, Field>;
type Name = keyof typeof FIELDS;

const SHOWN: Record<Type, Name[]> = {
  value: ["value", "hosts", "places"],
  oauth2: ["hosts", "tokenUrl", "clientId", "clientSecret", "scopes", "authorizeUrl", "refreshToken"],
  assertion: ["hosts", "tokenUrl", "clientId", "clientSecret", "scopes", "algorithm", "keyId", "key", "claims"],
  app: ["hosts", "tokenUrl", "clientId", "key"],
  jwt: ["hosts", "algorithm", "keyId", "ttlSeconds", "key", "claims"],
  aws: ["hosts", "accessKeyId", "secretAccessKey", "sessionToken", "region", "service"],
  hmac: ["value", "hash"],
};

const APP_TOKEN_URL = "https://api.github.com/app/installations/1234/access_tokens";

const INITIAL = {
  ...(Object.fromEntries(
    Object.entries<Field>(FIELDS).map(([name, { choices = {} }]) => [name, Object.keys(choices)[0] ?? ""]),
  ) as Record<Name, string>),
  name: "",
  type: "value",
};

/** Only what the chosen type shows is sent. */
function bodyOf(type: Type, values: Record<Name, string>): object {
  const typed = SHOWN[type].flatMap((name) => (values[name].trim() ? [[name, values[name].trim()]] : []));
  const {
    hosts,
    places,
    algorithm = "RS256",
    key,
    keyId,
    claims,
    ttlSeconds,
    ...rest
  } = Object.fromEntries(typed) as Partial<typeof values>;
  const shared = { ...rest, hosts: hosts && listIn(hosts), in: places && listIn(places) };
  if (!key) return { ...shared, type };
  const signing = {
    algorithm,
    key,
    keyId,
    claims: claims && parseJson(claims, "Claims"),
    ttlSeconds: ttlSeconds && Number(ttlSeconds),
  };
  if (type === "jwt") return { ...shared, ...signing, type };
  return { ...shared, type: "oauth2", assertion: { ...signing, in: type === "app" ? "header" : "body" } };
}

/** For this session, or else for a `template`. */
export function SecretForm({ template }: { template?: string }): JSX.Element {
  const { client } = useHere();
  const fields = useFields(template ? `secret of ${template}` : "secret", INITIAL, { isSecret: true });
  const type = fields.values.type as Type;
  const set = async (): Promise<void> => {
    const name = fields.values.name.trim();
    const body = bodyOf(type, fields.values) as Omit<Sent<"secrets.set">, "name">;
    const old: Partial<Pick<Item<"secrets.list">, "hosts" | "in" | "connection">> | undefined = template
      ? (await client.templates.get({ name: template })).template.secrets[name]
      : (await client.secrets.list()).secrets.find((secret) => secret.name === name);
    const lost = old?.connection === "connected" ? " A person will have to connect it again." : "";
    const left = old?.in?.filter((place) => !body.in?.includes(place)) ?? [];
    const moved = left.length > 0 ? ` It will no longer go in the ${left.join(" or the ")}.` : "";
    const detail = `It is set already${old?.hosts?.length ? `, for ${old.hosts.join(", ")}` : ""}. Its present value cannot be read, and will be gone for good.${lost}${moved}`;
    if (old && !(await confirm({ title: `Replace the secret ${name}?`, detail, verb: "Replace it" }))) return;
    if (template) await client.templates.update({ name: template, secrets: { [name]: body } });
    else await client.secrets.set({ ...body, name });
    fields.discardSent(fields.values);
    notify(
      `${name} is set.${body.authorizeUrl && !body.refreshToken ? ` Now connect it${template ? " in each session" : ""}.` : ""}`,
    );
  };
  const control = (name: Name): JSX.Element => {
    const { isSecret, isOptional, isLong, hint, choices }: Field = FIELDS[name];
    const placeholder = type === "app" && name === "tokenUrl" ? APP_TOKEN_URL : hint;
    const shared = { ...fields.bind(name), required: !isOptional, spellcheck: false };
    if (choices)
      return (
        <select {...fields.bind(name)}>
          {Object.entries(choices).map(([value, text]) => (
            <option value={value}>{text}</option>
          ))}
        </select>
      );
    if (isLong) return <textarea {...shared} rows={3} placeholder={placeholder} />;
    return isSecret ? (
      <input {...shared} type="password" autocomplete="new-password" />
    ) : (
      <input {...shared} placeholder={placeholder} />
    );
  };
  const about = type === "oauth2" && (
    <>
      For a person to connect it, the provider must know the redirect URI <code>{location.origin}/oauth/callback</code>.
    </>
  );
  return (
    <AddForm title="Set a secret" button="Set the secret" about={about} add={set}>
      <label>
        Name
        <input {...fields.bind("name")} required placeholder="GITHUB_TOKEN" />
      </label>
      <label>
        Type
        <select {...fields.bind("type")}>
          {Object.entries(TYPES).map(([value, text]) => (
            <option value={value}>{text}</option>
          ))}
        </select>
      </label>
      {SHOWN[type].map((name) => (
        <label key={name} class={(FIELDS[name] as Field).isLong && "whole"}>
          {FIELDS[name].label}
          {control(name)}
        </label>
      ))}
    </AddForm>
  );
}
