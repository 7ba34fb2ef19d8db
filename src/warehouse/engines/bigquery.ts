import { resolve } from "node:path";
import type { BigQuery, TableMetadata } from "@google-cloud/bigquery";
import pTimeout from "p-timeout";
import type { WarehouseSettings } from "../../config/warehouses.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import {
  type Connect,
  type Engine,
  importDriver,
  type Layout,
  type Partition,
  type TableName,
  timedOut,
} from "../engine.ts";
import { SHARD_DATE, shardsNamed } from "./bigquery-shards.ts";
import { RemoteQueries } from "./remote-queries.ts";

const double = (value: string): string => `CAST(${value} AS FLOAT64)`;

export const dialect: Dialect = {
  ...STANDARD,
  quote: (identifier) => `\`${identifier.replace(/[\\`]/g, "\\$&")}\``,
  double,
  notNan: (value) => `IF(IS_NAN(${value}), NULL, ${value})`,
  parseNumber: (text) => `CASE WHEN REGEXP_CONTAINS(${text}, ${NUMBER_PATTERN}) THEN SAFE_CAST(${text} AS FLOAT64) END`,
  isIso: (text) => `REGEXP_CONTAINS(${text}, ${ISO_PATTERN})`,
  seconds: (value, type) => `UNIX_SECONDS(${type === "instant" ? value : `CAST(${value} AS TIMESTAMP)`})`,
  timeLiteral: (text, type) =>
    ({ date: `DATE '${text.slice(0, 10)}'`, wall: `DATETIME '${text}'`, instant: `TIMESTAMP '${text}+00:00'` })[type],
  text: (value) => `CAST(${value} AS STRING)`,
  hash: (text) => `ABS(MOD(FARM_FINGERPRINT(${text}), 16777216))`,
  dateIn: (instant, zone) => `DATE(${instant}, '${zone}')`,
  floatKey: (value) => `CAST(${value} AS STRING)`,
  timestamp: "instant",
};

const isNotFound = (error: unknown): boolean => (error as { code?: number }).code === 404;

/**
 * A day's partition is stamped with midnight in UTC, which as an instant falls on the day before in every zone to the
 * west. Only an hour's stamp says when the rows came.
 */
function ingestionTime(unit = "DAY"): Partition {
  const name = "_PARTITIONTIME";
  if (unit === "HOUR") return { name, type: "TIMESTAMP" };
  return { name, type: "DATE", value: unit === "DAY" ? "_PARTITIONDATE" : `DATE(${name})` };
}

/** The name that is spelled the same, else the only one that differs in case. */
function spelling(name: string, names: string[]): string | undefined {
  const matches = names.filter((one) => one.toLowerCase() === name.toLowerCase());
  return matches.length === 1 ? matches[0] : matches.find((one) => one === name);
}

function layoutFrom({
  tableReference,
  schema,
  timePartitioning,
  type,
  numRows,
  streamingBuffer,
}: TableMetadata): Layout {
  const { projectId = "", datasetId = "", tableId = "" } = tableReference ?? {};
  const fields = typeof schema === "object" && "fields" in schema ? (schema.fields ?? []) : [];
  const columns = fields.map(({ name = "", type = "", mode }) => ({
    name,
    type: mode === "REPEATED" ? "ARRAY" : type,
  }));
  const byColumn = columns.find(({ name }) => name === timePartitioning?.field);
  return {
    path: [projectId, datasetId, tableId],
    columns,
    partition: timePartitioning && (byColumn ?? ingestionTime(timePartitioning.type)),
    // Views report no rows, and streamed rows are not counted yet.
    empty: type === "TABLE" && !streamingBuffer ? numRows === "0" : undefined,
  };
}

export function bigQueryOn(client: BigQuery, { timeout, max_bytes_billed }: WarehouseSettings): Engine {
  const queries = new RemoteQueries(timeout);

  const layoutOf = async ({ database, schema = "", table }: TableName): Promise<Layout | undefined> => {
    try {
      const [metadata] = await client.dataset(schema, { projectId: database }).table(table).getMetadata();
      return layoutFrom(metadata);
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw error;
    }
  };

  /** Names are case-sensitive, and a catalog may have lower-cased them or dropped a shard's date. Listing is free. */
  const search = async ({ database, schema = "", table }: TableName): Promise<Layout | undefined> => {
    const idsOf = ([items]: [{ id?: string }[], ...unknown[]]): string[] => items.flatMap(({ id }) => id ?? []);
    const dataset = spelling(schema, idsOf(await client.getDatasets({ projectId: database })));
    if (!dataset) return undefined;
    const tables = idsOf(await client.dataset(dataset, { projectId: database }).getTables());
    const whole = spelling(table, tables);
    if (whole) return layoutOf({ database, schema: dataset, table: whole });
    const shards = shardsNamed(table, dataset, tables);
    const newest = shards && (await layoutOf({ database, schema: dataset, table: shards.newest }));
    return newest && { path: newest.path.with(-1, shards.wildcard), columns: newest.columns, partition: SHARD_DATE };
  };

  return {
    dialect,
    describe: (name) =>
      pTimeout(
        layoutOf(name).then((found) => found ?? search(name)),
        { milliseconds: timeout, message: timedOut(timeout) },
      ),
    query: (query) =>
      queries.run(async () => {
        const limits = { maximumBytesBilled: String(max_bytes_billed), jobTimeoutMs: timeout };
        const [job] = await client.createQueryJob({ query, ...limits, labels: { application: "vigil" } });
        return {
          rows: async () => (await job.getQueryResults())[0].map((row: object) => Object.values(row)),
          cancel: () => job.cancel(),
        };
      }),
    close: () => queries.close(),
  };
}

/** `bigquery://billing-project?location=EU` */
export const connect: Connect = async (settings, baseDir) => {
  const sdk = await importDriver("@google-cloud/bigquery@8", () => import("@google-cloud/bigquery"));
  const { hostname, searchParams } = new URL(settings.url);
  const client = new sdk.BigQuery({
    projectId: hostname || undefined,
    location: searchParams.get("location") ?? undefined,
    keyFilename: settings.key_file && resolve(baseDir, settings.key_file),
  });
  return bigQueryOn(client, settings);
};
