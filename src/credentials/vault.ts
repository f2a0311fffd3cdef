import { gcm } from "@noble/ciphers/aes.js";
import { managedNonce } from "@noble/ciphers/utils.js";
import { Buffer } from "node:buffer";

/** AES-GCM under one object's own key. What is sealed for one `purpose` does not open for another. */
export class Vault {
  constructor(private readonly key: Uint8Array) {}

  seal(purpose: string, text: string): Uint8Array {
    return managedNonce(gcm)(this.key, Buffer.from(purpose)).encrypt(Buffer.from(text));
  }

  open(purpose: string, sealed: ArrayBuffer | Uint8Array): string | undefined {
    try {
      return Buffer.from(managedNonce(gcm)(this.key, Buffer.from(purpose)).decrypt(new Uint8Array(sealed))).toString();
    } catch {
      return undefined;
    }
  }

  /** A value of any size, sealed, as text for `Database.pack`. */
  pack(purpose: string, value: unknown): string {
    return Buffer.from(this.seal(purpose, JSON.stringify(value))).toString("base64url");
  }

  unpack<T>(purpose: string, text: string): T | undefined {
    const json = this.open(purpose, Buffer.from(text, "base64url"));
    return json === undefined ? undefined : (JSON.parse(json) as T);
  }
}
