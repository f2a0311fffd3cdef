import { CronExpressionParser } from "cron-parser";

export async function run() {
  const interval = CronExpressionParser.parse("30 9 * * 1-5", {
    currentDate: "2024-03-28T12:00:00Z",
    tz: "Europe/London",
  });
  return interval.take(3).map((date) => date.toISOString());
}
