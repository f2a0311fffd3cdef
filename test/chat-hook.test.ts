// The React hook itself, in Chromium, from another origin.
import { build } from "esbuild";
import { expect, test } from "vitest";
import { eventually } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { newPage } from "./support/console.ts";
import { withEffects } from "./support/executions.ts";
import { startMock } from "./support/mock.ts";
import { calling, withModel } from "./support/model.ts";

test.runIf(browserPath)(
  "useAgentChat streams, runs a tool, follows a pause, resumes, stops, regenerates and clears",
  async () => {
    const bundling = build({ entryPoints: ["test/support/chat-page.ts"], bundle: true, write: false, format: "esm" });
    const { api, server, model } = await withModel("anthropic");
    await withEffects(api);
    const [script] = (await bundling).outputFiles;
    const site = await startMock(({ url }, response) =>
      url === "/page.js"
        ? response.writeHead(200, { "content-type": "text/javascript; charset=utf-8" }).end(script.text)
        : response
            .writeHead(200, { "content-type": "text/html" })
            .end('<body><script type="module" src="/page.js"></script>'),
    );
    const { key: token } = await api.as("agent");
    const query = new URLSearchParams({ host: new URL(api.url).host, basePath: `sessions/${api.session}/chat`, token });
    async function visit() {
      const page = await newPage();
      await page.goto(`${site.url}/?${query}`);
      const shows = (status, ...last) =>
        eventually(async () => {
          const lines = await page.locator("p, output").allTextContents();
          return lines.slice(-last.length - 1);
        }).toEqual([...last, status]);
      const act = (method, argument?) =>
        page.evaluate(([name, value]) => void (window as any).chat[name](value), [method, argument]);
      return { page, shows, act, say: (text) => act("sendMessage", { text }) };
    }
    const [one, other] = [await visit(), await visit()];
    const bothShow = (...lines) => Promise.all([one, other].map(({ shows }) => shows("ready", ...lines)));
    await bothShow();

    model.say({ text: "Looking. ", ...calling("locate") }, "In Oslo.");
    await one.say("Where?");
    await bothShow("user: Where?", 'assistant: Looking. [tool-locate "Oslo"]In Oslo.');
    expect(model.requests).toHaveLength(2);

    model.say(calling("fx_gated", { value: 7 }), "I wait.", "Sent.");
    await one.say("Send it");
    await bothShow('assistant: [tool-fx_gated "paused"]I wait.');
    await api.post(`/approvals/${(await api.get("/approvals")).body.approvals[0].id}/approve`);
    await bothShow("assistant: [tool-fx_gated 7]I wait.", expect.stringMatching(/^system: /), "assistant: Sent.");

    const { promise: hold, resolve } = Promise.withResolvers();
    model.say({ text: "First. ", ...calling("fx_free", { value: 1 }) }, { text: "Once ", hold });
    await one.say("A story");
    await one.shows("streaming", "assistant: First. [tool-fx_free 1]Once ");
    await one.page.reload();
    await one.shows("streaming", "user: A story", "assistant: First. [tool-fx_free 1]Once ");
    resolve("upon a time.");
    await bothShow("user: A story", "assistant: First. [tool-fx_free 1]Once upon a time.");

    model.say({ text: "Again", hold: new Promise(() => {}) });
    await one.act("regenerate");
    await one.shows("streaming", "user: A story", "assistant: Again");
    await one.act("stop");
    await bothShow("user: A story", "assistant: Again");
    expect((await api.get("/chat")).body.status).toBe("cancelled");

    model.say({ text: "Before. ", hold: new Promise(() => {}) }, "After.");
    await one.say("Crash");
    await other.shows("streaming", "assistant: Before. ");
    await eventually(() => server.rows("name = 'turn_chunks'")[0]).toBeGreaterThan(0);
    await server.killSessions();
    await other.shows("ready", "user: Crash", "assistant: Before. After.");

    model.say({ status: 400, text: "no good" });
    await other.say("Fail");
    await other.shows("no good", "user: Fail");
    await other.act("clearHistory");
    await eventually(() => one.page.locator("p").count()).toBe(0);
    expect((await api.get("/messages")).body.messages).toEqual([]);
  },
);
