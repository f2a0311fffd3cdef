export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

export const DAY_MS = 86_400_000;

/** In UTC, as "2026-01-31". */
export function dayOf(ms: number): string {
  return isoTime(ms).slice(0, 10);
}
