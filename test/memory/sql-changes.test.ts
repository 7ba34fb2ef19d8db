import fc from "fast-check";
import { expect, test } from "vitest";
import { compareTypes } from "../../src/memory/rules/column-types.ts";
import { columnsChangedBy } from "../../src/memory/rules/sql-changes.ts";
import { sqlText, sqlTokens } from "../../src/memory/rules/sql-tokens.ts";

const CTE =
  "with base as (select id, price * qty as gross, status from {{ ref('items') }}) select id, gross - 1 as net, status from base";

// biome-ignore format: a table
test.each([
  ["select a, b from t",                      "select b, a from t",                                            []],
  ["select a, b from t",                      "select a, b, case when a > 1 then 1 end as c, from t",          []],
  ["select a, b from t",                      "select a, b + 1 as b from t",                                   ["b"]],
  ["select a, b from t where b > 0",          "select a, b * 2 b from t where b > 0",                          ["b"]],
  ["select a, b from t",                      "select a from t",                                               ["b"]],
  ["select a from t where s = 'x'",           "select a from t where s = 'X'",                                 "all"],
  ["select a from t where s = 'a  b'",        "select a from t where s = 'a b'",                               "all"],
  ["select a, b from t",                      "select a, b from u",                                            "all"],
  ["select a, b from t",                      "select o.a, o.b, u.c from t as o left join u on u.id = o.a",    []],
  ["select a, b from t",                      "select t.a, t.b, u.c from t left outer join u using (a)",       []],
  ["select a, b from t",                      "select t.a, t.b, u.c from t join u using (a)",                  "all"],
  ["select a, b from t",                      "select t.a, u.b, u.c from t left join u using (a)",             ["b"]],
  ["select a, b from t",                      "select a, b from t left join u using (a)",                      "all"],
  ["select distinct a from t",                "select distinct a, b from t",                                   "all"],
  ["select a, sum(b) s from t group by 1",    "select a, avg(b) s from t group by 1",                          ["s"]],
  ["select a, sum(b) s from t group by 1",    "select lower(a) a, sum(b) s from t group by 1",                 "all"],
  ["select a, sum(b) s from t group by a",    "select a, c, sum(b) s from t group by a, c",                    "all"],
  ["select a, sum(b) s from t group by all",  "select a, sum(b) s, count(*) n from t group by all",            []],
  ["select a, b from t union all select a, b from u", "select a, b from t union all select b, a from u",       "all"],
  ["select * from t",                         "select * exclude (a) from t",                                   "all"],
  ["create view v (a) as select a from t",    "CREATE OR REPLACE VIEW v (a COMMENT 'x', b) AS SELECT a, b FROM t;", []],
  [CTE,                                       `{{ config(tags=['x']) }} {# note #} ${CTE}`,                    []],
  [CTE,                                       CTE.replace("price * qty", "price"),                             ["gross", "net"]],
  [`${CTE} where gross > 0`,                  `${CTE.replace("price * qty", "price")} where gross > 0`,        "all"],
])("%s → %s", (before, after, changed) => {
  expect(columnsChangedBy(before, after)).toEqual(changed);
});

const sqlish = fc
  .array(
    fc.oneof(
      fc.constantFrom(..."select from ( ) , . - / * as left join 'a' \"b\" union 1 x { #".split(" ")),
      fc.string({ maxLength: 3 }),
    ),
  )
  .map((words) => words.join(" "));

test("any text can be compared, and is the same as itself once stored", () => {
  fc.assert(
    fc.property(sqlish, sqlish, (one, other) => {
      const stored = sqlText(sqlTokens(one));
      expect(columnsChangedBy(stored, stored)).toEqual([]);
      expect(() => columnsChangedBy(one, other)).not.toThrow();
    }),
  );
});

// biome-ignore format: a table
test.each([
  ["INT", "integer", "same"],                 ["NUMBER", "NUMBER(38,0)", "same"],           ["VARCHAR(length=50)", "varchar(50)", "same"],
  ["VARCHAR(16777216)", "TEXT", "same"],      ["TIMESTAMP(timezone=True)", "timestamptz", "same"],
  ["INT", "BIGINT", "widened"],               ["VARCHAR(50)", "VARCHAR(200)", "widened"],   ["VARCHAR(50)", "TEXT", "widened"],
  ["NUMERIC(10,2)", "NUMERIC(12,4)", "widened"], ["FLOAT", "DOUBLE PRECISION", "widened"],  ["INT", "NUMBER(38,0)", "widened"],
  ["BIGINT", "INT", "retyped"],               ["NUMERIC(10,2)", "NUMERIC(10,4)", "retyped"], ["INT", "FLOAT", "retyped"],
  ["DATE", "TIMESTAMP", "retyped"],           ["TIMESTAMP_NTZ", "TIMESTAMP_TZ", "retyped"], ["INT", "INT UNSIGNED", "retyped"],
  ["ARRAY<INT>", "ARRAY<STRING>", "retyped"], ["INT", "INT[]", "retyped"],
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
