// The chat's WebSocket, as useAgentChat speaks it.
import { once } from "node:events";

export async function connect(api) {
  const socket = new WebSocket(`${api.base.replace("http", "ws")}/chat?token=${api.key}`);
  const frames = [];
  socket.addEventListener("message", ({ data }) => frames.push(JSON.parse(data)));
  await Promise.race([once(socket, "open"), once(socket, "close").then(() => Promise.reject(new Error("refused")))]);
  const send = (type, fields = {}) => socket.send(JSON.stringify({ type: `cf_agent_${type}`, ...fields }));
  const ask = (id, text, more = {}) =>
    send("use_chat_request", {
      id,
      init: {
        body: JSON.stringify({ messages: [{ id: `m-${id}`, role: "user", parts: [{ type: "text", text }] }], ...more }),
      },
    });
  const text = () => frames.map(({ body, error }) => (body && !error && JSON.parse(body).delta) || "").join("");
  return {
    socket,
    frames,
    send,
    ask,
    text,
    endings: () => frames.filter(({ done }) => done).map(({ outcome, body }) => `${outcome} ${body}`.trim()),
  };
}
