// Timing, and what the sections have found.
export const ratios = {};
export const figures = {};
export const quantile = (times, q) =>
  times.toSorted((a, b) => a - b)[Math.min(times.length - 1, Math.floor(times.length * q))];
export const timed = async (work) => {
  const start = performance.now();
  await work();
  return performance.now() - start;
};

/** Runs the contestants in turn, round after round, and gives each one's median. */
export async function race(title, rounds, contestants, warmUp = Math.ceil(rounds / 4)) {
  const times = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  for (let round = -warmUp; round < rounds; round++) {
    for (const [name, work] of Object.entries<any>(contestants)) {
      const time = await timed(() => work(round + warmUp));
      if (round >= 0) times[name].push(time);
    }
  }
  console.log(`\n${title}`);
  for (const [name, list] of Object.entries(times)) {
    console.log(
      `  ${name.padEnd(14)} median ${quantile(list, 0.5).toFixed(2).padStart(8)} ms   p99 ${quantile(list, 0.99).toFixed(2).padStart(8)} ms`,
    );
  }
  return Object.fromEntries(Object.entries(times).map(([name, list]) => [name, quantile(list, 0.5)]));
}
