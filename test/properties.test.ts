// The pure matchers and parsers: worked cases, and seeded properties.
import { Validator as LibraryValidator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { allowsUrl, coversHost, normalizeHostPattern, refusalOf } from "../capabilities/hosts.ts";
import { LIMITS } from "../capabilities/limits.ts";
import { isWithin, normalizePath } from "../capabilities/paths.ts";
import { coversWildcard, matchesWildcard } from "../capabilities/wildcard.ts";
import { nestsDeeperThan } from "../runtime/json/depth.ts";
import { Validator } from "../runtime/json/validate.ts";
import { Scrubber } from "../src/credentials/scrubber.ts";
import { Slots } from "../src/kernel/slots.ts";
import { checkExtensionName, suggestExtensionName } from "../src/contract/names.ts";

fc.configureGlobal({ seed: 20_261, numRuns: 500 });
const textOf = (characters, maxLength = 8, minLength = 0) =>
  fc.string({ unit: fc.constantFrom(...characters), minLength, maxLength });

describe("hosts", () => {
  const patterns = [
    "api.example.com",
    "*.example.org",
    "bücher.example",
    "example.net:8443",
    "127.0.0.1:9000",
    "[::1]:9000",
    "10.0.0.1",
    "169.254.169.254",
    "localhost:8787",
  ];

  test.each([
    "https://API.Example.COM/x",
    "https://api.example.com./",
    "https://api.example.com:443/",
    "https://a.b.example.org/",
    "https://xn--bcher-kva.example/",
    "https://example.net:8443/",
    "http://127.0.0.1:9000/",
    "http://0x7f.1:9000/",
    "http://[0:0:0:0:0:0:0:1]:9000/",
  ])("%s is allowed", (url) => expect(refusalOf(patterns, new URL(url), 8787)).toBeUndefined());

  test.each([
    "http://api.example.com/",
    "https://api.example.com:8443/",
    "https://example.net/",
    "https://example.org/",
    "https://badexample.org/",
    "https://api.example.com.evil.test/",
    "https://api.example.com@evil.test/",
    "https://user:pass@api.example.com/",
    "https://evil.test/.example.org",
    "https://evil.test\\@api.example.com/",
    "https://api.example.com../",
    "http://127.0.0.1:9001/",
    "http://127.0.0.2:9000/",
    "http://0.0.0.0:9000/",
    "https://10.0.0.1/",
    "https://2852039166/",
    "https://[::ffff:169.254.169.254]/",
    "http://localhost:8787/",
    "ws://127.0.0.1:9000/",
    "file:///etc/hosts",
  ])("%s is refused", (url) => expect(refusalOf(patterns, new URL(url), 8787)).toEqual(expect.any(String)));

  test.each(["*", "*.0.0.1", "a.*.com", "https://a.com", "a.com/path", "a.com:0", "a.com:70000", "me@a.com", ""])(
    "%j is no pattern",
    (text) => {
      expect(normalizeHostPattern(text)).toBeUndefined();
    },
  );

  test("a pattern that covers another allows all that it allows", async () => {
    const host = fc.constantFrom("a.test", "b.a.test", "c.b.a.test", "ba.test", "localhost", "127.0.0.1");
    const port = fc.constantFrom("", ":443", ":80");
    const pattern = fc.tuple(fc.constantFrom("", "*."), host, port).map((parts) => parts.join(""));
    const urls = (await fc.sample(fc.tuple(fc.constantFrom("http://", "https://"), host, port), 100)).map(
      (parts) => new URL(parts.join("")),
    );
    await fc.assert(
      fc.property(
        pattern,
        pattern,
        (outer, inner) =>
          !coversHost(outer, inner) || urls.every((url) => !allowsUrl([inner], url) || allowsUrl([outer], url)),
      ),
    );
  });
});

test("wildcards agree with regular expressions, and covering is sound", async () => {
  await fc.assert(
    fc.property(textOf("ab*", 5), textOf("ab*", 5), textOf("ab"), (outer, inner, name) => {
      expect(matchesWildcard(outer, name)).toBe(new RegExp(`^${outer.replaceAll("*", ".*")}$`).test(name));
      if (coversWildcard(outer, inner)) expect(matchesWildcard(outer, inner.replaceAll("*", name))).toBe(true);
    }),
  );
});

test("a normalized path is stable, and is within a folder only by whole names", async () => {
  await fc.assert(
    fc.property(textOf("a./", 14), (text) => {
      const path = normalizePath(text);
      expect(normalizePath(path)).toBe(path);
      expect(path.split("/")).not.toContain("..");
      expect(isWithin("/a", path)).toBe(path.split("/")[1] === "a");
    }),
  );
});

test("depth is read from JSON text as it would be from the value", async () => {
  const depthOf = (value) =>
    typeof value === "object" && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
  await fc.assert(
    fc.property(
      fc.jsonValue(),
      fc.nat(3),
      (value, limit) => nestsDeeperThan(JSON.stringify(value), limit) === depthOf(value) > limit,
    ),
  );
});

test("the validator agrees with the library that it takes the descent from", async () => {
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        {},
        { type: "string", minLength: 1 },
        { type: "integer", minimum: 1 },
        { enum: ["a", 1, null] },
        { type: ["null", "array"], uniqueItems: true },
      ),
      fc.record(
        { type: fc.constant("array"), items: tie("schema"), prefixItems: fc.tuple(tie("schema")) },
        { requiredKeys: [] },
      ),
      fc.record({
        properties: fc.record({ a: tie("schema") }),
        required: fc.subarray(["a", "b"]),
        additionalProperties: fc.oneof(fc.boolean(), tie("schema")),
      }),
      fc.dictionary(fc.constantFrom("anyOf", "oneOf", "allOf"), fc.tuple(tie("schema"), tie("schema"))),
    ),
  }));
  const values = [
    null,
    0,
    1,
    1.5,
    "",
    "a",
    [],
    [1, 1],
    ["a", 1],
    {},
    { a: 1 },
    { a: "a", b: [] },
    { a: { a: null }, b: 1 },
  ];
  await fc.assert(
    fc.property(schema, (generated) => {
      const copy = () => JSON.parse(JSON.stringify(generated));
      for (const value of values)
        expect(!new Validator(copy()).check(value, "input")).toBe(
          new LibraryValidator(copy(), "2020-12").validate(value).valid,
        );
    }),
  );
});

test("a suggested name is valid", async () => {
  await fc.assert(
    fc.property(fc.oneof(fc.string({ unit: "grapheme", maxLength: 60 }), fc.string({ maxLength: 60 })), (text) =>
      checkExtensionName(suggestExtensionName(text)),
    ),
  );
});

test("scrubbing leaves no secret, wherever the chunks end", async () => {
  await fc.assert(
    fc.property(
      fc.array(textOf("abé", 4, 1), { minLength: 1, maxLength: 3 }),
      textOf("abéx", 30),
      fc.array(fc.nat(40)),
      async (secrets, text, cuts) => {
        const scrubber = new Scrubber();
        for (const secret of secrets) scrubber.add(secret, "#");
        const bytes = Buffer.from(text);
        const chunks = [0, ...cuts.sort((a, b) => a - b)].map((from, index) => bytes.subarray(from, cuts[index]));
        const streamed = await new Response(ReadableStream.from(chunks).pipeThrough(scrubber.stream())).text();
        expect(streamed).toBe(
          text.replace(new RegExp(secrets.toSorted((a, b) => b.length - a.length).join("|"), "g"), "#"),
        );
      },
    ),
  );
});

test("top-level calls queue for slots, and nested ones take what is left or fail at once", async () => {
  const [slots, running, { promise: finish, resolve }] = [new Slots(), new Set(), Promise.withResolvers<void>()];
  const start = (id, nested) =>
    slots
      .run(id, nested, () => (running.add(id), finish))
      .then(
        () => "done",
        ({ code }) => code,
      );
  const top = Array.from({ length: 20 }, (_, n) => start(`top${n}`, false));
  expect(running.size).toBe(LIMITS.topLevelSlots);
  const nested = Array.from({ length: 5 }, (_, n) => start(`nested${n}`, true));
  expect([running.size, await nested[4]]).toEqual([LIMITS.sandboxSlots, "limit_exceeded"]);
  resolve();
  expect(await Promise.all(top)).toEqual(Array(20).fill("done"));
});
