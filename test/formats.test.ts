import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Api, ownServer } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { terminal } from "./support/cli.ts";
import { startMock } from "./support/mock.ts";
import { startServer } from "./support/server.ts";

const formats = fs.globSync("*.json", { cwd: "test/formats" }).map(Number.parseFloat);

test("the storage format of today has a fixture", async () => {
  const { server } = await ownServer();
  expect(formats).toContain(Number(fs.readFileSync(`${server.data}/format`, "utf8")));
});

test.each(formats)("a data folder of format %i opens whole, and its work goes on", async (format) => {
  const { whittle, cwd } = terminal();
  await whittle("restore", path.resolve(`test/formats/${format}.tar.gz`));
  const server = await startServer({}, { data: `${cwd}/.whittle` });
  onTestFinished(() => server.end());
  const api = new Api(server.url, "kept");
  // The port that the stored grant names.
  const mock = await startMock(undefined, 18931);
  const answers = JSON.parse(fs.readFileSync(`test/formats/${format}.json`, "utf8").replaceAll("<origin>", server.url));
  for (const [route, answer] of Object.entries<object>(answers))
    expect((await api.get(route)).body, route).toMatchObject(answer);

  const [{ id }] = (await api.get("/approvals")).body.approvals;
  const [fiber] = (await api.get("/fibers")).body.fibers;
  await api.result("send_to", { url: mock.url });
  expect([
    (await api.post(`/approvals/${id}/approve`)).body.execution.result,
    (await api.post(`/fibers/${fiber.id}/execute`)).body.fiber.result,
    (await api.result("todo_add", { text: "eggs" })).id,
    (await api.execute('return codemode.run("double", 2)')).result,
    (await api.get("/files/notes/large")).text === "é".repeat(600_000),
    (await api.post("/search", { query: "zebra" })).body.messages.length,
    mock.requests[0].headers.key,
  ]).toEqual([[true, "BEFORE"], 7, 2, 4, true, 1, "hush-hush"]);
  await verifiedEvents(api);
  expect(server.log()).toBe("");
});
