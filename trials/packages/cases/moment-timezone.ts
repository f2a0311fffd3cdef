import moment from "moment-timezone";

export async function run() {
  const meeting = moment("2024-07-01T15:00:00Z");
  const local = ["America/Chicago", "Europe/Berlin", "Asia/Kolkata"].map((zone) => meeting.tz(zone).format("HH:mm z"));
  return { local, utc: moment.tz("2024-01-15 09:00", "Australia/Sydney").utc().format() };
}
