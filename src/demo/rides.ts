import { mapValues, round } from "es-toolkit";
import { builtFrom, datasetUrn, ownedBy, schemaOf, team, teamUrn, upsert } from "./catalog.ts";
import { type MetricPoint, mapePoints } from "./pipeline.ts";
import { seeded, type Trip } from "./trips.ts";
import { createTable, type Warehouse } from "./warehouse.ts";

const MINUTES_PER_MILE = 4;

const TABLES = {
  raw_rides: { ride_id: "INTEGER", started_at: "TIMESTAMP", miles: "REAL", minutes: "REAL" },
  staging_rides: { ride_id: "INTEGER", started_at: "TIMESTAMP", distance: "REAL", minutes: "REAL" },
  ride_features: { ride_id: "INTEGER", started_at: "TIMESTAMP", distance: "REAL" },
};

const stagingSql = (distance: string): string => `SELECT
  ride_id,
  started_at,
  ${distance} AS distance,
  minutes
FROM raw_rides`;

/** The two versions of the SQL that builds staging_rides. */
export const STAGING_SQL = { inMiles: stagingSql("miles"), inKilometres: stagingSql("miles * 1.609") };
const FEATURES_SQL = "SELECT ride_id, started_at, distance FROM staging_rides";

/** raw_rides → staging_rides → ride_features → a feature → a model that predicts how long a ride takes. */
export interface RidePipeline {
  model: string;
  tables: Record<keyof typeof TABLES, string>;
  /** Its entities and lineage, for DataHub. */
  catalog: object[];
  /** Creates the tables, with a ride in raw_rides for each of these trips. */
  create(trips: Trip[]): Promise<void>;
  /** Rebuilds both derived tables in full, and returns their SQL as entries for DataHub. */
  build(staging: string): Promise<object[]>;
  /** Each day's mean absolute percentage error with the features as they are now, oldest first. */
  errors(): Promise<MetricPoint[]>;
}

export function ridePipelineOn(warehouse: Warehouse): RidePipeline {
  const tables = mapValues(TABLES, (_, name) =>
    datasetUrn(warehouse.settings.platform, `${warehouse.namespace}.${name}`),
  );
  const model = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,eta_model,PROD)";
  const feature = "urn:li:mlFeature:(eta_features,distance)";
  const names = Object.keys(TABLES) as (keyof typeof TABLES)[];
  const builtBy = (urn: string, viewLogic: string): object =>
    upsert(urn, "viewProperties", { materialized: true, viewLanguage: "SQL", viewLogic });

  return {
    model,
    tables,
    catalog: [
      ...["analytics", "dispatch"].map(team),
      ...names.flatMap((name) => [schemaOf(tables[name], TABLES[name]), ownedBy(tables[name], teamUrn("analytics"))]),
      builtFrom(tables.staging_rides, tables.raw_rides),
      builtFrom(tables.ride_features, tables.staging_rides),
      upsert(feature, "mlFeatureProperties", { dataType: "CONTINUOUS", sources: [tables.ride_features] }),
      upsert(model, "mlModelProperties", { mlFeatures: [feature] }),
      ownedBy(model, teamUrn("dispatch")),
    ],
    create(trips) {
      const random = seeded(2);
      const minutesFor = (miles: number): number => round(miles * MINUTES_PER_MILE * (0.95 + 0.1 * random()), 2);
      const rows = trips.map(([id, at, miles]) => `(${id},'${at}',${miles},${minutesFor(miles)})`);
      return warehouse.run([
        ...names.map((name) => createTable(name, TABLES[name])),
        `INSERT INTO raw_rides VALUES ${rows}`,
      ]);
    },
    async build(staging) {
      await warehouse.run([
        "DELETE FROM staging_rides",
        `INSERT INTO staging_rides ${staging}`,
        "DELETE FROM ride_features",
        `INSERT INTO ride_features ${FEATURES_SQL}`,
      ]);
      return [builtBy(tables.staging_rides, staging), builtBy(tables.ride_features, FEATURES_SQL)];
    },
    async errors() {
      const days = await warehouse.rows(`
        SELECT CAST(DATE(raw_rides.started_at) AS TEXT), AVG(ABS(distance * ${MINUTES_PER_MILE} - minutes) / minutes)
        FROM ride_features JOIN raw_rides USING (ride_id) GROUP BY 1 ORDER BY 1`);
      return mapePoints(model, days);
    },
  };
}
