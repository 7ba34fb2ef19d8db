import { resolve } from "node:path";
import type { BigQuery, Job, TableMetadata } from "@google-cloud/bigquery";
import pTimeout from "p-timeout";
import type { WarehouseSettings } from "../../config/warehouses.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, type Engine, importDriver, type Layout, type TableName, timedOut } from "../engine.ts";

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
    partition: timePartitioning && (byColumn ?? { name: "_PARTITIONTIME", type: "TIMESTAMP" }),
    // Views report no rows, and streamed rows are not counted yet.
    empty: type === "TABLE" && !streamingBuffer ? numRows === "0" : undefined,
  };
}

export function bigQueryOn(client: BigQuery, { timeout, max_bytes_billed }: WarehouseSettings): Engine {
  const running = new Set<Promise<Job>>();
  const cancel = (job: Promise<Job>): Promise<unknown> => job.then((started) => started.cancel()).catch(() => {});
  const inTime = <Answer>(work: Promise<Answer>): Promise<Answer> =>
    pTimeout(work, { milliseconds: timeout, message: timedOut(timeout) });

  const metadataOf = async ({ database, schema = "", table }: TableName): Promise<TableMetadata | undefined> => {
    try {
      const [metadata] = await client.dataset(schema, { projectId: database }).table(table).getMetadata();
      return metadata;
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw error;
    }
  };

  /** Names are case-sensitive, and a catalog may have lower-cased them. Listing is free. */
  const respell = async ({ database, schema = "", table }: TableName): Promise<TableMetadata | undefined> => {
    const only = <Item extends { id?: string }>(items: Item[], name: string): Item | undefined => {
      const matches = items.filter(({ id }) => id?.toLowerCase() === name.toLowerCase());
      return matches.length === 1 ? matches[0] : undefined;
    };
    const dataset = only((await client.getDatasets({ projectId: database }))[0], schema)?.id;
    if (!dataset) return undefined;
    const found = only((await client.dataset(dataset, { projectId: database }).getTables())[0], table)?.id;
    return found ? metadataOf({ database, schema: dataset, table: found }) : undefined;
  };

  return {
    dialect,
    async describe(name) {
      const metadata = await inTime(metadataOf(name).then((found) => found ?? respell(name)));
      return metadata && layoutFrom(metadata);
    },
    async query(query) {
      const limits = { maximumBytesBilled: String(max_bytes_billed), jobTimeoutMs: timeout };
      const job = client.createQueryJob({ query, ...limits, labels: { application: "vigil" } }).then(([job]) => job);
      running.add(job);
      try {
        const [rows] = await inTime(job.then((started) => started.getQueryResults()));
        return rows.map((row: object) => Object.values(row));
      } catch (error) {
        void cancel(job);
        throw error;
      } finally {
        running.delete(job);
      }
    },
    async close() {
      await inTime(Promise.all([...running].map(cancel)));
    },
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
