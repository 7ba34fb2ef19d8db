// A diagnosis of many Postgres tables against the same queries sent directly, and GMS calls by lineage's shape.
//   npm run bench -- probes [--tables 200] [--large 10] [--rows 5000000] [--rounds 3]
import { parseArgs } from "node:util";
import { median, range, round, sum } from "es-toolkit";
import pMap from "p-map";
import pg from "pg";
import { parseConfig } from "../src/config/load.ts";
import { DataHub } from "../src/datahub/client.ts";
import { diagnose } from "../src/diagnosis/diagnose.ts";
import { walkUpstream } from "../src/diagnosis/lineage/upstream.ts";
import { startSandbox } from "../src/sandbox/server.ts";
import { openWarehouses } from "../src/warehouse/warehouses.ts";
import { entry, schema, table, upstreams } from "../test/support/catalog.ts";
import { startPostgres } from "../test/support/services/postgres.ts";

const option = (initial: number) => ({ type: "string", default: String(initial) }) as const;
const { values } = parseArgs({
  options: { tables: option(200), large: option(10), rows: option(5_000_000), rounds: option(3) },
});
const MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,bench,PROD)";
const COLUMNS = { trip_id: "bigint", pickup_at: "timestamptz", zone_id: "integer", distance: "real", fare: "real" };
const [CONCURRENCY, DEPTH, SMALL_ROWS] = [4, 5, 20_000];
const urnOf = (index: number): string => table(`postgres.public.t${index}`);

/** `width` chains of `depth` tables, each a copy of the one before. The model trains on the last of each. */
async function open(width: number, depth: number, warehouses: object[] = []) {
  const proposals = range(width * depth).flatMap((n) => [
    entry(urnOf(n), "schemaMetadata", schema(COLUMNS)),
    ...(n % depth > 0 ? [entry(urnOf(n), "upstreamLineage", upstreams(urnOf(n - 1)))] : []),
  ]);
  const trainingData = range(width).map((chain) => ({ dataset: urnOf((chain + 1) * depth - 1) }));
  const gms = await startSandbox({ proposals: [...proposals, entry(MODEL, "mlModelTrainingData", { trainingData })] });
  const config = parseConfig({ datahub: { server: gms.url }, warehouses });
  const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
  const close = () => Promise.all([sources.datahub.close(), sources.warehouses.close()]).then(gms.close);
  return { gms, sources, close };
}

/** A year of trips in each table. */
async function fill(pool: pg.Pool, tables: number): Promise<void> {
  const fillChain = async (first: number): Promise<void> => {
    const rows = first < Number(values.large) ? Number(values.rows) : SMALL_ROWS;
    const generated = `SELECT n::bigint AS trip_id, TIMESTAMPTZ '2025-07-01 UTC' + n * ${(365 * 86_400) / rows} * INTERVAL '1 s' AS pickup_at,
      n % 200 AS zone_id, (1 + 4 * random())::real AS distance, (5 + 20 * random())::real AS fare FROM (SELECT generate_series(0, ${rows - 1}) n) s`;
    for (const n of range(first, first + DEPTH)) {
      await pool.query(`CREATE UNLOGGED TABLE t${n} AS ${n === first ? generated : `TABLE t${first}`};
        CREATE INDEX ON t${n} USING brin (pickup_at); ANALYZE t${n}`);
    }
  };
  await pMap(range(0, tables, DEPTH), fillChain, { concurrency: 2 });
}

/** Everything that any client sends to Postgres while the work runs. */
async function queriesOf(work: () => Promise<unknown>): Promise<string[]> {
  const { query } = pg.Client.prototype;
  const sent: string[] = [];
  pg.Client.prototype.query = function (this: pg.Client, request) {
    sent.push(request.text);
    return query.call(this, request);
  } as typeof query;
  await work().finally(() => Object.assign(pg.Client.prototype, { query }));
  return sent;
}

async function seconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return round((performance.now() - start) / 1000, 2);
}

const calls = [];
for (const [width, depth] of [
  [1, 2],
  [150, 2],
  [1, 5],
  [150, 5],
  [1, 10],
  [150, 10],
]) {
  const { gms, sources, close } = await open(width, depth);
  await walkUpstream(MODEL, sources);
  calls.push({ width, depth, "GMS calls": sum(Object.values(gms.requests)) });
  await close();
}
console.table(calls);

const postgres = await startPostgres();
const pool = new pg.Pool({ connectionString: postgres.url, max: CONCURRENCY });
const tables = DEPTH * Math.ceil(Number(values.tables) / DEPTH);
await fill(pool, tables);
const connection = { platform: "postgres", url: postgres.url, concurrency: CONCURRENCY, timeout: "10m" };
const { sources, close } = await open(tables / DEPTH, DEPTH, [connection]);
const run = async (): Promise<void> => {
  const { verdict, summary } = (await diagnose(MODEL, { date: "2026-06-30" }, sources)).diagnosis;
  if (verdict !== "real_world_anomaly") throw new Error(summary);
};
const queries = await queriesOf(run);
const rounds = [];
for (const _ of range(Number(values.rounds))) {
  const direct = await seconds(() => pMap(queries, (sql) => pool.query(sql), { concurrency: CONCURRENCY }));
  const vigil = await seconds(run);
  rounds.push({ "direct s": direct, "diagnose s": vigil, ratio: round(vigil / direct, 2) });
}
console.table(rounds);
console.log(
  `${tables} tables, ${queries.length / tables} queries each, median ratio ${median(rounds.map(({ ratio }) => ratio))} (target 1.3)`,
);
await Promise.all([close(), pool.end()]).then(postgres.stop);
