import fs from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Api, eventually } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startServer } from "./support/server.ts";

test("a backup taken under load restores", async () => {
  const server = await startServer();
  onTestFinished(() => server.dispose());
  const api = new Api(server.url);
  await api.deploy("a", "export const f = () => 1;");
  let [done, stop] = [0, false];
  const load = Promise.all(
    [1, 2, 3].map(async () => {
      while (!stop) {
        await api.result("a_f");
        done++;
      }
    }),
  );
  await eventually(() => done).toBeGreaterThan(20);
  const { whittle, cwd } = terminal();
  const before = done;
  expect((await whittle("backup", "b.tgz", "--data", server.data)).exit).toBe(0);
  stop = true;
  await load;
  expect(fs.statSync(`${cwd}/b.tgz`).mode & 0o077).toBe(0);
  expect((await whittle("restore", "b.tgz", "--data", server.data)).err).toContain("is not empty");
  await whittle("restore", "b.tgz");
  const restored = await startServer({}, { data: `${cwd}/.whittle` });
  onTestFinished(() => restored.end());
  const copy = new Api(restored.url, api.session);
  expect((await copy.get("/audit/activity?type=tool.invoked")).body.total).toBeGreaterThanOrEqual(before);
  expect(await copy.result("a_f")).toBe(1);
});
