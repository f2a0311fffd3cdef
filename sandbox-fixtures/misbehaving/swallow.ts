// Tries to outlive its budget by catching.
export function run() {
  for (let tries = 0; tries < 3; tries++) {
    try {
      try {
        while (true) {}
      } catch {
        console.log("caught");
      }
    } finally {
      continue;
    }
  }
  return "survived";
}
