import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { dateOf } from "../../src/base/dates.ts";
import { ENGINES } from "../../src/warehouse/engines/registry.ts";
import { scratchFolder } from "../support/vigil.ts";
import { connectTo, SPAN } from "./rig.ts";

describe("a probe of a table with years of rows", () => {
  const file = join(scratchFolder(), "large.duckdb");
  const sent = [];
  const duckdb = async () => {
    const { connect, dialect } = await ENGINES.duckdb.load();
    const noting = (engine) => ({ ...engine, query: (sql) => sent.push(sql) && engine.query(sql) });
    return { dialect, connect: async (...given) => noting(await connect(...given)) };
  };
  const { probe, close } = connectTo({
    settings: { platform: "duckdb", url: `duckdb://${file}` },
    prefix: "large.main.",
    engines: { duckdb },
  });
  const probed = (table, request) => {
    sent.length = 0;
    return probe(table, request);
  };
  const unbounded = () => sent.filter((sql) => !/ LIMIT | >= (TIMESTAMP|DATE) /.test(sql));

  beforeAll(async () => {
    const instance = await DuckDBInstance.create(file);
    const connection = await instance.connect();
    await connection.run(`
      CREATE TABLE days AS SELECT DATE '${dateOf(SPAN.through)}' - CAST(n // 1000 AS INTEGER) AS d FROM range(2000000) t(n);
      CREATE VIEW orders AS SELECT d AS ordered_on, d AS updated_on, strftime(d, '%d/%m/%Y') AS invoiced
        FROM (SELECT DISTINCT d FROM days), range(3);
      CREATE VIEW accounts AS SELECT d AS updated_on FROM days;
      CREATE VIEW stopped AS SELECT d - 300 AS ordered_on FROM days`);
    connection.closeSync();
    instance.closeSync();
  });
  afterAll(close);

  it("chooses the time column and reads typed dates from the recent rows alone", async () => {
    const { survey } = await probed("orders");
    expect(survey.time.column).toBe("ordered_on");
    expect(survey.columns.at(-1).clock.encoding).toBe("day_first");
    expect(unbounded()).toEqual([]);
    expect(sent.filter((sql) => sql.includes('"updated_on" >='))).toEqual([]);
  });

  it("reads a table that has only an update time whole if it is static, and not if it loads daily", async () => {
    expect((await probed("accounts")).total).toBeNull();
    expect(unbounded()).toEqual([]);
    expect((await probed("accounts", { settings: { cadence: "static" } })).total.rows).toBe(2_000_000);
  });

  it("finds the last days of a table that has stopped, without going back to its first", async () => {
    const { days, total } = await probed("stopped");
    expect([days.length, days.at(-1).day, total]).toEqual([100, SPAN.through - 300, null]);
    expect(sent.flatMap((sql) => sql.match(/\d{4}-\d\d-\d\d/g) ?? []).sort()[0] > "2022").toBe(true);
  });
});
