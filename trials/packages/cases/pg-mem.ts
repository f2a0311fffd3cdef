import { newDb } from "pg-mem";

export function run() {
  const db = newDb().public;
  db.none("create table sales (town text, n int); insert into sales values ('Köln', 1), ('Köln', 2), ('Bonn', 5)");
  return db.many("select town, sum(n) as total from sales group by town order by town");
}
