import { expect, test } from "vitest";
import { Api, ownServer, withCapabilities } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startRegistry } from "./support/registry.ts";

test("what an approver publishes, a model in another session finds and installs, as a deploy", async () => {
  const { api } = await ownServer();
  await api.deploy("words", "/** Count the syllables. */ export const count = (text: string) => text.length;");
  await api.deploy("web", withCapabilities({ net: ["example.com"] }, "export const f = () => 1;"));
  const approver = await api.as("approver", { subject: "on-call" });
  for (const extension of ["words", "web"]) expect((await approver.post("/library", { extension })).status).toBe(201);

  const other = new Api(api.url);
  const agent = await other.as("agent");
  const builtin = async (name, input) => (await agent.post(`/model/tools/${name}`, input)).body;
  expect((await builtin("whittle_describe", { target: "syllable" })).result).toMatch(/from on-call.*library: "words"/);
  expect((await builtin("whittle_deploy", { name: "mine", library: "words" })).message).toContain("mine_count(");
  expect((await agent.post("/library/web/install")).body.approval).toMatchObject({
    installedFrom: "web@1",
    reason: expect.stringContaining("example.com"),
  });

  await other.deploy("words", "export const count = () => 'mine now';");
  expect((await (await other.as("approver")).post("/library", { extension: "words" })).error.code).toBe("name_taken");
  expect([
    (await other.post("/library/words/install")).error.code,
    (await other.post("/library/words/install", { replace: true })).status,
  ]).toEqual(["name_taken", 201]);
  expect((await agent.get("/library?query=syll")).body.entries.map(({ name }) => name)).toEqual(["words"]);
  await api.delete("/library/words");
  expect([(await agent.get("/library")).body.entries.length, await agent.result("mine_count", { text: "ab" })]).toEqual(
    [1, 2],
  );
});

test("an entry goes to another instance as one signed file, with its lock", async () => {
  const registry = await startRegistry();
  const [{ api: here }, { api: there }] = [await ownServer(registry.env), await ownServer(registry.env)];
  await registry.publish("lib@1.0.0", { "index.js": "exports.n = 1;" });
  await here.post("/extensions", {
    name: "x",
    dependencies: { lib: "^1" },
    source: 'import { n } from "lib"; export const f = () => n;',
  });
  await registry.publish("lib@1.1.0", { "index.js": "exports.n = 2;" });
  const [{ whittle: from }, { whittle: to, write }] = [terminal(here), terminal(there)];
  await from("library", "publish", "x");
  const file = (await from("library", "export", "x")).out;
  write("x.json", file);
  write("jwks.json", (await here.root.get("/.well-known/jwks.json")).text);
  expect((await to("library", "import", "x.json")).err).toContain("No trusted publisher");
  await to("library", "trust", "staging", "jwks.json");

  const [header, body, signature] = JSON.parse(file).signed.split(".");
  const changed = Buffer.from(Buffer.from(body, "base64url").toString().replace("=> n", "=> 9")).toString("base64url");
  const { grant } = (await here.get("/extensions/x")).body.extension;
  for (const signed of [`${header}.${changed}.${signature}`, grant])
    expect((await there.post("/library/import", { signed })).error.code).toBe("untrusted");

  await to("library", "import", "x.json");
  expect((await to("library")).out).toContain(`admin in ${here.session} at staging`);
  await to("library", "install", "x");
  expect(await there.result("x_f")).toBe(1);
});
