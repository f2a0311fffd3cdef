import canonicalize from "canonicalize";
import { createLocalJWKSet, jwtVerify } from "jose";
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { openRequest, signRequest } from "../src/session/signed-request.ts";
import { Api, eventually, newSession, ownServer, withCapabilities } from "./support/api.ts";
import { startHeldMock } from "./support/mock.ts";
import { CLI } from "./support/server.ts";

const ONE = "export const f = () => 1;";
const sha256 = (value) => createHash("sha256").update(canonicalize(value)).digest("hex");
const verify = async (api, jwt) =>
  jwtVerify(jwt, createLocalJWKSet((await api.root.get("/.well-known/jwks.json")).body));

/** Opens each session's database of a server that is not running. */
function editSessions(server, edit) {
  const folder = path.join(server.data, "objects/session");
  for (const name of fs.readdirSync(folder).filter((file) => /^[0-9a-f]{64}\.sqlite$/.test(file))) {
    const db = new DatabaseSync(path.join(folder, name));
    edit(db);
    db.close();
  }
}

describe("tokens", () => {
  test("address their own session, until they are revoked or expire", async () => {
    const api = newSession();
    const agent = await api.as("agent", { subject: "writer" });
    await agent.root.deploy("a", ONE);
    expect(await api.result("a_f")).toBe(1);
    expect((await new Api(api.url, "other", agent.key).get("/tools")).status).toBe(403);
    await api.delete(`/tokens/${agent.tokenId}`);
    expect((await agent.get("/tools")).status).toBe(401);
    const events = (await api.get("/audit?actor=writer")).body.events;
    expect(events.map(({ type }) => type)).toEqual(["extension.deployed", "access.denied", "access.denied"]);

    const brief = await api.as("auditor", { ttlSeconds: 1 });
    await eventually(async () => (await brief.get("/audit")).error?.message).toContain("expired");
    expect((await api.get("/audit/export")).text).not.toContain(agent.key);
  });

  test("no other kind of JWT passes for one", async () => {
    const api = newSession();
    const { grant } = await api.deploy("a", ONE);
    const { checkpoint } = (await api.get("/audit/checkpoint")).body;
    for (const jwt of [grant, checkpoint])
      expect((await new Api(api.url, api.session, jwt).get("/tools")).status).toBe(401);
  });

  test("are rate limited one by one", async () => {
    const { api } = await ownServer({ WHITTLE_RATE_LIMIT: "1" });
    const [busy, quiet] = [await api.as("agent"), await api.as("agent")];
    const answers = await Promise.all(Array.from({ length: 60 }, () => busy.get("/tools")));
    const limited = answers.find(({ status }) => status === 429);
    expect([limited.error.code, limited.headers.get("retry-after")]).toEqual(["rate_limited", "1"]);
    expect((await quiet.get("/tools")).status).toBe(200);
  });
});

test("a session takes only a request signed for it, unchanged", () => {
  const key = randomBytes(32);
  const request = {
    session: "a",
    operation: "files.put",
    caller: { role: "agent" },
    input: { path: "/x", content: Uint8Array.of(1) },
  };
  const signed = signRequest(key, request as never);
  expect(openRequest(key, "a", signed)).toMatchObject(request);
  for (const forged of [
    { ...signed, json: signed.json.replace("agent", "admin") },
    { ...signed, content: Uint8Array.of(2) },
    signRequest(randomBytes(32), request as never),
    undefined,
  ]) {
    expect(() => openRequest(key, "a", forged)).toThrow("signed");
  }
  expect(() => openRequest(key, "b", signed)).toThrow("signed");
});

describe("promise 2: a grant fits one thing", () => {
  test("it names the session, extension, version, digest and capabilities", async () => {
    const api = newSession();
    const { grant, digest } = await api.deploy("a", withCapabilities({ kv: true }, ONE));
    const { payload, protectedHeader } = await verify(api, grant);
    expect(protectedHeader.alg).toBe("EdDSA");
    expect(payload).toMatchObject({
      session: api.session,
      extension: "a",
      version: 1,
      digest,
      capabilities: { kv: true },
    });
  });

  test("code is not loaded under another's grant, and gets no more than its own says", async () => {
    const { server, api } = await ownServer();
    const strong = await api.deploy("strong", withCapabilities({ kv: true }, ONE));
    await api.deploy("weak", ONE);
    await api.deploy("sly", "export const f = (ctx: import('whittle').Context) => (ctx as any).kv.get('k');");
    await server.end();
    editSessions(server, (db) => {
      db.prepare("UPDATE versions SET record = json_set(record, '$.grant', ?) WHERE extension = 'weak'").run(
        strong.grant,
      );
      db.exec(`UPDATE builds SET capabilities = '{"kv":true}' WHERE extension = 'sly'`);
    });
    await server.crash();
    expect((await api.call("weak_f")).error).toMatchObject({
      code: "denied",
      message: expect.stringContaining("another extension"),
    });
    expect((await api.call("sly_f")).error.details.cause).toBe("denied");
    expect(await api.result("strong_f")).toBe(1);
  });

  test.each([
    ["deleted", (api) => api.delete("/extensions/a")],
    ["replaced by a version without it", (api) => api.deploy("a", ONE)],
  ])("it ends mid-call when the extension is %s", async (_, end) => {
    const [api, mock] = [newSession(), await startHeldMock()];
    await api.deploy(
      "a",
      withCapabilities(
        { net: [mock.host], kv: true },
        `export async function f(ctx: Context) { await fetch("${mock.url}"); await ctx.kv.put("k", 1); }`,
      ),
    );
    const inFlight = api.call("a_f");
    await eventually(() => mock.requests.length).toBe(1);
    await end(api);
    mock.release();
    expect((await inFlight).error.details.cause).toBe("denied");
  });
});

describe("promise 8: the audit log", () => {
  test("is a hash chain up to a signed checkpoint, with or without its payloads", async () => {
    const api = newSession();
    await api.deploy("a", "export const f = (text: string) => text;");
    await Promise.all(Array.from({ length: 120 }, (_, n) => api.call("a_f", { text: `é\u2028${n}\ud800` })));
    expect((await api.delete("/audit/2/payload")).status).toBe(204);
    const events = (await api.get("/audit/export")).text
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(events).toHaveLength(122);
    for (const [index, { hash, payload, ...event }] of events.entries()) {
      expect([event.seq, event.prev, sha256(event)]).toEqual([index + 1, events[index - 1]?.hash ?? null, hash]);
      if (event.type === "tool.invoked")
        expect(payload && sha256(payload)).toBe(event.seq === 2 ? undefined : event.data.payloadDigest);
    }
    const { payload } = await verify(api, (await api.get("/audit/checkpoint")).body.checkpoint);
    expect(payload).toMatchObject({ session: api.session, seq: 122, hash: events.at(-1).hash });
  });

  test("is filtered and paged", async () => {
    const api = newSession();
    await api.deploy("a", ONE);
    await api.deploy("b", ONE);
    await api.call("a_f");
    await (await api.as("agent")).call("b_f");
    const all = await api.events();
    const seqs = async (query) => (await api.get(`/audit?${query}`)).body.events.map(({ seq }) => seq);
    expect(await seqs("type=tool.invoked")).toEqual([3, 5]);
    expect(await seqs("extension=b")).toEqual([2, 5]);
    expect(await seqs("actor=agent")).toEqual([5]);
    expect(await seqs(`since=${all[1].at}&until=${all[1].at.replace("Z", "+00:00")}`)).toEqual(
      all.filter(({ at }) => at === all[1].at).map(({ seq }) => seq),
    );
    const first = (await api.get("/audit?limit=3")).body;
    expect((await api.get(`/audit?limit=2&after=${first.next}`)).body).toEqual({ events: all.slice(3), next: null });
  });

  test("what was acknowledged survives SIGKILL and a new signing key, with nothing compiled again", async () => {
    const { server, api } = await ownServer();
    const agent = await api.as("agent");
    const { grant } = await agent.deploy("a", ONE);
    const { checkpoint } = (await api.get("/audit/checkpoint")).body;
    const before = await api.events();
    await server.end("SIGKILL");
    execFileSync(process.execPath, [CLI, "keys", "rotate", "--data", server.data]);
    // With its source gone, a call can only be running the stored program.
    editSessions(server, (db) => db.exec("UPDATE builds SET files = '{}'"));
    await server.crash();
    expect(await api.events()).toEqual(before);
    expect(await agent.result("a_f")).toBe(1);
    const kids = await Promise.all(
      [grant, checkpoint, (await api.deploy("b", ONE)).grant].map(
        async (jwt) => (await verify(api, jwt)).protectedHeader.kid,
      ),
    );
    expect(new Set(kids).size).toBe(2);
  });
});

test("data from a later release is refused, not misread", async () => {
  const { server, api } = await ownServer();
  await api.deploy("a", ONE);
  await server.end();
  editSessions(server, (db) => db.exec("INSERT INTO storage_format VALUES (99)"));
  await server.crash();
  expect((await api.call("a_f")).error.message).toContain("storage format 99");
  fs.writeFileSync(path.join(server.data, "format"), "99");
  await expect(server.crash()).rejects.toThrow("storage format 99");
});
