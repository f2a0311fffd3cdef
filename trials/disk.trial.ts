import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Api, eventually } from "../test/support/api.ts";
import { verifiedEvents } from "../test/support/audit.ts";
import { withEffects } from "../test/support/executions.ts";
import { scratchFolder, startServer } from "../test/support/server.ts";
import { report } from "./support.ts";

/** A small file system that only the server sees, and that ends with it. It needs Linux with user namespaces. */
const onSmallDisk = (folder) => [
  "unshare",
  "-rm",
  "sh",
  "-c",
  'mount -t tmpfs -o size=32m small "$0" && exec "$@"',
  folder,
];

test("a full disk gives clear errors, loses nothing, and all works once there is room", async ({ skip }) => {
  const data = scratchFolder();
  const [command, ...args] = onSmallDisk(data);
  skip(spawnSync(command, [...args, "true"]).status !== 0, "this machine cannot mount a private file system");
  const server = await startServer({}, { data, under: onSmallDisk(data) });
  onTestFinished(() => server.dispose());
  const { api, effects, approve } = await withEffects(new Api(server.url));
  const paused = await api.execute('return tools.fx_gated({ value: "waiting" })');
  const ballast = `/proc/${server.pid}/root${data}/ballast`;
  expect(() => fs.writeFileSync(ballast, Buffer.alloc(32 * 2 ** 20))).toThrow("ENOSPC");

  const [kept, refusals] = [[], []];
  const attempt = async (answering) => {
    const { status, error } = await answering;
    if (status >= 300) refusals.push([status, error?.code, /disk|storage/.test(error?.message)]);
    return status < 300;
  };
  for (let n = 0; n < 5; n++) {
    if (await attempt(api.put(`/files/${n}`, "x".repeat(300_000)))) kept.push(n);
    await attempt(
      api.post("/extensions", { name: "big", source: `export const f = () => "${String(n).repeat(300_000)}";` }),
    );
    await attempt(api.call("fx_free", { value: n }));
    await attempt(api.post("/executions", { code: `return ${n}` }));
    await attempt(new Api(server.url).put("/files/a", "a"));
  }
  report("disk", { refused: refusals.length, kept: kept.length });
  expect(refusals.length).toBeGreaterThan(10);
  expect(refusals).toEqual(refusals.map(() => [507, "storage_full", true]));

  fs.rmSync(ballast);
  await eventually(async () => (await api.put("/files/after", "x")).status).toBeLessThan(300);
  expect((await api.get("/files")).body.entries.map(({ path }) => path)).toEqual(
    [...kept, "after"].map((name) => `/${name}`),
  );
  expect((await approve(paused)).result).toBe("waiting");
  await new Api(server.url).deploy("a", "export const f = () => 1;");
  const audited = (await verifiedEvents(api)).filter(({ type }) => type === "capability.used");
  expect(audited.length).toBe(effects().length);
});
