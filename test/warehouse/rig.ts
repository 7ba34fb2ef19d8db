import { dayOf } from "../../src/base/dates.ts";
import { parseConfig } from "../../src/config/load.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { type RefreshRequest as ProbeRequest, refreshObservation } from "../../src/diagnosis/observe/refresh.ts";
import { type Engines, openWarehouses } from "../../src/warehouse/warehouses.ts";

export const DUCKDB_TYPES = {
  integer: "BIGINT",
  float: "DOUBLE",
  decimal: "DECIMAL(18,2)",
  text: "TEXT",
  boolean: "BOOLEAN",
  date: "DATE",
  wall: "TIMESTAMP",
  instant: "TIMESTAMPTZ",
};
export type Types = typeof DUCKDB_TYPES;

/** One engine under test. */
export interface Rig {
  settings: { platform: string; url: string; timeout?: string };
  engines?: Partial<Engines>;
  /** What precedes a table's name in its URN. */
  prefix: string;
  types: Types;
  /** Runs standard SQL, with double-quoted names, as someone who may write. */
  run(sql: string): Promise<unknown>;
  /** How many of Vigil's queries the engine is running, where it can say. */
  busy?(): Promise<number>;
  /** For an engine with no type for instants. */
  instantSuffix?: string;
  plainNamesOnly?: boolean;
  /** It needs so long to plan a query on 500 columns that the test of them runs only with VIGIL_TEST_WIDE set. */
  slowWhenWide?: boolean;
  /** Takes the place of `SLOW_QUERY`. */
  slowQuery?: string;
  /** A timeout that a small query is sure to meet. Default: 3s. */
  shortTimeout?: string;
  /** It keeps every name in lower case. */
  foldsNames?: boolean;
  /** It does not insert a string into a column of another type. */
  castsLiterals?: boolean;
  stop(): Promise<void>;
}

export const SLOW_QUERY = "SELECT SUM(a.n * b.n + c.n * d.n) AS n FROM digits a, digits b, digits c, digits d";

export const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`;
const literal = (value: unknown): string =>
  typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : String(value);

export async function createTable(rig: Rig, name: string, columns: Record<string, keyof Types>, rows: unknown[][]) {
  await rig.run(
    `CREATE TABLE ${quote(name)} (${Object.entries(columns).map(([column, type]) => `${quote(column)} ${rig.types[type]}`)})`,
  );
  if (rows.length === 0) return;
  const values = `VALUES ${rows.map((row) => `(${row.map(literal)})`)}`;
  const types = Object.values(columns).map((type) => rig.types[type]);
  const cast = `SELECT ${types.map((type, n) => `CAST(c${n} AS ${type})`)} FROM (${values}) t (${types.map((_, n) => `c${n}`)})`;
  await rig.run(`INSERT INTO ${quote(name)} ${rig.castsLiterals ? cast : values}`);
}

/** It holds the night on which New York's clocks went forward. */
export const SPAN = { from: dayOf("2026-02-01"), through: dayOf("2026-03-12") };

const REQUEST = { span: SPAN, key: [], recentDays: 7, mayName: () => true, light: false };

export function connectTo(rig: Pick<Rig, "settings" | "engines" | "prefix">, settings = {}) {
  const warehouses = openWarehouses(parseConfig({ warehouses: [{ ...rig.settings, ...settings }] }), rig.engines);
  const attempt = (table: string, request: Partial<ProbeRequest> = {}) =>
    warehouses.read(datasetUrn(rig.settings.platform, rig.prefix + table), (engine, name) =>
      refreshObservation(
        engine,
        name,
        { ...REQUEST, ...request, settings: { time_zone: settings.time_zone, ...request.settings } },
        undefined,
      ),
    );
  return {
    attempt,
    async probe(table: string, request?: Partial<ProbeRequest>) {
      const result = await attempt(table, request);
      if ("unprobed" in result) throw new Error(result.unprobed.why);
      return result.value.probe;
    },
    async failure(table: string, request?: Partial<ProbeRequest>) {
      const result = await attempt(table, request);
      return "unprobed" in result ? result.unprobed.why : "it was probed";
    },
    close: () => warehouses.close(),
  };
}
