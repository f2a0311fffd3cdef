import { afterAll, describe, expect, test } from "vitest";
import { Api, eventually } from "./support/api.ts";
import { startBrowserRendering } from "./support/browser-rendering.ts";
import { browserPath } from "./support/browser.ts";
import { startWithCloudflareBindings } from "./support/cloudflare.ts";

function site({ url }, response) {
  const html = { "content-type": "text/html" };
  if (url === "/away") response.writeHead(302, { location: "https://other.test/" }).end();
  else if (url === "/forbidden") response.writeHead(403, html).end("No");
  else if (url === "/forged") response.writeHead(403, { ...html, "cf-mitigated": "guardrails" }).end("No");
  else if (url === "/parts") response.writeHead(200, html).end('<img src="https://image.test/a.png">');
  else response.writeHead(200, html).end('<title>Home</title><a href="https://linked.test/">Out</a>');
}

const open = (url) => `cdp.open({ url: "${url}" })`;
const outcome = (call) => `await ${call}.catch(({ code, message }) => ({ code, message }))`;
const failure = (code, message) => ({ code, message: expect.stringMatching(message) });
const denials = async (api) => (await api.events("capability.denied")).map(({ data }) => data.reason);

describe.skipIf(!browserPath)("cdp on Browser Rendering", async () => {
  if (!browserPath) return;
  const rendering = await startBrowserRendering(browserPath, site);
  const server = await startWithCloudflareBindings({ WHITTLE_TEST_BROWSER: rendering.url });
  afterAll(() => Promise.all([server.dispose(), rendering.dispose()]));

  const allow = (api, net) =>
    api.put("/policy", { capabilities: { net }, calls: [{ match: "state.write", action: "ask" }] });

  async function sessionWith(net) {
    const api = new Api(server.url);
    expect((await allow(api, net)).status).toBe(200);
    return api;
  }

  /** Opens a page and pauses. `resume` gives the outcomes of `calls`. */
  async function pausedBefore(calls, net = ["site.test"]) {
    const api = await sessionWith(net);
    const { approvals } = await api.execute(`await ${open("https://site.test/")};
      await state.writeFile({ path: "/a", content: "" });
      return [${calls.map(outcome).join(", ")}];`);
    const resume = async () => (await api.post(`/approvals/${approvals[0].id}/approve`)).body.execution.result;
    return { api, resume };
  }

  test("opens a page, accepts its dialogs, and leaves no session or socket behind", async () => {
    const api = await sessionWith(["*.site.test"]);
    const { result } = await api.execute(
      `return [await ${open("https://www.site.test/")}, ${outcome('cdp.evaluate({ expression: "confirm()" })')}]`,
    );
    expect(result).toMatchObject([{ title: "Home", status: 200 }, true]);
    await eventually(() => rendering.sessions.size + rendering.sockets.size).toBe(0);
  });

  test("takes 50 hosts, and says what to do about more", async () => {
    const hosts = Array.from({ length: 51 }, (_, index) => `h${index}.test`);
    const code = `return ${outcome(open("https://h1.test/"))}`;
    expect((await (await sessionWith(hosts.slice(1))).execute(code)).result).toMatchObject({ status: 200 });
    expect((await (await sessionWith(hosts)).execute(code)).result).toEqual(
      failure("browser_failed", /50 hosts.* has 51.*\*\.example\.com/),
    );
  });

  test("reaches a host on port 443, and refuses other ports and loopback with the reason", async () => {
    const api = await sessionWith(["site.test:443", "odd.test:8443", "localhost"]);
    const calls = ["https://site.test/", "https://odd.test:8443/", "https://localhost/"].map(open).map(outcome);
    expect((await api.execute(`return [${calls.join(", ")}]`)).result).toMatchObject([
      { status: 200 },
      failure("denied", /odd\.test:8443.*port 443/),
      failure("denied", /localhost.*public/),
    ]);
    expect(rendering.allowedDomains).toEqual(["site.test"]);
  });

  test("a redirect that the guardrails block is a denial, and a site's own 403 is not", async () => {
    const api = await sessionWith(["site.test"]);
    const calls = ["away", "forbidden", "forged"].map((path) => outcome(open(`https://site.test/${path}`)));
    expect((await api.execute(`return [${calls.join(", ")}]`)).result).toMatchObject([
      failure("denied", /other\.test is not among the allowed hosts.*policy's capabilities\.net/),
      { status: 403 },
      { status: 403 },
    ]);
    // The browser may also ask the blocked host for its icon, which gives the same reason again.
    expect([...new Set(await denials(api))]).toEqual([expect.stringMatching(/^other\.test/)]);
  });

  test("a blocked image, fetch or link is logged as a denial", async () => {
    const api = await sessionWith(["site.test"]);
    await api.execute(`await ${open("https://site.test/parts")};
      await cdp.evaluate({ expression: "fetch('https://fetched.test/').catch(() => null)" });
      await ${open("https://site.test/")};
      await cdp.click({ selector: "a" });
      await cdp.waitFor({ selector: "body:empty" });`);
    const logged = (await denials(api)).join();
    for (const host of ["image.test", "fetched.test", "linked.test"]) expect(logged).toContain(host);
  });

  test("a socket that closed is opened again, to the same page", async () => {
    const { resume } = await pausedBefore(["cdp.text()", open("https://site.test/away")]);
    await rendering.dropSockets();
    expect(await resume()).toEqual(["Out", failure("denied", /other\.test/)]);
  });

  test("a session that expired is reported, and the next call has a new one", async () => {
    const { resume } = await pausedBefore(["cdp.text()", open("https://site.test/")]);
    await rendering.expire();
    expect(await resume()).toMatchObject([failure("browser_failed", /ten minutes.*Open it again/), { status: 200 }]);
  });

  test("a page is closed when the policy loses a host, which its guardrails would still let through", async () => {
    const { api, resume } = await pausedBefore(["cdp.text()", open("https://site.test/")], ["site.test", "other.test"]);
    await allow(api, ["site.test"]);
    expect(await resume()).toMatchObject([failure("browser_failed", /other\.test.*Open it again/), { status: 200 }]);
    expect(rendering.allowedDomains).toEqual(["site.test"]);
    await eventually(() => rendering.sessions.size).toBe(0);
  });

  test("a host that the policy gained is refused to a page that was already open", async () => {
    const { api, resume } = await pausedBefore([open("https://other.test/")]);
    await allow(api, ["site.test", "other.test"]);
    expect(await resume()).toEqual([failure("denied", /other\.test.*new execution/)]);
  });

  test("a refusal by the service is named, and does not count as the loss of the page", async () => {
    const { api, resume } = await pausedBefore(["cdp.text()"]);
    await rendering.dropSockets();
    rendering.failWith = 429;
    const refused = failure("browser_failed", /429.*Try again/);
    try {
      expect((await api.execute(`return ${outcome(open("https://site.test/"))}`)).result).toEqual(refused);
      expect(await resume()).toEqual([refused]);
    } finally {
      rendering.failWith = 0;
    }
  });
});
