import { didYouMean } from "../../../runtime/json/nearest.ts";
import { WhittleError } from "../errors.ts";

/** Throws `not_found` unless `table` has the method. */
export function checkMethod<Table extends object>(connector: string, table: Table, method: string): keyof Table {
  if (Object.hasOwn(table, method)) return method as keyof Table;
  throw new WhittleError(
    "not_found",
    `${connector}.${method} does not exist.${didYouMean(method, Object.keys(table))}`,
  );
}
