import { mapValues, round } from "es-toolkit";
import { dateOf } from "../base/dates.ts";
import { builtFrom, datasetUrn, ownedBy, schemaOf, team, teamUrn, upsert } from "./catalog.ts";
import type { Trip } from "./trips.ts";
import { createTable, type Warehouse } from "./warehouse.ts";

const TRIP_COLUMNS = { trip_id: "INTEGER", pickup_at: "TIMESTAMP", miles: "REAL", fare: "REAL" };
const TABLES = {
  raw_trips: TRIP_COLUMNS,
  staging_trips: TRIP_COLUMNS,
  mart_daily_fares: { trip_date: "DATE", trips: "INTEGER", fare_per_mile: "REAL" },
};

export type TableName = keyof typeof TABLES;

export interface MetricPoint {
  modelUrn: string;
  metric: string;
  value: number;
  timestamp: string;
  asOf: string;
}

/** Turns rows of a date and an error into points, each stamped at the end of its day. */
export function mapePoints(modelUrn: string, days: unknown[][]): MetricPoint[] {
  return (days as [string, number][]).map(([asOf, error]) => ({
    modelUrn,
    metric: "mape",
    value: round(error, 4),
    timestamp: `${asOf}T23:59:00Z`,
    asOf,
  }));
}

/** raw_trips → staging_trips → mart_daily_fares → a feature → a model that quotes fares. */
export interface Pipeline {
  model: string;
  tables: Record<TableName, string>;
  /** Its entities and lineage, for DataHub. */
  catalog: object[];
  /** Creates the tables, with these trips in raw_trips. */
  create(trips: Trip[]): Promise<void>;
  /** Rebuilds staging_trips up to and including a day, and the mart from it. */
  loadThrough(day: number): Promise<void>;
  /** Each day's mean absolute percentage error, oldest first. */
  errors(): Promise<MetricPoint[]>;
}

/** A prefix lets several pipelines share a warehouse and a catalog. */
export function pipelineOn(warehouse: Warehouse, prefix = ""): Pipeline {
  const {
    raw_trips: raw,
    staging_trips: staging,
    mart_daily_fares: mart,
  } = mapValues(TABLES, (_, name) => prefix + name);
  const tables = mapValues(TABLES, (_, name) =>
    datasetUrn(warehouse.settings.platform, `${warehouse.namespace}.${prefix}${name}`),
  );
  const model = `urn:li:mlModel:(urn:li:dataPlatform:mlflow,${prefix}fare_model,PROD)`;
  const feature = `urn:li:mlFeature:(${prefix}fare_features,fare_per_mile)`;
  const deployment = `urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,${prefix}fare-quotes,PROD)`;
  const names = Object.keys(TABLES) as TableName[];
  const catalog = [
    team("data-platform"),
    team("pricing"),
    ...names.flatMap((name) => [schemaOf(tables[name], TABLES[name]), ownedBy(tables[name], teamUrn("data-platform"))]),
    builtFrom(tables.staging_trips, tables.raw_trips),
    builtFrom(tables.mart_daily_fares, tables.staging_trips),
    upsert(feature, "mlFeatureProperties", { dataType: "CONTINUOUS", sources: [tables.mart_daily_fares] }),
    upsert(deployment, "mlModelDeploymentProperties", { description: "Quotes a fare before the trip." }),
    upsert(model, "mlModelProperties", { mlFeatures: [feature], deployments: [deployment] }),
    ownedBy(model, teamUrn("pricing")),
  ];

  return {
    model,
    tables,
    catalog,
    create: (trips) =>
      warehouse.run([
        ...names.map((name) => createTable(prefix + name, TABLES[name])),
        `INSERT INTO ${raw} VALUES ${trips.map(([id, at, miles, fare]) => `(${id},'${at}',${miles},${fare})`)}`,
      ]),
    loadThrough: (day) =>
      warehouse.run([
        `DELETE FROM ${staging}`,
        `INSERT INTO ${staging} SELECT * FROM ${raw} WHERE pickup_at < '${dateOf(day + 1)}'`,
        `DELETE FROM ${mart}`,
        `INSERT INTO ${mart} SELECT DATE(pickup_at), COUNT(*), SUM(fare) / SUM(miles) FROM ${staging} GROUP BY 1`,
      ]),
    async errors() {
      // The model quotes a trip's miles at the latest rate that the mart had before that day.
      const days = await warehouse.rows(`
        WITH rates AS MATERIALIZED (
          SELECT quoted_on, (SELECT fare_per_mile FROM ${mart} WHERE trip_date < quoted_on ORDER BY trip_date DESC LIMIT 1) AS rate
          FROM (SELECT DISTINCT DATE(pickup_at) AS quoted_on FROM ${raw}) days)
        SELECT CAST(quoted_on AS TEXT), AVG(ABS(miles * rate - fare) / fare)
        FROM ${raw} JOIN rates ON DATE(pickup_at) = quoted_on WHERE rate IS NOT NULL GROUP BY 1 ORDER BY 1`);
      return mapePoints(model, days);
    },
  };
}
