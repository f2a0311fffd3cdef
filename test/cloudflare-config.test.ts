import fs from "node:fs";
import { expect, test } from "vitest";
import { unstable_readConfig as readConfig } from "wrangler";

test("a fetch to the Worker's own zone passes the zone's security settings, as one from outside does", () => {
  const flags = readConfig({ config: "wrangler.toml" }).compatibility_flags;
  expect(flags).toContain("global_fetch_strictly_public");
  expect(JSON.parse(fs.readFileSync("dist/wrangler.json", "utf8")).compatibility_flags).toEqual(flags);
});
