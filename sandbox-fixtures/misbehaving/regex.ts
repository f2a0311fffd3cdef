// One native call that no guard can enter. The supervisor ends it.
export async function run() {
  await new Promise((resolve) => setTimeout(resolve, 300));
  return /^(a+)+\1$/.test("a".repeat(60) + "!");
}
