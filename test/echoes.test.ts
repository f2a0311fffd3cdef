// Promise 7: a secret that a host says back is scrubbed, however that is spelt.
import { expect, test } from "vitest";
import { newSession, ownServer, withCapabilities } from "./support/api.ts";
import { startMock } from "./support/mock.ts";

const CLIENT = `export async function get(url: string, headers: Record<string, string> = {}) {
  const response = await fetch(url, { headers });
  return { body: new Uint8Array(await response.arrayBuffer()).toBase64(), url: response.url, echo: response.headers.get("echo") };
}`;
const PLACEHOLDER = "{{secret:KEY}}";
const latin1 = (base64) => Buffer.from(base64, "base64").toString("latin1");

async function setUp(value, handle, api = newSession()) {
  const mock = await startMock(handle);
  await api.put("/secrets/KEY", { value, hosts: [mock.host] });
  await api.deploy("web", withCapabilities({ net: [mock.host], secrets: ["KEY"] }, CLIENT));
  return { api, mock };
}

test.each([
  ["ab+c/d==", "ab\\u002Bc/d\\u003d\\u003d"],
  ["ab+c/d==", "ab%2bc/d%3d%3D"],
  ["ab+c/d==", "ab%252Bc%252Fd%253D%253D"],
  ["ab+c/d==", "ab&#43;c&#x2F;d&#x3d;="],
  ["ab+c/d==", "ab\\\\u002Bc\\\\\\/d=="],
  ["ab+c/d==", "ab c/d=="],
  ["ab+c/d==", "ab%20c%2Fd%3D%3D"],
  ["ab+c/d==", "ab%2Bc%5C%2Fd%3D%3D"],
  ["a b&c<d>e", "a b\\u0026amp;c\\u0026lt;d\\u0026#62;e"],
  ["a b&c<d>e", "a+b%26amp%3Bc%26lt%3Bd%5Cu003ee"],
  ["a b&c<d>e", "a+b%26c%3Cd%3Ee"],
  ["a b&c<d>e", "a b&amp;c&lt;d&gt;e"],
  ["pässwörd", Buffer.from("pässwörd", "latin1")],
  ["pässwörd", "pÃ¤sswÃ¶rd"],
  ["pässwörd", "p\\u00e4ssw\\u00F6rd"],
  ["pässwörd", "p\\u00c3\\u00a4ssw\\u00c3\\u00b6rd"],
  ["pässwörd", "p%E4ssw%C3%B6rd"],
  ["key-😀-1234", "key-\\ud83d\\ude00-1234"],
])("%s is scrubbed as %s", async (secret, echo) => {
  const { api, mock } = await setUp(secret, (_, response) =>
    response.end(Buffer.concat(["[", echo, "]"].map((part) => Buffer.from(part)))),
  );
  expect(latin1((await api.result("web_get", { url: mock.url })).body)).toBe(`[${PLACEHOLDER}]`);
});

test("it is scrubbed from a header that comes back as Latin-1", async () => {
  const { api, mock } = await setUp("pässwörd", (_, response) => response.writeHead(200, { echo: "pässwörd" }).end());
  expect((await api.result("web_get", { url: mock.url })).echo).toBe(PLACEHOLDER);
});

test("in a redirect it is followed, and reaches neither the result nor the log", async () => {
  const location = "/t/ab%2bc/d%3d%3d";
  const { api, mock } = await setUp(
    "ab+c/d==",
    ({ url }, response) => url === "/" && response.writeHead(302, { location }).end(),
  );
  expect((await api.result("web_get", { url: mock.url })).url).toBe(`${mock.url}/t/${PLACEHOLDER}`);
  expect(mock.requests[1].url).toBe(location);
  expect((await api.get("/audit/export")).text).not.toContain("ab%2b");
});

test("Basic auth in a host's log is scrubbed for any extension, under any user name, after a restart", async () => {
  const { api, server } = await ownServer();
  const { mock } = await setUp(
    "sk_live_4f9c1e",
    () => mock.requests.flatMap(({ headers }) => headers.authorization ?? []),
    api,
  );
  await api.deploy("nosy", withCapabilities({ net: [mock.host] }, CLIENT));
  for (const pair of [`${PLACEHOLDER}:`, `a:${PLACEHOLDER}`, `me:${PLACEHOLDER}`, `you:${PLACEHOLDER}`])
    await api.result("web_get", { url: mock.url, headers: { authorization: `Basic ${btoa(pair)}` } });
  await server.killSessions();
  const logged = JSON.parse(latin1((await api.result("nosy_get", { url: mock.url })).body));
  expect(logged).toHaveLength(4);
  for (const header of logged) expect(header).toMatch(/^Basic [\w=]{0,7}\{\{secret:KEY\}\}[\w=]{0,4}$/);
});
