import { unescape as unescapeQuery } from "node:querystring";
import pLimit, { type LimitFunction } from "p-limit";
import { ActionableError, InputError, messageOf, problemAndRemedyOf } from "../base/errors.ts";
import { clip } from "../base/text.ts";
import type { Config } from "../config/schema.ts";
import { METASTORE_PLATFORMS, parseServiceUrl } from "../config/service-url.ts";
import { ENGINE_OF_SCHEME, schemeOf, type WarehouseSettings } from "../config/warehouses.ts";
import { parseDatasetUrn } from "../datahub/urn.ts";
import type { SqlDialect } from "../sql/query.ts";
import type { Engine, TableName } from "./engine.ts";
import { ENGINES, type EngineEntry, type EngineName } from "./engines/registry.ts";
import { MonitoredConnection } from "./health.ts";

/** Loaders that take the place of some engines' own, as tests need. */
export type Engines = Record<EngineName, EngineEntry["load"]>;

/** Why a table could not be probed, and what would help. Neither holds a secret. */
export interface Unprobed {
  why: string;
  configure: string | null;
}

/** A permanent failure, such as a missing table or a wrong setting, lasts until someone changes something. */
export type Failure = "transient" | "permanent";

export interface FailedRead {
  unprobed: Unprobed;
  /** Absent if there was no connection to try. */
  failure?: Failure;
  /** The warehouse's error by itself, with secrets removed. Present whenever `failure` is. */
  error?: string;
}

export type ReadResult<Value> = { value: Value } | FailedRead;

export interface Warehouses {
  serves(urn: string): boolean;
  /** The connection that serves a dataset. It is the same object for all the datasets that it serves. */
  connectionOf(urn: string): Warehouse | undefined;
  /**
   * Runs a table's queries in order, within its connection's concurrency limit. It never rejects: a failure is
   * returned.
   */
  read<Value>(urn: string, queries: (engine: Engine, table: TableName) => Promise<Value>): Promise<ReadResult<Value>>;
  /** What is known of each warehouse. `problem` is set if it has hung, refuses the login or cannot be reached. */
  health(): { name: string; problem?: string; triedAt?: Date }[];
  /** Brings `health` up to date for the idle warehouses, where that costs nothing. */
  check(): Promise<unknown>;
  close(): Promise<void>;
}

export interface Warehouse {
  /** Names it in the ledger, without anything from its URL. */
  id: string;
  settings: WarehouseSettings;
  /** The dialect of the SQL that it runs. */
  kind: SqlDialect;
  /** Why the catalog's SQL for its tables must not be run here, if there is a reason. */
  foreignSql?: string;
  /** Keeps memories' checks to half of its reads, so that slow ones leave room for probes. */
  checks: LimitFunction;
}

interface OpenWarehouse extends Warehouse {
  connection: MonitoredConnection;
}

/** The table that a dataset is on this connection, if the connection serves it. */
function tableOn({ settings }: Warehouse, urn: string): TableName | undefined {
  const dataset = parseDatasetUrn(urn);
  const prefix = settings.platform_instance ? `${settings.platform_instance.toLowerCase()}.` : "";
  if (dataset?.platform.toLowerCase() !== settings.platform.toLowerCase()) return undefined;
  if (!dataset.name.toLowerCase().startsWith(prefix)) return undefined;
  if (settings.env && settings.env.toUpperCase() !== dataset.env) return undefined;
  return ENGINES[engineNameOf(settings)].parseName(dataset.name.slice(prefix.length), settings.url);
}

function engineNameOf({ url }: WarehouseSettings): EngineName {
  return ENGINE_OF_SCHEME[schemeOf(url) as keyof typeof ENGINE_OF_SCHEME];
}

/** Engines that share a metastore read the same SQL differently: 7 / 2 is 3.5 to Hive and Spark, and 3 to Trino. */
function foreignSqlOf({ platform }: WarehouseSettings, dialect: SqlDialect): string | undefined {
  const readsMetastore = dialect === "trino" || dialect === "databricks";
  if (!readsMetastore || !METASTORE_PLATFORMS.includes(platform.toLowerCase())) return undefined;
  return `the catalog does not say which engine the SQL of ${platform} tables was written for`;
}

/** Drivers quote their settings in some errors. */
function withoutSecrets(message: string, { url }: WarehouseSettings): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  const written = parsed?.password ?? "";
  // Drivers disagree about whether + is a space.
  const options = parsed ? [...parsed.searchParams, ...Object.entries(parseServiceUrl(url).options)] : [];
  const passed = options.flatMap(([key, value = ""]) => (/pass|token|secret/i.test(key) ? value : []));
  const secrets = [written, unescapeQuery(written), ...passed].filter(Boolean);
  const hidden = secrets.reduce((text, secret) => text.replaceAll(secret, "***"), message);
  return clip(hidden.replace(/\s+/g, " ").trim(), 300, "");
}

export function missingConnection(urn: string): Unprobed {
  const { platform = "", name = "" } = parseDatasetUrn(urn) ?? {};
  // What to configure depends on the catalog too, so a diagnosis adds that.
  return { why: `no connection serves ${name} on ${platform}`, configure: null };
}

/** Connects, runs a query that reads no table, and disconnects. Resolves to the engine's name. */
export async function pingWarehouse(settings: WarehouseSettings, baseDir: string): Promise<EngineName> {
  const kind = engineNameOf(settings);
  try {
    const engine = await (await ENGINES[kind].load()).connect(settings, baseDir);
    await engine.query(ENGINES[kind].ping ?? "SELECT 1").finally(() => engine.close());
    return kind;
  } catch (error) {
    const { problem, remedy } = problemAndRemedyOf(error);
    throw new ActionableError(withoutSecrets(problem, settings), { remedy });
  }
}

/** Connects to nothing, and loads no driver, until a table needs it. */
export function openWarehouses(
  config: Pick<Config, "warehouses" | "base_dir">,
  engines: Partial<Engines> = {},
): Warehouses {
  const specificity = ({ platform_instance, env }: WarehouseSettings): number =>
    2 * (platform_instance?.length ?? 0) + (env ? 1 : 0);
  const warehouses = config.warehouses
    .toSorted((a, b) => specificity(b) - specificity(a))
    .map((settings): OpenWarehouse => {
      const kind = engineNameOf(settings);
      const open = async (): Promise<Engine> => {
        const { connect } = await (engines[kind] ?? ENGINES[kind].load)();
        // The engine gets one connection more than the reads can use, from which it watches their locks.
        return connect({ ...settings, concurrency: settings.concurrency + 1 }, config.base_dir);
      };
      const id = `${settings.platform} ${config.warehouses.indexOf(settings) + 1}`;
      const checks = pLimit(Math.max(1, Math.floor(settings.concurrency / 2)));
      const connection = new MonitoredConnection(kind, settings, open);
      const { dialect } = ENGINES[kind];
      return { id, settings, kind: dialect, foreignSql: foreignSqlOf(settings, dialect), checks, connection };
    });

  const connectionOf = (urn: string): OpenWarehouse | undefined => warehouses.find((one) => tableOn(one, urn));

  return {
    serves: (urn) => connectionOf(urn) !== undefined,
    connectionOf,
    async read(urn, queries) {
      const warehouse = connectionOf(urn);
      const table = warehouse && tableOn(warehouse, urn);
      if (!table) return { unprobed: missingConnection(urn) };
      try {
        return { value: await warehouse.connection.read((engine) => queries(engine, table)) };
      } catch (error) {
        const message = withoutSecrets(messageOf(error), warehouse.settings);
        const configure = `check the ${warehouse.settings.platform} entry under warehouses, and any entry for this table under diagnosis.tables`;
        const failure = error instanceof InputError ? "permanent" : "transient";
        return { unprobed: { why: `the probe failed: ${message}`, configure }, failure, error: message };
      }
    },
    health: () =>
      warehouses.map(({ settings, connection: { problem, triedAt } }) => {
        const name = [settings.platform_instance ?? settings.platform, settings.env].filter(Boolean).join(" ");
        return { name, triedAt, problem: problem && `the ${name} warehouse ${withoutSecrets(problem, settings)}` };
      }),
    check: () => Promise.all(warehouses.map(({ connection }) => connection.check())),
    async close() {
      await Promise.allSettled(warehouses.map(({ connection }) => connection.close()));
    },
  };
}
