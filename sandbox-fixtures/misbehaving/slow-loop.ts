// Few turns, each slow: the meter reads the clock, and does not only count.
export function run() {
  const numbers = new Float64Array(200_000);
  for (let index = 0; index < numbers.length; index++) numbers[index] = Math.random();
  for (;;) numbers.slice().sort();
}
