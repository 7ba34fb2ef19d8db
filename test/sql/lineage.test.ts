import { describe, expect, it } from "vitest";
import { type ColumnRef, lineageOf, type QueryLineage } from "../../src/sql/lineage.ts";
import type { SqlDialect } from "../../src/sql/query.ts";
import { parse, resolve } from "./support.ts";

const lineage = (sql: string, dialect: SqlDialect = "postgres"): QueryLineage =>
  lineageOf(parse(sql, dialect), resolve);
const names = (refs: ColumnRef[]): string => refs.map(({ table, column }) => `${table}.${column}`).join(" ");

describe("lineageOf", () => {
  it.each<[SqlDialect, string, string, string]>([
    ["postgres", "select A + 1 as n, z from s.T, v where s.t.b > 0", "n: t.a; z: v.Z", "t.b"],
    ["postgres", "select * from u join v using (k)", "k: u.k; x: u.x; y: u.y; Z: v.Z", "u.k v.k"],
    ["postgres", "select k from u full join v using (k)", "k: u.k v.k", "u.k v.k"],
    ["postgres", "select x from u natural join v", "x: u.x", "u.k v.k"],
    [
      "postgres",
      "select a, x from t left join (select * from u where y > 0) w on w.k = t.k",
      "a: t.a; x: t.k u.k u.x u.y",
      "",
    ],
    ["postgres", "select a, x from t right join u on u.k = t.k", "a: t.a t.k u.k; x: u.x", ""],
    ["postgres", "select a from t left join u on u.k = t.k where x is null", "a: t.a", "t.k u.k u.x"],
    ["postgres", "select a, sum(b) as s from t group by 1 having max(d) > 0", "a: t.a; s: t.b", "t.a t.d"],
    ["postgres", "select a from t order by b", "a: t.a", ""],
    ["postgres", "select a as b from t order by b limit 1", "b: t.a", "t.a"],
    ["postgres", "select distinct on (k) a from t order by k, d", "a: t.a", "t.d t.k"],
    [
      "postgres",
      "select sum(a) over w2 as s from t window w as (partition by k), w2 as (w order by d)",
      "s: t.a t.d t.k",
      "",
    ],
    ["postgres", "select a from t union all select x from u", "a: t.a u.x", ""],
    ["postgres", "select a from t except select x from u", "a: t.a u.x", "t.a u.x"],
    ["postgres", "select (select max(x) from u where u.k = t.k) as m from t", "m: t.k u.k u.x", ""],
    ["postgres", "select a from t where exists (select * from u where x = b)", "a: t.a", "t.b u.x"],
    ["postgres", "select n from t, unnest(b) as e(n)", "n: t.b", "t.b"],
    ["postgres", "select unnest(a) as n from t", "n: t.a", "t.a"],
    [
      "postgres",
      "select m from t left join lateral (select x as m from u where y = a) l on true",
      "m: t.a u.x u.y",
      "",
    ],
    ["postgres", "select to_json(v) as j from v", "j: v.Z v.k", ""],
    [
      "postgres",
      "with recursive r(p, q, s) as (select k, a, b from t union all select q, s, p from r) select p from r",
      "p: t.a t.b t.k",
      "",
    ],
    ["postgres", "create view w (m, n) as select a, b from t", "m: t.a; n: t.b", ""],
    ["postgres", "select *, c from s.other", "c: s.other.c; *: s.other.*", ""],
    ["postgres", "with c as (select * from t) select added from c", "added: t.added", ""],
    ["postgres", "select top, interval from w where interval > 1", "top: w.top; interval: w.interval", "w.interval"],
    ["duckdb", "select * exclude (k) replace (x + y as x) from u", "x: u.x u.y; y: u.y", ""],
    ["duckdb", "select a + 1 as n, n * b as m from t where n > 0", "n: t.a; m: t.a t.b", "t.a"],
    ["duckdb", "select k, sum(a) as s from t group by all", "k: t.k; s: t.a", "t.k"],
    ["duckdb", "select a from t qualify row_number() over (partition by k order by d) = 1", "a: t.a", "t.d t.k"],
    ["duckdb", "select a, b from t union all by name select x as b from u", "a: t.a; b: t.b u.x", ""],
    ["duckdb", "select * from v semi join u on x = z", "k: v.k; Z: v.Z", "u.x v.Z"],
    ["sqlite", "select k, b, max(a) as m from t group by k", "k: t.k; b: t.a t.b; m: t.a", "t.k"],
    ["mysql", "select timestampdiff(day, a, b) as n from t", "n: t.a t.b", ""],
    ["snowflake", "select * rename (z as w) from v", "k: v.k; w: v.Z", ""],
    ["snowflake", "select f.value:id as i from t, lateral flatten(input => a) f", "i: t.a", "t.a"],
    ["bigquery", "select t.a.city, e from d.t, t.b as e", "city: t.a; e: t.b", "t.b"],
    ["bigquery", "select e.price from d.t left join unnest(b) e", "price: t.b", ""],
  ])("in %s: %s", (dialect, sql, columns, rows) => {
    const found = lineage(sql, dialect);
    expect(found.columns.map(({ name, sources }) => `${name}: ${names(sources)}`).join("; ")).toBe(columns);
    expect(names(found.rowSources)).toBe(rows);
  });

  it("keeps an outer join's keys and tables apart from the rows and the values", () => {
    const { columns, rowTables, joinKeys } = lineage("select a, x from t left join u on u.k = t.k");
    expect([rowTables, names(joinKeys)]).toEqual([["t"], "t.k u.k"]);
    expect(columns.map((column) => [names(column.valueSources), column.tables, column.copy])).toEqual([
      ["t.a", [], true],
      ["u.x", ["u"], true],
    ]);
  });

  it("describes how each value is made", () => {
    const { columns } = lineage(
      "select k, n, current_date - date '2024-01-02' as age, random() as r from (select k, count(*) as n from t group by k) g",
    );
    expect(columns).toMatchObject([
      { copy: true, aggregated: false, tables: [], readsClock: false, random: false },
      { copy: false, aggregated: true, tables: ["t"], sources: [] },
      { readsClock: true, dates: ["2024-01-02"] },
      { random: true },
    ]);
  });

  it.each([
    ["select random() from t", false],
    ["select a from t where random() < 0.1", true],
    ["select a from t tablesample system (1)", true],
    ["select a from (select a from t limit 5) q", true],
  ])("finds random rows in %s: %s", (sql, expected) => expect(lineage(sql).randomRows).toBe(expected));

  it.each<[SqlDialect, string, number]>([
    ["postgres", "select sum(a) over (order by d), d - 5 from t where a - 100 > 0", 0],
    ["postgres", "select sum(a) over (order by d rows between 6 preceding and 9 following) from t", 6],
    ["postgres", "select sum(a) over (order by d range interval '2 weeks' preceding) from t", 14],
    [
      "postgres",
      "select lag(s, 3) over (order by d) from (select d, sum(a) over (order by d rows 7 preceding) s from t) q",
      10,
    ],
    ["postgres", "select a from t join u on y between d - interval '36 hours' and d", 2],
    ["postgres", "select a from t where d > date '2024-01-01' - 30", 30],
    ["postgres", "select a from t join u on d - y <= 9", 9],
    ["postgres", "select sum(case when d > now() - 4 * interval '1 week' then a end) from t", 28],
    ["snowflake", "select a from t where d > dateadd(month, -2, current_date)", 62],
    ["snowflake", "select a from t join u on datediff(day, y, d) between 0 and 7", 7],
    ["bigquery", "select a from t where d > date_sub(current_date(), interval 3 day)", 3],
    ["sqlite", "select a from t where d > date('now', '-7 days')", 7],
  ])("finds the lookback in %s: %s", (dialect, sql, days) => expect(lineage(sql, dialect).lookbackDays).toBe(days));
});

describe("a table of thousands of columns", () => {
  const columns = Array.from({ length: 5000 }, (_, n) => `c${n}`);
  const traced = (sql) => lineageOf(parse(sql), ({ parts }) => ({ id: parts[0], columns })).columns;

  it("is traced by name in any letter case, through aliases of the same select list", () => {
    const found = traced(
      `SELECT ${columns.map((name) => `${name.toUpperCase()} + 1 AS a${name}`)}, ac4998 AS last FROM w`,
    );
    expect(found.slice(-2).map(({ sources }) => sources)).toEqual([
      [{ table: "w", column: "c4999" }],
      [{ table: "w", column: "c4998" }],
    ]);
  });

  it("stands for its columns where each would depend on all the others", () => {
    const found = traced("SELECT b.* FROM n a LEFT JOIN (SELECT DISTINCT * FROM w) b ON a.c0 = b.c0");
    expect(found.at(-1).valueSources).toEqual([{ table: "w", column: "c4999" }]);
    expect(found.at(-1).sources.map(({ table, column }) => `${table}.${column}`)).toEqual(["n.*", "w.*", "w.c4999"]);
  });
});
