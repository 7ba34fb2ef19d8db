import { describe, expect, it } from "vitest";
import { hasPython } from "../../support/python.ts";
import { bigQueryRig } from "../cloud.ts";
import { connectTo, createTable } from "../rig.ts";
import { warehouseSuite } from "../suite.ts";

describe.skipIf(!hasPython("sqlglot"))("BigQuery's SDK, with its SQL transpiled", () => {
  const rig = warehouseSuite(bigQueryRig);

  it.each([
    ["a column", { field: "loaded" }, {}, "`loaded`"],
    ["a column that is not the time column", { field: "loaded" }, { time_column: "sold_at" }, "`loaded`"],
    ["ingestion time", {}, {}, "`_PARTITIONTIME`"],
  ])(
    "bounds every scan of a table partitioned by %s, and caps its bytes",
    async (name, partitioning, settings, column) => {
      const table = name.replaceAll(" ", "_");
      const row = [1, "2026-03-02 10:00:00", "2026-03-02", "2026-03-02 00:00:00"];
      await createTable(
        rig(),
        table,
        { sale_id: "integer", sold_at: "wall", loaded: "date", _PARTITIONTIME: "instant" },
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
});
