import { describe, expect, it } from "vitest";
import { fingerprintOf } from "../../src/sql/equivalence.ts";
import type { SqlDialect } from "../../src/sql/query.ts";
import { parse, resolve } from "./support.ts";

function fingerprint(sql: string, dialect: SqlDialect = "postgres"): string {
  return fingerprintOf(parse(sql, dialect), resolve, { ignoresDates: ["2024-01-01", "2024-01-02"] });
}

const expressions = (list: string): string[] => list.split(/\s*;\s*/).map((item) => `select ${item} as n from t`);
const casts = (list: string): string[] => list.split(/\s*;\s*/).map((type) => `select cast(a as ${type}) as n from t`);

/** No two queries in a list give the same result on all data. */
const DISTINCT: Record<SqlDialect, string[]> = {
  redshift: [
    ...expressions(`a; 'a'; dateadd(day, 1, d); dateadd(hour, 1, d); dateadd(day, 2, d); datediff(day, a, b); datediff(day, b, a);
      datediff(week, a, b); date_part(dow, d); date_part(doy, d); convert_timezone('UTC', d); convert_timezone('EST', 'UTC', d);
      count(distinct a); approximate count(distinct a); listagg(a, ','); listagg(distinct a, ','); nvl(a, b); nvl2(a, b, k);
      charindex(a, b); charindex(b, a); json_extract_path_text(a, 'x'); json_extract_path_text(a, 'x', 'y'); trunc(a); trunc(a, 1)`),
    ...casts(
      "int; bigint; real; float; varchar(1); varchar(2); decimal(9, 1); decimal(9, 2); timestamp; timestamptz; super",
    ),
    "select top 1 a as n from t",
    "select top 2 a as n from t",
  ],
  trino: [
    ...expressions(`a; 'a'; a / b; try(a / b); a[1]; a[2]; element_at(a, 1); cast(a as int); try_cast(a as int);
      date_add('day', 1, d); date_add('hour', 1, d); date_diff('day', a, b); date_diff('day', b, a); date_format(d, '%m');
      date_format(d, '%M'); approx_distinct(a); approx_distinct(a, 0.1); approx_percentile(a, 0.5); approx_percentile(a, 0.9);
      transform(a, x -> x + 1); transform(a, x -> x + 2); strpos(a, b); strpos(b, a); strpos(a, b, 2); from_unixtime(a);
      from_unixtime(a, 'UTC'); d at time zone 'UTC'; json_extract(a, '$.x'); json_extract_scalar(a, '$.x'); max_by(a, b); max_by(a, b, 2)`),
    ...casts(
      "bigint; real; double; decimal(9, 1); timestamp(3); timestamp(6); timestamp(3) with time zone; array(int)",
    ),
  ],
  databricks: [
    ...expressions(`a; "a"; '\\n'; r'\\n'; a / b; a div b; a = b; a <=> b; a[0]; a[1]; element_at(a, 1); try_element_at(a, 1); a:x; a:y;
      cast(a as int); try_cast(a as int); date_add(d, 1); date_sub(d, 1); dateadd(hour, 1, d); dateadd(minute, 1, d); datediff(a, b);
      datediff(b, a); datediff(hour, a, b); date_format(d, 'MM'); date_format(d, 'mm'); first(a); first(a, true); collect_list(a);
      collect_set(a); to_date(a); to_date(a, 'yyyy'); 1; 1L; 1D; from_utc_timestamp(d, 'EST'); to_utc_timestamp(d, 'EST')`),
    ...casts("bigint; float; double; decimal(9, 1); timestamp; timestamp_ntz; string; array<int>"),
    ...["explode(a)", "explode(b)", "outer explode(a)"].map((call) => `select x from t lateral view ${call} u as x`),
    ...["semi", "anti"].map((kind) => `select a from t left ${kind} join u on t.k = u.k`),
  ],
  postgres: [
    ...expressions(`a; b; 'a'; 'A'; E'\\n'; '\\n'; 1; 1.0; '1'; a - b; b - a; a - b - k; a - (b - k); a < b; b < a; a <= b; a || b; b || a;
      a and b or k; a and (b or k); not a and b; not (a and b); a is null; a is not null; a in (1); a not in (1); a ~ 'x'; a ~* 'x'; a !~ 'x';
      a like 'x'; a ilike 'x'; a -> 'x'; a ->> 'x'; a #> 'x'; a #>> 'x'; a # b; a ^ b; -a ^ 2; -(a ^ 2); a between 1 and 2; a between symmetric 1 and 2;
      count(a); count(distinct a); count(*); count(a) filter (where b); log(a); ln(a); stddev_pop(a); stddev_samp(a); ltrim(a); trim(a);
      trim(trailing from a); extract(dow from d); extract(isodow from d); date '2024-01-01'; date '2024-01-03'; '2024-01-01 10:00'; '2024-01-01 11:00';
      interval '1 day'; interval '1' month; sum(a) over (order by d); sum(a) over (order by d desc); sum(a) over (order by d nulls first);
      sum(a) over (order by d desc nulls last); sum(a) over (order by d rows 1 preceding); sum(a) over (order by d range 1 preceding);
      sum(a) over (order by d rows 1 preceding exclude current row); string_agg(a, ',' order by b); string_agg(a, ',' order by d);
      a collate "C"; a collate "POSIX"; a = any(b); a = all(b); a > any(b); a[1]; a[1:2]; now(); clock_timestamp()`),
    ...casts(
      "int; bigint; real; float; numeric; numeric(5); numeric(5, 2); text; varchar(2); char(2); date; timestamp; timestamptz; timestamp(0); json; jsonb; int[]",
    ),
    "select a as m from t",
    "select a, b from t",
    "select b, a from t",
    "select distinct a, b from t",
    "select p.a from t p left join t q on p.k = q.b",
    "select q.a from t p left join t q on p.k = q.b",
    "select p.a from t p join t q on p.k = q.b",
    "select (select max(p.a) + max(q.b) from t p) from t q",
    "select (select max(q.a) + max(p.b) from t p) from t q",
    "select p.* from t p, u q",
    "select q.* from t p, u q",
    "select s1.w.c from s1.w, s2.w",
    "select s2.w.c from s1.w, s2.w",
    "select k from t union select k from u intersect select k from v",
    "(select k from t union select k from u) intersect select k from v",
    "select k from t union all select k from u limit 1",
    "select k from t union all (select k from u limit 1)",
    "select a as b, b as a from t order by a limit 1",
    "select a as b, b as a from t order by t.a limit 1",
    "select a from t order by a fetch first 1 rows only",
    "select a from t order by a fetch first 1 rows with ties",
    'select "A" as n from (select 1 as "A", 2 as a) q',
    'select a as n from (select 1 as "A", 2 as a) q',
    'select "C" as n from other',
    "select c as n from other",
    "with p as (select random() r), q as (select random() r) select * from p x, p y",
    "with p as (select random() r), q as (select random() r) select * from p x, q y",
    "select * from only t",
    "select * from t",
  ],
  duckdb: [
    ...expressions(
      "a / b; a // b; a // b * k; a // (b * k); length(a); strlen(a); first(a); any_value(a); try_cast(a as int); a::int; {'x': a}; {'y': a}",
    ),
    ...casts("float; double; hugeint; utinyint; timestamp; timestamp_ns; timestamp_s"),
  ],
  sqlite: [
    ...expressions(`"Foo"; "FOO"; a is b; a = b; a glob b; a like b; total(a); sum(a)`),
    ...casts("text; string; real; int; blob; numeric"),
  ],
  mysql: [
    ...expressions(
      "length(a); char_length(a); a div b; a / b; a <=> b; a = b; a xor b and k; (a xor b) and k; a; now(); sysdate()",
    ),
    ...casts("signed; unsigned; char; binary; date; datetime"),
  ],
  snowflake: [
    ...expressions(
      'a:x; a:X; a[0].x; a[0].X; a:x.y; a:"x.y"; to_date(a); try_to_date(a); datediff(day, a, b); datediff(day, b, a); datediff(week, a, b); lag(a) over (order by d); lag(a) ignore nulls over (order by d)',
    ),
    ...casts("timestamp_ntz; timestamp_ltz; timestamp_tz; number; number(5, 2); float; variant"),
  ],
  bigquery: [
    ...expressions(
      "a[offset(1)]; a[ordinal(1)]; a[safe_offset(1)]; log(a); safe.log(a); r'\\n'; '\\n'; b'x'; 'x'; extract(week from d); extract(isoweek from d); extract(week(monday) from d)",
    ),
    ...casts("datetime; timestamp; numeric; bignumeric; float64; int64"),
  ],
};

describe("fingerprintOf", () => {
  it.each([
    ["select a from t", '/* note */ (SELECT "t"."a" AS A\nFROM dw.s.T);'],
    [
      "select a from ((t join u p on ((t.k = p.k))) left join v on (true))",
      "select a from t join u on t.k = u.k left join v on true",
    ],
    ["select a from t", "create view w as select (x.a) from t as x"],
    [
      "select a::int as n, b::float8, '2023-01-01'::date as d from t",
      "select cast(a as integer) as n, cast(b as double precision), date '2023-01-01' d from t",
    ],
    [
      "select a from t where a = 1 and (b > 2 or k <> 3) and d",
      "select a from t where (d and ((3 != k) or 2 < b)) and (1 = a)",
    ],
    ["select a + b * k as n, (a || b) = k as m from t", "select (a + (b * k)) as n, a || b = k as m from t"],
    [
      "select a + 1 as n, count(*) from t group by 1 order by n",
      "select a + 1 as n, COUNT(*) from t group by a + 1 order by 1 asc",
    ],
    ["with p as (select a from t) select p.a from p", "with q as (select t.a from t) select a from q as r"],
    [
      "with recursive p as (select 1 i union select i from p) select * from p",
      "with recursive q as (select 1 i union select q.i from q) select q.* from q",
    ],
    [
      "select sum(a) over w from t window w as (order by d rows 1 preceding)",
      "select SUM(a) over z from t window z as (order by d ROWS 1 PRECEDING)",
    ],
    [
      "select x from t left outer join u on t.k = u.k inner join v on true",
      "select q.x from t p left join u q on q.k = p.k join v on true",
    ],
    [
      "select c from other o where o.e in (select x from u)",
      "select other.c from OTHER where e in (select u.x from u)",
    ],
    ["select not lower(t.a) like 'x%' and b as n from t", "select lower(p.a) not like 'x%' and b as n from t p"],
    ["select a from t where d > '2024-01-01'", "select a from t where d > '2024-01-02'"],
    [
      "select n from t, unnest(a) p(n), lateral (select b) l",
      "select q.n from t, unnest(t.a) as q(n), lateral (select t.b) m",
    ],
  ])("is equal for %s and %s", (a, b) => expect(fingerprint(a)).toBe(fingerprint(b)));

  it.each(Object.keys(DISTINCT) as SqlDialect[])("differs where %s can give different results", (dialect) => {
    const seen = new Map<string, string>();
    const collisions = DISTINCT[dialect].flatMap((sql) => {
      const earlier = seen.get(fingerprint(sql, dialect));
      seen.set(fingerprint(sql, dialect), sql);
      return earlier ? [[earlier, sql]] : [];
    });
    expect(collisions).toEqual([]);
  });
});
