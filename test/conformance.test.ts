// Runs @modelcontextprotocol/conformance, and holds docs/mcp.md to what passes.
import { execFile } from "node:child_process";
import fs from "node:fs";
import { expect, test } from "vitest";
import { fixture, newSession } from "./support/api.ts";
import { startMock } from "./support/mock.ts";
import { scratchFolder } from "./support/server.ts";

test("the conformance scenarios that pass are the ones that the docs list", async () => {
  const api = newSession();
  await api.deploy("test", fixture("conformance"));
  // The suite sends no credential, so this adds one.
  const proxy = await startMock(async ({ method, body, headers }, response) => {
    const own = Object.entries(headers).filter(([name]) => /^(mcp-|accept$|content-type)/.test(name));
    const answer = await api.send(method, "/mcp", body || undefined, Object.fromEntries(own));
    response
      .writeHead(answer.status, { "content-type": answer.headers.get("content-type") ?? "text/plain" })
      .end(answer.bytes);
  });
  const cwd = scratchFolder();
  const printed = await new Promise<string>((resolve) =>
    execFile(
      fs.realpathSync("node_modules/.bin/conformance"),
      ["server", "--url", proxy.url, "--suite", "all"],
      { cwd },
      (_, stdout) => resolve(stdout),
    ),
  );
  fs.rmSync(cwd, { recursive: true });
  const passed = [...printed.matchAll(/^✓ ([\w-]+): [1-9]\d* passed, 0 failed/gm)].map(([, name]) => name);
  const listed = /^These pass: ([^]*?)\n\n/m
    .exec(fs.readFileSync("docs/mcp.md", "utf8"))[1]
    .match(/(?<=`)[\w-]+(?=`)/g);
  expect(passed.sort(), printed.slice(-3000)).toEqual(listed.sort());
});
