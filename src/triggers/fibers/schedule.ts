// When a fiber runs.
import { Cron } from "croner";
import { WhittleError } from "../../contract/errors.ts";

const MAX_BACK_OFF_MS = 15 * 60_000;
const LONG_NAME =
  /\b((sun|mon|tues|wednes|thurs|fri|satur)day|january|february|march|april|june|july|august|(septem|octo|novem|decem)ber)\b/gi;

export const backOff = (tries: number): number => Math.min(1000 * 2 ** tries, MAX_BACK_OFF_MS);

/** The first time after now. Ticks that were missed are not made up for. */
export function nextTick(cron: string, timezone = "UTC"): number | undefined {
  try {
    if (cron.includes(":")) throw new Error("that is a time, which goes in `runAt`");
    const pattern = cron.replace(/\s*,\s*/g, ",").replace(LONG_NAME, (name) => name.slice(0, 3));
    // Amazon's form has the year last, and would be read as one with the seconds first.
    const fields = pattern.trim().split(/\s+/);
    if (fields.length === 6 && (fields[2] === "?" || fields[4] === "?"))
      throw new Error("that is Amazon's form, with a year at its end");
    // "Sloppy" is the library's word for a step from a number, as in 0/15.
    return new Cron(pattern, { timezone, sloppyRanges: true }).nextRun()?.getTime();
  } catch (error) {
    throw new WhittleError(
      "invalid_input",
      `cron: ${(error as Error).message.replace(/^Cron\w+: |\.$/g, "")}. Write minute, hour, day, month and weekday, as in "0 9 * * MON-FRI".`,
    );
  }
}

export function timeOf(runAt: string, timezone?: string): number {
  const text = runAt.trim().replace(" ", "T");
  const [day = ""] = /^\d{4}-\d\d-\d\d(?=T|$)/.exec(text) ?? [];
  if (timezone && !/T.*[Z+-]/.test(text))
    throw new WhittleError(
      "invalid_input",
      "runAt: `timezone` is for `cron` alone. Give the time's offset, as in 2026-01-31T09:00:00+09:00.",
    );
  const time = Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text);
  // The parser would take 30 February for a day in March.
  if (day && !Number.isNaN(time) && new Date(day).toISOString().startsWith(day)) return time;
  throw new WhittleError("invalid_input", "runAt: expected a time like 2026-01-31T09:00:00Z.");
}
