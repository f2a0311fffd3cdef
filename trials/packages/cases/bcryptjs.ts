import bcrypt from "bcryptjs";

export async function run() {
  const hash = await bcrypt.hash("made-up", 6);
  return [await bcrypt.compare("made-up", hash), await bcrypt.compare("other", hash)];
}
