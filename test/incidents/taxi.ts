import { join } from "node:path";
import { range } from "es-toolkit";
import Database from "libsql";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { entry, schema, upstreams } from "../support/catalog.ts";
import { eventually, scratchFolder } from "../support/vigil.ts";

const DAY_MS = 86_400_000;
const TODAY = Math.floor(Date.now() / DAY_MS) * DAY_MS;
const TRIPS = { trip_id: "INTEGER", pickup_date: "DATE", fare: "REAL", zone: "TEXT" };
const COLUMNS = { raw: TRIPS, staging: TRIPS, mart: { day: "DATE", trips: "INTEGER", revenue: "REAL" } };

export const daysAgo = (days) => new Date(TODAY - days * DAY_MS).toISOString().slice(0, 10);

/** What staging holds, as a query on raw. */
export const SOUND = "SELECT * FROM raw";
export const stalled = (days) => `${SOUND} WHERE pickup_date <= '${daysAgo(days + 1)}'`;
export const nulled = (from, to = 0) =>
  `SELECT trip_id, pickup_date, iif(pickup_date BETWEEN '${daysAgo(from)}' AND '${daysAgo(to)}', NULL, fare) AS fare, zone FROM raw`;

const noise = (n) => (Math.sin(n * 12.9898) * 43758.5453) % 1;
const trips = range(1, 61).flatMap((ago) =>
  range(100 + Math.round(5 * noise(ago))).map((n) => [
    ago * 1000 + n,
    daysAgo(ago),
    14 + 4 * noise(ago * 1000 + n),
    `z${n % 5}`,
  ]),
);

/** Connections for pipelines of raw → staging → mart → feature → model, each in a SQLite file of its own. */
export function taxiFleet(prefix = "w") {
  const folder = scratchFolder();
  const warehouses = range(40).map((n) => ({
    platform: "sqlite",
    platform_instance: `${prefix}${n}`,
    url: `sqlite://${join(folder, `${prefix}${n}.db`)}`,
  }));
  let made = 0;

  /** Sixty days that end yesterday. */
  function pipeline(gms, staging = SOUND, { models: count = 1 } = {}) {
    const name = `${prefix}${made++}`;
    const run = (sql, values) => {
      const database = new Database(join(folder, `${name}.db`), { timeout: 10_000 });
      if (values) database.prepare(sql).run(values);
      else database.exec(`BEGIN IMMEDIATE; ${sql}; COMMIT`);
      database.close();
    };
    const create = (table) => `CREATE TABLE ${table} (${Object.entries(COLUMNS[table]).map((pair) => pair.join(" "))})`;
    const load = (query = SOUND) =>
      run(`DROP TABLE IF EXISTS staging; ${create("staging")}; INSERT INTO staging ${query}; DELETE FROM mart;
        INSERT INTO mart SELECT pickup_date, count(*), sum(fare) FROM staging GROUP BY 1`);
    run(`${create("raw")}; ${create("mart")}`);
    run("INSERT INTO raw SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?)", [
      JSON.stringify(trips),
    ]);
    load(staging);

    const tables = Object.fromEntries(
      Object.keys(COLUMNS).map((table) => [table, datasetUrn("sqlite", `${name}.main.${table}`)]),
    );
    const feature = `urn:li:mlFeature:(${name},revenue)`;
    const models = range(count).map((n) => `urn:li:mlModel:(urn:li:dataPlatform:mlflow,${name}_fares_${n},PROD)`);
    const properties = {
      mlFeatures: [feature],
      deployments: [`urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,${name}_live,PROD)`],
    };
    gms.ingest([
      ...Object.entries(tables).map(([table, urn]) => entry(urn, "schemaMetadata", schema(COLUMNS[table]))),
      entry(tables.staging, "upstreamLineage", upstreams(tables.raw)),
      entry(tables.mart, "upstreamLineage", upstreams(tables.staging)),
      entry(feature, "mlFeatureProperties", { sources: [tables.mart] }),
      ...models.map((model) => entry(model, "mlModelProperties", properties)),
    ]);
    return gms.settle().then(() => ({ ...tables, name, feature, model: models[0], models, properties, load, run }));
  }
  return {
    settings: {
      warehouses,
      metrics: { rules: [{ metric: "mape", above: 0.1 }] },
      guards: { every: "1s", max_gap: "1s" },
    },
    pipeline,
  };
}

export async function post(daemon, path, body) {
  const answer = await fetch(daemon.url + path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (answer.status !== 202) throw new Error(await answer.text());
}

/** A point that speaks of a day some days ago. */
export const pointOn = (modelUrn, ago, value, metric = "mape") => ({
  modelUrn,
  metric,
  value,
  timestamp: `${daysAgo(ago)}T23:00:00Z`,
  asOf: daysAgo(ago),
});

/** What DataHub shows on a table. */
export async function marksOn(gms, table) {
  await gms.settle();
  const about = (type, aspect) =>
    gms.urns(type).flatMap((urn) => {
      const aspects = gms.entity(urn);
      return JSON.stringify(aspects[aspect] ?? "").includes(table)
        ? [{ urn, ...aspects[aspect], removed: aspects.status?.removed }]
        : [];
    });
  const assertions = about("assertion", "assertionInfo");
  const runs = assertions.flatMap(({ urn }) => gms.timeseries(urn, "assertionRunEvent").map(({ result }) => result));
  const incidents = about("incident", "incidentInfo").sort((a, b) => a.created.time - b.created.time);
  return {
    tags: gms.entity(table)?.globalTags?.tags.map(({ tag }) => tag.replace("urn:li:tag:", "")) ?? [],
    states: incidents.map(({ status }) => status.state),
    notes: about("post", "postInfo"),
    last: runs.at(-1)?.type,
    incidents,
    assertions,
    runs,
  };
}

export const UNMARKED = { tags: [], states: [], notes: [], assertions: [] };
export const BLAMED = { tags: ["vigil.rootCause"], states: ["ACTIVE"], notes: [{}], assertions: [{}], last: "FAILURE" };
export const RECOVERED = { tags: [], states: ["RESOLVED"], notes: [], last: "SUCCESS" };

export const reportsOn = (gms, urn) =>
  gms
    .urns("document")
    .filter(
      (one) => one.includes("vigil-report") && JSON.stringify(gms.entity(one).documentInfo.relatedAssets).includes(urn),
    );

/** Waits until a table's guard has run some more times. */
export async function moreRuns(gms, table, count = 2) {
  const before = (await marksOn(gms, table)).runs.length;
  await eventually(async () => (await marksOn(gms, table)).runs.length >= before + count);
}
