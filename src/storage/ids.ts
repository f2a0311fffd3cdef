import { hash, randomBytes } from "node:crypto";

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(12).toString("hex")}`;
}

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

export const DAY_MS = 86_400_000;

/** In UTC, as "2026-01-31". */
export function dayOf(ms: number): string {
  return isoTime(ms).slice(0, 10);
}
