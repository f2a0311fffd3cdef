// Sends a request with its secrets put in. It is the only code that does, for `fetch` and for outside MCP servers alike.
import type { HttpRequest } from "../../capabilities/request.ts";
import { secretPlaceholder } from "../../runtime/guest/protocol.ts";
import { WhittleError } from "../contract/errors.ts";
import { signForAws, unsigned } from "./aws.ts";
import { fillIn, namesOf, type SecretUse } from "./placeholders.ts";
import type { Needle } from "./scrubber.ts";
import type { Secret, SecretValues, TokenSource } from "./secret.ts";

export interface Credentials {
  secrets: SecretValues;
  tokens: TokenSource;
}

export interface Transport {
  /** Throws unless the request may still leave, with the secrets as they are now. It is called after any wait. */
  check(): void;
  /** `needles` are what was made for this request alone. */
  send(request: HttpRequest, needles: Needle[]): Promise<Response>;
}

interface Authorized {
  request: HttpRequest;
  needles: Needle[];
  values: Map<Secret, string>;
}

async function valueOf(secret: Secret, tokens: TokenSource): Promise<string> {
  if (secret.type === "oauth2" || secret.type === "jwt") return tokens.current(secret);
  return secret.type === "value" ? secret.value : "";
}

async function authorize(
  request: HttpRequest,
  uses: SecretUse[],
  credentials: Credentials,
  transport: Transport,
): Promise<Authorized> {
  const { secrets, tokens } = credentials;
  transport.check();
  const named = namesOf(uses).map((name) => secrets.find(name)!);
  const [aws, another] = named.filter((secret) => secret.type === "aws");
  if (another) throw new WhittleError("invalid_input", "A request is signed with one aws secret, and this has two.");
  const bare = aws ? unsigned(request, aws) : request;
  const values = new Map<Secret, string>();
  for (const secret of named) values.set(secret, await valueOf(secret, tokens));
  const byName = new Map(Array.from(values, ([{ name }, value]) => [name, value]));
  const { filled, needles } = fillIn(bare, uses, byName);
  let authorized = filled;
  if (aws) {
    const { signed, signature } = await signForAws(filled, aws);
    needles.push({ value: signature, replacement: secretPlaceholder(aws.name) });
    authorized = signed;
  }
  // A secret that was set again meanwhile may have other hosts.
  if (named.some((secret) => secrets.find(secret.name) !== secret))
    return authorize(request, uses, credentials, transport);
  return { request: authorized, needles, values };
}

/** A 401 says that the request was not applied (RFC 9110), so after one it is sent once more, with a new access token. */
export async function sendWithSecrets(
  request: HttpRequest,
  uses: SecretUse[],
  credentials: Credentials,
  transport: Transport,
): Promise<Response> {
  if (uses.length === 0) return transport.send(request, []);
  for (let isSecondTry = false; ; isSecondTry = true) {
    const { request: authorized, needles, values } = await authorize(request, uses, credentials, transport);
    transport.check();
    const response = await transport.send(authorized, needles);
    const worthAnother = Array.from(
      values,
      ([secret, token]) =>
        secret.type === "oauth2" && credentials.tokens.answered(secret, token, response.status, isSecondTry),
    );
    if (isSecondTry || !worthAnother.includes(true)) return response;
    await response.body?.cancel();
  }
}
