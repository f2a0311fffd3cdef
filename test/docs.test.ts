// The docs cannot go stale: their examples run, and their tables match the code. support/pages.ts says how a page is followed.
import fs from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS } from "../capabilities/limits.ts";
import { ERROR_STATUS } from "../src/contract/errors.ts";
import { EVENT_TYPES } from "../src/contract/events.ts";
import { Api, newSession, ownServer } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { calling, withModel } from "./support/model.ts";
import { followPage, isAsShown, Reader, SHOWN, stepsOf } from "./support/pages.ts";
import { withRegistry } from "./support/registry.ts";

const PAGES = fs.globSync("docs/*.md").sort();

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
const withoutBlocks = (text) => text.replace(/^```[^]*?^```/gm, "");
const linksIn = (text) => [...withoutBlocks(text).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, target]) => target);
const commandsOf = (page) => stepsOf(page).filter((step) => "command" in step);

/** A step of a scripted model that answers with what it was last told, so that a page shows what Whittle sent. */
const repeating = (request) => `I was told: ${request.messages.at(-1).content}`;

/** The pages that need a model, and what it does in each. */
const MODEL_SCRIPTS = {
  "docs/chat.md": [
    calling("whittle_deploy", {
      name: "text",
      source: "/** Reverse a text. */\nexport const reverse = (text: string) => [...text].reverse().join('');",
    }),
    calling("whittle_call", { tool: "text_reverse", input: { text: "stressed" } }),
    (request) => `It is ${request.messages.at(-1).content}.`,
  ],
  "docs/context.md": [(request) => /We close at \d+:\d+\./.exec(request.messages[0].content)?.[0] ?? "I do not know."],
  "docs/hooks.md": [calling("mail_send", { to: "eve@elsewhere.example" }), repeating],
  "docs/sub-agents.md": [calling("whittle_call", { tool: "shop_close", input: {} }), repeating],
  "docs/conductor.md": [
    calling("templates_set", { name: "trial", quotas: { callsPerDay: 100 } }),
    "I have proposed it.",
  ],
};

/** These make sessions, templates or library entries with fixed names, or list all that there are. */
const ACCOUNT_PAGES = ["account", "library", "quotas", "retention", "rollouts", "sessions", "templates"].map(
  (name) => `docs/${name}.md`,
);

const WITH_A_TEST_OF_THEIR_OWN = ["docs/tutorial.md", "docs/packages.md", "docs/browser.md", "docs/moving.md"];

describe("each page's example goes as it says", { timeout: 120_000 }, () => {
  const special = [...Object.keys(MODEL_SCRIPTS), ...ACCOUNT_PAGES, ...WITH_A_TEST_OF_THEIR_OWN];
  const ordinary = PAGES.filter((page) => commandsOf(page).length > 0 && !special.includes(page));

  test.concurrent("docs/tutorial.md, from `npm start` on", async () => {
    await using reader = new Reader();
    const [start, startDemoApi, ...steps] = stepsOf("docs/tutorial.md") as any[];
    expect(start.command).toBe("npm start");
    const server = await reader.start(`${start.command} -- --port 0`, { WHITTLE_WARM_UP: "0" });
    await reader.run(`export WHITTLE_URL=http://${server.host}`);
    reader.standIn(SHOWN.url, `http://${server.host}`);
    reader.compare(start, server.printed);
    reader.compare(startDemoApi, (await reader.startDemoApi(startDemoApi.command)).printed);

    // The README's first commands, too. They are in a session of their own, to keep out of the tutorial's log.
    const [, firstCommands] = blocks("README.md", "sh");
    const { printed } = await reader.run(firstCommands.replaceAll(SHOWN.url, `${SHOWN.url}/sessions/readme`));
    expect(printed).toMatch(/"result":"Hello, world".*extension\.deployed.*tool\.invoked/s);

    const offline = steps.findIndex((step) => step.command?.startsWith("whittle audit verify"));
    await reader.follow(steps.slice(0, offline));
    await server.stop();
    await expect(fetch(`http://${server.host}/health`)).rejects.toThrow();
    await reader.follow(steps.slice(offline));
  });

  test.concurrent.for(ordinary)("%s", (page) => followPage(page, newSession()));

  test.concurrent.runIf(browserPath)("docs/browser.md", () => followPage("docs/browser.md", newSession()));

  test("the pages about the whole account", async () => {
    const { api } = await withModel();
    const sessionFor = (page) => new Api(api.url, `reader-of-${path.basename(page, ".md")}`);
    const outcomes = await Promise.allSettled(ACCOUNT_PAGES.map((page) => followPage(page, sessionFor(page))));
    expect(outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason.message] : []))).toEqual([]);
  });

  test.for(Object.entries(MODEL_SCRIPTS))("%s, with a scripted model", async ([page, script]) => {
    const { api, model } = await withModel();
    model.say(...script);
    await followPage(page, api);
    expect(model.script, "the steps that the model has not taken").toEqual([]);
  });

  test("docs/moving.md, with a second installation", async () => {
    const { server } = await ownServer({ WHITTLE_ADMIN_KEY: "other-key" });
    await followPage("docs/moving.md", newSession(), { "http://127.0.0.1:8788": server.url });
  });

  test("docs/packages.md, with a registry on loopback", async () => {
    const { api, publishInstalled } = await withRegistry();
    await publishInstalled("smol-toml");
    await followPage("docs/packages.md", api);
  });
});

test("each concept page opens with an example whose output is checked", () => {
  const [, section] = /^## Concepts$([^]*?)^## /m.exec(read("docs/README.md"));
  const concepts = linksIn(section).filter((target) => target.endsWith(".md"));
  expect(concepts.length).toBeGreaterThan(30);
  for (const name of concepts) {
    const [opening] = read(`docs/${name}`).split(/^## /m);
    expect(opening, `${name}, before its first heading`).toContain("```console");
    expect(
      commandsOf(`docs/${name}`).some(({ shown }) => /\w/.test(shown)),
      `${name} shows some output`,
    ).toBe(true);
  }
});

test("output that differs from a page's is noticed", () => {
  const [first, second] = ["0", "1"].map((digit) => `apr_${digit.repeat(24)}`);
  const ids = new Map();
  expect(isAsShown(`${first} took 12 ms, and more`, "apr_1a2b took 3 ms...", ids)).toBe(true);
  expect(ids.get("apr_1a2b")).toBe(first);
  expect(isAsShown(second, "apr_1a2b", ids)).toBe(false);
  expect(isAsShown("Verified 15 events.", "Verified 16 events.")).toBe(false);
  expect(isAsShown("Done. But with a warning.", "Done.")).toBe(false);
  expect(isAsShown("An error", "")).toBe(false);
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

/** As GitHub makes them of a page's headings. */
function anchorsOf(file) {
  return [...withoutBlocks(read(file)).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("links lead to a file, and to a heading in it", () => {
  for (const file of ["README.md", ...PAGES]) {
    for (const link of linksIn(read(file))) {
      const [name, anchor] = link.split("#");
      const target = name ? path.join(path.dirname(file), name) : file;
      const exists = fs.existsSync(target) && (!anchor || anchorsOf(target).includes(anchor));
      expect.soft(exists, `${file}: ${link}`).toBe(true);
    }
  }
});

test("the pages that the code names exist", () => {
  const sources = fs.globSync(
    ["{bench,capabilities,runtime,sandbox-fixtures,scripts,src,trials}/**/*.{ts,tsx,mjs}", "wrangler.toml"],
    { exclude: ["**/node_modules"] },
  );
  const named = sources.flatMap((file) => read(file).match(/\bdocs\/[a-z-]+\.md/g) ?? []);
  expect(named.length).toBeGreaterThan(10);
  expect(named.filter((page) => !PAGES.includes(page))).toEqual([]);
});

test("the manual's contents list every page", () => {
  const listed = linksIn(read("docs/README.md")).map((target) => `docs/${target}`);
  expect(PAGES.filter((page) => !listed.includes(page))).toEqual(["docs/README.md"]);
});
