import { generateText } from "ai";
import { WhittleError } from "../../contract/errors.ts";
import type { Model } from "../models.ts";
import { requestOf, withNotes } from "../request.ts";
import type { Messages } from "./messages.ts";
import type { Window } from "./window.ts";

const SUMMARIZE =
  "Summarize the conversation so far for an assistant who will go on with it and see nothing else. Keep the goals, decisions, names of tools and files, open questions and anything that waits for a person. Write only the summary.";

export async function summarize(model: Model, messages: Messages, window: Window): Promise<string> {
  const plain = await model.plain();
  // As one text: a provider refuses tool calls in a request that defines no tools.
  const told = JSON.stringify(
    await requestOf(withNotes(messages, window), false),
    (_key, value: { type?: string } | null) => (value?.type === "file" ? "(a file)" : value),
  );
  try {
    const { text } = await generateText({ model: plain, prompt: `${told}\n\n${SUMMARIZE}` });
    if (text.trim()) return text;
  } catch (error) {
    throw new WhittleError("model_failed", `${model.explain(error)} Try again, or send a \`summary\`.`);
  }
  throw new WhittleError("model_failed", "The model wrote no summary. Try again, or send a `summary`.");
}
