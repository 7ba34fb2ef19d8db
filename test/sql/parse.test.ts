import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { fingerprintOf } from "../../src/sql/equivalence.ts";
import { lineageOf } from "../../src/sql/lineage.ts";
import { isRefusal, loadParser } from "../../src/sql/parse.ts";
import type { SqlDialect } from "../../src/sql/query.ts";
import { bind, fullRefreshOf } from "../../src/sql/rewrite.ts";
import { refusalToRun } from "../../src/sql/safety.ts";
import { tablesOf } from "../../src/sql/tables.ts";
import { MODELS } from "./models.ts";
import { parse, parser, resolve } from "./support.ts";

function analyseFully(sql: string, dialect: SqlDialect): void {
  const query = parser.parse(sql, dialect);
  if (isRefusal(query)) return;
  lineageOf(query, resolve);
  fingerprintOf(query, resolve);
  fullRefreshOf(query, { isSelf: ({ parts }) => parts[0] === "customers", dropsDates: [] });
  if (!refusalToRun(query)) parser.generate(bind(query, { table: (table) => table, now: "2024-01-01 00:00:00" }));
}

describe("parse", () => {
  it("loads once", async () => expect(await loadParser()).toBe(parser));

  it.each<[SqlDialect, string, string, string | undefined, string]>([
    ["postgres", "/* a */ (select 1) ; -- b", "select", undefined, "(select 1)"],
    ["postgres", 'create materialized view if not exists a."B" as select 1 with no data', "create", "a.B", "select 1"],
    ["snowflake", "create or replace transient table a.b copy grants as (select 1);", "create", "a.b", "(select 1)"],
    ["snowflake", "insert overwrite into a select 1 // note", "insert", "a", "select 1"],
    [
      "bigquery",
      "create table `p.d.t` partition by date(d) options (x='as') as select 1",
      "create",
      "p.d.t",
      "select 1",
    ],
    [
      "mysql",
      "create algorithm=merge definer=`a`@`%` sql security definer view `v` as select 1--1",
      "create",
      "v",
      "select 1--1",
    ],
    ["mysql", "select 'a\\'b' # note", "select", undefined, "select 'a''b'"],
    [
      "postgres",
      "with c as (select 1) insert into a select * from c",
      "insert",
      "a",
      "with c as (select 1) select * from c",
    ],
    ["sqlite", "select 1 /* /* */, 2", "select", undefined, "select 1 , 2"],
  ])("unwraps %s: %s", (dialect, sql, statement, target, generated) => {
    const query = parse(sql, dialect);
    expect([query.statement, query.target?.parts.join("."), parser.generate(query)]).toEqual([
      statement,
      target,
      generated,
    ]);
  });

  it.each([
    ["", "not_a_query"],
    ["drop table t", "not_a_query"],
    ["create table t (a int)", "not_a_query"],
    ["insert into t values (1)", "not_a_query"],
    ["explain analyze select 1", "not_a_query"],
    ["select 1; select 2", "several_statements"],
    ["select * from {{ ref('t') }}", "template"],
    ["select '{{ var(\"day\") }}'", "template"],
    ["select 'secret", "unparseable"],
    ["select 1 /* open", "unparseable"],
    ["select secret from where", "unparseable"],
    ["select 1) q, (select 2", "unparseable"],
    ["delete from t", "writes"],
    ["insert into t select 1 on conflict do nothing", "writes"],
    ["with gone as (delete from t returning *) select * from gone", "writes"],
  ])("refuses %j as %s", (sql, code) => {
    expect(parser.parse(sql, "postgres")).toEqual({ code, why: expect.not.stringContaining("secret") });
  });

  it.each([
    ["text", `select '${"x".repeat(600_000)}'`],
    ["tokens", `select 1${", 1".repeat(60_000)}`],
    ["brackets", `select ${"(".repeat(5000)}1${")".repeat(5000)}`],
    ["subqueries", `${"select * from (".repeat(40)}select 1${") q".repeat(40)}`],
    ["sums", `select 1${" + 1".repeat(20_000)}`],
    ["casts", `select 1${"::int".repeat(10_000)}`],
    ["dimensions", `select a::int${"[]".repeat(1900)}`],
    ["unions", `select 1${" union select 1".repeat(10_000)}`],
    ["CTEs", `with ${Array.from({ length: 301 }, (_, n) => `c${n} as (select 1)`)} select 1`],
    ["joins", `select 1 from t${" cross join t".repeat(256)}`],
  ])("refuses too many %s, and still works afterwards", (_, sql) => {
    for (let attempt = 0; attempt < 3; attempt++)
      expect(parser.parse(`${sql} -- ${attempt}`, "postgres")).toMatchObject({ code: "too_large" });
    expect(tablesOf(parse("select a from t"))).toEqual([{ parts: ["t"] }]);
  });

  it("analyses large queries that are within the limits", () => {
    const chain = (body: (previous: string) => string, length: number): string =>
      `with c0 as (select * from t)${Array.from({ length }, (_, i) => `, c${i + 1} as (${body(`c${i}`)})`).join("")} select * from c${length}`;
    for (const sql of [
      chain((previous) => `select * from ${previous}`, 290),
      chain((previous) => `select * from ${previous} a, ${previous} b`, 40),
      chain((previous) => `select *, *, * from ${previous}`, 40),
      `select a${" + a".repeat(400)} from t where a = 0${" or a = 1".repeat(200)}`,
      `select a from t${" union all select a from t".repeat(300)}`,
    ]) {
      parse(sql);
      analyseFully(sql, "postgres");
    }
  });

  it("never throws on damaged SQL", () => {
    const words = MODELS.duckdb.flatMap((sql) => sql.split(/\s+/));
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom("", ...words)), {
      minLength: 1,
      maxLength: 2,
    });
    const dialects = fc.constantFrom<SqlDialect>("postgres", "duckdb", "sqlite", "mysql", "snowflake", "bigquery");
    fc.assert(
      fc.property(fc.constantFrom(...MODELS.duckdb), damage, dialects, (sql, changes, dialect) => {
        const parts = sql.split(" ");
        for (const [at, count, word] of changes) parts.splice(at % parts.length, count, word);
        analyseFully(parts.join(" "), dialect);
      }),
      { numRuns: 1000 },
    );
  });
});

describe("tablesOf", () => {
  it.each<[SqlDialect, string, string[]]>([
    ["postgres", 'select (select 1 from a) from "dw".raw."B" join a on true', ["a", "dw/raw/B"]],
    ["postgres", "with t as (select * from t) select * from t, s.t", ["t", "s/t"]],
    ["postgres", "with a as (select * from b), b as (select 1) select * from a, b", ["b"]],
    ["postgres", "select * from (with a as (select 1) select * from a) q, a", ["a"]],
    ["postgres", 'with "A" as (select 1), B as (select 1) select * from a, b', ["a"]],
    ["postgres", "with recursive n as (select 1 union select * from n) select * from n, generate_series(1, 2)", []],
    ["duckdb", "with recursive n as (select * from n) select * from n", ["n"]],
    ["snowflake", "with o as (select * from o) select * from o, d..t", ["o", "d//t"]],
    ["snowflake", "with n as (select 1 union all select * from n) select * from n", []],
    ["mysql", "select 1 from dual", []],
    ["bigquery", "select 1 from `p.d.t` x, x.items, my-p-1.d.u, `p`.d.`v`", ["p/d/t", "my-p-1/d/u", "p/d/v"]],
  ])("in %s: %s", (dialect, sql, expected) => {
    expect(tablesOf(parse(sql, dialect)).map(({ parts }) => parts.join("/"))).toEqual(expected);
  });
});
