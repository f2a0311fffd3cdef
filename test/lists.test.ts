// The filters of the lists, each of which must hold across pages.
import { expect, test } from "vitest";
import { newSession } from "./support/api.ts";
import { terminal } from "./support/cli.ts";
import { withEffects } from "./support/executions.ts";

async function pages(api, route, field) {
  const items = [];
  for (let after = ""; after !== null;) {
    const { body } = await api.get(
      `${route}${route.includes("?") ? "&" : "?"}limit=1${after && `&after=${encodeURIComponent(after)}`}`,
    );
    expect(body[field].length).toBeLessThan(2);
    items.push(...body[field]);
    after = body.next;
  }
  return items;
}

test("fibers are found by their kind, their key and their status, and their runs are listed", async () => {
  const { api } = await withEffects();
  const make = async (idempotencyKey, fields) =>
    (await api.post("/fibers", { idempotencyKey, input: { value: 1 }, ...fields })).body.fiber.id;
  const cron = await make("Nightly", { tool: "fx_free", cron: "0 9 1 1 *" });
  const gated = await make("once", { tool: "fx_gated" });
  await make("record", {});
  for (const id of [cron, cron, gated]) await api.post(`/fibers/${id}/execute`);
  const ids = async (query) => (await pages(api, `/fibers?${query}`, "fibers")).map(({ id }) => id);
  expect(await ids("recurring=true")).toEqual([cron]);
  expect(await ids("query=nightl")).toEqual([cron]);
  expect(await ids("query=fx_")).toEqual([gated, cron]);
  expect(await ids("status=paused")).toEqual([gated]);
  expect(await ids("status=running")).toEqual([]);
  await api.post(`/fibers/${cron}/cancel`);
  const run = { fiberId: cron, status: "completed" };
  expect(await pages(api, `/executions?fiber=${cron}`, "executions")).toMatchObject([run, run]);
  expect((await pages(api.root, "/sessions?waiting=true", "sessions")).every((each) => each.pendingApprovals > 0)).toBe(
    true,
  );
});

test("a folder's entries are found by the start of their names", async () => {
  const api = newSession();
  for (const name of ["a", "rep", "rep-1", "report/x", "s"]) await api.put(`/files/d/${name}`, "x");
  const entries = await pages(api, "/files/d?prefix=rep", "entries");
  expect(entries.map(({ path }) => path)).toEqual(["/d/rep", "/d/rep-1", "/d/report"]);
  expect((await api.get("/files/d?prefix=../d")).body.entries).toEqual([]);
});

test("the library lists an entry's versions, and pages a search", async () => {
  const api = newSession();
  const word = `w${Date.now()}`;
  for (const [name, n] of [
    [`${word}a`, 1],
    [`${word}a`, 2],
    [`${word}b`, 1],
  ]) {
    await api.deploy(name, `export const f = () => ${n};`);
    await api.post("/library", { extension: name, description: word });
  }
  expect(await pages(api, `/library/${word}a/versions`, "versions")).toMatchObject([{ version: 2 }, { version: 1 }]);
  expect((await terminal(api).whittle("library", "versions", `${word}a`)).out).toMatch(/\n2 +admin.*\n1 +admin/);
  expect(await pages(api, `/library?query=${word}`, "entries")).toHaveLength(2);
  expect((await api.get(`/library?query=${word}&after=x`)).error.code).toBe("invalid_input");
  expect((await api.get("/library/none/versions")).error.code).toBe("not_found");
});

test("the history of approvals has those that ended, newest first, with who decided", async () => {
  const { api } = await withEffects();
  const ids = [];
  for (const value of [1, 2, 3]) ids.push((await api.call("fx_gated", { value })).body.approval.id);
  const ann = await api.as("approver", { subject: "ann" });
  await ann.post(`/approvals/${ids[0]}/approve`);
  await ann.post(`/approvals/${ids[1]}/reject`);
  const rows = (await terminal(api).whittle("approvals", "history")).out.trim().split("\n").slice(1);
  expect(rows.map((row) => row.split(/ +/).slice(0, 4))).toEqual([
    [ids[1], "tools.fx_gated", "rejected", "ann"],
    [ids[0], "tools.fx_gated", "approved", "ann"],
  ]);
});
