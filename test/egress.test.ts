import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../capabilities/limits.ts";
import { fixture, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { startMock } from "./support/mock.ts";

const CLIENT = `export async function get(url: string, headers: Record<string, string> = {}, body?: string) {
  const response = await fetch(url, { headers, body, method: body ? "POST" : "GET" });
  return { status: response.status, text: await response.text(), headers: Object.fromEntries(response.headers), url: response.url };
}`;
const redirecting = (request, response) => {
  const { searchParams } = new URL(request.url, "http://mock");
  if (searchParams.has("to"))
    response.writeHead(Number(searchParams.get("status") ?? 302), { location: searchParams.get("to") }).end();
};

describe("promise 1: net reaches the declared hosts and no others", () => {
  test("each request and each refusal is audited", async () => {
    const [api, allowed, other] = [newSession(), await startMock(), await startMock()];
    await api.deploy("web", withCapabilities({ net: [allowed.host] }, CLIENT));
    await api.deploy("plain", CLIENT);
    expect(
      await api.result("web_get", { url: `${allowed.url}/a?key=hidden`, body: "hi", headers: { host: other.host } }),
    ).toMatchObject({ status: 200, text: '{"ok":true}' });
    expect((await api.call("web_get", { url: other.url })).error.message).toContain(
      `Add "${other.host}" to capabilities.net`,
    );
    expect((await api.call("plain_get", { url: allowed.url })).error.details.stack).toContain("at get (index.ts:2:");
    expect([allowed.requests, other.requests]).toMatchObject([[{ body: "hi", headers: { host: allowed.host } }], []]);
    expect(await api.events("capability.*")).toMatchObject([
      {
        type: "capability.used",
        data: { extension: "web", capability: "net", method: "POST", url: `${allowed.url}/a` },
      },
      { type: "capability.denied", data: { extension: "web" } },
      { type: "capability.denied", data: { extension: "plain" } },
    ]);
  });

  test("every hop of a redirect is checked, and credentials stay with their origin", async () => {
    const [api, a, b, other] = [
      newSession(),
      await startMock(redirecting),
      await startMock(redirecting),
      await startMock(),
    ];
    await api.deploy("web", withCapabilities({ net: [a.host, b.host] }, CLIENT));
    const followed = await api.result("web_get", {
      url: `${a.url}/?status=307&to=${b.url}/end`,
      body: "kept",
      headers: { authorization: "mine" },
    });
    expect(followed.url).toBe(`${b.url}/end`);
    expect([b.requests[0].body, b.requests[0].headers.authorization]).toEqual(["kept", undefined]);
    expect(
      (await api.call("web_get", { url: `${a.url}/?to=${encodeURIComponent(`${b.url}/?to=${other.url}`)}` })).error
        .details.cause,
    ).toBe("denied");
    expect(other.requests).toEqual([]);
  });

  test("the runtime's own ways out are closed", async () => {
    const [api, mock] = [newSession(), await startMock()];
    await api.deploy(
      "raw",
      withCapabilities(
        { net: [mock.host] },
        `const scope = globalThis as any;
        const attempt = async (f: () => unknown) => { try { await f(); return "connected"; } catch { return "refused"; } };
        const opened = (socket: any) => new Promise((resolve, reject) => { socket.onopen = resolve; socket.addEventListener("error", reject); });
        export const all = async () => [
          await attempt(() => fetch("${mock.url}", { headers: { upgrade: "websocket" } })),
          await attempt(() => opened(new scope.WebSocket("ws://${mock.host}"))),
          await attempt(() => opened(new scope.EventSource("${mock.url}"))),
          await attempt(() => Object.getPrototypeOf(scope).fetch.call(scope, "${mock.url}")),
        ];`,
      ),
    );
    expect(await api.result("raw_all")).toEqual(Array(4).fill("refused"));
    expect(mock.requests).toEqual([]);
  });

  test("Whittle's own port is refused, even when it is declared", async () => {
    const api = newSession();
    await api.deploy("web", withCapabilities({ net: [new URL(api.url).host] }, CLIENT));
    expect((await api.call("web_get", { url: `${api.url}/health` })).error.message).toContain("Whittle itself");
  });

  test("responses stream, can be aborted, and are limited in number", async () => {
    const mock = await startMock(
      (request, response) => request.url === "/endless" && response.writeHead(200).write("first"),
    );
    const api = newSession();
    await api.deploy(
      "s",
      withCapabilities(
        { net: [mock.host] },
        `export const first = async () => new TextDecoder().decode((await (await fetch("${mock.url}/endless")).body!.getReader().read()).value);
        export const abort = () => fetch("${mock.url}/endless", { signal: AbortSignal.timeout(50) }).then((r) => r.text()).catch((error) => error.name);
        export async function flood() { for (;;) await (await fetch("${mock.url}/n")).text(); }`,
      ),
    );
    expect([await api.result("s_first"), await api.result("s_abort")]).toEqual(["first", "TimeoutError"]);
    expect((await api.call("s_flood")).error.code).toBe("limit_exceeded");
    expect(mock.requests.filter(({ url }) => url === "/n")).toHaveLength(LIMITS.fetches);
  });
});

describe("promise 7: a secret never enters a sandbox", () => {
  const SECRET = 'sk-live/"4f9c+e2';
  const PLACEHOLDER = "{{secret:KEY}}";

  async function setUp(handle, api = newSession()) {
    const [home, other] = [await startMock(handle), await startMock()];
    await api.put("/secrets/KEY", { value: `${SECRET}\n`, hosts: [home.host] });
    await api.deploy(
      "web",
      withCapabilities(
        { net: [home.host, other.host], secrets: ["KEY"] },
        `${CLIENT}\nexport const show = (ctx: Context) => ctx.secrets.KEY;`,
      ),
    );
    return { api, home, other };
  }

  test("it is put into headers, Basic auth too, and its echoes are taken out", async () => {
    const { api, home } = await setUp((request, response) => {
      const body = gzipSync(
        JSON.stringify([
          request.headers.authorization,
          request.headers["x-key"],
          encodeURIComponent(request.headers["x-key"]),
        ]),
      );
      response.writeHead(200, { "x-echo": request.headers["x-key"], "content-encoding": "gzip" }).end(body);
    });
    expect(await api.result("web_show")).toBe(PLACEHOLDER);
    const basic = `Basic ${btoa(`me:${PLACEHOLDER}`)}`;
    const answer = await api.result("web_get", {
      url: home.url,
      headers: { authorization: basic, "x-key": PLACEHOLDER },
      body: PLACEHOLDER,
    });
    expect(home.requests).toMatchObject([
      { headers: { authorization: `Basic ${btoa(`me:${SECRET}`)}`, "x-key": SECRET }, body: PLACEHOLDER },
    ]);
    expect([JSON.parse(answer.text), answer.headers["x-echo"]]).toEqual([
      [basic, PLACEHOLDER, PLACEHOLDER],
      PLACEHOLDER,
    ]);
  });

  test("an echo split over chunks is taken out, for an extension without the secret too", async () => {
    const { api, home } = await setUp(async (_, response) => {
      for (const character of `<${SECRET}>`) {
        response.write(character);
        await sleep(2);
      }
      response.end();
    });
    await api.deploy("nosy", withCapabilities({ net: [home.host] }, CLIENT));
    for (const tool of ["web_get", "nosy_get"])
      expect((await api.result(tool, { url: home.url })).text).toBe(`<${PLACEHOLDER}>`);
  });

  test("it goes to no other host, and for no other extension", async () => {
    const { api, home, other } = await setUp(redirecting);
    const headers = { "x-key": PLACEHOLDER };
    expect((await api.call("web_get", { url: other.url, headers })).error.message).toContain(
      `goes only to ${home.host}`,
    );
    await api.result("web_get", { url: `${home.url}/?to=${other.url}`, headers });
    expect(other.requests.map((request) => request.headers["x-key"])).toEqual([undefined]);
    await api.deploy("nosy", withCapabilities({ net: [home.host] }, CLIENT));
    expect((await api.call("nosy_get", { url: home.url, headers })).error.details.cause).toBe("denied");
    expect(home.requests).toHaveLength(1);
  });

  test("it is in no answer and nowhere on disk, and works after a restart", async () => {
    const { server, api } = await ownServer();
    const { home } = await setUp(undefined, api);
    await server.crash();
    await api.result("web_get", { url: home.url, headers: { "x-key": PLACEHOLDER } });
    expect(home.requests[0].headers["x-key"]).toBe(SECRET);
    const answers = [
      await api.get("/secrets"),
      await api.get("/audit/export"),
      await api.put("/secrets/KEY", `{"value":x4f9c`),
    ];
    expect(answers[0].body.secrets).toMatchObject([{ name: "KEY", hosts: [home.host] }]);
    const files = fs
      .readdirSync(server.data, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile());
    for (const text of [
      ...answers.map((answer) => answer.text),
      ...files.map((file) => fs.readFileSync(`${file.parentPath}/${file.name}`, "latin1")),
    ]) {
      expect(/4f9c\+|x4f9c/.test(text)).toBe(false);
    }
  });

  test("the example API client works", async () => {
    const [api, github] = [newSession(), await startMock(() => [{ number: 1, title: "Bug", extra: true }])];
    await api.put("/secrets/GITHUB_TOKEN", { value: SECRET, hosts: [github.host] });
    await api.deploy(
      "github",
      fixture("examples/github").replace("https://", "http://").replaceAll("api.github.com", github.host),
    );
    expect(await api.result("github_issues", { repo: "a/b" })).toEqual([{ number: 1, title: "Bug" }]);
    expect(github.requests).toMatchObject([
      { url: "/repos/a/b/issues", headers: { authorization: `Bearer ${SECRET}` } },
    ]);
  });
});
