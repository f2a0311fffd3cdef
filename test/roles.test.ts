// Promise 3. Who may do what is written out here a second time, so that a slip in the contract's own table shows.
import { describe, expect, test } from "vitest";
import { Api, newSession } from "./support/api.ts";
import { routes } from "./support/routes.ts";

const OPEN = ["GET /health", "GET /openapi.json", "GET /.well-known/jwks.json", "GET /llms.txt"];

/** Routes by the roles that may use them, besides the admin. */
const ALLOWED = {
  "": `GET /sessions, GET /sessions/{name}/export, DELETE /sessions/{name}, GET /inbox,
    POST /tokens, GET /tokens, DELETE /tokens/{id}, PUT /policy, PUT /secrets/{name}, DELETE /secrets/{name},
    PUT /webhook, GET /webhook, DELETE /webhook, PUT /mcp-servers/{name}, DELETE /mcp-servers/{name},
    POST /secrets/{name}/connect, PUT /triggers/{name}, GET /triggers, DELETE /triggers/{name},
    PUT /apis/{name}, DELETE /apis/{name},
    DELETE /audit/{seq}/payload, POST /library/import, DELETE /library/{name},
    PUT /publishers/{name}, GET /publishers, DELETE /publishers/{name}, DELETE /context/{label}`,
  agent: `POST /extensions, POST /extensions/check, POST /extensions/{name}/rollback, DELETE /extensions/{name},
    POST /tools/{tool}, POST /executions, POST /shell, PUT /snippets/{name}, DELETE /snippets/{name},
    PUT /files/{path}, DELETE /files/{path}, POST /approvals/{id}/withdraw, POST /library/{name}/install,
    POST /fibers, POST /fibers/{id}/execute, POST /agents, POST /mcp, GET /model/tools, POST /model/tools/{tool},
    POST /chat, POST /chat/regenerate, POST /chat/retry, POST /chat/tool-result, POST /messages, POST /fork, POST /compact,
    POST /context/refresh, PUT /context/{label}`,
  approver: `POST /approvals/{id}/approve, POST /approvals/{id}/reject, POST /approvals/decide, POST /executions/{id}/rollback,
    POST /library, GET /library/{name}/export, DELETE /policy/remembered/{id}, POST /fibers/{id}/adopt,
    GET /triggers/{name}/deliveries, POST /triggers/{name}/deliveries/{id}/rerun`,
  "agent approver": `GET /policy, GET /secrets, GET /mcp-servers, GET /apis, GET /files/{path}, GET /approvals, GET /approvals/{id},
    POST /policy/explain, GET /policy/remembered, POST /executions/{id}/preview,
    POST /executions/{id}/cancel, GET /fibers, GET /fibers/{id}, POST /fibers/{id}/cancel,
    GET /agents, GET /agents/{id}, POST /agents/{id}/cancel, GET /chat, GET /chat/get-messages, POST /chat/cancel,
    GET /chat/turns, GET /messages, GET /tree, POST /search, GET /context`,
  "approver auditor": `GET /audit, GET /audit/activity, GET /audit/summary, GET /audit/checkpoint, GET /audit/export`,
  "agent approver auditor": `GET /me, GET /events, GET /tools, GET /snippets, GET /library, GET /library/{name}, GET /library/{name}/versions,
    GET /extensions, GET /extensions/{name}, GET /extensions/{name}/versions, GET /extensions/{name}/versions/{version},
    GET /executions, GET /executions/{id}, GET /executions/{id}/calls/{seq}, GET /calls, GET /calls/{id}`,
};

const expected = Object.entries(ALLOWED).flatMap(([roles, list]) =>
  list.split(/,\s+/).map((route) => ({ route, roles: roles.split(" ") })),
);

test("every route has its expectation here", () => {
  expect([...OPEN, ...expected.map(({ route }) => route)].sort()).toEqual(routes.map(({ route }) => route).sort());
});

describe("every role against every operation", async () => {
  const api = newSession();
  const tokens = { agent: await api.as("agent"), approver: await api.as("approver"), auditor: await api.as("auditor") };
  const stranger = new Api(api.url, api.session, "wrong");

  async function statusOf(caller, route) {
    const [method, path] = route.split(" ");
    const base = OPEN.includes(route) || /^\/(sessions|inbox)/.test(path) ? caller.url : caller.base;
    const concrete = path.replace(/\{(version|seq)\}/, "1").replace(/\{\w+\}/g, "x");
    const response = await fetch(base + concrete, { method, headers: { authorization: `Bearer ${caller.key}` } });
    await response.body?.cancel();
    return response.status;
  }

  test.each(OPEN)("%s is open", async (route) => expect(await statusOf(stranger, route)).toBe(200));

  test.each(expected)("$route", async ({ route, roles }) => {
    expect(await statusOf(stranger, route), "no credential").toBe(401);
    expect(await statusOf(new Api(api.url, "another", tokens.agent.key), route), "another session's token").toBe(403);
    for (const [role, caller] of Object.entries(tokens)) {
      const status = await statusOf(caller, route);
      if (roles.includes(role)) expect(status, role).not.toBeOneOf([401, 403, 500]);
      else expect(status, role).toBe(403);
    }
  });
});
