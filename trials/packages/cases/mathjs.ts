import { derivative, evaluate, round, sqrt } from "mathjs";

export async function run() {
  return {
    total: round(evaluate("price * (1 + tax)", { price: 80, tax: 0.19 }), 2),
    length: evaluate("2.5 km to m").toString(),
    determinant: evaluate("det([2, 1; 4, 5])"),
    root: sqrt(-9).toString(),
    slope: derivative("x^3 + 2x", "x").toString(),
  };
}
