// `ctx.hmac`. The key stays here, and the guest gets the digest.
import { createHmac } from "node:crypto";
import * as z from "zod";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { SecretName } from "../../capabilities/schema.ts";
import { secretPlaceholder } from "../../runtime/guest/protocol.ts";
import { Bytes } from "../contract/operation.ts";
import { parseInput } from "../contract/parse.ts";
import type { SecretValues } from "../credentials/secret.ts";
import type { Driver } from "../kernel/effect.ts";
import { unlessHeld } from "./permissions.ts";

const Args = z.object({
  name: z.string().pipe(SecretName),
  data: z
    .union([z.string(), Bytes], { error: "expected a string or bytes" })
    .refine(({ length }) => length <= LIMITS.requestBytes, `at most ${formatBytes(LIMITS.requestBytes)}`),
});

export function hmacDriver(secrets: SecretValues): Driver {
  function unusable(name: string): string | undefined {
    const type = secrets.find(name)?.type;
    if (type === "hmac") return undefined;
    const cure = `The admin sets it with PUT /secrets/${name} and { "type": "hmac", "value": ... }.`;
    return `The secret ${name} is ${type ? "not one that signs" : "not set"}. ${cure}`;
  }

  return {
    capability: "secrets",
    prepare(_, args, { grant: { scratch } }) {
      const { name, data } = parseInput(Args, args, 'ctx.hmac("NAME", data): ');
      return {
        class: "read",
        refusal: (permissions) =>
          unlessHeld(permissions, { kind: "secrets", target: name }, `secrets: ["${name}"]`) ??
          (scratch ? undefined : unusable(name)),
        opening: { type: "capability.used", data: { capability: "secrets", method: "hmac", secrets: [name] } },
        async perform() {
          const secret = secrets.find(name);
          // An example has not been approved yet, so it signs with the placeholder.
          const { hash, value } =
            !scratch && secret?.type === "hmac" ? secret : { hash: "sha256", value: secretPlaceholder(name) };
          return { value: createHmac(hash, value).update(data).digest("hex") };
        },
      };
    },
  };
}
