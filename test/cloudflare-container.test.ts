import { afterAll, expect, test } from "vitest";
import { Api } from "./support/api.ts";
import { startWithCloudflareBindings } from "./support/cloudflare.ts";

const server = await startWithCloudflareBindings();
afterAll(() => server.dispose());

test.each([
  ["last through a wait of almost six hours", ["write", "idle 5.9"], "kept"],
  ["last as long after its object has started again", ["write", "restart", "idle 5.9"], "kept"],
  ["are gone after a longer wait, and a new container starts", ["write", "idle 6.1"], ""],
])("a container's files %s", async (_, commands, left) => {
  const api = new Api(server.url);
  await api.rules("allow sandbox.exec");
  const execution =
    await api.execute(`for (const command of ${JSON.stringify(commands)}) await sandbox.exec({ command });
    return (await sandbox.exec({ command: "read" })).stdout;`);
  expect(execution).toMatchObject({ status: "completed", result: left });
});
