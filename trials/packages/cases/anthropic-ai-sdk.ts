import Anthropic from "@anthropic-ai/sdk";

export async function run(base: string) {
  const client = new Anthropic({ apiKey: "made-up", baseURL: base });
  const message = await client.messages.create({
    model: "test-model",
    max_tokens: 64,
    messages: [{ role: "user", content: "Name a colour." }],
  });
  return { content: message.content, stop: message.stop_reason, tokens: message.usage.output_tokens };
}
