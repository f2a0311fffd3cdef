import jwt from "jsonwebtoken";

export async function run() {
  const token = jwt.sign({ sub: "user-1", iat: 1700000000 }, "made-up", { expiresIn: "1h" });
  const payload = jwt.verify(token, "made-up", { clockTimestamp: 1700000060 });
  const refusal = await new Promise((resolve) => jwt.verify(token, "another", (error) => resolve(error?.message)));
  return { token, payload, refusal };
}
