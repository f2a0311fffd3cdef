import { hash, randomBytes } from "node:crypto";

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(12).toString("hex")}`;
}

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}
