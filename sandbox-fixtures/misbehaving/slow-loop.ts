// Few turns, each slow: the meter reads the clock, and does not only count.
export function run() {
  const numbers = Float64Array.from({ length: 200_000 }, Math.random);
  for (;;) numbers.slice().sort();
}
