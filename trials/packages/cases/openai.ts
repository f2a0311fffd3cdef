import OpenAI from "openai";

export async function run(base: string) {
  const client = new OpenAI({ apiKey: "made-up", baseURL: `${base}/v1` });
  const response = await client.responses.create({ model: "test-model", input: "Name a colour." });
  const stream = await client.chat.completions.create({
    model: "test-model",
    messages: [{ role: "user", content: "Count to two." }],
    stream: true,
  });
  const pieces = [];
  for await (const chunk of stream) pieces.push(chunk.choices[0]?.delta.content);
  return { text: response.output_text, pieces };
}
