import dayjs from "dayjs";
import timezone from "dayjs/plugin/timezone.js";
import utc from "dayjs/plugin/utc.js";

export async function run() {
  dayjs.extend(utc);
  dayjs.extend(timezone);
  const start = dayjs("2024-01-31T12:00:00Z");
  return {
    next: start.add(1, "month").format("YYYY-MM-DD"),
    days: start.diff("2024-01-01", "day"),
    tokyo: start.tz("Asia/Tokyo").format(),
  };
}
