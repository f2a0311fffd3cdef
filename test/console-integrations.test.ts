// Secrets of each type, triggers, adoption, APIs and the webhook's events, from the console and from a terminal.
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { eventually, newSession } from "./support/api.ts";
import { browserPath } from "./support/browser.ts";
import { terminal } from "./support/cli.ts";
import { open } from "./support/console.ts";
import { makeFiber } from "./support/fibers.ts";
import { startMock } from "./support/mock.ts";
import { RSA } from "./support/oauth.ts";
import { deliver } from "./support/senders.ts";
import { shopDocument } from "./support/shop.ts";

const PEM = RSA.privateKey.export({ type: "pkcs1", format: "pem" }) as string;
const SOURCE = `export function event({ body }: { body: { n: number } }) { if (body.n < 0) throw new Error("<i>negative</i>"); return body.n; }`;

test.runIf(browserPath)(
  "the console sets a JWT and an API, makes a trigger, runs a delivery again and adopts a job",
  async () => {
    const [api, mock] = [newSession(), await startMock()];
    await api.deploy("on", SOURCE);
    const { page, click, answer, sees, inspect, secondTab } = await open(api, "settings?tab=secrets");
    const field = (name) => page.getByLabel(name).first();
    await field("Name").fill("APP");
    await field("Type").selectOption("A signed JWT");
    await field("Hosts").fill(mock.host);
    await field("Private key").fill(PEM);
    await field("Claims").fill('{ "iss": "app" }');
    await inspect("secret-jwt");
    await click("Set the secret");
    await sees("APP is set");

    await click("APIs");
    await field("Name").fill("shop");
    await field("Base URL").fill(mock.url);
    await page.getByRole("combobox", { name: "Secret" }).selectOption("APP");
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "shop.yaml", mimeType: "text/plain", buffer: Buffer.from(dump(shopDocument())) });
    await click("Make the tools");
    await sees(/shop has 6 tools. 1 more cannot be used/);
    await inspect("apis");
    await click("Dismiss");
    await page.getByRole("link", { name: "shop", exact: true }).click();
    await page.getByLabel("Search").fill("ORDERS_L");
    await eventually(() => page.getByRole("row").count()).toBe(2);
    expect(await field("Base URL").inputValue()).toBe(mock.url);
    await inspect("api-tools");
    await click("shop_orders_list");
    await page.getByRole("button", { name: "Call", exact: true }).click();
    await page.locator("output").waitFor();
    await inspect("api-tool");
    expect(mock.requests[0].headers["x-api-key"]).toMatch(/^eyJ/);
    await click("Secrets");
    await click("Delete APP");
    await sees("These need it, and will fail: the API shop.");
    await answer("Go back");

    await click("Triggers");
    await field("Name").fill("orders");
    await field("Tool").fill("on_event");
    await click("Make the trigger");
    await sees("The secret to give its sender");
    const [secret, url] = await page.locator("pre").allTextContents();
    await click("I have copied it");
    const trigger = { url, verify: { scheme: "standard" } };
    await deliver(trigger, "{}");
    await deliver(trigger, '{"n":-1}', { secret, id: "msg_bad" });
    await sees("<i>negative</i>");
    await sees(/It has refused 1 request/);
    await inspect("trigger");
    const stale = await secondTab();
    await stale.click("Run again…");
    await api.deploy("on", SOURCE.replace("< 0", "< -1"));
    await click("Run again…");
    await answer("Run it again");
    await sees("completed", page.getByRole("table"));
    await stale.answer("Run it again");
    await stale.sees(/has run again since you read it/);
    await stale.page.close();

    const job = await makeFiber(await api.as("agent", { subject: "bot" }), {
      idempotencyKey: "nightly",
      tool: "on_event",
      input: { body: { n: 1 } },
      cron: "0 3 * * *",
    });
    await click("Fibers");
    await sees("stops with its token");
    await click("nightly");
    await sees(/The token that made it expires in 30 days/);
    await inspect("fiber-token");
    await click("Adopt…");
    await answer("Adopt it");
    await sees(/It belongs to the session/);
    expect((await job.read()).adoptedBy.subject).toBe("admin");
  },
);

test("a terminal does the same", async () => {
  const [api, mock] = [newSession(), await startMock()];
  await api.deploy("on", SOURCE);
  const { whittle, piped, write } = terminal(api);
  write("key.pem", PEM);
  write("shop.yaml", dump(shopDocument()));
  const oauth = JSON.stringify({ tokenUrl: `${mock.url}/token`, authorizeUrl: `${mock.url}/auth`, clientId: "c" });
  const job = await makeFiber(await api.as("agent"), {
    tool: "on_event",
    input: { body: { n: 1 } },
    cron: "0 3 * * *",
  });
  const [crm, , , bad, made, shop] = await Promise.all([
    piped(oauth, "secret", "set", "CRM", "--type", "oauth2", "--hosts", mock.host),
    piped(
      '{"algorithm":"RS256"}',
      "secret",
      "set",
      "APP",
      "--type",
      "jwt",
      "--hosts",
      mock.host,
      "--signing-key",
      "key.pem",
    ),
    piped("123:abc\n", "secret", "set", "BOT", "--hosts", mock.host, "--in", "path,query"),
    piped("{ hush-hush", "secret", "set", "S3", "--type", "aws"),
    whittle("triggers", "set", "orders", "--tool", "on_event", "--scheme", "github", "--json"),
    whittle("apis", "set", "shop", "shop.yaml", "--base-url", mock.url),
    whittle("fibers", "adopt", (await job.read()).idempotencyKey),
    whittle("webhook", "set", mock.url, "--events", "fiber.failed, trigger.*"),
  ]);
  expect(crm.out).toContain("whittle secret connect CRM");
  expect(bad).toMatchObject({ exit: 1, err: expect.not.stringContaining("hush") });
  expect(shop.out).toMatch(/Its tools \(6\).*\nSkipped elsewhere/);
  expect((await job.read()).adoptedBy).toBeDefined();
  const { id } = (await deliver(made.json.trigger, '{"n":-1}', { secret: made.json.secret, id: "id\tmore" })).body;
  await eventually(() => mock.requests.map(({ body }) => JSON.parse(body).type)).toContain("fiber.failed");
  const [secrets, link, deliveries] = await Promise.all([
    whittle("secret"),
    whittle("secret", "connect", "CRM"),
    whittle("triggers", "deliveries", "orders"),
  ]);
  expect(secrets.out).toMatch(/APP.*jwt\nBOT.*in path, query.*\nCRM.*not connected/);
  expect(link.out).toMatch(/^http\S+\/auth\?\S+code_challenge_method=S256\n$/);
  expect(deliveries.out).toMatch(/^[^\t]+failed +<i>negative/);
  expect((await whittle("triggers", "rerun", "orders", id)).exit).toBe(0);

  // What is set again keeps what is not said, and a slip neither stores a key nor says it back.
  await api.put("/apis/shop", { spec: shopDocument(), baseUrl: `${mock.url}/staging`, secret: "BOT" });
  const [, , , , ...slips] = await Promise.all([
    piped("456:def", "secret", "set", "BOT"),
    whittle("apis", "set", "shop", "shop.yaml"),
    whittle("triggers", "set", "orders", "--retries", "3"),
    whittle("webhook", "set", `${mock.url}/new`),
    piped(oauth, "secret", "set", "HUSH", "--hosts", mock.host),
    whittle("secret", "set", "KEY", "sk_hush", "--hosts", mock.host),
    whittle("triggers", "set", "orders", "--secret", "whsec_hush"),
  ]);
  expect(slips.map(({ err }) => /Add --type oauth2|Pipe the value in|--secret -|hush/.exec(err)?.[0])).toEqual([
    "Add --type oauth2",
    "Pipe the value in",
    "--secret -",
  ]);
  expect((await api.get("/secrets")).body.secrets[1]).toMatchObject({ hosts: [mock.host], in: ["path", "query"] });
  expect((await api.get("/apis")).body.apis).toMatchObject([{ baseUrl: `${mock.url}/staging`, secret: "BOT" }]);
  expect((await (await api.as("agent")).get("/apis")).text).not.toContain("staging");
  expect((await api.get("/triggers")).body.triggers).toMatchObject([{ verify: { scheme: "github" }, retries: 3 }]);
  expect((await api.get("/webhook")).body.events).toEqual(["fiber.failed", "trigger.*"]);
  expect((await whittle("secret", "rm", "BOT")).out).toContain("These need it: the API shop.");
});
