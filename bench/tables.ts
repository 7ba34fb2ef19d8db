// A diagnosis of a large table against one of a small table with the same rows a day, in time and in rows read.
//   npm run bench -- tables [--duckdb 10,100] [--postgres 1,10] [--rounds 2] [--queries]
// Sizes are in millions of rows. `--postgres ""` leaves that engine out, and `--queries` lists each query's rows.
import { parseArgs } from "node:util";
import { range, round, sum } from "es-toolkit";
import { dateOf, dayOf } from "../src/base/dates.ts";
import { parseConfig } from "../src/config/load.ts";
import { DataHub } from "../src/datahub/client.ts";
import { datasetUrn } from "../src/datahub/urn.ts";
import { diagnose } from "../src/diagnosis/diagnose.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { openWarehouses, type Warehouses } from "../src/warehouse/warehouses.ts";
import { entry, schema, upstreams, view } from "../test/support/catalog.ts";
import { timed } from "./support/timing.ts";
import { DATABASES } from "./tables/databases.ts";

const { values } = parseArgs({
  options: {
    duckdb: { type: "string", default: "10,100" },
    postgres: { type: "string", default: "1,10" },
    rounds: { type: "string", default: "2" },
    queries: { type: "boolean", default: false },
  },
});
const LAST_DAY = "2026-06-30";
/** The small table has this many days, which is a few times the history that a diagnosis reads. */
const SMALL_DAYS = 350;
const DAILY = `SELECT CAST(ordered_at AS DATE) AS order_date, store_id, COUNT(*) AS orders, SUM(amount) AS revenue
  FROM orders GROUP BY 1, 2`;

const CASES = {
  "a root": { table: "orders", asOf: LAST_DAY, expected: "real_world_anomaly by statistics" },
  "a recomputed table": { table: "daily", asOf: LAST_DAY, expected: "real_world_anomaly by recomputation" },
  "a root that stopped": { table: "orders", asOf: dateOf(dayOf(LAST_DAY) + 100), expected: "stale by statistics" },
};

/** Orders in the order of their time, with a second time column that the probe has to rule out. */
function ordersSql(rows: number, perDay: number): string {
  const at = `TIMESTAMP '${LAST_DAY}' + INTERVAL '1 day' - (${rows} - n) * INTERVAL '${Math.floor(86_400e6 / perDay)} microseconds'`;
  return `SELECT CAST(n AS BIGINT) AS order_id, ${at} AS ordered_at, ${at} + INTERVAL '1 hour' AS updated_at,
    CAST(n % 20 AS INTEGER) AS store_id, CAST(5 + n % 97 AS REAL) AS amount FROM generate_series(0, ${rows - 1}) t(n)`;
}

/** The same warehouses, which also note each query that they are sent. */
function recording(warehouses: Warehouses, sent: string[]): Warehouses {
  const read: Warehouses["read"] = (urn, queries) =>
    warehouses.read(urn, (engine, name) => {
      const query: typeof engine.query = (sql, zone) => {
        sent.push(sql);
        return engine.query(sql, zone);
      };
      return queries({ ...engine, query }, name);
    });
  return { ...warehouses, read };
}

async function measure(platform: keyof typeof DATABASES, rows: number, perDay: number) {
  const database = await DATABASES[platform]({ orders: ordersSql(rows, perDay), daily: DAILY });
  const urnOf = (table: string): string => datasetUrn(platform, `${database.prefix}.${table}`);
  const gms = await startSandbox({
    proposals: [
      entry(urnOf("orders"), "schemaMetadata", schema({ order_id: "BIGINT", ordered_at: "TIMESTAMP", amount: "REAL" })),
      entry(urnOf("daily"), "upstreamLineage", upstreams(urnOf("orders"))),
      entry(urnOf("daily"), "viewProperties", view(DAILY)),
    ],
  });
  const config = parseConfig({
    datahub: { server: gms.url },
    warehouses: [{ platform, url: database.url, timeout: "10m" }],
  });
  const sent: string[] = [];
  const sources = { datahub: new DataHub(config), warehouses: recording(openWarehouses(config), sent), config };
  try {
    const results = [];
    for (const [name, { table, asOf, expected }] of Object.entries(CASES)) {
      const run = async (): Promise<void> => {
        sent.length = 0;
        const { diagnosis, checks } = await diagnose(urnOf(table), { date: asOf }, sources);
        const outcome = `${diagnosis.failureClass ?? diagnosis.verdict} by ${checks.find(({ urn }) => urn === urnOf(table))?.method}`;
        if (outcome !== expected) throw new Error(`${name}: ${outcome}: ${diagnosis.summary}`);
      };
      const times = [];
      for (const _ of range(Number(values.rounds))) times.push(await timed(run));
      const read = [];
      for (const sql of sent) read.push(await database.rowsRead(sql));
      if (values.queries) console.table(sent.map((sql, at) => ({ name, rows: read[at], sql: `…${sql.slice(-110)}` })));
      results.push({ name, ms: Math.min(...times), read: sum(read) });
    }
    return results;
  } finally {
    await Promise.all([sources.datahub.close(), sources.warehouses.close()]);
    await Promise.all([gms.close(), database.remove()]);
  }
}

for (const platform of ["duckdb", "postgres"] as const) {
  if (!values[platform]) continue;
  const [few, many] = values[platform].split(",").map((millions) => Number(millions) * 1e6);
  const perDay = Math.round(few / SMALL_DAYS);
  const [small, large] = [await measure(platform, few, perDay), await measure(platform, many, perDay)];
  console.log(`${platform}: ${few} rows against ${many}, at ${perDay} a day (target: a time ratio of 1.3)`);
  console.table(
    small.map(({ name, ms, read }, at) => ({
      table: name,
      ...{ "small ms": round(ms), "large ms": round(large[at].ms), "time ratio": round(large[at].ms / ms, 2) },
      ...{ "small rows read": read, "large rows read": large[at].read, "rows ratio": round(large[at].read / read, 2) },
    })),
  );
}
