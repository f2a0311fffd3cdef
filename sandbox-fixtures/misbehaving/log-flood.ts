// Its logs are cut off.
export function run() {
  for (let line = 0; line < 100_000; line++) console.log("line", line);
}
