// Rules over requests and arguments.
import { describe, expect, test } from "vitest";
import { newSession } from "./support/api.ts";
import { verifiedEvents } from "./support/audit.ts";
import { withEffects } from "./support/executions.ts";
import { startMock } from "./support/mock.ts";
import { payRules, paySource, withPayments } from "./support/payments.ts";

const JSON_TYPE = { "content-type": "application/json" };

describe("a rule over requests", () => {
  test("lets reads and small refunds through, and shows a person the rest as it would leave", async () => {
    const { api, mock, pause, approve, sent } = await withPayments();
    expect(await api.result("pay_read", { path: "/v1/orders" })).toEqual({ ok: true });
    await api.result("pay_refund", { amount: 20 });
    const { approval, executionId } = await pause("pay_refund", { amount: 500 });
    expect(approval).toMatchObject({
      kind: "call",
      call: "fetch",
      executionId,
      extension: "pay",
      secrets: ["PAY"],
      args: { method: "POST", url: `${mock.url}/v1/refunds`, body: '{"amount":500}' },
      origin: { tool: "pay_refund", file: "index.ts", line: 5, code: expect.stringContaining("await fetch(") },
    });
    expect(sent()).toEqual(['/v1/refunds {"amount":20}']);
    expect((await approve(approval)).execution).toMatchObject({ status: "completed", result: { ok: true } });
    expect(sent()).toEqual(['/v1/refunds {"amount":20}', '/v1/refunds {"amount":500}']);
    expect(mock.requests.at(-1).headers.authorization).toBe("Bearer sk-hush-hush");
    const events = await verifiedEvents(api);
    expect(JSON.stringify([events, approval])).not.toContain("hush");
    const ofExecution = events.filter(({ data }) => data.executionId === executionId).map(({ type }) => type);
    expect(ofExecution.filter((type) => /^(tool|capability)/.test(type))).toEqual(["capability.used", "tool.invoked"]);
  });

  test("binds a helper that an agent deploys under another name", async () => {
    const { api, mock, pause, sent } = await withPayments();
    const agent = await api.as("agent");
    await agent.deploy("helper", paySource(mock));
    expect((await pause("helper_refund", { amount: 50_000 }, agent)).approval.extension).toBe("helper");
    expect(sent()).toEqual([]);
  });

  test("that denies does so in a call that is not durable, and at each hop of a redirect", async () => {
    const handle = ({ url }, response) => url === "/hop" && response.writeHead(307, { location: "/admin/x" }).end();
    const { api, mock } = await withPayments({ handle });
    await api.put("/policy", { requests: [{ host: mock.host, path: "/admin/*", action: "deny" }] });
    for (const path of ["/admin/x", "/hop"])
      expect((await api.call("pay_read", { path })).error.details.cause).toBe("denied");
    await api.result("pay_refund", { amount: 500 });
    expect(mock.requests.map(({ url }) => url)).toEqual(["/hop", "/v1/refunds"]);
    expect((await api.get("/executions")).body.executions).toEqual([]);
    expect(await api.events("*.denied")).toHaveLength(2);
  });

  test("asks about each hop of a redirect, and repeats none", async () => {
    const handle = ({ url }, response) => url === "/old" && response.writeHead(308, { location: "/new" }).end();
    const { pause, approve, sent } = await withPayments({ handle });
    const first = await pause("pay_send", { path: "/old", init: { method: "POST", body: "x" } });
    const [second] = (await approve(first.approval)).execution.approvals;
    expect(second.args).toMatchObject({ method: "POST", url: expect.stringMatching(/\/new$/), body: "x" });
    expect((await approve(second)).execution.result).toBe(200);
    expect(sent()).toEqual(["/old x", "/new x"]);
  });

  test("is not matched by a rule over calls, so a released policy means what it meant", async () => {
    const { api, effects } = await withEffects();
    await api.rules("allow tools.fx_free", "deny *");
    await api.result("fx_free", { value: 1 });
    expect(effects()).toEqual(["free 1"]);
    expect((await api.get("/executions")).body.executions).toEqual([]);
    expect((await api.get("/policy")).body.policy).not.toHaveProperty("requests");
  });

  test("gives doubt no benefit", async () => {
    const { api, sent } = await withPayments();
    const post = (body, headers = JSON_TYPE) => ({ method: "POST", body, headers });
    const spellings = [
      ["/v1/refunds", post('{"amount":5000,"amount":1}')],
      ["/v1/refunds", post('{"amount":1,"Amount":5000}')],
      ["/v1/refunds?amount=5000", post('{"amount":1}')],
      ["/v1/refunds", post('{"amount":"5000"}')],
      ["/v1/refunds", post("{}")],
      ["/v1/refunds", post('{"amount":1}', { ...JSON_TYPE, "content-encoding": "gzip" } as never)],
      ["/v1/refunds/..%2Fpayouts", post('{"amount":1}')],
      ["/v1/refunds", { headers: { "X-HTTP-Method-Override": "DELETE" } }],
      ["/v1/refunds?_method=DELETE", {}],
    ];
    for (const [path, init] of spellings) {
      const { body } = await api.call("pay_send", { path, init });
      expect(body.approval?.reason, JSON.stringify([path, init])).toContain("There is doubt");
    }
    expect(sent()).toEqual([]);
  });

  test("that denies holds for a request that was approved under the policy before", async () => {
    const { api, mock, pause, approve, sent } = await withPayments();
    const { approval } = await pause("pay_refund", { amount: 500 });
    await api.put("/policy", { requests: [{ host: mock.host, methods: ["post"], action: "deny" }] });
    expect((await approve(approval)).execution).toMatchObject({ status: "failed", error: { cause: "denied" } });
    expect(sent()).toEqual([]);
  });
});

describe("a condition", () => {
  test("sees the arguments, the caller and the extension", async () => {
    const { api, effects } = await withEffects();
    const calls = [
      { match: "tools.fx_free", when: "caller.subject == 'mallory'", action: "deny" },
      { match: "tools.*", when: "extension == 'fx' && args.value < 50", action: "allow" },
      { match: "tools.*", action: "ask" },
    ];
    await api.put("/policy", { calls });
    const mallory = await api.as("agent", { subject: "mallory" });
    const statuses = [];
    for (const [by, value] of [
      [api, 49.5],
      [api, 50],
      [api, "1"],
      [mallory, 1],
    ] as const)
      statuses.push((await by.call("fx_free", { value })).status);
    expect(statuses).toEqual([200, 202, 202, 403]);
    expect(effects()).toEqual(["free 49.5"]);
  });

  test("sees a path as the workspace does", async () => {
    const api = newSession();
    await api.put("/policy", {
      calls: [{ match: "state.write", when: "args.path.startsWith('/etc/')", action: "deny" }],
    });
    const write = (path) => api.execute(`await state.writeFile({ path: "${path}", content: "" })`);
    for (const path of ["/etc/a", "etc/a", "/tmp/../etc/a"])
      expect((await write(path)).error?.code, path).toBe("denied");
    expect((await write("/tmp/a")).status).toBe("completed");
    await api.put("/files/etc/a", "kept");
    for (const code of [
      'state.removeTree({ path: "/etc" })',
      'state.rm({ path: "/etc", options: { recursive: true } })',
      'state.compressFile({ path: "/tmp/a", destination: "/etc/a" })',
      'state.mv({ src: "/tmp/a", dest: "/etc/a" })',
    ])
      expect((await api.execute(`await ${code}`)).error?.message, code).toContain("There is doubt");
    await api.post("/shell", { command: "rm -r /etc" });
    await (await api.as("agent")).delete("/files/etc?recursive=true");
    expect((await api.get("/files/etc/a")).text).toBe("kept");
  });

  test.each([
    ["args.amount = 5", "CEL writes =="],
    ["amount < 5", 'there is no "amount" here'],
    ["request.json.amount < 5", 'there is no "request" here'],
    ["caller.name == 'a'", "It has role, subject"],
    ["args.to.includes('a')", "no function includes()"],
    ["args.to.matches('(?=a)')", "not RE2"],
    ["args.to == “a”", "curly quote"],
    ["args.amount + 1", "true or false"],
    ["(".repeat(1990), "not CEL"],
  ])("a wrong one (%#) is refused when it is saved", async (when, words) => {
    const api = newSession();
    const { error } = await api.put("/policy", { calls: [{ match: "tools.a", when, action: "allow" }] });
    expect(error).toMatchObject({ code: "invalid_input", message: expect.stringContaining(words) });
    expect((await api.get("/policy")).body.version).toBe(0);
  });

  test("that no request could meet is refused, and its right form is saved", async () => {
    const api = newSession();
    const save = (when) => api.put("/policy", { requests: [{ host: "*", when, action: "deny" }] });
    for (const [wrong, words, right] of [
      ["request.method in ['GET', 'post']", "in capitals", "request.method in ['GET', 'POST']"],
      ["request.headers['X-Mode'] == 'Live'", "lower case", "request.headers['x-mode'] == 'Live'"],
      ["'X-Mode' in request.headers", "lower case", "'x-mode' in request.headers"],
      ["request.query.id == 1", "is text", "request.query.id == '1' || request.form.file.size > 1"],
      ["50 < request.form.amount", "double()", "50 < double(request.form.amount)"],
    ]) {
      expect((await save(wrong)).error?.message, wrong).toContain(words);
      expect((await save(right)).status, right).toBe(200);
    }
  });

  test("is in doubt where CEL would say no and a server might say yes", async () => {
    const api = newSession();
    const verdict = async (when, request) => {
      const policy = { requests: [{ host: "*", when, action: "deny" }] };
      return (await api.post("/policy/explain", { request: { host: "a.example", method: "POST", ...request }, policy }))
        .body.action;
    };
    const amounts = (...texts) => texts.map((amount) => ({ form: { amount } }));
    const bodies = (...values) => values.map((json) => ({ json }));
    for (const [when, allowed, denied] of [
      [
        "double(request.form.amount) > 50",
        amounts("5", "4.5e1"),
        amounts("51", "5,000", "5000 USD", "", "0x10", "NaN"),
      ],
      ["request.json.live == true", bodies({ live: false }, { live: null }), bodies({ live: "true" }, { live: 1 })],
      ["request.json.to in ['a', 'b']", bodies({ to: "c" }), bodies({ to: "a" }, { to: ["a"] })],
      ["has(request.json.cc)", bodies({ to: 1 }), bodies({ cc: 1 }, { cc: null }, { CC: 1 }, [{ cc: 1 }])],
      ["'cc' in request.json", bodies({ to: 1 }), bodies({ cc: 1 }, { cc: null }, { Cc: 1 })],
      ["has(request.json)", [{}], [{ json: 1 }, { body: "{ broken" }]],
      ["matches(request.path, '[.]json$')", [{ path: "/a.txt", body: "plain" }], [{ path: "/a.json" }]],
    ] as const) {
      for (const request of allowed) expect(await verdict(when, request), JSON.stringify(request)).toBe("allow");
      for (const request of denied) expect(await verdict(when, request), JSON.stringify(request)).toBe("deny");
    }
  });

  test("that would take long is in doubt", async () => {
    const api = newSession();
    const when = "args.xs.all(a, args.xs.all(b, a + b >= 0.0))";
    await api.put("/policy", {
      calls: [
        { match: "tools.a", when, action: "allow" },
        { match: "tools.a", action: "deny" },
      ],
    });
    const explain = async (length) =>
      (await api.post("/policy/explain", { call: "tools.a", args: { xs: Array(length).fill(1) } })).body;
    expect((await explain(10)).action).toBe("allow");
    expect(await explain(50_000)).toMatchObject({ action: "deny", reason: expect.stringContaining("too many steps") });
  });
});

describe("the policy", () => {
  test("has a version, and of two saves from one, one wins", async () => {
    const api = newSession();
    const save = (match) => api.put("/policy", { calls: [{ match, action: "ask" }], expectedVersion: 0 });
    const answers = await Promise.all([save("tools.a"), save("tools.b")]);
    expect(answers.map(({ error }) => error?.code).sort()).toEqual(["version_conflict", undefined]);
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
    expect((await api.get("/policy")).body.version).toBe(1);
  });

  test.each([
    [{ path: "/v1/charges/{id}/refund" }, "write * for"],
    [{ path: "/v1/charges/:id" }, "write * for"],
    [{ methods: ["PSOT"] }, "one HTTP method"],
  ])("refuses a rule that could match nothing: %j", async (rule, words) => {
    const { error } = await newSession().put("/policy", { requests: [{ host: "*", action: "deny", ...rule }] });
    expect(error.message).toContain(words);
  });

  test("explains itself, and runs nothing", async () => {
    const { api, mock } = await withPayments({ asking: { approvers: 2 } });
    const explain = async (question) => (await api.post("/policy/explain", question)).body;
    const url = `${mock.url}/v1/refunds`;
    expect([
      await explain({ request: { method: "POST", url, json: { amount: 5 } } }),
      await explain({ request: { method: "post", url, headers: JSON_TYPE, body: '{"amount":50}' } }),
      await explain({ request: { host: "other.example", path: "/" } }),
      await explain({ call: "tools.pay_refund", args: { amount: 5 } }),
      await explain({ request: { url }, policy: { requests: [{ host: "*", action: "deny" }] } }),
    ]).toMatchObject([
      { action: "allow", rule: "requests[1]" },
      { action: "ask", approvers: 2, reason: expect.stringContaining("asks 2 people about POST") },
      { action: "allow", reason: expect.stringContaining("No rule matches") },
      { action: "allow" },
      { action: "deny" },
    ]);
    expect((await explain({})).error.message).toContain("either `call`");
    expect(mock.requests).toEqual([]);
  });
});

test("the browser cannot reach a host for which a rule asks", async () => {
  const [api, guarded, open] = [newSession(), await startMock(), await startMock()];
  await api.put("/policy", { capabilities: { net: [guarded.host, open.host] }, requests: payRules(guarded) });
  const { result } = await api.execute(
    `return [await cdp.open({ url: "${guarded.url}" }).catch((error) => error.code), (await cdp.open({ url: "${open.url}" })).status,
      await cdp.evaluate({ expression: 'fetch("${guarded.url}", { method: "POST", mode: "no-cors" }).then(() => "sent", () => "refused")' })]`,
  );
  expect(result).toEqual(["denied", 200, "refused"]);
  expect(guarded.requests).toEqual([]);
});
