import ical, { ICalCalendarMethod } from "ical-generator";

export async function run() {
  const calendar = ical({ name: "Team" });
  calendar.method(ICalCalendarMethod.REQUEST);
  calendar.createEvent({
    start: new Date("2024-01-02T09:00:00Z"),
    end: new Date("2024-01-02T10:00:00Z"),
    summary: "Planning, part 1",
    location: "Room 2",
  });
  const lines = calendar.toString().split("\r\n");
  return lines.filter((line) => !/^(UID|DTSTAMP|PRODID)/.test(line));
}
