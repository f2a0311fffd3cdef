import { jsonSchema, type JSONSchema7, type ToolSet } from "ai";
import {
  imageItem,
  isFailure,
  modelItems,
  modelOutput,
  type ModelResult,
  modelText,
} from "../contract/model-result.ts";
import type { Client } from "./index.ts";

/**
 * A session's built-ins and tools, for any agent on the AI SDK. The model has an agent's authority, whatever the client's key.
 *
 *     await generateText({ model, tools: await whittleTools(client), prompt, stopWhen: stepCountIs(20) });
 */
export async function whittleTools(client: Client): Promise<ToolSet> {
  const tools: ToolSet = {};
  for await (const { name, description, inputSchema } of client.all("model.tools")) {
    tools[name] = {
      description,
      inputSchema: jsonSchema(inputSchema as JSONSchema7),
      async execute(input: unknown, { abortSignal }): Promise<ModelResult> {
        const result = await client.model.call({ tool: name, input }, { signal: abortSignal });
        if (isFailure(result)) throw new Error(modelText(result));
        return result;
      },
      toModelOutput: ({ output }: { output: unknown }) => modelOutput(modelItems(output as ModelResult, imageItem)),
    };
  }
  return tools;
}
