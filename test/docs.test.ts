// The docs cannot go stale: their examples run, and their tables match the code.
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS } from "../capabilities/limits.ts";
import { ERROR_STATUS } from "../src/contract/errors.ts";
import { EVENT_TYPES } from "../src/contract/events.ts";
import { newSession, ownServer } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startMock } from "./support/mock.ts";
import { CLI } from "./support/server.ts";

const read = (file) => fs.readFileSync(file, "utf8");
const blocks = (file, language) =>
  [...read(file).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, "gm"))].map(([, code]) => code);
const rows = (file) =>
  read(file)
    .split("\n")
    .map((line) =>
      line
        .split("|")
        .slice(1, -1)
        .map((cell) => cell.replaceAll("`", "").trim()),
    );

const shell = (script, options) =>
  new Promise<string>((resolve) => {
    const prelude = `whittle() { "${process.execPath}" "${CLI}" "$@"; }\n`;
    execFile("sh", ["-ec", prelude + script], options, (_, out, err) => resolve(out + err));
  });

test("every example of the guide and the README deploys or runs", async () => {
  const api = newSession();
  expect((await api.root.get("/llms.txt")).text).toBe(read("docs/guide.md"));
  const sources = [...blocks("docs/guide.md", "ts"), ...blocks("README.md", "ts")];
  expect(sources.length).toBeGreaterThan(5);
  for (const [n, source] of sources.entries()) await api.deploy(n === 0 ? "word-stats" : `example-${n}`, source);
  expect(await Promise.all(blocks("docs/guide.md", "js").map((code) => api.execute(code)))).toMatchObject([
    { result: [4] },
  ]);
  expect((await api.put("/policy", blocks("README.md", "json")[0])).status).toBe(200);
});

test("the example of the page on approvals goes as it says", async () => {
  const orders = [20, 120, 75].map((amount, n) => ({ id: `A-100${n}`, amount }));
  const [api, mock] = [newSession(), await startMock(() => orders)];
  const example = (language) =>
    blocks("docs/approvals.md", language).map((code) =>
      code.replaceAll("https://", "http://").replaceAll("api.pay.example", mock.host),
    );
  const { cwd, env, write } = terminal(api);
  write("policy.json", example("json")[0]);
  write("refunds.ts", example("ts")[0]);
  await api.put("/secrets/PAY_KEY", { value: "sk-hush-hush", hosts: [mock.host] });
  const run = (script) => shell(script, { cwd, env });
  const [start, decide] = example("sh");
  const [approval] = /apr_\w+/.exec(await run(start));
  expect(mock.requests.map(({ method }) => method)).toEqual(["GET", "POST"]);
  const [preview, approve] = decide.replaceAll("apr_1a2b", approval).split("\n");
  const [id] = /prv_\w+/.exec(await run(preview));
  expect(await run(approve.replace("prv_3c4d", id))).toContain("Its execution is completed");
  expect((await api.get("/files/out/refunds.csv")).text).toBe("A-1000,20\nA-1001,120\nA-1002,75\n");
  expect(mock.requests).toHaveLength(4);
});

test("the examples of the pages on templates and the account go as they say", async () => {
  const { api } = await ownServer();
  const { cwd, env, write } = terminal(api.root);
  write("pay.ts", blocks("README.md", "ts")[0]);
  write("customer.json", blocks("docs/templates.md", "json")[0]);
  expect(await shell(blocks("docs/templates.md", "sh")[0], { cwd, env })).toMatch(/cust-1042 is ready.*2 people/s);
  expect(await shell(blocks("docs/account.md", "sh")[1], { cwd, env })).toMatch(/^Verified \d+ events/);
});

test("the README's first commands work as they are written", async () => {
  const { server } = await ownServer({ WHITTLE_ADMIN_KEY: "" });
  const script = blocks("README.md", "sh")[1]
    .replaceAll("http://127.0.0.1:8787", server.url)
    .replace(".whittle", server.data);
  expect(execFileSync("sh", ["-ec", script], { encoding: "utf8", stdio: "pipe" })).toMatch(
    /"result":"Hello, world".*extension\.deployed.*tool\.invoked/,
  );
});

test("the tables of limits, errors and events are the code's", () => {
  const limits = Object.entries(LIMITS).map(([name, value]) => [
    name.endsWith("Bytes") ? formatBytes(value) : value.toLocaleString("en"),
    name,
  ]);
  expect(
    rows("docs/limits.md")
      .filter((row) => row.length === 3)
      .slice(2)
      .map((row) => row.slice(1)),
  ).toEqual(limits);
  expect(
    rows("docs/deploying.md").flatMap(([, size, name]) => (name?.endsWith("Bytes") ? [[name, size]] : [])),
  ).toEqual(Object.entries(CLOUDFLARE_LIMITS).map(([name, bytes]) => [name, formatBytes(bytes)]));
  const listed = (first) =>
    rows("docs/api.md")
      .filter(([cell]) => first.test(cell ?? ""))
      .flatMap(([key, list]) => list.split(", ").map((item) => [key, item]));
  expect(Object.fromEntries(listed(/^\d{3}$/).map(([status, code]) => [code, Number(status)]))).toEqual(ERROR_STATUS);
  expect(
    listed(/^\w+\.\*$/)
      .map(([noun, verb]) => noun.replace("*", verb))
      .sort(),
  ).toEqual(Object.keys(EVENT_TYPES).sort());
});

test("links lead somewhere", () => {
  for (const file of ["README.md", ...fs.globSync("docs/*.md")]) {
    for (const [, target] of read(file).matchAll(/\]\((?!https?:)([^)#]+)/g))
      expect(fs.existsSync(path.join(path.dirname(file), target)), `${file}: ${target}`).toBe(true);
  }
});
