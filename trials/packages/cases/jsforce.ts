import jsforce from "jsforce";

export async function run(base: string) {
  const connection = new jsforce.Connection({ instanceUrl: base, accessToken: "made-up", version: "60.0" });
  const { records } = await connection.query("SELECT Name FROM Account");
  const { id } = await connection.sobject("Account").create({ Name: "Köln" });
  return { records, id };
}
