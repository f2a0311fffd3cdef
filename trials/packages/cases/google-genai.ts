import { GoogleGenAI } from "@google/genai";

export async function run(base: string) {
  const ai = new GoogleGenAI({ apiKey: "made-up", httpOptions: { baseUrl: base } });
  const response = await ai.models.generateContent({ model: "test-model", contents: "Name a colour." });
  return { text: response.text, tokens: response.usageMetadata?.totalTokenCount };
}
