// Real SDKs, which know nothing of pauses, inside a nested tool and across SIGKILL.
import { expect, test } from "vitest";
import { ownServer, withCapabilities } from "./support/api.ts";
import { withPayments } from "./support/payments.ts";
import { startRegistry } from "./support/registry.ts";

const sdkSource = (mock) => `import axios from "axios";
import Orb from "orb-billing";
${withCapabilities({ net: [mock.host], secrets: ["PAY"] }, "")}
const http = (ctx: Context) =>
  axios.create({ baseURL: "${mock.url}", timeout: 2000, headers: { authorization: "Bearer " + ctx.secrets.PAY } });

export async function json(ctx: Context) {
  const { data } = await http(ctx).get("/order");
  return (await http(ctx).post("/json", { order: data.id, at: new Date() })).status;
}
export async function upload(ctx: Context) {
  const form = new FormData();
  form.append("purpose", "évidence");
  form.append("file", new Blob([crypto.getRandomValues(new Uint8Array(70_000))], { type: "image/png" }), "a.png");
  await fetch("${mock.url}/upload", { method: "POST", body: form });
  return (await http(ctx).post("/upload", form)).status;
}
export async function keyed(ctx: Context) {
  const orb = new Orb({ apiKey: ctx.secrets.PAY, baseURL: "${mock.url}" });
  return (await orb.customers.create({ name: "Ann", email: "ann@example.com" })).id;
}`;

test("what axios, a multipart upload and an SDK with keys of its own send is what was approved, once", async () => {
  const registry = await startRegistry();
  for (const name of ["axios", "orb-billing"]) await registry.publishInstalled(name);
  const { api, server } = await ownServer(registry.env);
  let hasFailed = false;
  const handle = ({ url }, response) =>
    url === "/customers" && !hasFailed && (hasFailed = true) ? response.writeHead(503).end() : { id: "x1" };
  const { mock, pause, approve } = await withPayments({ api, handle });
  const dependencies = { axios: "*", "orb-billing": "*" };
  const deployed = await api.post("/extensions", { name: "sdk", source: sdkSource(mock), dependencies });
  expect(deployed.status, deployed.text).toBe(201);
  await api.deploy(
    "outer",
    withCapabilities(
      { tools: ["sdk_*"] },
      `/** @durable */ export const all = async (ctx: Context) =>
        [await ctx.tools.sdk_json(), await ctx.tools.sdk_upload(), await ctx.tools.sdk_keyed()];`,
    ),
  );

  const shown = [];
  let execution = { approvals: [(await pause("outer_all")).approval] };
  while (execution.approvals.length > 0) {
    const [approval] = execution.approvals;
    if (shown.push(approval) === 3) await server.killSessions();
    ({ execution } = await approve(approval));
  }
  expect(execution).toMatchObject({ status: "completed", result: [200, 200, "x1"] });

  const [read, ...posts] = mock.requests;
  expect([read, ...posts].map(({ url }) => url)).toEqual([
    "/order",
    "/json",
    "/upload",
    "/upload",
    "/customers",
    "/customers",
  ]);
  for (const [n, { args }] of shown.entries()) {
    const { authorization, ...headers } = args.headers;
    const bytes = typeof args.body === "string" ? Buffer.from(args.body) : Buffer.from(args.body.$bytes, "base64");
    expect(posts[n].bytes.equals(bytes), args.url).toBe(true);
    expect(posts[n].headers).toMatchObject(headers);
    expect(posts[n].headers.authorization).toBe(authorization && "Bearer sk-hush-hush");
  }
  for (const { bytes, headers } of posts.slice(1, 3)) {
    const form = await new Response(bytes, { headers }).formData();
    expect([form.get("purpose"), (form.get("file") as File).size]).toEqual(["évidence", 70_000]);
  }
  const [key, retried] = posts.slice(3).map(({ headers }) => headers["idempotency-key"]);
  expect([key, retried]).toEqual([expect.stringMatching(/[0-9a-f-]{36}$/), key]);
  expect(shown.map(({ origin }) => `${origin.tool} ${origin.line}`)).toEqual([
    "sdk_json 11",
    "sdk_upload 17",
    "sdk_upload 18",
    "sdk_keyed 22",
    "sdk_keyed 22",
  ]);
}, 120_000);
