import { routeOf } from "../../src/contract/operation.ts";
import { operations } from "../../src/contract/operations.ts";

export const routes = Object.entries(operations).flatMap(([name, operation]) =>
  operation.route ? [{ name, ...operation, ...routeOf(operation) }] : [],
);
