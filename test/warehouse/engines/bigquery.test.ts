import { describe, expect, it } from "vitest";
import { dateOf } from "../../../src/base/dates.ts";
import { shardsNamed } from "../../../src/warehouse/engines/bigquery-shards.ts";
import { hasPython } from "../../support/python.ts";
import { bigQueryRig } from "../cloud.ts";
import { connectTo, createTable } from "../rig.ts";
import { warehouseSuite } from "../suite.ts";

describe.skipIf(!hasPython("sqlglot"))("BigQuery's SDK, with its SQL transpiled", () => {
  const rig = warehouseSuite(bigQueryRig);

  it.each([
    ["a column", { field: "loaded" }, {}, "`loaded`"],
    ["a column that is not the time column", { field: "loaded" }, { time_column: "sold_at" }, "`loaded`"],
    ["ingestion time", {}, {}, "_PARTITIONDATE"],
    ["the hour of ingestion", { type: "HOUR" }, {}, "`_PARTITIONTIME`"],
    ["the month of ingestion", { type: "MONTH" }, {}, "DATE(_PARTITIONTIME)"],
  ])(
    "bounds every scan of a table partitioned by %s, and caps its bytes",
    async (name, partitioning, settings, column) => {
      const table = name.replaceAll(" ", "_");
      const row = [1, "2026-03-02 10:00:00", "2026-03-02", "2026-03-02 00:00:00", "2026-03-02"];
      await createTable(
        rig(),
        table,
        { sale_id: "integer", sold_at: "wall", loaded: "date", _PARTITIONTIME: "instant", _PARTITIONDATE: "date" },
        [row],
      );
      rig().partitions.set(table, { type: "DAY", ...partitioning });
      const before = rig().jobs.length;
      expect((await connectTo(rig(), { max_bytes_billed: 5000 }).probe(table, { settings })).days).toMatchObject([
        { rows: 1 },
      ]);
      const jobs = rig().jobs.slice(before);
      expect(jobs.length).toBeGreaterThanOrEqual(3);
      for (const job of jobs) {
        expect(job).toMatchObject({
          jobTimeoutMs: "60000",
          query: { maximumBytesBilled: "5000", useLegacySql: false },
        });
        for (const scan of job.query.query.split(`\`${table}\``).slice(1)) expect(scan).toContain(`${column} >= `);
      }
    },
  );

  it.each([
    ["DAY", "2026-03-01"],
    ["MONTH", "2026-03-01"],
    ["HOUR", "2026-02-28"],
  ])("dates a partition by the %s of ingestion, west of UTC", async (type, date) => {
    const table = `ingested_by_${type}`;
    const columns = { n: "integer", _PARTITIONTIME: "instant", _PARTITIONDATE: "date" } as const;
    await createTable(rig(), table, columns, [[1, "2026-03-01 00:00:00", "2026-03-01"]]);
    rig().partitions.set(table, { type });
    const { days } = await connectTo(rig(), { time_zone: "America/Los_Angeles" }).probe(table);
    expect(days.map(({ day }) => dateOf(day))).toEqual([date]);
  });

  it("reads a date-sharded table as one, dated and bounded by its shards", async () => {
    const tables = ["20260301", "20260302", "20260302_backup", "20250101", "intraday_20260303"];
    for (const [n, suffix] of tables.entries())
      await createTable(rig(), `Events_${suffix}`, { amount: "float" }, [[n], [n]]);
    // This view does the work of BigQuery's wildcard.
    const matched = tables
      .filter((suffix) => suffix.startsWith("20"))
      .map((suffix) => `SELECT *, '${suffix.slice(2)}' AS _TABLE_SUFFIX FROM Events_${suffix}`);
    await rig().run(`CREATE VIEW "Events_20*" AS ${matched.join(" UNION ALL ")}`);
    const before = rig().jobs.length;
    const warehouse = connectTo(rig(), { time_zone: "America/Los_Angeles" });
    for (const name of ["events", "Events_yyyymmdd"]) {
      const { days } = await warehouse.probe(name);
      expect(days.map(({ day, rows, columns }) => [dateOf(day), rows, columns?.amount.mean])).toEqual([
        ["2025-01-01", 2, 3],
        ["2026-03-01", 2, 0],
        ["2026-03-02", 2, 1],
      ]);
    }
    for (const { query } of rig().jobs.slice(before)) expect(query.query).toContain("_TABLE_SUFFIX) >= DATE");
    expect(await warehouse.failure("event")).toContain("no such table");
  });
});

it.each([
  ["events", ["events_20261230", "events_20261231", "events_intraday_20270101"], "events_20261231", "events_20*"],
  [
    "events_intraday",
    ["events_20261231", "events_intraday_20270101"],
    "events_intraday_20270101",
    "events_intraday_20*",
  ],
  ["log", ["log20261231"], "log20261231", "log20*"],
  ["sales", ["20261231"], "20261231", "20*"],
  ["log", ["LOG_20261231", "log_20261230"], "log_20261230", "log_20*"],
  ["log", ["LOG_20261231", "Log_20261230"], undefined, undefined],
  ["log", ["log_20261331", "log_120261231", "log_2026"], undefined, undefined],
])("finds the shards that DataHub calls %s among %j", (name, tables, newest, wildcard) => {
  expect(shardsNamed(name, "sales", tables)).toEqual(newest && { newest, wildcard });
});
