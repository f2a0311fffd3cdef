// Uses no CPU. Stopped by the wall-clock limit.
export function run() {
  console.log("waiting");
  return new Promise<void>(() => {});
}
