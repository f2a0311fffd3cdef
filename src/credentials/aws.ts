// Signature Version 4. An SDK in the sandbox has signed with the placeholder, and that signature is thrown away.
import { AwsV4Signer } from "aws4fetch";
import type { HttpRequest } from "../../capabilities/request.ts";
import { WhittleError } from "../contract/errors.ts";
import { sha256 } from "../storage/ids.ts";
import { secretsNamedIn } from "./placeholders.ts";
import type { Secret } from "./secret.ts";

const SET_BY_SIGNING = ["authorization", "x-amz-date", "x-amz-security-token"];
const PAYLOAD_HASH = "x-amz-content-sha256";

/** The request without what the guest has signed. */
export function unsigned(request: HttpRequest, { name }: Secret<"aws">): HttpRequest {
  const headers = Object.entries(request.headers).filter(([header]) => !SET_BY_SIGNING.includes(header));
  const isElsewhere = headers.some(([, value]) => secretsNamedIn(value).includes(name));
  if (isElsewhere || !secretsNamedIn(request.headers.authorization ?? "").includes(name))
    throw new WhittleError(
      "invalid_input",
      `The secret ${name} signs a request that has it in \`authorization\`, and goes in no other header. Give an SDK the placeholder as its accessKeyId and its secretAccessKey.`,
    );
  if (request.headers[PAYLOAD_HASH]?.startsWith("STREAMING-AWS4"))
    throw new WhittleError("invalid_input", "A body whose chunks are signed cannot be signed anew. Send it whole.");
  return { ...request, headers: Object.fromEntries(headers) };
}

export async function signForAws(
  request: HttpRequest,
  { accessKeyId, secretAccessKey, sessionToken, region, service }: Secret<"aws">,
): Promise<{ signed: HttpRequest; signature: string }> {
  const { method, url, body } = request;
  const headers = { ...request.headers };
  const given = headers[PAYLOAD_HASH];
  // Any other word there says how the body is framed.
  const isHashed = given === undefined ? service === "s3" : !given.includes("UNSIGNED-PAYLOAD");
  if (isHashed) headers[PAYLOAD_HASH] = sha256(body ?? "");
  const credentials = { accessKeyId, secretAccessKey, sessionToken, region, service };
  const signer = new AwsV4Signer({ ...credentials, method, url: url.href, headers, body: body as BodyInit | null });
  const signed = Object.fromEntries((await signer.sign()).headers);
  return { signed: { ...request, headers: signed }, signature: signed.authorization!.split("=").at(-1)! };
}
