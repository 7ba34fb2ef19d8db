import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { fingerprintOf } from "../../src/sql/equivalence.ts";
import { lineageOf } from "../../src/sql/lineage.ts";
import { fullRefreshOf } from "../../src/sql/rewrite.ts";
import { type Engine, openEngine, sorted } from "./engines.ts";
import { accepted, parse, parser, resolve } from "./support.ts";

const COLUMNS = { t: ["k", "a", "b", "d"], u: ["k", "x", "y"] };

/** `P` and `Q` stand for the aliases of t and u, and `C` for a CTE's name. */
const column = fc.constantFrom("P.k", "P.a", "P.b", "P.d", "Q.k", "Q.x", "Q.y");
const pair = fc.tuple(column, column);
const value = fc.oneof(
  column,
  pair.map(([a, b]) => `coalesce(${a}, 0) - ${b}`),
  pair.map(([a, b]) => `case when ${a} > 1 then ${b} end`),
  column.map((a) => `(select max(i.x) from u i where i.y = ${a})`),
);
const condition = fc.oneof(
  pair.map(([a, b]) => `${a} >= ${b}`),
  column.map((a) => `(${a} is null or ${a} between 1 and 2)`),
  column.map((a) => `${a} in (select b from t)`),
);
const shape = fc
  .tuple(value, value, column)
  .chain(([first, second, key]) =>
    fc.constantFrom(
      [`${first} as m, ${second} as n`, ""],
      [`distinct ${first} as m, ${second} as n`, ""],
      [`${key} as m, sum(${second}) as n`, "group by 1"],
      [`${first} as m, sum(${second}) over (partition by ${key}) as n`, ""],
    ),
  );
const template = fc
  .record({
    shape,
    condition,
    join: fc.constantFrom("join", "left join", "right join", "full join"),
    lookup: fc.constantFrom(
      "u",
      "(select * from u where y > 0)",
      "(select k, max(x) as x, min(y) as y from u group by k)",
    ),
    on: fc.constantFrom("P.k = Q.k", "P.a = Q.x"),
    result: fc.constantFrom("m from C", "n as m from C", "m from C where n > 0", "m from C union select y from u"),
  })
  .map(
    ({ shape: [items, grouping], condition, join, lookup, on, result }) =>
      `with C as (select ${items} from t P ${join} ${lookup} Q on ${on} where ${condition} /*more*/ ${grouping}) select ${result}`,
  );

const spell = (sql: string, suffix = ""): string => sql.replace(/\b[PQC]\b/g, (name) => name.toLowerCase() + suffix);
const cell = fc.constantFrom("null", "0", "1", "2", "3");
const cells = fc.array(cell, { minLength: 42, maxLength: 42 });

describe("generated queries", () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await openEngine("sqlite");
    await engine.run("create table t (k int, a int, b int, d int)");
    await engine.run("create table u (k int, x int, y int)");
  });
  afterAll(() => engine.close());

  async function resultOn(
    sql: string,
    cellOf: (column: string, index: number) => string | undefined,
  ): Promise<string[]> {
    let index = 0;
    for (const [table, columns] of Object.entries(COLUMNS)) {
      const rows = Array.from({ length: 6 }, () => `(${columns.map((name) => cellOf(`${table}.${name}`, index++))})`);
      await engine.run(`delete from ${table}`);
      await engine.run(`insert into ${table} values ${rows}`);
    }
    return sorted(await engine.run(sql));
  }

  it("give the same result when columns outside their lineage change", async () => {
    await fc.assert(
      fc.asyncProperty(template, cells, cells, async (text, before, after) => {
        const sql = spell(text);
        const { columns, rowSources, joinKeys } = lineageOf(parse(sql, "sqlite"), resolve);
        // The optional side of an outer join can repeat rows, which is all that its keys and its filter do here.
        const repeats = sql.includes("left join (") ? ["u.y"] : [];
        const refs = [...columns.flatMap(({ sources }) => sources), ...rowSources, ...joinKeys];
        const used = new Set([...refs.map((ref) => `${ref.table}.${ref.column}`), ...repeats]);
        const expected = await resultOn(sql, (_, index) => before[index]);
        expect(await resultOn(sql, (name, index) => (used.has(name) ? before : after)[index])).toEqual(expected);
      }),
      { numRuns: 400 },
    );
  });

  it("keep their fingerprint when respelled or made incremental", () => {
    fc.assert(
      fc.property(template, (text) => {
        const respelled = spell(text, "_2")
          .toUpperCase()
          .replaceAll(" ", "\n ")
          .replace(/(\w+\.\w+) = (\w+\.\w+)/g, "($2) = $1");
        const incremental = parse(respelled.replace("/*MORE*/", "and p_2.d > (select max(d) from me)"));
        const full = accepted(fullRefreshOf(incremental, { isSelf: ({ parts }) => parts[0] === "me" }));
        expect(fingerprintOf(full, resolve)).toBe(fingerprintOf(parse(spell(text)), resolve));
      }),
    );
  });

  it("change their fingerprint when an edit changes their result", async () => {
    await fc.assert(
      fc.asyncProperty(template, fc.nat(), column, cells, async (text, at, replacement, data) => {
        const references = [...text.matchAll(/[PQ]\.\w/g)];
        const start = references[at % references.length]?.index ?? 0;
        const [a, b] = [spell(text), spell(text.slice(0, start) + replacement + text.slice(start + 3))];
        if (fingerprintOf(parse(a, "sqlite"), resolve) !== fingerprintOf(parse(b, "sqlite"), resolve)) return;
        expect(await resultOn(b, (_, index) => data[index])).toEqual(await resultOn(a, (_, index) => data[index]));
      }),
    );
  });

  it("keep any string as one literal", async () => {
    const text = fc.string({ unit: fc.constantFrom("'", "\\", '"', "--", "/*", "*/", ";", "\n", "$$", "😀", "a") });
    await fc.assert(
      fc.asyncProperty(text, async (string) => {
        const query = parse(`select '${string.replaceAll("'", "''")}' as s`, "sqlite");
        expect(await engine.run(parser.generate(query))).toEqual([{ s: string }]);
      }),
    );
  });
});
