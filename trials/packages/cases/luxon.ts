import { DateTime } from "luxon";

export async function run() {
  const start = DateTime.fromISO("2024-03-09T12:00:00", { zone: "America/New_York" });
  const next = start.plus({ days: 1 });
  return {
    next: next.toISO(),
    hours: next.diff(start, "hours").hours,
    paris: next.setZone("Europe/Paris").toFormat("yyyy-MM-dd HH:mm"),
    french: next.setLocale("fr").toLocaleString(DateTime.DATE_FULL),
  };
}
