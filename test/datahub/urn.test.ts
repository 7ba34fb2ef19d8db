import fc from "fast-check";
import { expect, test } from "vitest";
import { escapeMarkdown } from "../../src/datahub/documents.ts";
import { asciiJson } from "../../src/datahub/proposals.ts";
import {
  columnUrn,
  datasetUrn,
  entityOf,
  isUrn,
  nameOf,
  parseColumnUrn,
  parseDatasetUrn,
  parseUrn,
  plainPath,
} from "../../src/datahub/urn.ts";

const ORDERS = datasetUrn("snowflake", "Shop.Orders");
const urnish = fc
  .array(
    fc.oneof(
      fc.constantFrom(
        "urn:li:",
        "dataset:",
        "schemaField:",
        "(",
        ")",
        ",",
        "%2",
        "%28",
        "␟",
        "[version=2.0].",
        "[type=",
      ),
      fc.string({ unit: "binary", maxLength: 4 }),
    ),
  )
  .map((parts) => parts.join(""));

test("a column's URN gives back its table and path", () => {
  const path = fc.stringMatching(/^[\w(][\w (),.[\]=é%]{0,20}[\w)]$/).filter((text) => !/%2[89C]/.test(text));
  fc.assert(
    fc.property(
      path,
      (text) => void expect(parseColumnUrn(columnUrn(ORDERS, text))).toEqual({ entity: ORDERS, path: text }),
    ),
  );
});

test("no text makes a parser throw, and what parses can be put together again", () => {
  fc.assert(
    fc.property(urnish, fc.constantFrom("", "urn:li:dataset:(", "urn:li:schemaField:("), (rest, start) => {
      const text = start + rest;
      for (const parse of [isUrn, nameOf, entityOf, parseDatasetUrn, plainPath]) parse(text);
      const { type, parts } = parseUrn(text) ?? {};
      if (parts) expect([`urn:li:${type}:${parts.join()}`, `urn:li:${type}:(${parts.join()})`]).toContain(text);
    }),
    { numRuns: 3000 },
  );
});

test("a v2 path loses its types and keeps its names", () => {
  const segment = fc.tuple(
    fc.stringMatching(/^\w{1,6}$/),
    fc.array(fc.constantFrom("int", "array", "com.shop.Order"), { minLength: 1 }),
  );
  fc.assert(
    fc.property(fc.array(segment, { minLength: 1 }), (segments) => {
      const path = [
        "[version=2.0]",
        ...segments.flatMap(([name, types]) => [...types.map((type) => `[type=${type}]`), name]),
      ].join(".");
      expect(plainPath(path)).toBe(segments.map(([name]) => name).join("."));
    }),
  );
});

test.each([
  [ORDERS, true],
  [` ${ORDERS}`, false],
  [ORDERS.slice(0, -1), false],
  ["urn:li:tag:a␟b", false],
  [`urn:li:tag:${"a".repeat(490)}`, true],
  [`urn:li:tag:${"é".repeat(100)}`, false],
  [columnUrn(ORDERS, "é".repeat(100)), true],
])("isUrn(%s) is %s", (text, valid) => {
  expect(isUrn(text)).toBe(valid);
});

test("aspect JSON is ASCII and means the same", () => {
  fc.assert(
    fc.property(
      fc.string({ unit: "binary" }),
      (text) => /^[ -~]*$/.test(asciiJson(text)) && JSON.parse(asciiJson(text)) === text,
    ),
  );
});

test("catalog text cannot add links, markup or lines to a document", () => {
  expect(escapeMarkdown("# [a](https://b) <img>\n_c_ order_id")).toBe(
    String.raw`\# \[a\](https\://b) \<img\> \_c\_ order_id`,
  );
});
