// The audit log for a spreadsheet, as the CLI and the console save it.
import { stringify } from "csv-stringify/browser/esm/sync";
import type { AccountEvent } from "../contract/operations/account.ts";
import type { AuditEvent } from "../contract/shapes.ts";
import { jsonText, oneLine } from "./hidden.ts";

const COLUMNS = ["seq", "at", "type", "role", "subject", "extension", "data", "payload", "prev", "hash"];

/** The mark at its start tells a spreadsheet that this is UTF-8. */
export const CSV_HEAD = `\uFEFF${COLUMNS.join()}\r\n`;

export const ACCOUNT_CSV_HEAD = CSV_HEAD.replace("seq", "position,session,seq");

export function csvLine(event: AuditEvent | AccountEvent): string {
  const { seq, at, type, actor, data, payload, prev, hash } = event;
  const extension = oneLine((data.extension as string | undefined) ?? "").trim();
  const row = [
    ...("position" in event ? [event.position, event.session] : []),
    seq,
    at,
    type,
    actor.role,
    oneLine(actor.subject),
    extension,
    jsonText(data),
    payload === undefined ? "" : jsonText(payload),
    prev,
    hash,
  ];
  return stringify([row], { escape_formulas: true, quoted_string: true, record_delimiter: "windows" });
}
