import { describe, expect, it } from "vitest";
import { isRefusal } from "../../src/sql/parse.ts";
import type { Refusal, SqlDialect } from "../../src/sql/query.ts";
import { refusalToRun } from "../../src/sql/safety.ts";
import { parse, parser } from "./support.ts";

// These queries are only parsed. None is sent to a database.
const REFUSED: [SqlDialect, Refusal["code"], string][] = [
  ["postgres", "function", "select pg_sleep(1)"],
  ["postgres", "function", "select 1 from t order by (select PG_SLEEP /* */ (1))"],
  ["postgres", "function", "select distinct on (a) pg_sleep(1) from t"],
  ["postgres", "function", "select sum(a) filter (where nextval('s') > 0) over (order by a) from t"],
  ["postgres", "function", "select set_config('a', 'b', false)"],
  ["postgres", "function", "select query_to_xml('select 1', true, true, '')"],
  ["postgres", "function", "select * from dblink('a', 'b') as d(a int)"],
  ["postgres", "function", "select * from t, lateral pg_ls_dir('.') pg_ls_dir"],
  ["postgres", "function", "select public.lower(a) from t"],
  ["postgres", "function", 'select "lower"(a) from t'],
  ["postgres", "function", "select * from s.generate_series(1, 2)"],
  ["postgres", "function", "select nvl(a, b), year(d) from t"],
  ["postgres", "function", "select seed(1)"],
  ["postgres", "function", "select g.pg_sleep from generate_series(1, 2) g"],
  ["postgres", "function", "select current_user"],
  ["postgres", "unsupported", "select (a).pg_sleep from t"],
  ["postgres", "unsupported", "select * from (table other) q"],
  ["postgres", "function", "select a operator(s.+) b from t"],
  ["postgres", "unparseable", 'select U&"\\0061"(1)'],
  ["postgres", "writes", "select * into x from t"],
  ["postgres", "writes", "with x as (update t set a = 1 returning a) select * from x"],
  ["postgres", "locks", "select * from t for update"],
  ["postgres", "variable", "select $1"],
  ["postgres", "hint", "/*+ SeqScan(t) */ select * from t"],
  ["duckdb", "function", "select * from read_csv('a.csv')"],
  ["duckdb", "function", "select * from query('select 1')"],
  ["duckdb", "function", "select getenv('A')"],
  ["duckdb", "function", "select ('A').getenv()"],
  ["duckdb", "external_data", "select * from 'a'"],
  ["duckdb", "external_data", 'select * from "a.parquet"'],
  ["duckdb", "external_data", "select * from a.csv"],
  ["duckdb", "variable", "select ?"],
  ["sqlite", "function", "select load_extension('a')"],
  ["sqlite", "function", "select * from pragma_table_info('t')"],
  ["sqlite", "unsupported", "select 1 in other"],
  ["sqlite", "variable", "select :a"],
  ["mysql", "function", "select 1--sleep(1)"],
  ["mysql", "function", "select load_file('a'), benchmark(1, 1)"],
  ["mysql", "hint", "select 1 /*!50000 , sleep(1) */"],
  ["mysql", "hint", "select * from t use index (i)"],
  ["mysql", "variable", "select @a := 1"],
  ["mysql", "variable", "select @@version"],
  ["mysql", "locks", "select * from t lock in share mode"],
  ["snowflake", "function", "select system$wait(1)"],
  ["snowflake", "function", "select s.nextval"],
  ["snowflake", "function", "select * from identifier('t')"],
  ["snowflake", "function", "select * from table(result_scan(-1))"],
  ["snowflake", "unsupported", "select * from table('other')"],
  ["snowflake", "external_data", "select * from @stage"],
  ["snowflake", "variable", "select $a"],
  ["bigquery", "function", "select * from external_query('a', 'b')"],
  ["bigquery", "function", "select d.lower(a) from d.t"],
  ["bigquery", "function", "select safe.d.lower(a) from d.t"],
  ["bigquery", "variable", "select @a"],
];

// generate.test.ts covers ordinary SQL for the dialects that it can run.
const ALLOWED: [SqlDialect, string][] = [
  ["postgres", "select random(), gen_random_uuid(), 'pg_sleep(1)', a as into_b, a::character varying(3) from t"],
  [
    "snowflake",
    "select v:a.b::string, iff(a > 1, 1, 0), dateadd(day, -7, current_date()), f.value from t, lateral flatten(input => v) f",
  ],
  [
    "snowflake",
    "select listagg(b, ',') within group (order by b), a::number(38, 2), try_cast(a as int) from t group by all",
  ],
  [
    "snowflake",
    "select seq4(), datediff('day', a, b), lag(a) ignore nulls over (order by b) from table(generator(rowcount => 3))",
  ],
  ["snowflake", "select * exclude (a) rename (b as c) from t pivot (sum(x) for m in ('a', 'b')) p"],
  [
    "bigquery",
    "select * except (a) replace (safe_divide(a, b) as b), safe.log(a), a-abs(b), date_trunc(d, week(monday)) from `p.d.t`",
  ],
  [
    "bigquery",
    "select array_agg(struct(a, b) order by c limit 1)[offset(0)].a, r'\\d', '''it's''' from d.t, unnest(l) x with offset o",
  ],
  [
    "mysql",
    "select date_format(d, '%Y'), a div 2, timestampdiff(day, a, b), j->>'$.a', cast(a as char(3)) from t where d > now() - interval 3 day",
  ],
  ["mysql", "select group_concat(distinct a order by a separator ',') from t group by b with rollup"],
];

describe("refusalToRun", () => {
  it.each(REFUSED)("refuses in %s, as %s: %s", (dialect, code, sql) => {
    const query = parser.parse(sql, dialect);
    expect((isRefusal(query) ? query : refusalToRun(query))?.code).toBe(code);
  });

  it.each(ALLOWED)("allows in %s: %s", (dialect, sql) => {
    expect(refusalToRun(parse(sql, dialect))).toBeUndefined();
  });

  it("names the function, clipped, and none of its arguments", () => {
    expect(refusalToRun(parse("select pg_sleep('secret')"))?.why).toBe(
      "it calls pg_sleep, which is not a built-in function without effects",
    );
    expect(refusalToRun(parse(`select ${"f".repeat(500)}(1)`))?.why.length).toBeLessThan(130);
  });
});
