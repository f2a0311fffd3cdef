import { Liquid } from "liquidjs";

export const run = () =>
  new Liquid().parseAndRender("{% if due > 0 %}{{ name | upcase }} owes {{ due }}{% endif %}", { name: "ada", due: 3 });
