import type { Command } from "commander";
import { text } from "node:stream/consumers";
import { generateKeys, Keys, randomKey, rotateKeys } from "../../../capabilities/keys.ts";
import { DataFolder } from "../../serve/data-folder.ts";
import { Problem } from "../../serve/problem.ts";
import { group } from "../command.ts";

/** Either the value of WHITTLE_KEYS, or all that `keys new` printed. */
function parseKeys(json: string): { keys: Keys; others: object } {
  try {
    const given = JSON.parse(json) as { WHITTLE_KEYS?: string };
    return given.WHITTLE_KEYS
      ? { keys: Keys.parse(JSON.parse(given.WHITTLE_KEYS)), others: given }
      : { keys: Keys.parse(given), others: {} };
  } catch {
    throw new Problem("That is not a set of Whittle keys. Give what `whittle keys new` printed.");
  }
}

export function addKeys(program: Command): void {
  const keys = group(program, "keys", "Make and rotate the server's keys", "whittle keys rotate");
  keys
    .command("new")
    .description("Print new secrets for a Cloudflare deployment, as JSON")
    .option("--json", "it always is")
    .addHelpText("after", "\nExample:\n  whittle keys new > secrets.json && wrangler secret bulk secrets.json")
    .action(async () => {
      console.log(
        JSON.stringify(
          { WHITTLE_ADMIN_KEY: `whk_${randomKey()}`, WHITTLE_KEYS: JSON.stringify(await generateKeys()) },
          null,
          2,
        ),
      );
    });
  keys
    .command("rotate")
    .description("Sign with a new key from now on. What the old ones signed still verifies")
    .option("--data <folder>", "the data folder whose keys to rotate", ".whittle")
    .option("--stdin", "read what `keys new` printed, and print it with the new key")
    .option("--json", "print the new key's id as JSON")
    .addHelpText(
      "after",
      "\nExamples:\n  whittle keys rotate\n  whittle keys rotate --stdin < secrets.json > rotated.json",
    )
    .action(async (options: { data: string; stdin?: boolean; json?: boolean }) => {
      if (options.stdin) {
        const { keys: old, others } = parseKeys(await text(process.stdin));
        return console.log(JSON.stringify({ ...others, WHITTLE_KEYS: JSON.stringify(await rotateKeys(old)) }, null, 2));
      }
      const data = new DataFolder(options.data);
      const stored = data.read("keys.json");
      if (!stored) throw new Problem(`${data.path} has no keys. Name a server's data folder with --data.`);
      const rotated = await rotateKeys(parseKeys(stored).keys);
      data.write("keys.json", JSON.stringify(rotated));
      const kid = rotated.signing[0]?.kid;
      console.log(
        options.json
          ? JSON.stringify({ kid })
          : `The new signing key is ${kid}. The server uses it from its next start.`,
      );
    });
}
