// What `--cluster` refuses before it reaches a bucket. The rest needs one, and is in trials/cluster-*.trial.ts.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { generateKeys } from "../capabilities/keys.ts";
import { createClient } from "../src/client/index.ts";
import { clusterOf } from "../src/serve/cluster/settings.ts";
import { Api, eventually } from "./support/api.ts";
import { startMock } from "./support/mock.ts";
import { cleanEnv, CLI, freePort, scratchFolder, startServer } from "./support/server.ts";

const env = {
  WHITTLE_BUCKET: "s3://bucket/prefix",
  WHITTLE_KEYS: JSON.stringify(await generateKeys()),
  WHITTLE_ADMIN_KEY: "key",
  AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  AWS_ACCESS_KEY_ID: "id",
  AWS_SECRET_ACCESS_KEY: "secret",
};

test.each([
  ["7000", {}, "such as 10.0.0.5:7000"],
  ["http://10.0.0.5:7000", {}, "such as 10.0.0.5:7000"],
  ["10.0.0.5:0", {}, "such as 10.0.0.5:7000"],
  ["0.0.0.0:7000", {}, "cannot reach this one"],
  ["[::]:7000", {}, "cannot reach this one"],
  [undefined, {}, "only a cluster uses it"],
  ["a:1", { WHITTLE_BUCKET: "" }, "WHITTLE_BUCKET is not set"],
  ["a:1", { WHITTLE_BUCKET: "bucket/prefix" }, "as s3://bucket/prefix"],
  ["a:1", { WHITTLE_BUCKET: "https://s3.example/bucket" }, "goes in AWS_ENDPOINT_URL"],
  ["a:1", { WHITTLE_KEYS: "", WHITTLE_ADMIN_KEY: " " }, "needs WHITTLE_KEYS and WHITTLE_ADMIN_KEY"],
  ["a:1", { WHITTLE_KEYS: "{}" }, "WHITTLE_KEYS is not valid"],
  ["a:1", { WHITTLE_KEYS: JSON.stringify(env) }, "the value of that one field"],
])("--cluster %s with %j is refused", (address, change, cure) => {
  expect(() => clusterOf(address, { ...env, ...change }, 0)).toThrow(cure);
});

test("settings work as people write them", () => {
  const written = {
    WHITTLE_BUCKET: " s3://bucket/a/b/\r",
    AWS_SECRET_ACCESS_KEY: "secret\n",
    AWS_DEFAULT_REGION: "eu",
  };
  expect(clusterOf("[fd00::5]:7000", { ...env, ...written }, 0)).toMatchObject({
    bucket: "s3://bucket/a/b",
    env: { AWS_SECRET_ACCESS_KEY: "secret", AWS_REGION: "eu" },
  });
});

test("one machine's folder, and an address that is taken, are refused", async () => {
  const data = scratchFolder();
  onTestFinished(() => fs.rmSync(data, { recursive: true }));
  const flags = ["--cluster", (await startMock()).host];
  await expect(startServer(env, { data, flags })).rejects.toThrow("is already in use. Give --cluster a port");
  fs.mkdirSync(`${data}/objects/session`);
  await expect(startServer(env, { data, flags })).rejects.toThrow("whittle sessions move");
});

test("a node that waits for its bucket answers 503, and stops when it is told to", async () => {
  const [bucket, port, data] = [await startMock(() => new Promise(() => undefined)), await freePort(), scratchFolder()];
  onTestFinished(() => fs.rmSync(data, { recursive: true }));
  const args = ["serve", "--port", String(port), "--data", data, "--cluster", `127.0.0.1:${await freePort()}`];
  const node = spawn(process.execPath, [CLI, ...args], { env: { ...cleanEnv, ...env, AWS_ENDPOINT_URL: bucket.url } });
  onTestFinished(() => void node.kill("SIGKILL"));
  await eventually(() => bucket.requests).not.toEqual([]);
  expect((await new Api(`http://127.0.0.1:${port}`, null).get("/health")).error).toMatchObject({
    code: "unavailable",
    details: { takeover: true },
  });
  node.kill("SIGTERM");
  expect(await once(node, "exit")).toEqual([0, null]);
});

test("the client tries for as long as a takeover lasts, unless it is told not to try again", async () => {
  const error = { code: "unavailable", message: "Taking over.", details: { retryAfter: 0.001, takeover: true } };
  const { url, requests } = await startMock((_, response) =>
    requests.length % 20 === 0 ? { result: 1 } : response.writeHead(503).end(JSON.stringify({ error })),
  );
  const call = (retries?) => createClient({ url, key: "k", retries }).tools.call({ tool: "t", input: {} });
  expect(await call()).toEqual({ result: 1 });
  expect(new Set(requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
  await expect(call(0)).rejects.toThrow("Taking over.");
});
