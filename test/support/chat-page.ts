// A page whose chat is `useAgentChat`, as its documentation has one write it. It is bundled for the browser by its test.
import { useAgentChat } from "agents/chat/react";
import { useAgent } from "agents/react";
import { createElement as h, Suspense } from "react";
import { createRoot } from "react-dom/client";

const { host, basePath, token } = Object.fromEntries(new URLSearchParams(location.search));
const query = { token };
const tools = { locate: { description: "Where the user is.", execute: async () => "Oslo" } };

function partText(part) {
  if (part.type === "text") return part.text;
  return part.toolCallId
    ? `[${part.type} ${JSON.stringify(part.output?.result ?? part.output?.status ?? part.output)}]`
    : "";
}

function Chat() {
  const agent = useAgent({ agent: "whittle", host, basePath, query });
  const chat = useAgentChat({
    agent,
    tools,
    async onToolCall({ toolCall, addToolOutput }) {
      if (toolCall.toolName === "locate") addToolOutput({ toolCallId: toolCall.toolCallId, output: "Oslo" });
    },
  });
  Object.assign(window, { chat });
  return h(
    "main",
    null,
    chat.messages.map(({ id, role, parts }) => h("p", { key: id }, `${role}: ${parts.map(partText).join("")}`)),
    h("output", null, chat.error ? chat.error.message : chat.isStreaming ? "streaming" : chat.status),
  );
}

createRoot(document.body).render(h(Suspense, null, h(Chat)));
