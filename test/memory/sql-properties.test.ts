import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Engine, openEngine, sorted } from "../sql/engines.ts";
import { doubted, project, rewrite } from "./dbt-catalog.ts";

// A generated model, m, reads three tables, and a second model reads m. DuckDB says which results differ.

const column = fc.constantFrom("P.k", "P.a", "P.b", "Q.k", "Q.x", "Q.y");
const pair = fc.tuple(column, column);

/** Each is the spellings of one expression. */
const value = fc.oneof(
  column.map((a) => [a, `(${a})`]),
  pair.map(([a, b]) => [`coalesce(${a}, 0) - ${b}`, `(ifnull(${a}, 0)) - ${b}`]),
  pair.map(([a, b]) => [`${a} * ${b}`, `${b} * ${a}`]),
  pair.map(([a, b]) => [`case when ${a} > 1 then ${b} end`, `case when 1 < ${a} then ${b} else null end`]),
  column.map((a) => [`${a}::bigint`, `cast(${a} as int8)`]),
  column.map((a) => [`(select max(i.x) from u i where i.y = ${a})`, `(select max(j.x) from u j where ${a} = j.y)`]),
);
const condition = fc.oneof(
  pair.map(([a, b]) => [`${a} >= ${b}`, `${b} <= ${a}`]),
  column.map((a) => [`${a} is not null`, `not ${a} is null`]),
  column.map((a) => [`${a} between 1 and 2`, `${a} <= 2 and ${a} >= 1`]),
  column.map((a) => [`${a} in (0, 3)`, `(${a} = 3 or ${a} = 0)`]),
  column.map((a) => [`${a} in (select b from t)`, `${a} in (select s.b from t as s)`]),
);

const PARTS = {
  first: value,
  second: value,
  conditions: fc.array(condition, { maxLength: 2 }),
  join: fc.constantFrom(
    ["join", "inner join"],
    ["left join", "left outer join"],
    ["right join", "right outer join"],
    ["full join", "full outer join"],
  ),
  right: fc.constantFrom(
    "select * from u",
    "select * from u where y > 0",
    "select * from keyed",
    "select k, a as x, b as y from t",
    "select k, max(x) as x, min(y) as y from u group by k",
    "select k, x, count(*) as y from u group by k, x",
    "select * from u qualify row_number() over (partition by k order by x, y) = 1",
    "select * from u union all select * from keyed",
  ),
  on: fc.constantFrom("k = Q.k", "a = Q.k", "a = Q.x", "k < Q.k"),
  another: fc.constantFrom(
    "",
    "",
    "left join u R on R.k = P.k",
    "left join keyed R on R.k = P.a",
    "left join keyed R on R.x = P.a",
    "join keyed R on R.k = P.a",
  ),
  shape: fc.constantFrom("plain", "plain", "distinct", "group", "window", "limit"),
};
const specification = fc.record(PARTS);
const style = fc.record(
  Object.fromEntries(
    "respelled imports wrapped reordered renamed shouted incremental lookup"
      .split(" ")
      .map((name) => [name, fc.boolean()]),
  ),
);

function sqlOf(
  { first, second, conditions, join, right, on, another, shape },
  how: Record<string, boolean> = {},
): string {
  const spell = (spellings) => spellings[Number(Boolean(how.respelled))];
  const order = (items) => (how.reordered ? items.toReversed() : items);
  const [c1, plain] = [spell(first), spell(second)];
  const c2 = { group: `sum(${plain})`, window: `sum(${plain}) over (partition by ${c1})` }[shape] ?? plain;
  const filters = [...order(conditions.map(spell)), ...(how.incremental ? ["P.k > (select max(c1) from m)"] : [])];
  const ctes = how.imports ? ["source as (select * from dw.main.t)", `other as (${right})`] : [];
  const body = [
    `select ${shape === "distinct" ? "distinct" : ""} ${order([`${c1} as c1`, `${c2} as c2`]).join(", ")}`,
    `from ${how.imports ? "source" : "t"} P ${spell(join)} ${how.imports ? "other" : `(${right})`} Q on P.${on} ${another}`,
    how.lookup ? "left join keyed as extra on extra.k = P.b" : "",
    filters.length > 0 ? `where ${filters.join(" and ")}` : "",
    shape === "group" ? `group by ${how.respelled ? c1 : how.reordered ? 2 : 1}` : "",
    shape === "limit" ? "order by c1, c2 limit 3" : "",
  ].join("\n");
  const all = how.wrapped ? [...ctes, `final as (${body})`] : ctes;
  const text = `${all.length > 0 ? `with ${all.join(", ")}` : ""} ${how.wrapped ? "select * from final" : body}`;
  const named = text.replace(/\b[PQR]\b/g, (alias) => `${alias.toLowerCase()}${how.renamed ? "_side" : ""}`);
  return how.shouted ? `-- A comment.\n${named.toUpperCase()};` : named;
}

const downstream = fc.constantFrom(
  "select c1 as v from m",
  "select c1 as v from m where c2 > 1",
  "select sum(c1) as v from m group by c2",
  "select c2 as v from keyed left join (select c1, max(c2) as c2 from m group by 1) g on g.c1 = keyed.k",
);
const catalogOf = (sql, below) =>
  project({
    t: ["k a b"],
    u: ["k x y"],
    keyed: ["k* x y"],
    m: ["c1 c2", "t u keyed", sql],
    below: ["v", "m keyed", below],
  });
const MEMORIES = ["m", "m.c1", "m.c2", "below.v"];
const RUNS = Number(process.env.VIGIL_TEST_RUNS ?? 150);

let duckdb: Engine;
beforeAll(async () => {
  duckdb = await openEngine("duckdb");
  await duckdb.run("attach ':memory:' as dw; use dw");
  const cells = fc.sample(fc.constantFrom("null", "0", "1", "2", "3"), 80);
  const rows = (count, first = () => cells.pop()) =>
    Array.from({ length: count }, (_, at) => `(${first(at)}, ${cells.pop()}, ${cells.pop()})`);
  await duckdb.run(`create table t (k int, a int, b int); insert into t values ${rows(12)}`);
  await duckdb.run(`create table u (k int, x int, y int); insert into u values ${rows(10)}`);
  await duckdb.run(`create table keyed (k int primary key, x int, y int); insert into keyed values ${rows(3, String)}`);
});
afterAll(() => duckdb.close());

/** What each memory is about. */
async function resultsOf(sql: string, below: string): Promise<string[]> {
  const rows = await duckdb.run(`select c1::text as c1, c2::text as c2 from (${sql.replace(/;$/, "")})`);
  const lower = await duckdb.run(`with m as (${sql.replace(/;$/, "")}) ${below}`);
  return [rows, rows.map(({ c1 }) => c1), rows.map(({ c2 }) => c2), lower].map((values) => sorted(values).join());
}

test("a rewrite that keeps a query's meaning changes no status", { timeout: 600_000 }, async () => {
  await fc.assert(
    fc.asyncProperty(specification, style, downstream, async (parts, how, below) => {
      expect(await resultsOf(sqlOf(parts, { ...how, incremental: false }), below)).toEqual(
        await resultsOf(sqlOf(parts), below),
      );
      expect(doubted(catalogOf(sqlOf(parts), below), MEMORIES, [rewrite("m", sqlOf(parts, how))])).toEqual([]);
    }),
    { numRuns: RUNS },
  );
});

test("a rewrite that changes a result on DuckDB always changes the status of a memory about it", {
  timeout: 600_000,
}, async () => {
  const edit = fc.oneof(...Object.entries(PARTS).map(([name, part]) => fc.record({ [name]: part })));
  let falsified = 0;
  await fc.assert(
    fc.asyncProperty(specification, edit, style, downstream, async (parts, edited, how, below) => {
      const [before, after] = [sqlOf(parts), sqlOf({ ...parts, ...edited }, { ...how, incremental: false })];
      const [was, is] = [await resultsOf(before, below), await resultsOf(after, below)];
      const changed = MEMORIES.filter((_, at) => was[at] !== is[at]);
      falsified += changed.length;
      expect(doubted(catalogOf(before, below), changed, [rewrite("m", after)])).toEqual(changed);
    }),
    { numRuns: RUNS },
  );
  expect(falsified).toBeGreaterThan(RUNS);
});
