// Whittle, as shipped, against its peers: same workerd, over HTTP, interleaved. docs/performance.md has the method.
import { parseArgs } from "node:util";
import { alone } from "./alone.ts";
import { audit } from "./audit.ts";
import { oneProcess, peers, server } from "./contestants.ts";
import { durable } from "./durable.ts";
import { figures, ratios } from "./measure.ts";
import { neighbours } from "./neighbours.ts";
import { scale } from "./scale.ts";
import { versus } from "./versus.ts";

const { values: flags } = parseArgs({ options: { json: { type: "boolean" }, only: { type: "string" } } });
const sections = { ...versus, ...neighbours, ...alone, ...durable, ...audit, ...scale };
const ONLY_BY_NAME = ["soak", "fiveMinutes", "millionEvents", "millionSessions", "use", "cluster"];

try {
  for (const name of flags.only?.split(",") ?? Object.keys(sections).filter((each) => !ONLY_BY_NAME.includes(each)))
    await sections[name]();
} finally {
  await Promise.all([server.dispose(), oneProcess.dispose(), peers.dispose()]);
}
console.log();
for (const [name, value] of Object.entries<number>({ ...ratios, ...figures }))
  console.log(`${name.padEnd(32)} ${value.toFixed(2)}`);
if (flags.json) console.log(JSON.stringify({ ratios, figures }));
process.exit(0);
