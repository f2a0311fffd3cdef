import ICAL from "ical.js";

export async function run() {
  const lines = ["UID:1", "SUMMARY:Planning", "DTSTART:20240102T090000Z", "DURATION:PT1H", "RRULE:FREQ=WEEKLY;COUNT=3"];
  const file = ["BEGIN:VCALENDAR", "VERSION:2.0", "BEGIN:VEVENT", ...lines, "END:VEVENT", "END:VCALENDAR"].join("\r\n");
  const calendar = new ICAL.Component(ICAL.parse(file));
  const event = new ICAL.Event(calendar.getFirstSubcomponent("vevent")!);
  const iterator = event.iterator();
  const starts = [];
  for (let next = iterator.next(); next; next = iterator.next()) starts.push(next.toString());
  return { summary: event.summary, end: event.endDate.toString(), starts };
}
