import { REST } from "@discordjs/rest";

export async function run(base: string) {
  const rest = new REST({ version: "10", api: base }).setToken("made-up");
  const message = await rest.post("/channels/1/messages", { body: { content: "Grüße" } });
  const missing = await rest.get("/channels/2").catch((error: { status: number }) => error.status);
  return { message, missing };
}
