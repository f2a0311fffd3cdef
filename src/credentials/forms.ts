// Checks a secret as it is sent, for a session or for a template.
import { isLoopback, isOpenedPrivateHost } from "../../capabilities/hosts.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import { SECRET_FORMS, type SecretForm } from "../contract/operations/secrets.ts";
import { parseInput } from "../contract/parse.ts";
import { checkSigning } from "./jwt.ts";

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

export async function checkedForm(
  fields: Omit<Input<"secrets.set">, "name">,
  privateHosts: readonly string[],
): Promise<SecretForm> {
  const type = fields.type ?? "value";
  const form: SecretForm = parseInput(SECRET_FORMS[type], fields, fields.type ? `For the type ${type}: ` : "");
  if (form.type === "jwt") await checkSigning(form, "key");
  if (form.type !== "oauth2") return form;
  if (form.assertion) await checkSigning(form.assertion, "assertion.key");
  for (const field of ["tokenUrl", "authorizeUrl"] as const) {
    const url = URL.parse(form[field] ?? "");
    if (url?.protocol === "http:" && !isLoopback(url) && !isOpenedPrivateHost(privateHosts, url))
      throw invalid(`${field}: plain HTTP would show the credentials to the network. Use https://${url.host}.`);
    if (url?.username || url?.password) throw invalid(`${field}: leave the credentials out of the URL.`);
  }
  if (!(form.clientSecret ?? form.refreshToken ?? form.authorizeUrl ?? form.assertion))
    throw invalid(
      "An oauth2 secret needs a way to a token: `clientSecret`, `refreshToken`, `authorizeUrl` or `assertion`.",
    );
  return form;
}
