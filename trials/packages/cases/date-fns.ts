import { addBusinessDays, differenceInCalendarDays, format, formatDistance, parseISO } from "date-fns";
import { de } from "date-fns/locale";

export async function run() {
  const ordered = parseISO("2024-02-23T09:30:00");
  const due = addBusinessDays(ordered, 5);
  return {
    due: format(due, "yyyy-MM-dd HH:mm"),
    german: format(due, "PPPP", { locale: de }),
    days: differenceInCalendarDays(due, ordered),
    distance: formatDistance(due, ordered),
  };
}
