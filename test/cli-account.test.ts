import { expect, test } from "vitest";
import { publish, reported } from "./support/account.ts";
import { Api, ownServer } from "./support/api.ts";
import { terminal } from "./support/cli.ts";

const YAML = `# Every paying customer.
extensions: [pay@1]
quotas: { callsPerDay: 10 }
secrets:
  PAY_KEY:
    value: sk_\${PAY_KEY}
    hosts: [api.example.com]
`;

test("a template is applied from a file, and its rollout is followed to its end", async () => {
  const { api } = await ownServer();
  await publish(api, "pay", "export const version = () => 1;");
  await publish(api, "pay", "export const version = () => 2; export const new_tool = () => 0;");
  const { whittle, write, env } = terminal(api.root);
  write("customer.yaml", `\ufeff${YAML.replaceAll("\n", "\r\n")}`);
  expect((await whittle("template", "apply", "customer.yaml")).err).toContain("needs the variable PAY_KEY");
  Object.assign(env, { PAY_KEY: "hush-hush" });
  const applied = await whittle("template", "apply", "customer.yaml");
  expect([applied.exit, applied.out]).toEqual([
    0,
    expect.stringMatching(/^(?!.*hush).*\+.*PAY_KEY.*customer is at version 1/s),
  ]);
  await whittle("sessions", "create", "acme", "--template", "customer", "--labels", "plan=pro, region=eu");
  const acme = new Api(api.url, "acme");
  await acme.deploy("pay-new", "export const tool = () => 0;");

  write("customer.json", (await whittle("template", "show", "customer")).out.replace("pay@1", "pay@2"));
  expect(await whittle("template", "apply", "customer.json")).toMatchObject({
    exit: 1,
    out: expect.stringMatching(/stopped.*acme: .*pay_new_tool.*rollback customer/s),
  });
  await acme.delete("/extensions/pay-new");
  expect(await whittle("template", "resume", "customer")).toMatchObject({
    exit: 0,
    out: expect.stringContaining("1 of 1"),
  });
  expect([await acme.result("pay_version"), (await acme.get("/secrets")).body.secrets]).toMatchObject([
    2,
    [{ name: "PAY_KEY" }],
  ]);

  await reported(acme);
  const [listed, used] = await Promise.all([
    whittle("sessions", "list", "--label", "region=eu"),
    whittle("usage", "--top", "calls"),
  ]);
  expect(listed.out).toMatch(/acme .* customer +ok +1 +plan=pro,region=eu\n$/);
  expect(used.out).toMatch(/acme +1 /);
});
