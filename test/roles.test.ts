// Promise 3. Who may do what is written out here a second time, so that a slip in the contract's own table shows.
import { describe, expect, test } from "vitest";
import { Api, newSession } from "./support/api.ts";
import { routes } from "./support/routes.ts";
import { accountToken } from "./support/account.ts";

const OPEN = ["GET /health", "GET /openapi.json", "GET /.well-known/jwks.json", "GET /llms.txt", "GET /sign-in/issuer"];

/** What is about the whole account, by the roles of the account's tokens that may use it. No session's token may. */
const OF_THE_ACCOUNT = {
  "": `GET /sessions, POST /sessions, GET /sessions/{name}, PATCH /sessions/{name}, DELETE /sessions/{name},
    GET /sessions/{name}/export, GET /templates, GET /templates/{name}, PUT /templates/{name}, PATCH /templates/{name},
    DELETE /templates/{name}, POST /templates/{name}/rollback, POST /templates/{name}/resume,
    POST /account/tokens, GET /account/tokens, DELETE /account/tokens/{id}, GET /account/usage, GET /account/usage/top,
    GET /metrics, POST /conductor/message`,
  approver: `GET /inbox`,
  auditor: `GET /account/audit, GET /account/audit/export, GET /account/audit/checkpoint`,
  "approver auditor": `GET /account/sessions, POST /account/sign-out`,
};

/** A session's routes by the roles that may use them, besides the admin. */
const ALLOWED = {
  "": `POST /tokens, GET /tokens, DELETE /tokens/{id}, PUT /policy, PUT /secrets/{name}, DELETE /secrets/{name},
    PUT /webhook, GET /webhook, DELETE /webhook, PUT /mcp-servers/{name}, DELETE /mcp-servers/{name},
    POST /secrets/{name}/connect, PUT /triggers/{name}, GET /triggers, DELETE /triggers/{name},
    PUT /apis/{name}, DELETE /apis/{name},
    DELETE /audit/{seq}/payload, POST /library/import, DELETE /library/{name},
    PUT /publishers/{name}, GET /publishers, DELETE /publishers/{name}, DELETE /context/{label},
    GET /move, PUT /departure, GET /departure/page, PUT /departure/release, PUT /departure/end, DELETE /departure,
    PUT /arrival, PUT /arrival/manifest, PUT /arrival/page, PUT /arrival/check, PUT /arrival/start, DELETE /arrival`,
  agent: `POST /extensions, POST /extensions/check, POST /extensions/{name}/rollback, DELETE /extensions/{name},
    POST /executions, POST /shell, PUT /snippets/{name}, DELETE /snippets/{name},
    PUT /files/{path}, DELETE /files/{path}, POST /approvals/{id}/withdraw, POST /library/{name}/install,
    POST /fibers, POST /fibers/{id}/execute, POST /agents,
    POST /chat, POST /chat/regenerate, POST /chat/retry, POST /chat/tool-result, POST /messages, POST /fork, POST /compact,
    POST /context/refresh, PUT /context/{label}`,
  "agent caller": `POST /tools/{tool}, POST /mcp, GET /model/tools, POST /model/tools/{tool}`,
  approver: `POST /approvals/{id}/approve, POST /approvals/{id}/reject, POST /approvals/decide, POST /executions/{id}/rollback,
    POST /library, GET /library/{name}/export, DELETE /policy/remembered/{id}, POST /fibers/{id}/adopt,
    GET /triggers/{name}/deliveries, POST /triggers/{name}/deliveries/{id}/rerun`,
  "agent approver": `GET /policy, GET /secrets, GET /mcp-servers, GET /apis, GET /files/{path}, GET /approvals, GET /approvals/{id},
    POST /policy/explain, GET /policy/remembered, POST /executions/{id}/preview,
    POST /executions/{id}/cancel, GET /fibers, GET /fibers/{id}, POST /fibers/{id}/cancel,
    GET /agents, GET /agents/{id}, POST /agents/{id}/cancel, GET /chat, GET /chat/get-messages, POST /chat/cancel,
    GET /chat/turns, GET /messages, GET /tree, POST /search, GET /context`,
  "approver auditor": `GET /audit, GET /audit/activity, GET /audit/summary, GET /audit/checkpoint, GET /audit/export`,
  "agent approver auditor": `GET /usage, GET /events, GET /snippets, GET /library, GET /library/{name}, GET /library/{name}/versions,
    GET /extensions, GET /extensions/{name}, GET /extensions/{name}/versions, GET /extensions/{name}/versions/{version},
    GET /executions/{id}/calls/{seq}, GET /calls, GET /calls/{id}`,
  "agent approver auditor caller": `GET /me, GET /tools, GET /executions, GET /executions/{id}`,
};

const listed = (table, isAccounts) =>
  Object.entries<string>(table).flatMap(([roles, list]) =>
    list.split(/,\s+/).map((route) => ({ route, roles: roles.split(" "), isAccounts })),
  );
const expected = [...listed(ALLOWED, false), ...listed(OF_THE_ACCOUNT, true)];

test("every route has its expectation here", () => {
  expect([...OPEN, ...expected.map(({ route }) => route)].sort()).toEqual(routes.map(({ route }) => route).sort());
});

describe("every role against every operation", async () => {
  const [api, other] = [newSession(), newSession()];
  await other.put("/files/theirs.txt", "another customer's");
  const tokens = {
    agent: await api.as("agent"),
    approver: await api.as("approver"),
    auditor: await api.as("auditor"),
    caller: await api.as("caller", { tools: ["*"] }),
  };
  const ofMany = {
    approver: await accountToken(api, "approver", [`${api.session}*`]),
    auditor: await accountToken(api, "auditor", [`${api.session}*`]),
  };
  const stranger = new Api(api.url, api.session, "wrong");
  const inOther = ({ key }) => new Api(api.url, other.session, key);

  async function statusOf(caller, route, isAccounts = true) {
    const [method, path] = route.split(" ");
    const concrete = path.replace(/\{(version|seq)\}/, "1").replace(/\{\w+\}/g, "x");
    const headers = { authorization: `Bearer ${caller.key}` };
    const response = await fetch((isAccounts ? caller.url : caller.base) + concrete, { method, headers });
    await response.body?.cancel();
    return response.status;
  }

  test.each(OPEN)("%s is open", async (route) => expect(await statusOf(stranger, route)).toBe(200));

  test.each(expected)("$route", async ({ route, roles, isAccounts }) => {
    async function expectAllowed(isAllowed, caller, who) {
      const status = await statusOf(caller, route, isAccounts);
      if (isAllowed) expect(status, who).not.toBeOneOf([401, 403, 500]);
      else expect(status, who).toBe(403);
    }
    expect(await statusOf(stranger, route, isAccounts), "no credential").toBe(401);
    for (const [role, caller] of Object.entries(tokens)) {
      await expectAllowed(!isAccounts && roles.includes(role), caller, role);
      await expectAllowed(false, inOther(caller), `${role} of another session`);
    }
    for (const [role, caller] of Object.entries(ofMany)) {
      // The account's own chain tells of every session.
      const isAllowed = roles.includes(role) && route !== "GET /account/audit/checkpoint";
      await expectAllowed(isAllowed, caller, `${role} of many`);
      if (!isAccounts) await expectAllowed(false, inOther(caller), `${role} of many others`);
    }
  });

  test("the other session has seen none of it", async () => {
    expect((await other.events()).map(({ actor }) => actor.role)).toEqual(["admin"]);
  });
});
