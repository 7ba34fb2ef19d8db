import fc from "fast-check";
import { expect, test } from "vitest";
import { compareTypes } from "../../src/memory/rules/column-types.ts";

// biome-ignore format: a table
test.each([
  ["INT", "integer", "same"],                 ["NUMBER", "NUMBER(38,0)", "same"],           ["VARCHAR(length=50)", "varchar(50)", "same"],
  ["VARCHAR(16777216)", "TEXT", "same"],      ["TIMESTAMP(timezone=True)", "timestamptz", "same"],
  ["INT", "BIGINT", "widened"],               ["VARCHAR(50)", "VARCHAR(200)", "widened"],   ["VARCHAR(50)", "TEXT", "widened"],
  ["NUMERIC(10,2)", "NUMERIC(12,4)", "widened"], ["FLOAT", "DOUBLE PRECISION", "widened"],  ["INT", "NUMBER(38,0)", "widened"],
  ["BIGINT", "INT", "retyped"],               ["NUMERIC(10,2)", "NUMERIC(10,4)", "retyped"], ["INT", "FLOAT", "retyped"],
  ["DATE", "TIMESTAMP", "retyped"],           ["TIMESTAMP_NTZ", "TIMESTAMP_TZ", "retyped"], ["INT", "INT UNSIGNED", "retyped"],
  ["ARRAY<INT>", "ARRAY<STRING>", "retyped"], ["INT", "INT[]", "retyped"],
  ["INT[]", "ARRAY<BIGINT>", "widened"],      ["INT", "", "same"],                          ["TEXT", "TEXT COLLATE \"C\"", "same"],
  ["TEXT COLLATE a", "TEXT COLLATE b", "unclassified"], ["ENUM('a')", "ENUM('a','b')", "unclassified"], ["JSON", "JSONB", "unclassified"],
])("%s to %s is %s", (before, after, change) => {
  expect(compareTypes(before, after)).toBe(change);
});

test("what is a widening one way is a change of type the other", () => {
  const name = fc.constantFrom(
    "INT",
    "BIGINT",
    "NUMERIC",
    "NUMBER",
    "CHAR",
    "VARCHAR",
    "TEXT",
    "FLOAT",
    "DOUBLE",
    "DATE",
    "TIMESTAMP",
  );
  const type = fc.tuple(name, fc.constantFrom("", "(9)", "(10,2)", "(38,0)")).map((parts) => parts.join(""));
  fc.assert(
    fc.property(type, type, (one, other) => {
      const back = { same: ["same"], widened: ["retyped"], retyped: ["widened", "retyped"] }[compareTypes(one, other)];
      expect(back).toContain(compareTypes(other, one));
    }),
  );
});
