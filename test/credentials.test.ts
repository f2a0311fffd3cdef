// The forms of a secret, but for oauth2: where each is put in, and that none comes back.
import * as fc from "fast-check";
import { decodeProtectedHeader, jwtVerify } from "jose";
import { createHmac, generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { normalizePrivateHost, refusalOf } from "../capabilities/hosts.ts";
import { fillIn } from "../src/credentials/placeholders.ts";
import { newSession, withCapabilities } from "./support/api.ts";
import { startMock } from "./support/mock.ts";
import { AWS_KEYS, isSignedForAws } from "./support/sigv4.ts";

const KEY = "{{secret:KEY}}";
const ODD = 'a+b/c d&e=f?g#h%41"i\\j<ü>';

/** A session whose tools send whatever they are told to, with the secret KEY in their grant. */
async function withKey(secret, handle?) {
  const api = newSession();
  const echo = ({ url, headers, body }) => ({ url, authorization: headers.authorization, body });
  const [mock, other] = [await startMock(handle ?? echo), await startMock()];
  const set = async (fields) => {
    const answer = await api.put("/secrets/KEY", { hosts: [mock.host], ...fields });
    expect(answer.status, answer.text).toBe(204);
  };
  await set(secret);
  const source = `export async function send(url: string, init: Record<string, any> = {}) {
      const response = await fetch(url, init);
      return { status: response.status, url: response.url, text: await response.text() };
    }
    /** @durable */ export const durably = (url: string, init: Record<string, any> = {}) => send(url, init);`;
  await api.deploy("x", withCapabilities({ net: [mock.host, other.host], secrets: ["KEY"] }, source));
  const send = (path, init = {}, tool = "x_send") =>
    api.call(tool, { url: path.startsWith("/") ? mock.url + path : path, init });
  return { api, mock, other, set, send };
}

describe("a value", () => {
  test("that was pasted with its scheme has it once, and is scrubbed without it", async () => {
    const { mock, send } = await withKey({ value: "Bearer abc123xyz" }, ({ headers }) =>
      headers.authorization.slice(7),
    );
    for (const authorization of [KEY, `Bearer ${KEY}`]) {
      expect((await send("/", { headers: { authorization } })).body.result.text).toBe(`"${KEY}"`);
      expect(mock.requests.at(-1).headers.authorization).toBe("Bearer abc123xyz");
    }
  });

  test("goes where `in` says and nowhere else, and is scrubbed from echoes, errors, approvals and the log", async () => {
    const { api, mock, other, set, send } = await withKey({ value: ODD, in: ["query", "path", "body"] });
    const init = { method: "POST", body: JSON.stringify({ key: KEY }) };
    const { body } = await send(`/v1/${KEY}/x?${new URLSearchParams({ key: KEY })}`, init);
    const [got] = mock.requests;
    const url = new URL(got.url, mock.url);
    expect(decodeURIComponent(url.pathname)).toBe(`/v1/${ODD}/x`);
    expect([...url.searchParams]).toEqual([["key", ODD]]);
    expect(JSON.parse(got.body)).toEqual({ key: ODD });
    expect(JSON.parse(body.result.text)).toEqual({ url: `/v1/${KEY}/x?key=${KEY}`, body: init.body });
    expect(body.logs).toEqual([]);

    expect((await send("/", { headers: { authorization: KEY } })).error.message).toMatch(
      /only in a request's query or path or body/,
    );
    expect((await send(`${other.url}/?key=${KEY}`)).error.message).toMatch(/goes only to/);
    expect((await send(other.url, init)).error.message).toMatch(/goes only to/);
    await api.deploy(
      "y",
      withCapabilities(
        { net: [mock.host] },
        `export const f = async () => (await fetch("${mock.url}/?k=${KEY}")).status;`,
      ),
    );
    expect((await api.call("y_f")).error.message).toMatch(/Declare `secrets: \["KEY"\]`/);
    expect(other.requests).toEqual([]);

    await api.put("/policy", { requests: [{ host: mock.host, methods: ["POST"], action: "ask" }] });
    const { approval } = (await send(`/?key=${KEY}`, init)).body;
    expect(approval).toMatchObject({ secrets: ["KEY"], args: { body: init.body } });
    await api.post(`/approvals/${approval.id}/approve`);
    expect(JSON.parse(mock.requests.at(-1).body)).toEqual({ key: ODD });
    expect((await api.root.get(`/sessions/${api.session}/export`)).text).not.toMatch(/e(=|%3D)f/);

    await set({ value: "123:token", in: ["path"] });
    const warned = await send(`/bot${KEY}/send?text=${KEY}`);
    expect(mock.requests.at(-1).url).toBe(`/bot123:token/send?text=${KEY}`);
    expect(warned.body.logs).toMatchObject([{ message: expect.stringMatching(/query has the placeholder of KEY/) }]);
  });

  test("follows a redirect within its hosts, and no body takes it to another", async () => {
    const { mock, other, send } = await withKey({ value: ODD, in: ["query", "body"] }, ({ url }, response) => {
      if (url.startsWith("/old")) response.writeHead(301, { location: url.replace("old", "new") }).end();
      if (url === "/away") response.writeHead(307, { location: other.url }).end();
    });
    for (const tool of ["x_send", "x_durably"]) {
      const { body } = await send(`/old?key=${KEY}`, {}, tool);
      expect(body.result, tool).toMatchObject({ status: 200, url: `${mock.url}/new?key=${KEY}` });
      expect(mock.requests.at(-1).url).toBe(`/new?key=${encodeURIComponent(ODD)}`);
      expect((await send("/away", { method: "POST", body: KEY }, tool)).error.message).toMatch(/goes only to/);
    }
    expect(other.requests).toEqual([]);
  });

  test("is read back as it was set, from any place and kind of body", async () => {
    const bodies = {
      "application/json": [JSON.stringify({ k: KEY }), (response) => response.json().then(({ k }) => k)],
      "application/x-www-form-urlencoded": [
        `k=${encodeURIComponent(KEY)}`,
        async (response) => (await response.formData()).get("k"),
      ],
      "multipart/form-data; boundary=edge-edge": [
        `--edge-edge\r\ncontent-disposition: form-data; name="k"\r\n\r\n${KEY}\r\n--edge-edge--\r\n`,
        async (response) => (await response.formData()).get("k"),
      ],
    };
    const values = fc
      .string({ unit: "grapheme", minLength: 1 })
      .map((text) => `x${text}x`)
      .filter((text) => !text.includes("/."));
    const property = fc.asyncProperty(values, fc.constantFrom(...Object.keys(bodies)), async (value, type) => {
      const [text, read] = bodies[type];
      const headers = { "content-type": type };
      const request = {
        method: "POST",
        url: new URL(`https://a.example/p/${KEY}?k=${KEY}&z=1`),
        headers,
        body: Buffer.from(text),
      };
      const uses = ["path", "query", "body"].map((place) => ({ name: "KEY", place }));
      const { url, body } = fillIn(request, uses as never, new Map([["KEY", value]])).filled;
      expect(decodeURIComponent(url.pathname)).toBe(`/p/${value}`);
      expect(Object.fromEntries(url.searchParams)).toEqual({ k: value, z: "1" });
      expect(await read(new Response(body, { headers }))).toBe(value);
    });
    await fc.assert(property, { seed: 18, numRuns: 300 });
  });
});

test("a jwt is signed with a key as people paste it, and no JWT comes back", async () => {
  const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const ec = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const ed = generateKeyPairSync("ed25519");
  const pem = ({ privateKey }, type = "pkcs8") => privateKey.export({ type, format: "pem" });
  const jwt = { type: "jwt", claims: { iss: "app-1" }, ttlSeconds: 600, keyId: "k1" };
  const { api, mock, set, send } = await withKey({ ...jwt, algorithm: "RS256", key: pem(rsa) }, () =>
    mock.requests.map(({ headers }) => headers.authorization.split(".")),
  );
  for (const [algorithm, key, verifier] of [
    ["RS256", pem(rsa, "pkcs1").replaceAll("\n", "\r\n"), rsa.publicKey],
    ["PS256", JSON.stringify(pem(rsa)), rsa.publicKey],
    ["ES256", pem(ec, "sec1").replaceAll("\n", " "), ec.publicKey],
    ["ES256", ec.privateKey.export({ format: "jwk" }), ec.publicKey],
    ["EdDSA", pem(ed), ed.publicKey],
    ["HS256", "a shared secret", Buffer.from("a shared secret")],
  ]) {
    await set({ ...jwt, algorithm, key });
    const { body } = await send("/", { headers: { authorization: `Bearer ${KEY}` } });
    const token = mock.requests.at(-1).headers.authorization.slice("Bearer ".length);
    const { payload } = await jwtVerify(token, verifier, { issuer: "app-1", algorithms: [algorithm], maxTokenAge: 30 });
    expect(payload.exp - payload.iat).toBe(600);
    expect(decodeProtectedHeader(token).kid).toBe("k1");
    // A request that carries no secret is told no more.
    expect(body.result.text + (await send("/", { headers: { authorization: "-" } })).text).not.toContain(
      token.split(".")[2],
    );
  }
  for (const [algorithm, key] of [
    ["RS256", pem(ec)],
    ["RS256", rsa.publicKey.export({ type: "spki", format: "pem" })],
    ["RS256", pem(rsa).slice(0, 900)],
    ["HS256", pem(rsa)],
  ]) {
    const { error } = await api.put("/secrets/KEY", { ...jwt, hosts: [mock.host], algorithm, key });
    expect(error).toMatchObject({ code: "invalid_input", message: expect.stringMatching(/^key: it cannot sign/) });
    expect(error.message).not.toContain(key.slice(40, 60));
  }
});

test("an aws request is signed anew, as AWS's own signer would", async () => {
  let service = "s3";
  const aws = () => ({ type: "aws", ...AWS_KEYS, region: "eu-west-1", service });
  const { mock, set, send } = await withKey(aws(), async (request, response) => {
    const isSigned = await isSignedForAws(request, "eu-west-1", service);
    response.writeHead(isSigned ? 200 : 403).end(JSON.stringify(request.headers));
  });
  const asSdk = {
    authorization: `AWS4-HMAC-SHA256 Credential=${KEY}/20200101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=00`,
    "x-amz-date": "20200101T000000Z",
    "x-amz-security-token": KEY,
    "x-amz-meta-note": "two  spaces",
  };
  for (service of ["s3", "execute-api"]) {
    await set(aws());
    for (const [path, init] of [
      ["/bucket/?list-type=2&prefix=a%20b%2F&empty=", { headers: { authorization: KEY } }],
      ["/bucket/gr%C3%BC%C3%9Fe%20%281%29.txt", { method: "PUT", headers: asSdk, body: "grüße" }],
      ["/bucket/a", { method: "POST", headers: { ...asSdk, "x-amz-content-sha256": "0".repeat(64) }, body: "{}" }],
    ]) {
      const { result } = (await send(path, init, "x_durably")).body;
      expect(result.status, `${service} ${path}`).toBe(200);
      const signature = mock.requests.at(-1).headers.authorization.slice(-64);
      expect([signature, ...Object.values(AWS_KEYS)].filter((value) => result.text.includes(value))).toEqual([]);
    }
  }
  expect((await send("/")).body.result.status).toBe(403);
  expect((await send("/", { headers: { "x-key": KEY } })).error.message).toMatch(/has it in `authorization`/);
});

test("ctx.hmac signs outside the sandbox, only with an hmac secret of its grant, and never in an example", async () => {
  const { api, set, send } = await withKey({ type: "hmac", value: "signing key\n", hash: "SHA-512", hosts: undefined });
  const digest = (key, data, hash = "sha512") => createHmac(hash, key).update(data).digest("hex");
  const source = `export const sign = (name: string, text: string, ctx: Context) => ctx.hmac(name, text);
    /** @durable */ export const bytes = (ctx: Context) => ctx.hmac(ctx.secrets.KEY, new Uint8Array([0, 255]).buffer);
    export const examples = [{ tool: "sign", input: { name: "KEY", text: "a" }, output: "${digest(KEY, "a", "sha256")}" }];`;
  const deployed = await api.post("/extensions", { name: "h", source: withCapabilities({ secrets: ["KEY"] }, source) });
  expect([deployed.status, deployed.body.warnings], deployed.text).toEqual([201, undefined]);
  expect(await api.result("h_sign", { name: "KEY", text: "grüße" })).toBe(digest("signing key", "grüße"));
  expect(await api.result("h_bytes")).toBe(digest("signing key", Buffer.from([0, 255])));
  expect((await api.get("/audit?secret=KEY")).body.events).toHaveLength(2);
  await api.put("/secrets/OTHER", { type: "hmac", value: "another" });
  expect((await api.call("h_sign", { name: "OTHER", text: "" })).error.message).toMatch(/Declare `secrets/);
  expect((await send("/", { headers: { authorization: KEY } })).error.message).toMatch(/is never sent/);
  await set({ value: "for headers" });
  expect((await api.call("h_sign", { name: "KEY", text: "" })).error.message).toMatch(/not one that signs/);
});

test("a secret that is put where it may go is not warned of", async () => {
  const api = newSession();
  const source = `export const f = async (ctx: Context) => (await fetch("https://a.example/?key=" + ctx.secrets.KEY)).status;
    export const examples = [{ tool: "f", output: 200, requests: [{ url: "*" }] }];`;
  const warnings = async (places) => {
    await api.put("/secrets/KEY", { value: "v", hosts: ["a.example"], in: places });
    const sent = { name: "x", source: withCapabilities({ net: ["a.example"], secrets: ["KEY"] }, source) };
    return (await api.post("/extensions/check", sent)).body.warnings;
  };
  expect(await warnings(["query"])).toEqual([]);
  expect(await warnings(["header", "body"])).toMatchObject([{ code: "misplaced_secret" }]);
});

test.each([
  [{ type: "oath2" }, /type: .*"oauth2"/],
  [{ value: "v" }, /hosts: expected array/],
  [{ value: "a\nb", hosts: ["a.example"] }, /must be one line/],
  [{ value: "v", hosts: ["a.example"], in: ["url"] }, /in\[0\]: .*"query"/],
  [{ tokenUrl: "https://a.example/t", clientId: "c", hosts: ["a.example"], value: "v" }, /"tokenUrl" is not a field/],
  [{ type: "oauth2", tokenUrl: "https://a.example/t", clientId: "c", hosts: ["a.example"] }, /needs a way to a token/],
  [
    { type: "oauth2", tokenUrl: "http://a.example/t", clientId: "c", clientSecret: "s", hosts: ["a.example"] },
    /Use https/,
  ],
  [{ type: "aws", ...AWS_KEYS, hosts: ["a.example"], service: "s3" }, /For the type aws: region/],
  [{ type: "hmac", value: "v", hash: "md5" }, /hash: expected "sha1"/],
])("%j is refused", async (secret, message) => {
  expect((await newSession().put("/secrets/KEY", secret)).error).toMatchObject({
    code: "invalid_input",
    message: expect.stringMatching(message),
  });
});

describe("WHITTLE_PRIVATE_HOSTS", () => {
  const privateHosts = [
    "billing.internal",
    "*.corp.example",
    "10.0.0.5:8080",
    "10.1.0.0/16",
    "fd00::/8",
    "169.254.0.0/16",
    "100.64.0.0/10",
    "8.8.8.8",
  ];
  const refusal = (url, net = [new URL(url).host]) => refusalOf(net, new URL(url), { ownPort: 8787, privateHosts });

  test.each([
    "https://billing.internal/",
    "http://billing.internal:8080/",
    "http://a.b.corp.example:81/",
    "http://10.0.0.5:8080/",
    "https://10.1.200.3/",
    "https://0x0a.1.0.9/",
    "https://[::ffff:10.1.0.9]/",
    "https://[fd12::1]/",
  ])("opens %s to a grant that names it", (url) => {
    expect(refusal(url)).toBeUndefined();
    expect(refusal(url, ["other.example"])).toMatch(/not among the allowed hosts/);
  });

  test.each([
    "https://10.0.0.5/",
    "https://10.2.0.1/",
    "https://192.168.0.1/",
    "https://[::ffff:10.2.0.1]/",
    "http://corp.example:81/",
    "http://notbilling.internal:8080/",
    "http://8.8.8.8:81/",
    "http://10.1.0.9:8787/",
    "https://169.254.169.254/",
    "https://100.100.100.200/",
    "https://[fd00:ec2::254]/",
    "https://0.0.0.0/",
  ])("leaves %s closed", (url) => expect(refusal(url)).toEqual(expect.any(String)));

  test("plain HTTP needs its port in the grant, and with no list nothing is open", () => {
    expect(refusal("http://billing.internal/")).toMatch(/Add "billing.internal:80"/);
    expect(refusal("http://billing.internal/", ["billing.internal:80"])).toBeUndefined();
    expect(refusalOf(["10.1.0.9"], new URL("https://10.1.0.9/"))).toMatch(/WHITTLE_PRIVATE_HOSTS/);
  });

  test.each(["*", "10/8", "010.0.0.0/8", "10.0.0.0/33", "http://a.internal", "a.internal/path"])(
    "has no entry %s",
    (entry) => expect(normalizePrivateHost(entry)).toBeUndefined(),
  );
});
