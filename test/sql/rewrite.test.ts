import { describe, expect, it } from "vitest";
import { isRefusal } from "../../src/sql/parse.ts";
import type { SqlDialect } from "../../src/sql/query.ts";
import { bind, datesOf, fullRefreshOf } from "../../src/sql/rewrite.ts";
import { parse, parser } from "./support.ts";

const tight = (sql: string): string => sql.replace(/\( /g, "(").replace(/ ([),])/g, "$1");

function refreshed(sql: string, dropsDates?: string[]): string {
  const result = fullRefreshOf(parse(sql, "duckdb"), { isSelf: ({ parts }) => parts.at(-1) === "me", dropsDates });
  return isRefusal(result) ? result.code : tight(parser.generate(result));
}

describe("fullRefreshOf", () => {
  const NEW = "d > (select max(d) from s.me where a and b)";

  it.each([
    [`select * from t where ${NEW}`, "select * from t"],
    [
      `select * from t where ${NEW} and a between 1 and 2 and ${NEW} order by 1`,
      "select * from t where a between 1 and 2 order by 1",
    ],
    [
      `select * from t where (a and (${NEW})) and case when a and b then c end`,
      "select * from t where (a) and case when a and b then c end",
    ],
    [`select * from t where a and (b or ${NEW})`, "select * from t where a"],
    [
      `select d, sum(a) filter (where b) from t group by d having ${NEW}`,
      "select d, sum(a) filter (where b) from t group by d",
    ],
    [
      `select a from t where ${NEW} union all select x from u where not exists (select 1 from me)`,
      "select a from t union all select x from u",
    ],
    [
      `with n as (select * from t where ${NEW}) select * from n where a in (select a from n)`,
      "with n as (select * from t) select * from n where a in (select a from n)",
    ],
    [
      "with w as (select max(d) m from me), w2 as (select * from w) select * from t where d > (select m from w2)",
      "select * from t",
    ],
    [
      "with w as (select max(d) m from me), c as (select 1) select a from t, w where d > m and b",
      "with c as (select 1) select a from t where b",
    ],
    ["select t.* from t cross join (select max(d) m from me) w where d > w.m", "select t.* from t"],
    [
      "select t.a from t left join me on me.k = t.k join u on true where me.k is null and b",
      "select t.a from t join u on true where b",
    ],
    ["select * from t anti join me using (k)", "select * from t"],
    [
      "with me as (select 1 d) select * from t where d > (select d from me)",
      "with me as (select 1 d) select * from t where d > (select d from me)",
    ],
    ["select * from me union all select * from t", "self_reference"],
    ["select t.a + m.a from t left join me m on m.k = t.k where m.k is null", "self_reference"],
    ["select a + (select max(a) from me) from t", "self_reference"],
    ["select t.a from t join me using (k)", "self_reference"],
  ])("%s", (sql, expected) => expect(refreshed(sql)).toBe(expected));

  it.each([
    ["d >= current_date - 3 and a", "where a"],
    ["'2024-01-02' <= d::date", ""],
    ["d between date '2024-01-02' - 3 and '2024-01-02'", ""],
    ["d = '2024-01-02 00:00:00'", ""],
    ["d < '2024-01-02' and d > '2020-01-01'", "where d < '2024-01-02' and d > '2020-01-01'"],
    ["d not between '2024-01-02' and now()", "where d not between '2024-01-02' and now()"],
    [`d > now() and ${NEW}`, "where d > now()"],
  ])("drops lower bounds from %s", (filter, expected) => {
    expect(refreshed(`select * from t where ${filter}`, ["2024-01-02"])).toBe(`select * from t ${expected}`.trim());
  });

  it("keeps date filters unless asked", () => {
    expect(refreshed("select * from t where d > now()")).toBe("select * from t where d > now()");
  });
});

describe("datesOf", () => {
  it("lists the dates that literals start with", () => {
    const query = parse(
      "select date '2024-02-01', '2024-01-01 10:00', '2024-02-01', 'on 2023-01-01', '2024-13-01', 'now'",
    );
    expect(datesOf(query)).toEqual({ dates: ["2024-01-01", "2024-02-01"], readsClock: false });
  });
});

describe("bind", () => {
  it.each<[SqlDialect, string, string]>([
    [
      "postgres",
      "with c as (select s.T.a from s.T) select * from c, u x",
      'with c as (select T.a from "r"."s.T" AS T) select * from c, "r"."u" x',
    ],
    ["postgres", "select a.t.k, b.t.k from a.t, b.t", 'select t.k, "t_2".k from "r"."a.t" AS t, "r"."b.t" AS "t_2"'],
    [
      "postgres",
      "select timestamp '2024-01-01 10:00', '2024-01-02'",
      "select timestamp '2024-01-02 10:00', '2024-01-03'",
    ],
    [
      "bigquery",
      "select t.a, current_date() from `p.d.t`",
      "select t.a, CAST('2024-05-06' AS DATE) from `r`.`p.d.t` AS `t`",
    ],
    [
      "snowflake",
      "select getdate(), t.now, now from t",
      'select CAST(\'2024-05-06 07:08:09\' AS TIMESTAMP_LTZ), t.now, now from "r"."t" AS t',
    ],
    [
      "redshift",
      "select getdate(), sysdate, 'it\\'s' from t",
      `select CAST('2024-05-06 07:08:09' AS TIMESTAMP), CAST('2024-05-06 07:08:09' AS TIMESTAMP), 'it''s' from "r"."t" AS t`,
    ],
    [
      "databricks",
      "select now() from s.`a``b`",
      "select CAST('2024-05-06 07:08:09' AS TIMESTAMP) from `r`.`s.a``b` AS `a``b`",
    ],
    [
      "mysql",
      "select now(3), unix_timestamp()",
      "select CAST('2024-05-06 07:08:09' AS DATETIME), unix_timestamp('2024-05-06 07:08:09')",
    ],
  ])("in %s: %s", (dialect, sql, expected) => {
    const bound = bind(parse(sql, dialect), {
      table: ({ parts }) => ({ parts: ["r", parts.join(".")] }),
      dates: { "2024-01-01": "2024-01-02", "2024-01-02": "2024-01-03" },
      now: "2024-05-06 07:08:09",
    });
    expect(tight(parser.generate(bound))).toBe(expected);
  });

  it("keeps BigQuery from reading a filter's column as the row of a table with its name", () => {
    const bound = bind(parse("select * from d.day", "bigquery"), {
      table: ({ parts }) => ({ parts, where: "`day` < 1" }),
    });
    expect(parser.generate(bound)).toContain("`d`.`day` AS vigil_table WHERE `day` < 1");
  });

  it("escapes quotes in a name, and leaves the original alone", () => {
    const query = parse("select * from t x");
    expect(parser.generate(bind(query, { table: () => ({ parts: ['a"b'] }) }))).toBe('select * from "a""b" x');
    expect(parser.generate(query)).toBe("select * from t x");
  });
});
