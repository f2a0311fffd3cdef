export type Condition = [sql: string, ...bindings: (string | number)[]];

/** One WHERE clause of the conditions that are there. */
export function allOf(given: (Condition | false | undefined)[]): { sql: string; bindings: (string | number)[] } {
  const conditions = given.filter((condition) => !!condition);
  return {
    sql: conditions.map(([sql]) => sql).join(" AND ") || "1",
    bindings: conditions.flatMap(([, ...bindings]) => bindings),
  };
}
