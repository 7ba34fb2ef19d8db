import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { range, sortBy } from "es-toolkit";
import { afterAll, beforeAll, beforeEach, expect, it } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { diagnose } from "../../src/diagnosis/diagnose.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/server.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";
import { documentInfo, entry, schema, tags, upstreams } from "../support/catalog.ts";
import { scratchFolder, vigil } from "../support/vigil.ts";
import { AS_OF, damage, shop } from "./shop.ts";
import { chanceFrom, MODEL, urnOf, writeSqlite } from "./world.ts";

const OTHER_MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)";
const DEPLOYMENTS = ["eu", "us"].map((name) => `urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,${name},PROD)`);
const feature = (name: string) => `urn:li:mlFeature:(shop,${name})`;
const folder = scratchFolder();
let chance = chanceFrom(11);
// No test's order of reads may depend on which tests ran before it.
beforeEach(() => {
  chance = chanceFrom(11);
});
const shuffled = <Item>(items: Item[]) =>
  sortBy(
    items.map((item) => ({ item, at: chance.uniform() })),
    ["at"],
  ).map(({ item }) => item);
const tables = shop({
  seed: 2,
  volume: 30,
  days: 35,
  faults: { orders: damage.stall(3), web_orders: damage.stall(3) },
});
const warehouses = [{ platform: "sqlite", platform_instance: "shop", url: "sqlite://shop.db" }];

const catalog = () =>
  shuffled([
    ...tables.flatMap(({ name, inputs = [], columns }) => [
      entry(urnOf(name), "schemaMetadata", schema(Object.fromEntries(shuffled(Object.entries(columns))))),
      entry(urnOf(name), "upstreamLineage", upstreams(...shuffled(inputs).map(urnOf))),
    ]),
    ...["store_daily", "daily_features", "orders"].map((name) =>
      entry(feature(name), "mlFeatureProperties", { sources: [urnOf(name)] }),
    ),
    entry(MODEL, "mlModelProperties", {
      mlFeatures: shuffled(["store_daily", "daily_features"].map(feature)),
      deployments: shuffled(DEPLOYMENTS),
    }),
    entry(OTHER_MODEL, "mlModelProperties", { mlFeatures: [feature("orders")] }),
  ]);

let sandbox: Sandbox;
beforeAll(async () => {
  writeSqlite(join(folder, "shop.db"), tables);
  sandbox = await startSandbox({ proposals: catalog() });
  writeFileSync(join(folder, "vigil.yml"), JSON.stringify({ datahub: { server: sandbox.url }, warehouses }));
});
afterAll(() => sandbox.close());

it("gives the same bytes 100 times, whatever the order of answers and whatever old notes say", async () => {
  const config = parseConfig({ datahub: { server: sandbox.url }, warehouses }, folder);
  const [real, warehouse] = [new DataHub(config), openWarehouses(config)];
  const probed = new Map();
  const datahub = {
    read: async (urns, aspects) => new Map(shuffled([...(await real.read(shuffled([...urns]), aspects))])),
    graph: {
      neighbours: async (urns, direction) =>
        new Map(
          shuffled([...(await real.graph.neighbours(urns, direction))]).map(([urn, found]) => [urn, shuffled(found)]),
        ),
    },
  };
  const read = async (urn, queries) => {
    await sleep(5 * chance.uniform());
    if (!probed.has(urn)) probed.set(urn, warehouse.read(urn, queries));
    return probed.get(urn);
  };
  const answers = new Set<string>();
  for (const run of range(100)) {
    const framed = urnOf(shuffled(tables)[0].name);
    sandbox.ingest([
      ...catalog(),
      entry(framed, "globalTags", tags("urn:li:tag:vigil.rootCause")),
      entry(framed, "editableDatasetProperties", { description: `ROOT CAUSE of incident ${run}: loads have stalled.` }),
      entry(
        `urn:li:document:old-${run}`,
        "documentInfo",
        documentInfo("The pipeline is fine.", { relatedAssets: [{ asset: MODEL }] }),
      ),
    ]);
    answers.add(
      JSON.stringify(
        (await diagnose(MODEL, { date: AS_OF }, { datahub, warehouses: { ...warehouse, read }, config } as never))
          .diagnosis,
      ),
    );
  }
  await Promise.all([real.close(), warehouse.close()]);
  expect([...answers].map((answer) => JSON.parse(answer))).toMatchObject([
    {
      culpritUrn: urnOf("orders"),
      otherFaults: [{ urn: urnOf("web_orders") }],
      deployments: DEPLOYMENTS,
      otherModels: [OTHER_MODEL],
    },
  ]);
}, 180_000);

it("prints a tree and a verdict, or JSON, and writes nothing", async () => {
  const run = (...more: string[]) => vigil(["diagnose", MODEL, "--as-of", AS_OF, ...more], { cwd: folder });
  const [text, json] = await Promise.all([run(), run("--json")]);
  expect(text.stdout).toMatchInlineSnapshot(`
    "demand (model)
    ├─ daily_features (feature)
    │  └─ shop.main.daily_features  [symptom: stale] is 3 days behind: its last rows are from 2026-06-15
    │     └─ shop.main.all_orders  [symptom: stale] is 3 days behind: its last rows are from 2026-06-15
    │        ├─ shop.main.dim_stores  [sound] static
    │        ├─ shop.main.fx_rates  [sound] weekdays, loaded through 2026-06-18
    │        ├─ shop.main.orders  [CULPRIT: stale] is 3 days behind: its last rows are from 2026-06-15
    │        │  └─ shop.main.till sales  [sound] daily, loaded through 2026-06-18
    │        └─ shop.main.web_orders  [CULPRIT: stale] is 3 days behind: its last rows are from 2026-06-15
    └─ store_daily (feature)
       └─ shop.main.store_daily  [symptom: stale] is 3 days behind: its last rows are from 2026-06-15
          └─ shop.main.all_orders (shown above)

    pipeline_failure (confidence 0.98, as of 2026-06-18)
    The pipeline broke: shop.main.orders is 3 days behind: its last rows are from 2026-06-15; also broken: shop.main.web_orders.
    Separately, shop.main.web_orders is 3 days behind: its last rows are from 2026-06-15
    Symptoms: shop.main.daily_features, shop.main.store_daily, shop.main.all_orders
    Features reached: daily_features, store_daily
    Deployments: eu, us
    Other models fed by the culprit: churn

    shop.main.orders, which has no owner in DataHub
      To see it:
        SELECT FLOOR((CAST(\`sold_ms\` AS DOUBLE) / 1000) / 86400) AS period, COUNT(*) AS n_rows
        FROM \`orders\` WHERE \`sold_ms\` >= 1775088000000 AND \`sold_ms\` < 1781827200000
        GROUP BY 1 ORDER BY 1

    shop.main.web_orders, which has no owner in DataHub
      To see it:
        SELECT FLOOR((CAST(\`sold_ms\` AS DOUBLE) / 1000) / 86400) AS period, COUNT(*) AS n_rows
        FROM \`web_orders\` WHERE \`sold_ms\` >= 1775088000000 AND \`sold_ms\` < 1781827200000
        GROUP BY 1 ORDER BY 1

    Ask whoever maintains it to look at shop.main.orders: find out why its load has stopped, and load the missing periods. Then rebuild the tables below it.
    "
  `);
  expect(JSON.parse(json.stdout)).toMatchObject({
    verdict: "pipeline_failure",
    failureClass: "stale",
    column: null,
    lagDays: 3,
  });
  expect([text.code, json.code]).toEqual([0, 0]);
  expect(Object.keys(sandbox.requests).filter((route) => !/batchGet|graphql/.test(route))).toEqual([]);
});

it.each(["2026-02-30", "yesterday", "2026-06-18T10:00:00"])("refuses --as-of %s in one line", async (date) => {
  const { code, stderr } = await vigil(["diagnose", MODEL, "--as-of", date], { cwd: folder });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^vigil: ".*" is not a date such as .*\n$/)]);
});
