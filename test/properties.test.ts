// The pure matchers and parsers: worked cases, and seeded properties.
import { Validator as LibraryValidator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { allowsUrl, coversHost, normalizeHostPattern, refusalOf } from "../capabilities/hosts.ts";
import { isWithin, normalizePath } from "../capabilities/paths.ts";
import { coversWildcard, matchesWildcard } from "../capabilities/wildcard.ts";
import { nestsDeeperThan } from "../runtime/json/depth.ts";
import { Validator } from "../runtime/json/validate.ts";
import { Scrubber } from "../src/credentials/scrubber.ts";
import { checkExtensionName, suggestExtensionName } from "../src/contract/names.ts";
import { blocksOf } from "../src/storage/files/blocks.ts";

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
  ])("%s is allowed", (url) => expect(refusalOf(patterns, new URL(url), { ownPort: 8787 })).toBeUndefined());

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
  ])("%s is refused", (url) =>
    expect(refusalOf(patterns, new URL(url), { ownPort: 8787 })).toEqual(expect.any(String)),
  );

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

describe("the scrubber", () => {
  const scrubberOf = (secrets) => new Scrubber(secrets.map((value) => ({ value, replacement: "#" })));
  const inChunks = (scrubber, text, cuts) => {
    const bytes = Buffer.from(text);
    const chunks = [0, ...cuts.sort((a, b) => a - b)].map((from, index) => bytes.subarray(from, cuts[index]));
    return new Response(ReadableStream.from(chunks).pipeThrough(scrubber.stream())).text();
  };

  test("leaves no secret and all else, wherever the chunks end", async () => {
    const secrets = fc.array(textOf("abé", 4, 1), { minLength: 1, maxLength: 3 });
    await fc.assert(
      fc.property(secrets, textOf("abéx", 30), fc.array(fc.nat(40)), async (values, text, cuts) => {
        const any = new RegExp(values.toSorted((a, b) => b.length - a.length).join("|"), "g");
        expect(await inChunks(scrubberOf(values), text, cuts)).toBe(text.replace(any, "#"));
      }),
    );
  });

  test("finds a secret under any mix of escapes", async () => {
    const unicode = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    const escapes = [
      (text) => text,
      (text) => JSON.stringify(text).slice(1, -1),
      (text) => String(new URLSearchParams({ "": text })).slice(1),
      (text) => encodeURIComponent(encodeURIComponent(text)),
      (text) => `&#${text.codePointAt(0)};`,
      (text) => Buffer.from(text).toString("latin1"),
      unicode,
    ];
    const spelt = fc.array(fc.tuple(fc.constantFrom(...'aZ9+/= %\\"&ä€😀'), fc.constantFrom(...escapes)), {
      minLength: 6,
    });
    await fc.assert(
      fc.property(spelt, fc.array(fc.nat(80)), async (pairs, cuts) => {
        const secret = pairs.map(([character]) => character).join("");
        const echo = pairs.map(([character, escape]) => escape(character)).join("");
        expect(await inChunks(scrubberOf([secret]), `<${echo}>`, cuts)).toBe("<#>");
      }),
    );
  });

  test("leaves of a secret in base64 less than a byte's worth", async () => {
    const parts = fc.tuple(textOf("xy:", 7), textOf("aZ9+/_ä", 20, 6), textOf("xy:", 3));
    await fc.assert(
      fc.property(parts, fc.constantFrom("base64", "base64url"), ([before, secret, after], encoding) => {
        const scrubbed = scrubberOf([secret]).text(Buffer.from(before + secret + after).toString(encoding));
        const [head, tail] = scrubbed.replaceAll("=", "").split("#");
        expect(head.length * 6 - before.length * 8).toBeLessThanOrEqual(2);
        expect(tail.length).toBeLessThanOrEqual(Math.ceil((after.length * 8 + 2) / 6));
      }),
    );
  });
});

test("blocks join to the bytes, and an edit changes few of them", async () => {
  const bytes = createHash("shake256", { outputLength: 2_000_000 }).digest();
  const before = new Set(Array.from(blocksOf(bytes), (block) => Buffer.from(block).toString("latin1")));
  await fc.assert(
    fc.property(fc.nat(bytes.length), fc.nat(50), fc.uint8Array({ maxLength: 50 }), (at, removed, added) => {
      const edited = Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
      const blocks = [...blocksOf(edited)];
      expect(Buffer.concat(blocks).equals(edited)).toBe(true);
      expect(blocks.filter((block) => !before.has(Buffer.from(block).toString("latin1"))).length).toBeLessThan(5);
    }),
    { numRuns: 30 },
  );
});
