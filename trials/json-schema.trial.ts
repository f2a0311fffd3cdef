// Runs json-schema-org/JSON-Schema-Test-Suite, from the folder JSON_SCHEMA_SUITE, against the check of a tool's input.
import fs from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { liberalSchema } from "../runtime/json/liberal.ts";
import { emptyValueOf } from "../runtime/json/sample.ts";
import { typeOf } from "../runtime/json/typescript.ts";
import { Validator } from "../runtime/json/validate.ts";

const SUITE = process.env.JSON_SCHEMA_SUITE;
const DRAFTS = ["draft3", "draft4", "draft6", "draft7", "draft2019-09", "draft2020-12"];

/** Every required case of a draft. `prepare` gives the schema that the validator gets. */
function run(draft, prepare) {
  const folder = path.join(SUITE, "tests", draft);
  const figures = { valid: 0, invalid: 0, refused: [], accepted: [], crashed: [] };
  for (const file of fs.globSync("*.json", { cwd: folder })) {
    for (const { schema, tests, description } of JSON.parse(fs.readFileSync(path.join(folder, file), "utf8"))) {
      for (const { data, valid } of tests) {
        const name = `${file}: ${description}`;
        figures[valid ? "valid" : "invalid"]++;
        try {
          const problem = new Validator(prepare(schema)).check(data, "input");
          if (valid && problem) figures.refused.push(name);
          if (!valid && !problem) figures.accepted.push(name);
        } catch {
          figures.crashed.push(name);
        }
      }
    }
  }
  return figures;
}

/** The docs' table has these figures, in the row that starts with `label`. */
function expectRow(label, { valid, invalid, refused, accepted, crashed }) {
  const row = fs
    .readFileSync("docs/conformance.md", "utf8")
    .split("\n")
    .map((line) => line.split("|").map((cell) => cell.trim()))
    .find(([, first]) => first === label);
  const cells = [`${refused.length} of ${valid}`, `${accepted.length} of ${invalid}`, String(crashed.length)];
  console.log(`| ${label} | ${cells.join(" | ")} |`);
  expect(row?.slice(2, -1)).toEqual(cells);
}

describe.runIf(SUITE)("the JSON Schema Test Suite", () => {
  test("exact, as for extensions and embedded tools", () => {
    const figures = run("draft2020-12", (schema) => schema);
    for (const kind of ["refused", "accepted", "crashed"]) {
      const byFile = Map.groupBy(figures[kind], (name: string) => name.split(":")[0]);
      console.log(kind, Object.fromEntries([...byFile].map(([file, names]) => [file, names.length])));
    }
    expectRow("Exact, 2020-12", figures);
  });

  test.each(DRAFTS)("liberal, as for outside tools: %s", (draft) => {
    const figures = run(draft, (schema) => {
      const shown = liberalSchema(schema, "input");
      typeOf(shown, shown, true);
      emptyValueOf(shown);
      return liberalSchema(schema, "check");
    });
    expect(figures.refused).toEqual([]);
    expect(figures.crashed).toEqual([]);
    expectRow(`Liberal, ${draft.replace(/^draft(\d)$/, "draft $1").replace(/^draft(?=\d)/, "")}`, figures);
  });
});
