// Checks a request's Signature Version 4 with AWS's own signer, over what really arrived.
import { SignatureV4 } from "@smithy/signature-v4";
import { createHash, createHmac } from "node:crypto";

export const AWS_KEYS = {
  accessKeyId: "AKIAMADEUP0000000001",
  secretAccessKey: "made/up+secret0000000000000000000000000A",
  sessionToken: "made-up-session-token",
};

class Sha256 {
  #hash;
  constructor(key?) {
    this.#hash = key ? createHmac("sha256", key) : createHash("sha256");
  }
  update = (data) => void this.#hash.update(data);
  digest = async () => this.#hash.digest();
}

export async function isSignedForAws({ method, url, headers, bytes }, region, service) {
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization ?? "")?.[1].split(";") ?? [];
  const hash = headers["x-amz-content-sha256"];
  const isAllSigned = Object.keys(headers).every((name) => !name.startsWith("x-amz-") || names.includes(name));
  if (!isAllSigned || !names.includes("host")) return false;
  if (hash && !hash.includes("UNSIGNED") && hash !== createHash("sha256").update(bytes).digest("hex")) return false;
  const [path, search] = url.split("?");
  const query = new URLSearchParams(search);
  const options = { credentials: AWS_KEYS, region, service, sha256: Sha256, applyChecksum: false };
  const signed = await new SignatureV4({ ...options, uriEscapePath: service !== "s3" } as never).sign(
    {
      method,
      path,
      query: Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)])),
      headers: Object.fromEntries(names.map((name) => [name, headers[name]])),
      body: bytes,
    } as never,
    { signingDate: new Date(headers["x-amz-date"].replace(/(....)(..)(..)T(..)(..)/, "$1-$2-$3T$4:$5:")) },
  );
  return signed.headers.authorization === headers.authorization;
}
