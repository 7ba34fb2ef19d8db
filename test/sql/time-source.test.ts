import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, describe, expect, it } from "vitest";
import { bind } from "../../src/sql/rewrite.ts";
import { timeSourceOf } from "../../src/sql/time-source.ts";
import { parse, parser, resolve } from "./support.ts";

const sourceOf = (sql, dialect = "duckdb") => timeSourceOf(parse(sql, dialect), resolve, "day");

const ROW_WISE = [
  "SELECT d AS day, a FROM t",
  "SELECT d::date AS day, k, SUM(a) AS total FROM t GROUP BY 1, 2 HAVING COUNT(*) > 1",
  "SELECT DISTINCT date_trunc('month', d) AS day, k FROM t",
  "WITH s AS (SELECT * FROM t), r AS (SELECT CAST(d AS DATE) AS day, a FROM s) SELECT day, AVG(a) AS mean FROM r GROUP BY day",
  "SELECT d::date AS day, SUM(a * x) AS total FROM t LEFT JOIN u USING (k) GROUP BY 1",
  "SELECT d::date AS day, COUNT(*) AS n FROM u LEFT JOIN t ON t.k = u.k GROUP BY ROLLUP (1)",
  "SELECT d AS day FROM t WHERE k IN (SELECT k FROM u)",
];

const NEEDS_OLDER_ROWS = [
  "SELECT d AS day, SUM(a) OVER (ORDER BY d) AS total FROM t",
  "SELECT d AS day FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY d) = 1",
  "SELECT DISTINCT ON (k) d AS day FROM t ORDER BY k, d",
  "SELECT MIN(d) AS day FROM t GROUP BY k",
  "SELECT d + INTERVAL 30 DAY AS day FROM t",
  "SELECT d AS day FROM t WHERE a > (SELECT AVG(a) FROM t)",
  "WITH s AS (SELECT * FROM t) SELECT s.d AS day, COUNT(*) AS n FROM s JOIN s e ON e.d < s.d GROUP BY 1",
  "SELECT d AS day FROM (SELECT * FROM t ORDER BY d LIMIT 30)",
  "SELECT COALESCE(d, TIMESTAMP '2026-03-20') AS day FROM u LEFT JOIN t ON t.a = u.x",
  "SELECT d AS day FROM u ASOF JOIN t ON u.x <= t.a",
  "SELECT d AS day FROM t UNION ALL SELECT d + INTERVAL 30 DAY FROM t",
];

describe("the source of a result's time", async () => {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  afterAll(() => instance.closeSync());
  await connection.run(`CREATE TABLE u AS SELECT n AS k, 7 * n AS x, n AS y FROM range(6) r(n);
    CREATE TABLE t AS SELECT n % 4 AS k, n AS a, n AS b, TIMESTAMP '2026-01-01' + n * INTERVAL 5 HOUR AS d FROM range(500) r(n)`);
  const recentRows = async (sql, where) => {
    const table = ({ parts }) => ({ parts, where: parts[0] === "t" ? where : undefined });
    const text = parser.generate(bind(parse(sql, "duckdb"), { table }));
    return (await connection.runAndReadAll(`FROM (${text}) WHERE day >= '2026-02-01' ORDER BY ALL`)).getRowsJS();
  };
  const BOUND = "d >= '2026-02-01'";

  it.each(ROW_WISE)("is found in %s", async (sql) => {
    expect(sourceOf(sql)).toEqual({ table: "t", column: "d" });
    expect(await recentRows(sql, BOUND)).toEqual(await recentRows(sql));
  });

  it.each(NEEDS_OLDER_ROWS)("is not found in %s", async (sql) => {
    expect(sourceOf(sql)).toBeUndefined();
    expect(await recentRows(sql, BOUND)).not.toEqual(await recentRows(sql));
  });

  it.each([
    ["postgres", "SELECT DATE(d AT TIME ZONE 'Asia/Tokyo') AS day FROM t", true],
    ["bigquery", "SELECT DATE_TRUNC(DATE(d, 'Asia/Tokyo'), WEEK) AS day FROM t", true],
    ["snowflake", "SELECT TO_DATE(d) AS day FROM t", true],
    ["sqlite", "SELECT DATE(d, '+30 days') AS day FROM t", false],
    ["mysql", "SELECT DATE(d) AS day, COUNT(*) AS n FROM t GROUP BY k", false],
  ])("follows the rules of %s in %s", (dialect, sql, isFound) => {
    expect(sourceOf(sql, dialect) !== undefined).toBe(isFound);
  });
});
