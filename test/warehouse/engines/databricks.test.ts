import { describe, expect, it } from "vitest";
import { builtInsOf } from "../../../src/sql/functions.ts";
import { hasSpark } from "../../support/spark.ts";
import { databricksRig, TOKEN } from "../databricks.ts";
import { connectForTest, lakehouseTests, sessionZoneTest } from "../lakehouse.ts";
import { createTable } from "../rig.ts";
import { warehouseSuite } from "../suite.ts";

describe.skipIf(!hasSpark())("Databricks's driver, on Spark SQL", { timeout: 240_000 }, () => {
  const rig = warehouseSuite(databricksRig);
  lakehouseTests(rig, "22018");
  sessionZoneTest(rig);

  it("sees a load that came after its last probe, and leaves no session open", async () => {
    const before = rig().sessions();
    const warehouse = connectForTest(rig());
    await createTable(rig(), "growing", { n: "integer" }, [[1]]);
    await warehouse.probe("growing");
    await rig().run("INSERT INTO growing VALUES (2)");
    expect((await warehouse.probe("growing")).total?.rows).toBe(2);
    expect(await warehouse.failure("absent")).toContain("no such table");
    expect(rig().sessions()).toBeLessThanOrEqual(before);
  });

  it("reports a wrong token as lasting, without quoting it", async () => {
    const url = rig().settings.url.replace(TOKEN, "hunter2");
    expect(await connectForTest(rig(), { url }).attempt("digits")).toMatchObject({
      error: "Databricks answered with status 403",
      failure: "permanent",
    });
  });

  it("serves hive datasets from the catalog in its URL", async () => {
    const settings = { platform: "hive", url: `${rig().settings.url}&catalog=spark_catalog` };
    expect((await connectForTest({ settings, prefix: "default." }).probe("digits")).total?.rows).toBe(3000);
  });

  it("reads a partitioned table, odd names, and the types that only Spark has", async () => {
    await rig().run(`CREATE TABLE exotic PARTITIONED BY (day) AS SELECT 1.5F AS "it's \`net\`", DOUBLE('NaN') AS missing,
      STRUCT(1) AS nested, MAP(1, 2) AS pairs, X'00' AS bytes, DATE '2026-03-02' AS day`);
    const { days } = await connectForTest(rig()).probe("exotic");
    expect(days[0].columns).toEqual({
      "it's `net`": expect.objectContaining({ mean: 1.5 }),
      missing: expect.objectContaining({ count: 0 }),
      ...Object.fromEntries(
        ["nested", "pairs", "bytes", "day"].map((name) => [name, expect.objectContaining({ count: 1 })]),
      ),
    });
  });

  it("has every function that untrusted SQL may call built in", async () => {
    const listed = ((await rig().run("SHOW SYSTEM FUNCTIONS")) as string[][]).flat();
    const syntax = ["timestampadd", "timestampdiff", "try_cast"];
    expect(builtInsOf("databricks").filter((name) => !listed.includes(name))).toEqual(syntax);
  });
});
