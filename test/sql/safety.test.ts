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
  ["trino", "function", "select * from table(pg.system.query(query => 'select 1'))"],
  ["trino", "function", "select lake.udfs.lower(a) from t"],
  ["trino", "function", "select ai_gen('a') from t"],
  ["trino", "function", "select 'a\\', fail('b') --' from t"],
  ["trino", "function", "select /* /* */ fail('b') -- */\n from t"],
  ["trino", "unparseable", "with function abs(x int) returns int return 1 select abs(a) from t"],
  ["trino", "unparseable", "with session query_max_run_time = '9d' select a from t"],
  ["trino", "not_a_query", "using external function abs(x int) returns int lambda 'f' select abs(a) from t"],
  ["trino", "not_a_query", "unload (select a from t) to 's3://b' with (format = 'json')"],
  ["trino", "unsupported", "select a from t for version as of 1"],
  ["trino", "variable", "select a from t where a = ?"],
  ["databricks", "function", "select reflect('java.lang.System', 'getenv')"],
  ["databricks", "function", "select secret('scope', 'key')"],
  ["databricks", "function", "select * from read_files('/a')"],
  ["databricks", "function", "select * from identifier('other')"],
  ["databricks", "function", "select main.udfs.lower(a) from t"],
  ["databricks", "function", "select r'a\\', java_method('b', 'c') --' from t"],
  ["databricks", "unsupported", "select transform(a) using 'cat' as b from t"],
  ["databricks", "unparseable", "select 1r'a' from t"],
  ["databricks", "unsupported", "select a from t version as of 1"],
  ["databricks", "unsupported", "select * from (table other) q"],
  ["databricks", "unparseable", "from t |> join other using (a)"],
  ["databricks", "external_data", "select * from parquet.`/a/b`"],
  ["databricks", "variable", `select '\${env:HOME}'`],
  ["databricks", "variable", "select a from t where a = :b"],
  ["databricks", "hint", "select /*+ repartition(9999) */ a from t"],
  ["redshift", "function", "select f_lambda(a) from t"],
  ["redshift", "function", "select pg_terminate_backend(1)"],
  ["redshift", "function", "select 'a\\'', set_config('a', 'b', false) --' from t"],
  ["redshift", "writes", "select * into x from t"],
  ["redshift", "not_a_query", "unload ('select 1') to 's3://b'"],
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
  [
    "trino",
    "select date_add('day', -7, current_date), try(a / b), transform(l, x -> x + 1), m['k'], cast(a as decimal(9, 2)) from c.s.t",
  ],
  [
    "trino",
    "select x, approx_distinct(a) filter (where b > 0) from t cross join unnest(l) with ordinality as u (x, n) group by 1",
  ],
  [
    "trino",
    "select d at time zone 'UTC', cast(d as timestamp(6) with time zone), if(a > 1, 1, 0), array[1, 2] from t where d > now() - interval '3' day",
  ],
  [
    "databricks",
    "select * except (a), v:a.b::string, date_sub(current_date(), 7), \"it's\", r'\\d', a <=> b, 10L from `c`.s.t",
  ],
  ["databricks", "select x, count_if(a > 0), collect_set(b)[0] from t lateral view explode(l) u as x group by all"],
  [
    "databricks",
    "select datediff(day, a, b), filter(l, x -> x > 0) from t left anti join u using (a) qualify row_number() over (order by a) = 1",
  ],
  [
    "redshift",
    "select dateadd(day, -7, getdate()), datediff('day', a, sysdate), nvl(a, 0)::varchar(9), convert_timezone('UTC', d) from s.t",
  ],
  ["redshift", "select listagg(distinct b, ',') within group (order by b), approximate count(distinct a) from t"],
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
