import * as fc from "fast-check";
import { expect, test } from "vitest";
import { foldPaths } from "../capabilities/paths.ts";
import { newSession, ownServer, withCapabilities } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { startMock } from "./support/mock.ts";

const FILL = "export async function it(n: number, ctx: Context) { while (n--) await ctx.kv.get('k'); }";

/** Three blocks of events, with the extension `crm` at work in each. */
async function withHistory(api) {
  const [crm, other] = [await startMock(), await startMock()];
  await api.put("/secrets/CRM", { value: "hush-hush", hosts: [crm.host] });
  await api.deploy("fill", withCapabilities({ kv: true }, FILL));
  const source = withCapabilities(
    { net: [crm.host, other.host], secrets: ["CRM"], state: { write: ["/out"] } },
    `export async function sync(name: string, ctx: Context) {
      await fetch("${crm.url}/contacts", { headers: { authorization: ctx.secrets.CRM } });
      await fetch("${other.url}/ping");
      await ctx.state.writeFile({ path: "/out/" + name, content: "x" });
      await ctx.state.cp({ src: "/out/" + name, dest: "/out/latest" });
      await ctx.state.writeFile({ path: "/elsewhere", content: "x" }).catch(() => undefined);
    }`,
  );
  const { approval } = (await (await api.as("agent", { subject: "bot" })).post("/extensions", { name: "crm", source }))
    .body;
  await (await api.as("approver", { subject: "ann" })).post(`/approvals/${approval.id}/approve`);
  for (const name of ["Émile.csv", "b.csv", 'say "hi".csv']) {
    await api.result("crm_sync", { name });
    await api.result("fill_it", { n: 800 });
  }
  const all = async (query = "") =>
    (await api.get(`/audit/export?${query}`)).text
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { crm, other, all };
}

const counts = (figures) => Object.fromEntries(figures.map(({ name, count }) => [name, count]));

test("the summary answers a reviewer's questions, and each figure's filter gives the events that it counted", async () => {
  const api = newSession();
  const { crm, other, all } = await withHistory(api);
  const { body: summary } = await api.get("/audit/summary?extension=crm");
  expect(counts(summary.hosts)).toEqual({ [crm.host]: 3, [other.host]: 3 });
  expect(counts(summary.secrets)).toEqual({ CRM: 3 });
  expect(counts(summary.files)).toEqual({
    "/out/latest": 3,
    "/out/Émile.csv": 1,
    "/out/b.csv": 1,
    '/out/say "hi".csv': 1,
  });
  expect(counts(summary.denials)).toEqual({ "capability.denied": 3 });
  expect(summary.versions).toMatchObject([
    { version: 1, deployedBy: { subject: "bot" }, approvedBy: { subject: "ann" } },
  ]);
  for (const [list, filter] of Object.entries({ hosts: "host", secrets: "secret", files: "path", denials: "type" }))
    for (const { name, count } of summary[list])
      expect(await all(new URLSearchParams({ extension: "crm", [filter]: name }).toString()), name).toHaveLength(count);

  const found = async (query) => (await api.get(`/audit?${new URLSearchParams(query)}`)).body.events;
  expect(await found({ host: `${crm.url}/contacts` })).toHaveLength(3);
  expect(await found({ host: "127.0.0.1" })).toHaveLength(6);
  expect(await found({ path: "out/" })).toHaveLength(6);
  expect(await found({ search: "éMILE  tool.invoked" })).toMatchObject([{ payload: { input: { name: "Émile.csv" } } }]);
  expect(await found({ search: '"hi"', type: "tool.*" })).toHaveLength(1);
  expect(await found({ search: "%" })).toEqual([]);
  await api.call("crm_sync", { name: `${"x".repeat(300_000)} needle` });
  const [large] = await found({ search: "NEEDLE", type: "tool.invoked" });
  await api.delete(`/audit/${large.seq}/payload`);
  expect(await found({ search: "needle", type: "tool.invoked" })).toEqual([]);

  const { whittle } = terminal(api);
  expect((await whittle("audit", "summary", "--extension", "crm")).out).toMatch(/CRM +4.*crm v1 +bot +ann/s);
  expect((await whittle("audit", "list", "--secret", "CRM")).out.trim().split("\n")).toHaveLength(4);

  // Tallies must give what reading every event gives, wherever a period cuts their blocks.
  const events = await all();
  const times = fc.uniqueArray(fc.constantFrom(...events.map(({ at }) => at)), { minLength: 2, maxLength: 2 });
  const property = fc.asyncProperty(times, fc.constantFrom("crm", "fill", undefined), async (period, extension) => {
    const [since, until] = period.sort();
    const query = new URLSearchParams({ since, until, ...(extension && { extension }) });
    const inside = events.filter(
      ({ at, data }) => at >= since && at <= until && (!extension || data.extension === extension),
    );
    const { body } = await api.get(`/audit/summary?${query}`);
    expect(body.events).toBe(inside.length);
    expect(body.secrets[0]?.count ?? 0).toBe(inside.filter(({ data }) => data.secrets?.[0] && data.url).length);
    if (inside.some(({ data }) => data.extension === "crm"))
      expect(body.versions.map((each) => each.extension)).toContain("crm");
    const { spans, spanMs } = (await api.get(`/audit/activity?${query}&spans=3`)).body;
    const within = (start) => inside.filter(({ at }) => Date.parse(at) >= start && Date.parse(at) < start + spanMs);
    expect(spans.map((span) => span.events)).toEqual(spans.map(({ at }) => within(Date.parse(at)).length));
    const paged = (await api.get(`/audit?${query}&search=capability&order=newest&limit=1`)).body;
    const second =
      paged.next && (await api.get(`/audit?${query}&search=capability&order=newest&after=${paged.next}&limit=1`)).body;
    expect(second?.events[0].seq).toBe(
      inside.filter((each) => JSON.stringify(each).includes("capability")).at(-2)?.seq,
    );
  });
  await fc.assert(property, { seed: 17, numRuns: 15 });
});

test("a tally that was edited or lost hides nothing, and an unreadable event stops no write", async () => {
  const { api, server } = await ownServer();
  await withHistory(api);
  const { body: before } = await api.get("/audit/summary");
  await server.editSessions((db) => {
    expect(db.prepare("UPDATE audit_tallies SET json = '[]' WHERE block = 0").run().changes).toBe(1);
    expect(db.prepare("DELETE FROM audit_tallies WHERE block = 1").run().changes).toBe(1);
  });
  expect((await api.get("/audit/summary")).body).toEqual(before);
  await server.editSessions((db) => db.exec("UPDATE audit SET data = '@gone' WHERE seq = 2001"));
  await api.result("fill_it", { n: 800 });
});

test("folding paths keeps every one covered once, within the limit, and spares an odd file", () => {
  const path = fc
    .array(fc.constantFrom("a", "b", "c", "d"), { minLength: 1, maxLength: 4 })
    .map((parts) => `/${parts.join("/")}`);
  const sum = (a, b) => a + b;
  fc.assert(
    fc.property(fc.uniqueArray(path), fc.integer({ min: 1, max: 8 }), (paths, most) => {
      const folded = foldPaths(new Map(paths.map((each) => [each, 1])), most, sum);
      expect(folded.size).toBeLessThanOrEqual(most);
      const nameOf = (each) =>
        [...folded.keys()]
          .filter((name) => name === each || (name.endsWith("/") && each.startsWith(name)))
          .sort()
          .at(-1);
      for (const [name, count] of folded) expect(paths.filter((each) => nameOf(each) === name)).toHaveLength(count);
      expect([...folded.values()].reduce(sum, 0)).toBe(paths.length);
    }),
    { seed: 17 },
  );
  const beside = (name) => {
    const flood = Array.from({ length: 50 }, (_, n) => [name(n), 1] as const);
    return [...foldPaths(new Map([...flood, ["/keys/id", 1]]), 5, sum).keys()];
  };
  expect(beside((n) => `/out/${n}`)).toEqual(["/keys/id", "/out/"]);
  expect(beside((n) => `/${n}`)).toEqual(["/keys/id", "/"]);
  expect(beside((n) => `${"/d".repeat(400)}/${n}`)).toEqual(["/keys/id", `${"/d".repeat(8)}/`]);
});

test("a file's filter finds the deletion of its folder and a rollback, and a search finds an odd subject", async () => {
  const api = newSession();
  const { id } = await api.execute('await state.writeFile({ path: "/docs/a.txt", content: "x" })');
  await api.post(`/executions/${id}/rollback`);
  await (await api.as("agent", { subject: "CORP\\ann" })).put("/files/docs/a.txt", "x");
  await api.delete("/files/docs?recursive=true");
  const types = async (query) => (await api.get(`/audit?${query}`)).body.events.map(({ type }) => type);
  expect(await types("path=/docs/a.txt")).toEqual([
    "capability.used",
    "execution.rolled_back",
    "file.written",
    "file.deleted",
  ]);
  expect(await types("search=corp%5Cann&type=file.*")).toEqual(["file.written"]);
});
