import { WorkerEntrypoint } from "cloudflare:workers";
import type { Claims } from "../../capabilities/jwt.ts";
import { type Env, settingsOf } from "./settings.ts";

/** Where authority is minted: grants, tokens and checkpoints. A session reaches it by loopback, and has no signing code. */
export class Signer extends WorkerEntrypoint<Env> {
  sign(kind: keyof Claims, claims: Claims[keyof Claims]): Promise<string> {
    return settingsOf(this.env).sign(kind, claims);
  }
}
