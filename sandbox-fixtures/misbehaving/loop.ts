// Stopped by the guard in each loop.
export function run() {
  while (true) {}
}
