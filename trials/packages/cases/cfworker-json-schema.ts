import { Validator } from "@cfworker/json-schema";

export function run() {
  const validator = new Validator({ type: "object", required: ["n"], properties: { n: { type: "number" } } });
  return [validator.validate({ n: 1 }), validator.validate({ n: "1" })];
}
