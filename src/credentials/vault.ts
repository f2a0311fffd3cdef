import { gcm } from "@noble/ciphers/aes.js";
import { managedNonce } from "@noble/ciphers/utils.js";
import { Buffer } from "node:buffer";
import type { Database } from "../storage/database.ts";

const FORMER_KEYS = "former keys";

/** AES-GCM under one object's own key. What is sealed for one `purpose` does not open for another. */
export class Vault {
  /** `formerKeys` are those that a session had at other installations. They only open. */
  constructor(
    private readonly key: Uint8Array,
    private readonly formerKeys: Uint8Array[] = [],
  ) {}

  /** Only a session that has come from another installation has. */
  get hasFormerKeys(): boolean {
    return this.formerKeys.length > 0;
  }

  seal(purpose: string, text: string): Uint8Array {
    return managedNonce(gcm)(this.key, Buffer.from(purpose)).encrypt(Buffer.from(text));
  }

  open(purpose: string, sealed: ArrayBuffer | Uint8Array): string | undefined {
    for (const key of [this.key, ...this.formerKeys]) {
      try {
        return Buffer.from(managedNonce(gcm)(key, Buffer.from(purpose)).decrypt(new Uint8Array(sealed))).toString();
      } catch {
        // It was sealed with another, or is damaged.
      }
    }
    return undefined;
  }

  /** A value of any size, sealed, as text for `Database.pack`. */
  pack(purpose: string, value: unknown): string {
    return Buffer.from(this.seal(purpose, JSON.stringify(value))).toString("base64url");
  }

  unpack<T>(purpose: string, text: string): T | undefined {
    const json = this.open(purpose, Buffer.from(text, "base64url"));
    return json === undefined ? undefined : (JSON.parse(json) as T);
  }

  /** For the installation that the session moves to, and to be sent only in a form that no other can read. */
  exportKeys(): Uint8Array {
    const keys = new Set([this.key, ...this.formerKeys].map((key) => Buffer.from(key).toString("base64url")));
    return Buffer.from([...keys].join());
  }

  /** What `exportKeys` gave, to be stored for `sessionVault`. */
  sealFormerKeys(exported: Uint8Array): Uint8Array {
    return this.seal(FORMER_KEYS, Buffer.from(exported).toString());
  }
}

export function sessionVault(db: Database, keyFor: (purpose: string) => Uint8Array, session: string): Vault {
  const key = keyFor(`vault/${session}`);
  const sealed = db.value<ArrayBuffer>("SELECT former_keys FROM session");
  const former = (sealed && new Vault(key).open(FORMER_KEYS, sealed)?.split(",")) ?? [];
  return new Vault(
    key,
    former.map((each) => Buffer.from(each, "base64url")),
  );
}
