// What Whittle asks of an OAuth provider's token endpoint.
import * as oauth from "oauth4webapi";
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { signJwt } from "./jwt.ts";
import { Scrubber } from "./scrubber.ts";
import { needlesOf, type Secret } from "./secret.ts";
import { Timeout } from "../storage/deadline.ts";

export type OAuthGrant =
  | { type: "refresh_token"; refreshToken: string }
  | { type: "authorization_code"; parameters: URLSearchParams; redirectUri: string; verifier: string }
  | { type: "assertion" | "client_credentials" };

export interface TokenResponse {
  accessToken: string;
  refreshToken?: string;
  lifeMs?: number;
  postsClientSecret: boolean;
}

/** `code` is the provider's own, such as "invalid_grant". The message has been scrubbed. */
export class ProviderError extends Error {
  constructor(
    message: string,
    readonly code?: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
/** Salesforce takes none that lasts longer. */
const ASSERTION_SECONDS = 180;
const ANSWER_BYTES = 256 * 1024;

const optional = <T extends z.ZodType>(type: T): z.ZodCatch<z.ZodOptional<T>> => type.optional().catch(undefined);
const Token = z
  .string()
  .regex(/^[ -~]+$/)
  .max(LIMITS.secretBytes);

/**
 * The library's own reading refuses an answer over an ID token's issuer, which is not known here, or a `token_type` such
 * as Slack's. By then the provider has rotated the refresh token, and refusing the answer would lose the grant.
 */
const Answer = z
  .object({
    access_token: optional(Token),
    refresh_token: optional(Token),
    expires_in: optional(z.coerce.number().positive()),
    error: optional(z.string()),
    error_description: optional(z.string()),
    // Those of a GitHub App's installation.
    token: optional(Token),
    expires_at: optional(z.iso.datetime({ offset: true })),
    message: optional(z.string()),
  })
  .catch({});

export const scopeOf = ({ scopes = [] }: Secret<"oauth2">): string => [scopes].flat().join(" ");

export function serverOf({ tokenUrl }: Secret<"oauth2">): oauth.AuthorizationServer {
  return { issuer: new URL(tokenUrl).origin, token_endpoint: tokenUrl };
}

function clientAuthOf({ clientId, clientSecret }: Secret<"oauth2">, inBody: boolean): oauth.ClientAuth {
  if (!clientSecret) return oauth.None();
  if (inBody) return oauth.ClientSecretPost(clientSecret);
  // The library's also escapes "-", "_" and ".", which many providers do not undo.
  const credentials = btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`);
  return (_server, _client, _body, headers) => headers.set("authorization", `Basic ${credentials}`);
}

async function bodyOf({ body }: Response): Promise<unknown> {
  let text = "";
  for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += chunk;
    if (text.length > ANSWER_BYTES) return undefined;
  }
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export class TokenEndpoint {
  /** What it has been sent that is not stored, and that an error may quote. */
  readonly #sent: string[] = [];

  constructor(
    private readonly secret: Secret<"oauth2">,
    private readonly send: typeof fetch,
  ) {}

  /** Throws a `ProviderError`. */
  async ask(grant: OAuthGrant): Promise<TokenResponse> {
    const { clientSecret, issued } = this.secret;
    const inBody = !!issued.postsClientSecret;
    try {
      return await this.#askOnce(grant, inBody);
    } catch (error) {
      // Providers differ on where the client's secret goes. One that did not know the client has used nothing up.
      const { code = "", status } = error as ProviderError;
      const isAboutClient = code ? /client|invalid_request/.test(code) : status === 400 || status === 401;
      if (!clientSecret || !isAboutClient) throw error;
      return this.#askOnce(grant, !inBody).catch((second: ProviderError) => {
        throw second.code === "invalid_grant" ? second : error;
      });
    }
  }

  async #askOnce(grant: OAuthGrant, inBody: boolean): Promise<TokenResponse> {
    const { host } = new URL(this.secret.tokenUrl);
    let response: Response;
    let answer: z.output<typeof Answer>;
    try {
      using timeout = new Timeout(LIMITS.tokenRequestSeconds * 1000);
      response = await this.#request(grant, inBody, timeout.signal);
      answer = Answer.parse(await bodyOf(response));
    } catch (error) {
      throw new ProviderError(this.#scrubbed(`${host} did not answer (${(error as Error).message})`));
    }
    const { status } = response;
    const { access_token: accessToken = answer.token, expires_in: seconds, expires_at: end, error } = answer;
    if (!response.ok || !accessToken) {
      const words = [error, answer.error_description ?? answer.message].filter(Boolean).join(": ");
      const said = `${host} answered ${status}${words ? ` (${words})` : ", with no access token"}`;
      throw new ProviderError(this.#scrubbed(said), error && this.#scrubbed(error), status);
    }
    const lifeMs = seconds ? seconds * 1000 : end ? Date.parse(end) - Date.now() : undefined;
    return { accessToken, refreshToken: answer.refresh_token, lifeMs, postsClientSecret: inBody };
  }

  async #request(grant: OAuthGrant, inBody: boolean, signal: AbortSignal): Promise<Response> {
    const { secret } = this;
    const { tokenUrl, clientId, assertion } = secret;
    const server = serverOf(secret);
    const client = { client_id: clientId };
    const auth = clientAuthOf(secret, inBody);
    // Plain HTTP was refused when the secret was set, but for this machine and its private network.
    const transport = { signal, [oauth.allowInsecureRequests]: true, [oauth.customFetch]: this.send };
    // Zoom has a word of its own for client credentials.
    const { grant_type: ownType = "client_credentials", ...params } = secret.params ?? {};
    const options = { ...transport, additionalParameters: params };
    const scope: Record<string, string> = scopeOf(secret) ? { scope: scopeOf(secret) } : {};
    switch (grant.type) {
      case "refresh_token":
        return oauth.refreshTokenGrantRequest(server, client, auth, grant.refreshToken, options);
      case "authorization_code": {
        const { parameters, redirectUri, verifier } = grant;
        this.#sent.push(verifier);
        return oauth.authorizationCodeGrantRequest(server, client, auth, parameters, redirectUri, verifier, options);
      }
      case "client_credentials":
        return oauth.genericTokenEndpointRequest(server, client, auth, ownType, { ...scope, ...params }, transport);
      case "assertion": {
        const isBearer = assertion!.in === "header";
        const ofGrant = { sub: clientId, aud: tokenUrl, jti: crypto.randomUUID(), ...scope };
        const claims = { iss: clientId, ...(!isBearer && ofGrant) };
        const jwt = await signJwt(assertion!, assertion!.ttlSeconds ?? ASSERTION_SECONDS, claims);
        this.#sent.push(jwt);
        if (!isBearer)
          return oauth.genericTokenEndpointRequest(
            server,
            client,
            auth,
            JWT_BEARER,
            { assertion: jwt, ...scope, ...params },
            transport,
          );
        const headers = { authorization: `Bearer ${jwt}`, accept: "application/json", "user-agent": "whittle" };
        const { send } = this;
        return send(tokenUrl, { method: "POST", headers, redirect: "manual", signal });
      }
    }
  }

  /** The assertions that it has been sent. */
  get assertions(): string[] {
    return this.#sent.filter((each) => each.startsWith("eyJ"));
  }

  #scrubbed(text: string): string {
    const sent = this.#sent.map((value) => ({ value, replacement: "[secret]" }));
    return new Scrubber([...needlesOf(this.secret), ...sent]).text(text).slice(0, 500).toWellFormed();
  }
}
