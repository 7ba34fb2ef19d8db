import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { fingerprintOf } from "../../src/sql/equivalence.ts";
import { lineageOf } from "../../src/sql/lineage.ts";
import { bind, datesOf } from "../../src/sql/rewrite.ts";
import { refusalToRun } from "../../src/sql/safety.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { type Engine, openEngine, sorted } from "./engines.ts";
import { MODELS } from "./models.ts";
import { parse, parser } from "./support.ts";

const ORDERS = Array.from({ length: 24 }, (_, id) => {
  const day = `2024-01-${String(1 + ((id * 5) % 27)).padStart(2, "0")}`;
  return `(${id}, ${id % 5}, ${id % 7 === 0 ? "null" : id * 9}, '${id % 3 ? "paid" : "void"}', '${day}', '${day} 03:00:00')`;
});

const CLOCKS = {
  postgres: `select current_date - 1 as a, now() as b, localtimestamp(0) as c, 'today'::date as d, age(date '2024-01-01')::text as e`,
  duckdb: "select current_date - 1 as a, now() as b, today() as c, current_timestamp as d",
  sqlite: "select date('now', '-1 day') as a, current_timestamp as b, date() as c, strftime('%Y') as d, 'now' as e",
};

for (const dialect of ["postgres", "duckdb", "sqlite"] as const) {
  describe.skipIf(dialect === "postgres" && !hasPostgres())(`generated SQL on ${dialect}`, () => {
    let engine: Engine;
    const rows = async (sql: string): Promise<string[]> => sorted(await engine.run(sql));

    beforeAll(async () => {
      engine = await openEngine(dialect);
      for (const sql of [
        "create table orders (id int, customer_id int, amount int, status text, day date, placed_at timestamp)",
        `insert into orders values ${ORDERS.join(", ")}`,
        "create table customers (id int, name text, region text)",
        "insert into customers values (1, 'ann', 'n'), (2, 'ben', 's'), (3, 'cy', null), (90, 'di', 's')",
        `create table "Real orders" as select * from orders`,
        `insert into "Real orders" values (-1, 1, 5, 'paid', '2024-01-05', null)`,
        `create table "Real customers" as select * from customers union all select -1, 'x', 'n'`,
      ]) {
        await engine.run(sql);
      }
    });
    afterAll(() => engine.close());

    it.each(MODELS[dialect])("keeps the meaning of %s", async (sql) => {
      const query = parse(sql, dialect);
      const expected = await rows(sql);
      expect(expected).not.toEqual([]);
      expect(refusalToRun(query)).toBeUndefined();
      expect(await rows(`SELECT * FROM (${parser.generate(query)}) q`)).toEqual(expected);

      const bound = bind(query, { table: ({ parts }) => ({ parts: [`Real ${parts.at(-1)}`], where: "id >= 0" }) });
      expect(await rows(`SELECT * FROM (${parser.generate(bound)}) q`)).toEqual(expected);

      const unknown = (): undefined => undefined;
      expect(lineageOf(bound, unknown).columns).not.toEqual([]);
      expect(fingerprintOf(parse(parser.generate(query), dialect), unknown)).toBe(fingerprintOf(query, unknown));
    });

    it("names the output after a column list", async () => {
      const query = parse("insert into x (n, m) with c as (select 1 as a) select a, a + 1 from c", dialect);
      expect(await engine.run(`SELECT m, n FROM (${parser.generate(query)}) q`)).toEqual([{ m: 2, n: 1 }]);
    });

    it("stops the clock", async () => {
      const query = parse(CLOCKS[dialect], dialect);
      const bound = bind(query, { table: (table) => table, now: "2024-03-10 12:00:00" });
      expect([datesOf(query).readsClock, datesOf(bound).readsClock]).toEqual([true, false]);
      const [row] = await engine.run(
        `SELECT cast(a as text) AS a, cast(b as text) AS b FROM (${parser.generate(bound)}) q`,
      );
      expect(row).toEqual({ a: "2024-03-09", b: expect.stringMatching(/^2024-03-10 12:00:00/) });
    });

    if (dialect !== "postgres") return;
    it("keeps a string whole when the server takes backslashes for escapes", async () => {
      await engine.run("set standard_conforming_strings = off");
      const result = await engine.run(parser.generate(parse("select 'a\\' as a, ' as b, 1 --' as c")));
      await engine.run("reset standard_conforming_strings");
      expect(result).toEqual([{ a: "a\\", c: " as b, 1 --" }]);
    });
  });
}
