import { describe, expect, test } from "vitest";
import { Api, newSession } from "./support/api.ts";
import { routes } from "./support/routes.ts";

const concrete = (path) => path.replace(/\{(version|seq)\}/, "1").replace(/\{\w+\}/g, "x");

describe("every role against every operation", async () => {
  const api = newSession();
  const tokens = { agent: await api.as("agent"), approver: await api.as("approver"), auditor: await api.as("auditor") };
  const statusOf = async (caller, { method, path, scope }) => {
    const base = scope && scope !== "session" ? caller.url : caller.base;
    const response = await fetch(base + concrete(path), { method, headers: { authorization: `Bearer ${caller.key}` } });
    await response.body?.cancel();
    return response.status;
  };

  test.each(routes)("$route", async (route) => {
    const open = route.scope === "open";
    expect((await statusOf(new Api(api.url, api.session, "wrong"), route)) === 401).toBe(!open);
    for (const [role, caller] of Object.entries(tokens)) {
      const status = await statusOf(caller, route);
      expect(status, role).not.toBe(500);
      expect(status === 403, role).toBe(!open && !route.roles.includes(role));
    }
    expect((await statusOf(new Api(api.url, "another", tokens.agent.key), route)) === 403).toBe(!open);
  });

  test("promise 3: an agent never decides, and sets no policy, secret or token", () => {
    const reserved = routes.filter(({ name }) =>
      /^(tokens\.|(policy|secrets|webhook)\.(set|delete)|approvals\.(approve|reject|decide))/.test(name),
    );
    expect(reserved.length).toBeGreaterThan(7);
    expect(reserved.filter(({ roles }) => roles.includes("agent"))).toEqual([]);
  });
});
