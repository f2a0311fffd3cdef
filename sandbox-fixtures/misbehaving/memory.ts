// Fills memory well within its CPU budget. The supervisor ends it.
export function run() {
  const hoard: Uint8Array[] = [];
  while (true) hoard.push(new Uint8Array(50_000_000).fill(1));
}
