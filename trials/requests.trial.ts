import { expect, test } from "vitest";
import { Api, fixture } from "../test/support/api.ts";
import { verifiedEvents } from "../test/support/audit.ts";
import { withEffects } from "../test/support/executions.ts";
import { withModel } from "../test/support/model.ts";
import { generator } from "./generate.ts";
import { chooser, report } from "./support.ts";
import { sized } from "../test/support/sized.ts";
import { accountToken, newTemplate } from "../test/support/account.ts";

const ROUNDS = sized(30, 2);
const TRIES = 10;

/** A session with one of everything, and the values by which a request can name those. */
async function furnished(url) {
  const { api, mock } = await withEffects(new Api(url));
  await api.deploy("todo", fixture("examples/todo"));
  await api.put("/files/a/b.txt", "text");
  await api.post("/library", { extension: "todo" });
  const runs = [await api.execute('await state.writeFile({ path: "/w", content: "" })')];
  while (runs.length < 4) runs.push(await api.execute("return tools.fx_gated({ value: 1 })"));
  const { messageId, id: turnId } = (await api.post("/chat", { message: "hello" })).body;
  const ids = {
    executions: runs.map(({ id }) => id),
    approvals: runs.flatMap(({ approvals }) => approvals.map(({ id }) => id)),
    fibers: [(await api.post("/fibers", { idempotencyKey: "k" })).body.fiber.id],
    agents: [(await api.post("/agents", { task: "t" })).body.agent.id],
    tokens: [(await api.as("agent")).tokenId],
  };
  const known = {
    url: [mock.url, `${mock.url}/%`, "", "nothing", 1],
    name: ["todo", "todo", "other", "KEY"],
    extension: ["todo", "fx"],
    tool: [
      "todo_add",
      "fx_free",
      "fx_gated",
      "whittle_call",
      "whittle_deploy",
      "whittle_describe",
      "whittle_schedule",
      "whittle_execute",
    ],
    input: [{ value: 1 }, { text: "t" }],
    source: ["export const f = (n: number) => n;"],
    code: ["return 1", "throw null", "return tools.fx_gated({ value: 1 })"],
    command: ["ls /", "cat", "echo $((1/0))"],
    key: ["index.ts", "package.json", "value", "text", "target", "name", "code"],
    path: ["a", "a/b.txt", "a/b.txt/c"],
    cron: ["0 0 1 1 *", "0 0 30 2 *"],
    timezone: ["Europe/Paris"],
    match: ["tools.todo_*", "state.write"],
    host: ["127.0.0.1:1"],
    executionId: ids.executions,
    turnId: [turnId],
    ...Object.fromEntries(["messageId", "parentId", "leafId", "from", "to"].map((field) => [field, [messageId]])),
    ...Object.fromEntries(["runAt", "since", "until"].map((field) => [field, ["2026-01-01T00:00:00Z", "9999-01-01"]])),
  };
  const [{ name: template }, spare] = [await newTemplate(api), await newTemplate(api, { extensions: ["todo"] })];
  const { session } = await spare.session();
  const { tokenId } = await accountToken(api, "auditor", ["*"]);
  const ofAccount = { template: [template], sessions: [["cust-*"]], extensions: [["todo"], []], session: [session] };
  const knownFor = (path) => {
    if (path.startsWith("/templates")) return { ...known, ...ofAccount, name: [template, spare.name] };
    if (/^\/(account|sessions(\/\{name\}.*)?$)/.test(path))
      return { ...known, ...ofAccount, name: [session, `${session}-2`], id: [tokenId] };
    return { ...known, id: ids[path.split("/")[3]] };
  };
  return { api, knownFor };
}

test("no generated or malformed request gets a 500", async () => {
  const { server, api: first } = await withModel();
  const document = (await first.root.get("/openapi.json")).body;
  // A session's routes are there twice: the spelling that names the session is used.
  const paths = Object.entries<any>(document.paths).filter(
    ([path]) => !(`/sessions/{session}${path}` in document.paths),
  );
  const operations = paths.flatMap(([path, methods]) =>
    Object.entries<any>(methods).flatMap(([method, spec]) => ({ path, method: method.toUpperCase(), ...spec })),
  );
  const [faults, statuses, succeeded] = [new Map(), {}, new Set()];

  for (let round = 0; round < ROUNDS; round++) {
    const choose = chooser(round);
    const { api, knownFor } = await furnished(server.url);
    const shuffled = operations.map((each) => [choose.below(1000), each]).sort(([a], [b]) => a - b);
    for (const [, { path, method, parameters = [], requestBody, operationId }] of shuffled) {
      const { value, body } = generator(document, knownFor(path), choose);
      const text = ({ schema, name }) => {
        const made = value(schema, name);
        return encodeURIComponent((typeof made === "string" ? made : JSON.stringify(made)).toWellFormed());
      };
      for (let n = 0; n < TRIES; n++) {
        const query = parameters
          .filter((each) => each.in === "query" && choose.below(3) === 0)
          .map((each) => `${each.name}=${text(each)}`);
        const filled = path
          .replace("{session}", api.session)
          .replace(/\{(\w+)\}/g, (_, name) => text(parameters.find((each) => each.name === name)));
        const target = `${filled}?${query.join("&")}`;
        const sent = requestBody && body(requestBody.content["application/json"]?.schema ?? {});
        const headers = {
          authorization: `Bearer ${api.key}`,
          ...(choose.below(5) === 0 && { "idempotency-key": `k${choose.below(20)}` }),
        };
        const response = await fetch(api.url + target, { method, headers, body: sent }).catch((cause) => {
          throw new Error(`No answer in round ${round} to ${method} ${target.slice(0, 200)}. ${server.log()}`, {
            cause,
          });
        });
        const answer = operationId === "session.events" ? await response.body.cancel() : await response.text();
        const { status } = response;
        statuses[status] = (statuses[status] ?? 0) + 1;
        if (status < 300) succeeded.add(operationId);
        const isExplained = status < 400 || /"(code|jsonrpc)":/.test(answer ?? '"code":');
        if (status === 500 || status === 503 || !isExplained)
          faults.set(
            operationId,
            `${status} ${method} ${target.slice(0, 200)} ${String(sent).slice(0, 400)} ${answer?.slice(0, 200)}`,
          );
      }
    }
    await verifiedEvents(api);
  }
  report("requests", { operations: operations.length, succeeded: succeeded.size, statuses });
  expect([[...faults.values()], server.log()]).toEqual([[], ""]);
  expect(succeeded.size).toBeGreaterThan(operations.length * 0.7);
});
