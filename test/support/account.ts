// Templates, their sessions, and what the account has heard of those.
import { randomUUID } from "node:crypto";
import { afterAll, expect } from "vitest";
import { Api, eventually } from "./api.ts";
import { startFaultyServer } from "./faulty.ts";

export const unique = (prefix) => `${prefix}-${randomUUID().slice(0, 8)}`;

export async function accountToken(api, role, sessions, fields = {}) {
  const { status, text, body } = await api.root.post("/account/tokens", { role, subject: role, sessions, ...fields });
  expect(status, text).toBe(201);
  return Object.assign(new Api(api.url, api.session, body.token), { tokenId: body.id });
}

/** Publishes the next version of an entry, and gives that as a template names it. */
export async function publish(api, name, source) {
  const workshop = new Api(api.url, "workshop", api.key);
  await workshop.deploy(name, source);
  const { status, text, body } = await workshop.post("/library", { extension: name });
  expect(status, text).toBe(201);
  return `${name}@${body.entry.version}`;
}

export async function newTemplate(api, definition = {}, name = unique("plan")) {
  const { root } = api;
  const path = `/templates/${name}`;
  const ok = ({ status, text, body }) => (expect(status, text).toBeLessThan(300), body);
  ok(await root.put(path, definition));
  const read = async () => (await root.get(path)).body.template;
  return {
    name,
    path,
    read,
    change: async (fields) => ok(await root.patch(path, fields)),
    async session(session = unique("cust"), labels?) {
      ok(await root.post("/sessions", { name: session, template: name, labels }));
      return new Api(api.url, session, api.key);
    },
    /** Its rollout, once that no longer runs. */
    async settled() {
      await eventually(async () => (await read()).rollout.status).not.toBe("running");
      return (await read()).rollout;
    },
  };
}

/** Every page of the account's log. */
export async function accountEvents(api, query = "") {
  const events = [];
  for (let after = "0"; after !== null;) {
    const { status, text, body } = await api.root.get(`/account/audit?limit=1000&after=${after}&${query}`);
    expect(status, text).toBe(200);
    events.push(...body.events);
    after = body.next;
  }
  return events;
}

/** Resolves once the account has every event that these sessions have now, and their use. */
export async function reported(...sessions) {
  for (const api of sessions) {
    const newest = async (reader, path) => (await reader.get(`${path}&order=newest&limit=1`)).body.events[0]?.seq ?? 0;
    const seq = await newest(api, "/audit?payloads=false");
    await eventually(() => newest(api.root, `/account/audit?session=${api.session}`)).toBeGreaterThanOrEqual(seq);
  }
}

/** One server for a file, whose clock a test can put forward. */
export async function serverWithClock(env = {}) {
  const started = await startFaultyServer(env);
  afterAll(async () => {
    await started.server.dispose();
    expect(started.server.log()).toBe("");
  });
  let clockMs = 0;
  return { ...started, root: started.api.root, later: (ms) => started.setFaults({ clockMs: (clockMs += ms) }) };
}
