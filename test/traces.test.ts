import { expect, test } from "vitest";
import { eventually, ownServer, withCapabilities } from "./support/api.ts";
import { startMock } from "./support/mock.ts";

test("a call's spans reach the collector as one trace, with no URL, secret or input", async () => {
  const [collector, far] = [await startMock(() => ({})), await startMock()];
  const { api } = await ownServer({
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=a+b%3D",
  });
  await api.put("/secrets/KEY", { value: "hush-secret", hosts: [far.host], in: ["query"] });
  const source = `export async function get(text: string, ctx: Context) {
    await fetch("${far.url}/hush-path?key=" + ctx.secrets.KEY);
    throw new Error(text);
  }`;
  await api.deploy("x", withCapabilities({ net: [far.host], secrets: ["KEY"] }, source));
  await api.get("/chat/get-messages?token=hush-token");
  await api.call("x_get", { text: "hush-input" });
  expect(far.requests[0].url).toContain("hush-secret");

  const spans = () =>
    collector.requests
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap((each) => each.scopeSpans)
      .flatMap((each) => each.spans);
  const withAttribute = (key, text) =>
    spans().find(({ attributes = [] }) =>
      attributes.some((each) => each.key === key && each.value.stringValue === text),
    );
  await eventually(() => withAttribute("whittle.operation", "tools.call")).toBeDefined();
  await eventually(() => withAttribute("whittle.error", "tool_failed")).toMatchObject({
    name: "tools.x_get",
    traceId: withAttribute("whittle.operation", "tools.call").traceId,
  });
  expect(collector.requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-team": "a+b=" } });
  expect(collector.requests.map(({ body }) => body).join()).not.toContain("hush");
});
