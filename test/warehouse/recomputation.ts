import { range } from "es-toolkit";
import { expect, it, onTestFinished } from "vitest";
import { dateOf } from "../../src/base/dates.ts";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { diagnose } from "../../src/diagnosis/diagnose.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";
import { entry, schema, upstreams, view } from "../support/catalog.ts";
import { createTable, quote, type Rig, SPAN } from "./rig.ts";

const SALES = range(SPAN.through - 24, SPAN.through + 1).flatMap((day) =>
  range(30).map((n) => [day * 100 + n, dateOf(day), `shop ${n % 5}`, 5 + ((day * 31 + n * 17) % 40)]),
);
const BY_DAY =
  "WITH big AS (SELECT * FROM sales WHERE amount > 8) SELECT sold_on, shop, SUM(amount) AS revenue FROM big GROUP BY sold_on, shop";
const BY_SHOP = "SELECT shop, AVG(revenue) AS usual FROM takings GROUP BY shop";

/** A diagnosis runs the catalog's SQL in this engine's dialect, for a table with periods and for one with none. */
export function recomputationTest(started: () => Rig): void {
  it("is compared with the catalog's SQL, and with the version before a deploy", async () => {
    const rig = started();
    const urn = (name) => datasetUrn(rig.settings.platform, rig.prefix + name);
    const build = async (name, sql) => {
      const names = /\b(sales|takings|big|sold_on|shop|amount|revenue|usual)\b/g;
      await rig.run(`DELETE FROM ${quote(name)}`);
      await rig.run(`INSERT INTO ${quote(name)} ${sql.replace(names, quote)}`);
    };
    const logic = (name, sql) => entry(urn(name), "viewProperties", view(sql));
    await createTable(rig, "sales", { sale_id: "integer", sold_on: "date", shop: "text", amount: "float" }, SALES);
    await createTable(rig, "takings", { sold_on: "date", shop: "text", revenue: "float" }, []);
    await createTable(rig, "shops", { shop: "text", usual: "float" }, []);
    const buildAll = (byDay) => build("takings", byDay).then(() => build("shops", BY_SHOP));

    const gms = await startSandbox({
      proposals: [
        entry(urn("sales"), "schemaMetadata", schema({ sold_on: "date", shop: "text", amount: "double" })),
        entry(urn("takings"), "schemaMetadata", schema({ sold_on: "date", shop: "text", revenue: "double" })),
        entry(urn("takings"), "upstreamLineage", upstreams(urn("sales"))),
        entry(urn("shops"), "upstreamLineage", upstreams(urn("takings"))),
        logic("takings", BY_DAY),
        logic("shops", BY_SHOP),
      ],
    });
    const config = parseConfig({ datahub: { server: gms.url }, warehouses: [rig.settings] });
    const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config, rig.engines), config };
    onTestFinished(() => Promise.all([sources.datahub.close(), sources.warehouses.close()]).then(() => gms.close()));
    const judge = async () => (await diagnose(urn("shops"), { date: dateOf(SPAN.through) }, sources)).diagnosis;

    await buildAll(BY_DAY);
    const sound = await judge();
    expect(sound.evidence.map(({ state, method, notes }) => [state, method, ...(notes ?? [])])).toEqual([
      ["sound", "recomputation"],
      ["sound", "recomputation"],
      ["sound", "statistics"],
    ]);

    const deployed = BY_DAY.replace("SUM(amount)", "SUM(amount) * 1.2");
    await buildAll(deployed);
    expect(await judge()).toMatchObject({ culpritUrn: urn("takings"), column: "revenue", otherFaults: [] });
    await gms.ingest([logic("takings", deployed)]);
    expect(await judge()).toMatchObject({ culpritUrn: urn("takings"), failureClass: "logic_change", otherFaults: [] });
  });
}

/** Hive's `n / 2` has a fraction and Trino's has none, so running a Hive table's SQL on Trino would blame a sound table. */
export function foreignSqlTest(started: () => Rig): void {
  it("does not run the SQL of a Hive table, and says why", async () => {
    const rig = started();
    await rig.run("CREATE VIEW halves AS SELECT n / 2e0 AS half FROM digits");
    const [catalog, database] = rig.prefix.split(".");
    const [digits, halves] = ["digits", "halves"].map((name) => datasetUrn("hive", `${database}.${name}`));
    const gms = await startSandbox({
      proposals: [
        entry(digits, "schemaMetadata", schema({ n: "bigint" })),
        entry(halves, "upstreamLineage", upstreams(digits)),
        entry(halves, "viewProperties", view("SELECT n / 2 AS half FROM digits")),
      ],
    });
    const warehouse = { ...rig.settings, platform: "hive", url: `${rig.settings.url}/${catalog}` };
    const config = parseConfig({ datahub: { server: gms.url }, warehouses: [warehouse] });
    const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
    onTestFinished(() => Promise.all([sources.datahub.close(), sources.warehouses.close()]).then(() => gms.close()));
    const { diagnosis } = await diagnose(halves, { date: dateOf(SPAN.through) }, sources);
    expect(diagnosis.culpritUrn).toBeNull();
    expect(JSON.stringify(diagnosis.evidence[0])).toContain("which engine the SQL of hive tables was written for");
  });
}
