import { execFileSync, spawnSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { afterAll, describe, expect, test } from "vitest";
import { Api, eventually } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { startMock } from "./support/mock.ts";
import { startServer } from "./support/server.ts";

describe.skipIf(!browserPath)("cdp", async () => {
  const server = await startServer({ WHITTLE_BROWSER: browserPath });
  afterAll(() => server.dispose());

  async function setUp(html: (other) => string = () => "<title>Home</title>Hello") {
    const [api, other] = [new Api(server.url), await startMock()];
    const site = await startMock(({ url, headers }, response) => {
      if (url === "/away") return response.writeHead(302, { location: other.url }).end();
      response
        .writeHead(200, { "content-type": "text/html; charset=utf-8" })
        .end(url === "/" ? html(other) : `<p id="echo">${decodeURIComponent(url)} ${headers.cookie ?? ""}`);
    });
    await api.put("/policy", { capabilities: { net: [site.host] } });
    return { api, site, other };
  }

  test("opens, reads, types, clicks and saves a screenshot", async () => {
    const { api, site } = await setUp(
      () =>
        `<title>Form</title><form action="/found"><input name="q" value="old"><button onclick="alert(1)">Go</button></form>`,
    );
    const execution = await api.execute(`const page = await cdp.open({ url: "${site.url}/" });
      await cdp.type({ selector: "[name='q']", text: "Köln" }); await cdp.click({ selector: "button" });
      return [page, await cdp.text({ selector: "#echo" }), (await cdp.send({ method: "Runtime.evaluate", params: { expression: "1 + 1" } })).result.value, await cdp.screenshot({ path: "shot.png" })];`);
    expect(execution.result, JSON.stringify(execution.error)).toMatchObject([
      { title: "Form", status: 200 },
      "/found?q=Köln",
      2,
      { path: "/shot.png" },
    ]);
    expect((await api.get("/files/shot.png")).bytes.subarray(1, 4).toString()).toBe("PNG");
  });

  test("a malformed answer or a field that takes no focus is an error, and no more", async () => {
    const { api, site } = await setUp(() => "<input id=a><input id=b disabled>");
    const odd = await startMock(
      (_, response) => void response.socket.end("HTTP/1.1 099 Odd\r\ncontent-length: 0\r\n\r\n"),
    );
    await api.put("/policy", { capabilities: { net: [site.host, odd.host] } });
    const { result } =
      await api.execute(`const codes = [await cdp.open({ url: "${odd.url}" }).catch((error) => error.code)];
      await cdp.open({ url: "${site.url}/" }); await cdp.type({ selector: "#a", text: "name" });
      return [...codes, await cdp.type({ selector: "#b", text: "password" }).catch((error) => error.code), await cdp.evaluate({ expression: "() => a.value" })];`);
    expect(result).toEqual(["browser_failed", "browser_failed", "name"]);
  });

  test("reaches only the policy's hosts, by any route", async () => {
    const { api, site, other } = await setUp(
      ({ url, host }) =>
        `<img src="${url}/img"><iframe src="${url}/frame"></iframe><script>fetch("${url}/fetch"); new WebSocket("ws://${host}"); window.open("${url}/popup"); new Worker(URL.createObjectURL(new Blob(['fetch("${url}/worker")'])))</script>`,
    );
    const file = pathToFileURL("package.json").href;
    const { result } = await api.execute(`const attempt = (work) => work.then(() => "reached", (error) => error.code);
      await cdp.evaluate({ expression: 'location.href = "${file}"' }); await new Promise((resolve) => setTimeout(resolve, 300));
      const blank = await cdp.text();
      await cdp.open({ url: "${site.url}/" }); await new Promise((resolve) => setTimeout(resolve, 300));
      return [blank.includes("whittle"), await attempt(cdp.open({ url: "${other.url}" })), await attempt(cdp.open({ url: "${site.url}/away" })), await attempt(cdp.open({ url: "${file}" })),
        await attempt(cdp.send({ method: "Page.navigate", params: { url: "view-source:${file}" } })), await attempt(cdp.send({ method: "Target.getTargets" })), await attempt(cdp.open({ url: "${server.url}/health" }))];`);
    expect([result, other.requests]).toEqual([[false, ...Array(6).fill("denied")], []]);
    expect((await api.events("capability.denied")).length).toBeGreaterThan(6);
  });

  test("each execution has its own context, which outlives a pause and a restart of workerd, and is closed at the end", async () => {
    const closed = Promise.withResolvers<void>();
    const held = await startMock((_, response) => response.writeHead(200).on("close", closed.resolve).write(" "));
    const { api, site } = await setUp();
    await api.put("/policy", {
      capabilities: { net: [site.host, held.host] },
      calls: [{ match: "state.write", action: "ask" }],
    });
    const paused = await api.execute(`await cdp.open({ url: "${site.url}/" });
      await cdp.evaluate({ expression: 'document.cookie = "who=first"; window.kept = 7; void fetch("${held.url}", { mode: "no-cors" })' });
      await state.writeFile({ path: "/a", content: "" }); return cdp.evaluate({ expression: "[kept, document.cookie]" });`);
    expect(
      (
        await api.execute(
          `await cdp.open({ url: "${site.url}/" }); return cdp.evaluate({ expression: "document.cookie" })`,
        )
      ).result,
    ).toBe("");
    await server.killSessions();
    await api.get("/approvals");
    expect((await api.post(`/approvals/${paused.approvals[0].id}/approve`)).body.execution.result).toEqual([
      7,
      "who=first",
    ]);
    await closed.promise;
  });

  test("the browser does not outlive the server", async () => {
    const browser = execFileSync("pgrep", ["-P", String(server.pid), "-f", "remote-debugging-pipe"], {
      encoding: "utf8",
    }).trim();
    await server.end("SIGKILL");
    await eventually(() =>
      /^\s*[^Z\s]/m.test(spawnSync("ps", ["-o", "stat=", "-s", browser], { encoding: "utf8" }).stdout),
    ).toBe(false);
  });
});
