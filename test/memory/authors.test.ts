import { describe, expect, test } from "vitest";
import { usePostgres } from "../incidents/stepped.ts";
import { shop } from "../installation/rig.ts";
import { column, entry, schema, user, view } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { model, project, proposalsOf, warehouse } from "./dbt-catalog.ts";

const START = project({ t: ["k a b"], u: ["k x"], m: ["a b", "t u", "select a, b from t"] });
const code = (sql) => view(sql, { formattedViewLogic: sql });

describe.skipIf(!hasPostgres())("the author of a change that Vigil sees late", () => {
  const postgres = usePostgres();

  async function authorsAfter(dependency, writes) {
    const vigil = await shop(postgres, { sandbox: { proposals: proposalsOf(START) } });
    const urn = await vigil.record("A claim.", dependency);
    for (const [name, ...write] of writes) vigil.gms.ingest([entry(...write)], user(name));
    await vigil.sweep();
    return (await vigil.memories.explain({ urn, reveal: false })).findings.map(({ kind, actor }) => [kind, actor]);
  }

  test("is who changed the column's SQL, not who edited the model before or after", async () => {
    const edit = (name, list) => [name, model("m"), "viewProperties", code(`select ${list} from t`)];
    const writes = [
      edit("first", "a, -b as b"),
      edit("second", "a * 2 as a, -b as b"),
      edit("third", "t.a * 2 as a, b"),
    ];
    expect(await authorsAfter(column(warehouse("m"), "a"), writes)).toEqual([["sql-changed", user("second")]]);
  });

  test("is who dropped an upstream column, not who added the next one", async () => {
    const edit = (name, columns) => [name, warehouse("t"), "schemaMetadata", schema(columns)];
    const writes = [edit("first", { k: "INT", b: "INT" }), edit("second", { k: "INT", b: "INT", c: "DATE" })];
    expect(await authorsAfter(warehouse("m"), writes)).toEqual([["column-dropped", user("first")]]);
  });

  test("is who deprecated a column, not who reworded the note", async () => {
    const edit = (name) => [
      name,
      column(warehouse("t"), "a"),
      "deprecation",
      { deprecated: true, note: name, actor: user(name) },
    ];
    expect(await authorsAfter(column(warehouse("t"), "a"), [edit("first"), edit("second")])).toEqual([
      ["deprecated", user("first")],
    ]);
  });

  test("is nobody once too many versions have followed", async () => {
    const writes = Array.from({ length: 25 }, (_, n) => [
      `editor${n}`,
      model("m"),
      "viewProperties",
      code(`select -a as a, b, ${n} as c from t`),
    ]);
    expect(await authorsAfter(column(warehouse("m"), "a"), writes)).toEqual([["sql-changed", null]]);
  });
});
