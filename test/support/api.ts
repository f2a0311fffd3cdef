import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { expect, inject, onTestFinished } from "vitest";
import { ADMIN_KEY, startServer } from "./server.ts";

/** Plain HTTP against one session, with one credential. */
export class Api {
  constructor(
    readonly url: string,
    readonly session: string | null = `s-${randomUUID()}`,
    readonly key = ADMIN_KEY,
  ) {}

  get base() {
    return this.session === null ? this.url : `${this.url}/sessions/${this.session}`;
  }

  /** The same credential, with no session in the path. */
  get root() {
    return new Api(this.url, null, this.key);
  }

  async send(method, path, body?, headers = {}) {
    const raw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const response = await fetch(this.base + path, {
      method,
      headers: { authorization: `Bearer ${this.key}`, ...headers },
      body: raw ? body : JSON.stringify(body),
    });
    const bytes = Buffer.from(await response.arrayBuffer());
    const text = bytes.toString();
    const json = response.headers.get("content-type")?.startsWith("application/json") ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, bytes, text, body: json, error: json?.error };
  }

  get = (path) => this.send("GET", path);
  post = (path, body?, headers?) => this.send("POST", path, body, headers);
  put = (path, body) => this.send("PUT", path, body);
  patch = (path, body) => this.send("PATCH", path, body);
  delete = (path) => this.send("DELETE", path);
  call = (tool, input = {}) => this.post(`/tools/${tool}`, input);

  /** Deploys, and fails the test if that does not go through. */
  async deploy(name, source) {
    const answer = await this.post(
      "/extensions",
      typeof source === "string" ? { name, source } : { name, files: source },
    );
    expect(answer.status, answer.text).toBe(201);
    return answer.body.extension;
  }

  async result(tool, input = {}) {
    const answer = await this.call(tool, input);
    expect(answer.status, answer.text).toBe(200);
    return answer.body.result;
  }

  async execute(code) {
    const answer = await this.post("/executions", { code });
    expect(answer.status, answer.text).toBe(200);
    return answer.body.execution;
  }

  async as(role, fields = {}) {
    const { body } = await this.post("/tokens", { role, ...fields });
    return Object.assign(new Api(this.url, this.session, body.token), { tokenId: body.id });
  }

  async events(type = "*") {
    return (await this.get(`/audit?limit=1000&type=${type}`)).body.events;
  }

  rules = (...calls) =>
    this.put("/policy", { calls: calls.map((rule) => ({ action: rule.split(" ")[0], match: rule.split(" ")[1] })) });
}

/** The admin, in a new session of the shared server. */
export const newSession = () => new Api(inject("url" as never));

/** A server for this test alone. */
export async function ownServer(env = {}) {
  const server = await startServer(env);
  onTestFinished(() => server.dispose());
  return { server, api: new Api(server.url) };
}

export const fixture = (name) => fs.readFileSync(`sandbox-fixtures/${name}.ts`, "utf8");

/** Source with `Context` imported and `capabilities` declared. */
export const withCapabilities = (capabilities, body) =>
  `import type { Context } from "whittle";\nexport const capabilities = ${JSON.stringify(capabilities)};\n${body}`;

export const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 25 });
