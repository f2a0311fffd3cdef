import _ from "lodash";

export async function run() {
  const orders = [
    { region: "north", total: 5 },
    { region: "south", total: 9 },
    { region: "north", total: 7 },
  ];
  return {
    totals: _.mapValues(_.groupBy(orders, "region"), (group) => _.sumBy(group, "total")),
    top: _.chain(orders).orderBy("total", "desc").take(2).map("total").value(),
    merged: _.merge(_.cloneDeep({ a: { b: 1 } }), { a: { c: 2 } }),
    key: _.camelCase("Order total"),
  };
}
