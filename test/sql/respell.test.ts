import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fingerprintOf } from "../../src/sql/equivalence.ts";
import { loadParser } from "../../src/sql/parse.ts";
import { loadRespell } from "../../src/sql/respell/respell.ts";
import { hasPython, runPython } from "../support/python.ts";

const listed = (text) => text.split(/;\s+/);
const COMMON =
  listed(`x::numeric; x::numeric(10,2); x::int; x::integer; x::bigint; x::float; x::text; x::varchar; x::date;
  x::timestamp; x::boolean; cast(x as varchar(10)); x::double precision; a != b; a is not null;
  a not in (1,2); a not like 'x%'; a not between 1 and 2; a is distinct from b; substr(a,1,2);
  substring(a,1,2); concat(a,b); current_date; current_timestamp; date_trunc('day', d);
  date_trunc('month', d)::date; extract(year from d); date_part('dow', d); d + interval '3 days';
  d - interval '1' day; pow(a,2); power(a,2); mod(a,2); a % 2; ceiling(a); len(a); length(a);
  char_length(a); position('a' in b); trim(a); ltrim(a,'x');
  row_number() over (partition by a order by b desc nulls last);
  row_number() over (order by b asc nulls last);
  sum(a) over (order by b rows unbounded preceding); count(distinct a); stddev(a); variance(a);
  var_pop(a); log(a); ln(a); log10(a); split_part(a,'-',1);
  md5(cast(coalesce(cast(a as TEXT), '_null_') as TEXT)); to_date(a,'YYYYMMDD'); regexp_replace(a,'x','y');
  nullif(a,0); case when a then 1 else 0 end; date '2020-01-01'; a ilike 'x'; round(a/100.0,2);
  left(a,2); .5*a; greatest(a,b); a is true; a is not true; lag(a,1) over (order by b);
  percentile_cont(0.5) within group (order by a); a || b`);
const READ_AS = { redshift: "postgres", databricks: "bigquery" };
const EXPRESSIONS = {
  redshift: COMMON,
  databricks: [...COMMON.filter((expression) => !expression.includes("YYYY")), "timestampadd(day,1,d)"],
  postgres: [
    ...COMMON,
    ...listed(`now(); string_agg(a,',' order by b); a->>'k'; a->'k'->>'j'; d at time zone 'utc'; x::timestamptz;
    strpos(a,'b'); a  ~'x'; bool_or(a); d + ((interval '1 day') * (3)); btrim(a);
    count(*) filter (where a>1); array_agg(a); to_timestamp(a); x::int4; a ^ 2; random();
    gen_random_uuid()`),
  ],
  duckdb: [
    ...COMMON,
    ...listed(`now(); ifnull(a,0); if(a,1,2); strftime(d,'%Y'); date_diff('day',a,b); datediff('day',a,b);
    string_agg(a,','); a->>'k'; list(a); epoch(d); today(); a // 2; year(d); median(a); x::string;
    d + interval 3 day; date_add(d, interval (3) day)`),
  ],
  snowflake: [
    ...COMMON,
    ...listed(`iff(a,1,2); nvl(a,0); ifnull(a,0); dateadd(day,1,d); dateadd('day',1,d); datediff('day',a,b);
    datediff(dd,a,b); v:a.b::string; x::number(38,0); x::timestamp_ntz; div0(a,b); zeroifnull(a);
    listagg(a,','); to_date(a); try_to_number(a); convert_timezone('UTC',d); current_timestamp(); getdate();
    sysdate(); to_varchar(a); year(d); dayofweek(d); decode(a,1,2,3); nvl2(a,1,2); to_timestamp(a);
    charindex('a',b); count_if(a); object_construct('a',b); date(d); last_day(d); timestampdiff(hour,a,b);
    square(a); to_number(a); startswith(a,'x')`),
  ],
  bigquery: [
    ...listed(`ifnull(a,0); if(a,1,2); safe_divide(a,b); safe_cast(a as int64); cast(a as integer);
    cast(a as string); cast(a as numeric); date_trunc(d, month); date_diff(a,b,day);
    date_add(d, interval 1 day); timestamp_trunc(d, day); format_date('%Y-%m-%d',d); current_date();
    current_timestamp(); countif(a); string_agg(a,","); json_extract_scalar(a,'$.b'); to_hex(md5(a));
    regexp_contains(a,r'x'); split(a,',')[offset(0)]; substr(a,1,2); a != b; date(d);
    datetime_add(cast(d as datetime), interval 1 day); extract(dayofweek from d);
    parse_date('%Y%m%d',a); a is not null; pow(a,2);
    array_agg(a ignore nulls order by b limit 1)[safe_offset(0)]; a = "x"`),
  ],
};

/** As DataHub's dbt connector formats SQL. */
const FORMAT = `import json, sys, sqlglot
print(json.dumps([sqlglot.parse_one(sql, dialect=sys.argv[1]).sql(dialect=sys.argv[1], pretty=True) for sql in json.load(sys.stdin)]))`;
const format = async (queries, dialect) =>
  JSON.parse(await runPython(["-c", FORMAT, dialect], JSON.stringify(queries)));

const loaded = await loadRespell();
const respell = (versions, platform) => loaded(versions, READ_AS[platform] ?? platform, platform);
const written = (compiled, old, stored) => ({ compiled, templates: [compiled], stored, storedTemplates: [old] });
const generated = (compiled, stored) => ({
  compiled,
  templates: ["{{ all() }}"],
  stored,
  storedTemplates: ["{{ all() }}"],
});

describe.skipIf(!hasPython("sqlglot"))("SQL that sqlglot has printed", () => {
  test.each(Object.entries(EXPRESSIONS))("is the same as its source in %s", async (dialect, expressions) => {
    const queries = expressions.map(
      (expression) => `select id, ${expression} as c from db.s.t t1 inner join u using (id)`,
    );
    const stored = await format(queries, dialect);
    const differing = (versionsOf) =>
      expressions.filter((_, at) => respell(versionsOf(queries[at], stored[at]), dialect).sql !== stored[at]);
    expect(differing((query, printed) => written(query, query, printed))).toEqual([]);
    expect(differing(generated)).toEqual([]);
  });

  test.each(Object.entries(EXPRESSIONS))(
    "means the same after an alias is renamed, in %s",
    async (dialect, expressions) => {
      const queryOf = (expression, alias) =>
        `select ${expression.replace(/(?<![':%])\b[adxv]\b(?!['"%])/g, `${alias}.$&`)} as c from t ${alias}`;
      const stored = await format(
        expressions.map((expression) => queryOf(expression, "old")),
        dialect,
      );
      const parser = await loadParser();
      const meaningOf = (sql) => fingerprintOf(parser.parse(sql, READ_AS[dialect] ?? dialect), () => undefined);
      const differing = expressions.filter((expression, at) => {
        const { sql } = respell(written(queryOf(expression, "o"), queryOf(expression, "old"), stored[at]), dialect);
        return meaningOf(sql) !== meaningOf(stored[at]);
      });
      // The parser keeps a select item of the form NOT a LIKE b as text, with its alias.
      expect(differing.filter((expression) => !expression.includes("not like"))).toEqual([]);
    },
  );

  test("differs from an edited query in the edited item alone", async () => {
    const expressions = EXPRESSIONS.postgres;
    const queryOf = (items) =>
      `with q as (select ${items.map((item, at) => `${item} as c${at}`).join(", ")} from t) select * from q`;
    const cases = fc.sample(
      fc.tuple(
        fc.shuffledSubarray(expressions, { minLength: 4, maxLength: 4 }),
        fc.nat(3),
        fc.constantFrom("z * 100", "sum(z)"),
      ),
      60,
    );
    const edited = cases.map(([items, at, replacement]) => queryOf(items.with(at, replacement)));
    const printed = await format([...cases.map(([items]) => queryOf(items)), ...edited], "postgres");
    const squeezed = (sql) => sql.replace(/\s+/g, "").toLowerCase();
    for (const [at, [items]] of cases.entries()) {
      const { sql } = respell(written(edited[at], queryOf(items), printed[at]), "postgres");
      expect(squeezed(sql)).toBe(squeezed(printed[cases.length + at]));
    }
  });
});

test.each([
  ["select a::int > 1 as c from t", "SELECT CAST(a AS INT) > 10 AS c FROM t"],
  ["select date_trunc('week', d) as c from t", "SELECT DATE_TRUNC('DAY', d) AS c FROM t"],
  ["select a::int as c from t", "SELECT CAST(a AS TEXT) AS c FROM t"],
  ["select avg(a) as c from t", "SELECT SUM(a) AS c FROM t"],
  ["select a from t where a = 'X'", "SELECT a FROM t WHERE a = 'x'"],
  ["select a from t where a is null", "SELECT a FROM t WHERE NOT a IS NULL"],
  ["select u.a::int as c from t, u", "SELECT CAST(t.a AS INT) AS c FROM t, u"],
  ["select strpos(u.a, t.a) as c from t, u", "SELECT POSITION(t.b IN u.a) AS c FROM t, u"],
  ["select a from other.t", "SELECT a FROM s.t"],
  ["select a from t where a or b", "SELECT a FROM t WHERE a AND b"],
  ["select a from t left join u on a = b", "SELECT a FROM t JOIN u ON a = b"],
  ["select a from t where a in (select b from u where c)", "SELECT a FROM t WHERE a IN (SELECT b FROM u)"],
])("a change is kept, whether a person or a macro made it: %s", (compiled, stored) => {
  for (const versions of [written(compiled, stored, stored), generated(compiled, stored)])
    expect(respell(versions, "postgres")).toEqual({ sql: expect.not.stringContaining(stored), unsure: false });
});

test("a branch of a template that was not taken before is a change", () => {
  const template = "select {% if var('net') %} a::int {% else %} b::int {% endif %} as c from t";
  const versions = { compiled: "select b::int as c from t", stored: "SELECT CAST(a AS INT) AS c FROM t" };
  expect(respell({ ...versions, templates: [template], storedTemplates: [template] }, "postgres").sql).toContain(
    "CAST(b AS INT)",
  );
});

test("a macro that calls another function on the same operands may or may not have changed", () => {
  const stored = "SELECT F(a) AS c FROM t";
  expect(respell(generated("select g(a) as c from t", stored), "postgres")).toEqual({ sql: stored, unsure: true });
});

test.each(["select 'open", `select ${"(".repeat(50_000)}`, `select ${"(select ".repeat(5000)}1${")".repeat(5000)}`])(
  "SQL that cannot be read is left alone: case %#",
  (sql) => expect(respell(generated(sql, "SELECT 1"), "postgres")).toBeUndefined(),
);
