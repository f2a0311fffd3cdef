import { WebClient } from "@slack/web-api";

export async function run(base: string) {
  const web = new WebClient("xoxb-made-up", { slackApiUrl: `${base}/api/` });
  const { channels } = await web.conversations.list({ limit: 10 });
  const posted = await web.chat.postMessage({ channel: "C1", text: "The build passed" });
  return { channels: channels?.map((channel) => channel.name), ok: posted.ok, text: posted.message?.text };
}
