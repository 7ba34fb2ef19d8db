import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { reasonOf } from "../../src/memory/rules/reasons.ts";
import { column, upstreams } from "../support/catalog.ts";
import { doubted, model, project, rewrite, warehouse } from "./dbt-catalog.ts";
import { drop, judge, set } from "./judge.ts";

const SOURCES = { t: ["k a b d"], u: ["k x y"], keyed: ["k* z"] };
const ALL = "m m.a m.b";

function changedBy(before, after, at?, platform?) {
  const start = project({ ...SOURCES, m: ["a b", "t u keyed", before] }, platform);
  return doubted(start, ALL.split(" "), [rewrite("m", after, at)], platform).join(" ");
}

const PLAIN = "select a, b from t";
const LOOKUP = (right) => `select a, b, r.* exclude (k) from t left join ${right} r on r.k = t.k`;

// biome-ignore format: a table
test.each([
  [PLAIN, "select b, a, case when a > 1 then 1 end as c from t",                                 ""],
  [PLAIN, "with s as (select * from dw.main.t), final as (select b, a from s) select * from final", ""],
  [PLAIN, "select a, b + 1 as b from t",                                                         "m m.b"],
  [PLAIN, "select b as a, a as b from t",                                                        ALL],
  [PLAIN, "select a from t",                                                                     "m m.b"],
  [PLAIN, "select a, b from t where d > 0",                                                      ALL],
  [PLAIN, "select distinct a, b from t",                                                         ALL],
  [PLAIN, "select a, b from t limit 10",                                                         ALL],
  [PLAIN, "select a, b from t order by a",                                                       ""],
  [PLAIN, "select a, b, unnest([1, 2]) as c from t",                                             ALL],
  [PLAIN, "select a, b, (select max(x) from u where u.k = t.k) as c, sum(a) over () as s from t", ""],
  [PLAIN, "select a, b, z from t join keyed using (k)",                                          ALL],
  [PLAIN, "select a, b, z from t left join keyed using (k)",                                     ""],
  [PLAIN, "select a, b, z from t left join keyed on keyed.k >= t.k",                             ALL],
  [PLAIN, "select a, b, z from t left join keyed using (k) where z > 0",                         ALL],
  [PLAIN, LOOKUP("u"),                                                                           ALL],
  [PLAIN, LOOKUP("(select k, max(x) as x from u group by k)"),                                   ""],
  [PLAIN, LOOKUP("(select k, y, max(x) as x from u group by k, y)"),                             ALL],
  [PLAIN, LOOKUP("(select distinct k from u)"),                                                  ""],
  [PLAIN, LOOKUP("(select distinct on (k) k, x from u order by k, y)"),                          ""],
  [PLAIN, LOOKUP("(select * from u qualify row_number() over (partition by k order by y) = 1)"), ""],
  [PLAIN, LOOKUP("(select * from u qualify rank() over (partition by k order by y) = 1)"),       ALL],
  [PLAIN, "select a, b, x from t left join lateral (select x from u where u.k = t.k limit 1) l on true", ""],
  [PLAIN, "select a, b from t where d > (select max(d) from dw.main.m)",                         ""],
  ["select a, sum(b) b from t group by 1", "select a, avg(b) b, count(*) n from t group by all", "m m.b"],
  ["select a, sum(b) b from t group by 1", "select a, d, sum(b) b from t group by a, d",         ALL],
  ["select a, sum(b) b from t group by 1", "select a, a + 1 as c, sum(b) b from t group by 1, 2", ""],
  ["select a, sum(b) / 2 b from t group by 1", "select a, s / 2 b from (select a, sum(b) s from t group by a)", ""],
  ["select a, b from t union all select x, y from u", "select x a, y b from u union all select a, b from t", ""],
  ["select a, b from t union all select x, y from u", "select a, b from t union all select x, y + 1 from u", "m m.b"],
  ["select a, b from t union all select x, y from u", "select a, b from t union select x, y from u", ALL],
  ["select a, 'in' b from t union all select d, 'out' from t", "select d a, 'out' b from t union all select a, 'in' from t", ""],
  ["select a, x b from t left join u using (k)", "select a, x b from u right join t on t.k = u.k", ""],
  ["select a, z b from t left join keyed on keyed.k = t.k", "select a, z b from t left join keyed on keyed.k = t.d", "m m.b"],
  ["select a, sum(b) over () b from t where d > 0", "select a, b from (select a, d, sum(b) over () b from t) where d > 0", "m m.b"],
  ["select a, b from t where d = 'x'", "select a, b from t where d = 'X'",                       ALL],
  ["select ifnull(a, 0) a, count(1) b from t where d is not null group by 1", "select coalesce(a, 0) a, count(*) b from t where 1 = 1 and not d is null group by 1", ""],
  ["select date_trunc('hour', d) a, d + interval '7 days' b from t", "select DATE_TRUNC('HOUR', d) a, d + INTERVAL 7 DAY b from t", ""],
  ["select a, b from t connect oddly", "-- A comment.\nSELECT a, b\nFROM t CONNECT ODDLY;",      ""],
  ["select a, b from t connect oddly", "select a, b, c from t connect oddly",                    ALL],
])("%s → %s", (before, after, expected) => expect(changedBy(before, after)).toBe(expected));

test("SQL for a platform that has no dialect here is read in the nearest one", () => {
  expect(
    changedBy("select a, `b` from `dw`.`main`.`t`", "select s.a, s.b * 2 as b from t s", undefined, "databricks"),
  ).toBe("m m.b");
});

describe("templates", () => {
  const TEMPLATE = "select a, b from {{ ref('t') }} where d > '{{ var('v') }}'";
  const compiled = (value) => [TEMPLATE, `select a, b from t where d > '${value}'`];

  // biome-ignore format: a table
  test.each([
    ["a variable changes",             "15",                  "30",                  "2026-03-01", ALL],
    ["each run has its date",          "2026-03-01",          "2026-09-14",          "2026-09-15", ""],
    ["each run looks back 90 days",    "2025-12-01 04:10:07", "2026-06-16 04:09:55", "2026-09-15", ""],
    ["the month starts again",         "2026-02-01",          "2026-03-01",          "2026-03-02", ""],
    ["a cut-off is moved",             "2020-01-01",          "2020-02-01",          "2026-03-02", ALL],
    ["a cut-off is moved, much later", "2020-01-01",          "2020-02-01",          "2026-09-15", ALL],
    ["each run has its id",            crypto.randomUUID(),   crypto.randomUUID(),   "2026-03-02", ""],
  ])("%s", (_, before, after, at, expected) => expect(changedBy(compiled(before), compiled(after), at)).toBe(expected));

  test("a date that people wrote is part of the logic", () => {
    const since = (date) => `select a, b from t where d > '${date}'`;
    expect(changedBy(since("2026-03-01"), since("2026-03-02"), "2026-03-02")).toBe(ALL);
  });

  test("an incremental filter on dates is no change, but the same filter outside that block is", () => {
    const filter = "where d >= current_date - 3";
    const incremental = `${PLAIN} {% if is_incremental() %} ${filter} {% endif %}`;
    expect(changedBy(PLAIN, [incremental, `${PLAIN} ${filter}`])).toBe("");
    expect(changedBy(PLAIN, `${PLAIN} ${filter}`)).toBe(ALL);
  });

  test("a window that stays outside an incremental filter on dates still counts", () => {
    const within = (days) => {
      const query = `${PLAIN} where d >= current_date - ${days}`;
      return [
        `${query} {% if is_incremental() %} and d >= current_date - 3 {% endif %}`,
        `${query} and d >= current_date - 3`,
      ];
    };
    expect(changedBy(within(365), within(30))).toBe(ALL);
  });

  test("a hook that changes the model's rows counts, and any other does not", () => {
    const hooked = (hook) => [`{{ config(post_hook="${hook}") }} ${PLAIN}`, PLAIN];
    expect(changedBy(PLAIN, hooked("update {{ this }} set a = a + 1"))).toBe(ALL);
    expect(changedBy(PLAIN, hooked("grant select, update on {{ this }} to analysts"))).toBe("");
  });

  test("the reason shows a changed variable beside an edit to the template", () => {
    const version = (limit, value) => [
      `select a > ${limit} as a, b > {{ var('v') }} as b from t`,
      `select a > ${limit} as a, b > ${value} as b from t`,
    ];
    const start = project({ ...SOURCES, m: ["a b", "t", version(90, 7)] });
    expect(reasonOf(judge(start, column(warehouse("m"), "b"), [rewrite("m", version(60, 5))]))).toMatch(
      /b > 7.* to .*b > 5/,
    );
  });

  test("without compiled SQL, references are followed and macros are not", () => {
    const bare = (list) => [`{{ config(tags=['x']) }} select ${list} from {{ source('raw', 't') }}`, undefined];
    expect(changedBy(compiled("15"), [TEMPLATE, undefined])).toBe("");
    expect(changedBy(bare("a, b"), bare("t.a, -b as b"))).toBe("m m.b");
    expect(changedBy(bare("a, {{ cents('b') }} as b"), bare("a, {{ euros('b') }} as b"))).toBe(ALL);
  });
});

describe("upstream", () => {
  const STAGING = "select k, a, b, d from t";
  const start = project({
    ...SOURCES,
    staging: ["k a b d", "t", STAGING],
    totals: ["k total", "staging", "select k, sum(b) as total from staging group by k"],
    mart: ["a total", "staging totals", "select a, total from staging left join totals using (k) where d > 0"],
    ...Object.fromEntries(
      [1, 2, 3, 4].map((n) => [
        `copy${n}`,
        ["a total", n > 1 ? `copy${n - 1}` : "mart", `select * from ${n > 1 ? `copy${n - 1}` : "mart"}`],
      ]),
    ),
  });
  const MEMORIES = "mart mart.a mart.total copy4.a copy4.total";

  test.each([
    ["a value", "k, a * 2 as a, b, d", "mart mart.a copy4.a"],
    ["an aggregated value", "k, a, b * 2 as b, d", "mart mart.total copy4.total"],
    ["a lookup's key", "abs(k) as k, a, b, d", "mart mart.total copy4.total"],
    ["a filtered value", "k, a, b, d - 1 as d", MEMORIES],
    ["which rows there are", "distinct k, a, b, d", MEMORIES],
    ["nothing that is read", "k, a, b, d, a + b as c", ""],
  ])("an edit to %s", (_, list, expected) => {
    expect(doubted(start, MEMORIES.split(" "), [rewrite("staging", `select ${list} from t`)]).join(" ")).toBe(expected);
  });

  test("the reason shows only what was edited", () => {
    const memory = judge(start, column(warehouse("mart"), "a"), [
      rewrite("staging", STAGING.replace("a,", "a * 2 as a,")),
    ]);
    expect(reasonOf(memory)).toContain(
      'The SQL of upstream dw.main.staging (dbt) changed from "select k, a, b, d …" to "select k, a * 2 as a, b, d …", which changes the values of a',
    );
  });

  test("a dropped column reaches only what the SQL draws from it, where there is no column lineage", () => {
    const without = (name) => (c) => {
      rewrite("staging", STAGING.replace(`${name}, `, ""))(c);
      drop(warehouse("staging"), name)(c);
    };
    expect(doubted(start, ["mart.a", "mart.total", "copy1.total"], [without("b")])).toEqual([
      "mart.total",
      "copy1.total",
    ]);
  });

  test("logic that moves into an ephemeral model changes the lineage, and no status", () => {
    const moved = (c) => {
      c[model("inner")] = { upstreamLineage: upstreams(warehouse("t")) };
      set(model("staging"), "upstreamLineage", upstreams(model("inner")))(c);
      rewrite("staging", `with __dbt__cte__inner as (${STAGING}) select * from __dbt__cte__inner`)(c);
    };
    expect(doubted(start, ["staging", "staging.a", "mart.a"], [moved])).toEqual([]);
  });

  test("a table without SQL is crossed by its lineage", () => {
    const opaque = structuredClone(start);
    delete opaque[model("mart")].viewProperties;
    expect(doubted(opaque, ["copy1.a"], [rewrite("staging", STAGING.replace("a,", "-a as a,"))])).toEqual(["copy1.a"]);
  });

  test("a job's SQL counts for the table that it writes", () => {
    const job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,dw,prod),load)";
    const logic = (list, date) => ({
      transforms: [{ queryStatement: { value: `insert into u (k, x) select ${list} from t where d = '${date}'` } }],
    });
    const loaded = {
      ...project(SOURCES),
      [job]: {
        dataJobInputOutput: { inputDatasets: [warehouse("t")], outputDatasets: [warehouse("u")] },
        dataTransformLogic: logic("k, a", "2026-03-01"),
      },
    };
    const doubtedBy = (list) =>
      doubted(loaded, ["u.k", "u.x"], [set(job, "dataTransformLogic", logic(list, "2026-03-02"))]);
    expect([doubtedBy("k, a"), doubtedBy("k, b")]).toEqual([[], ["u.x"]]);
  });
});

test("any text can be judged, and text that cannot be parsed never passes for another", () => {
  const word = fc.oneof(
    fc.constantFrom(..."select from ( ) , . - / * as left join 'a' \"b\" union 1 t {{ {% # with".split(" ")),
    fc.string({ maxLength: 3 }),
  );
  fc.assert(
    fc.property(fc.array(word), (words) => {
      const text = `unparseable ${words.join(" ")}`;
      expect(changedBy(text, `still ${text}`)).toBe(ALL);
      expect(() => changedBy(PLAIN, `select ${words.join(" ")}`)).not.toThrow();
    }),
    { numRuns: 50 },
  );
});
