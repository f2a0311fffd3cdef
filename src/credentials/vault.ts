import { gcm } from "@noble/ciphers/aes.js";
import { managedNonce } from "@noble/ciphers/utils.js";
import { Buffer } from "node:buffer";

/** AES-GCM under the session's own key. What is sealed for one `purpose` does not open for another. */
export class Vault {
  constructor(private readonly key: Uint8Array) {}

  seal(purpose: string, text: string): Uint8Array {
    return managedNonce(gcm)(this.key, Buffer.from(purpose)).encrypt(Buffer.from(text));
  }

  open(purpose: string, sealed: ArrayBuffer): string | undefined {
    try {
      return Buffer.from(managedNonce(gcm)(this.key, Buffer.from(purpose)).decrypt(new Uint8Array(sealed))).toString();
    } catch {
      return undefined;
    }
  }
}
