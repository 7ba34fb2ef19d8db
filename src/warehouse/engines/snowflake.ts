import { resolve } from "node:path";
import pTimeout from "p-timeout";
import type { Connection, ConnectionOptions, RowStatement } from "snowflake-sdk";
import { InputError } from "../../base/errors.ts";
import { parseServiceUrl } from "../../config/service-url.ts";
import type { WarehouseSettings } from "../../config/warehouses.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, type Engine, importDriver, layoutOf, timedOut } from "../engine.ts";

const TIME_TYPES = { date: "DATE", wall: "TIMESTAMP_NTZ", instant: "TIMESTAMP_TZ" };

export const dialect: Dialect = {
  ...STANDARD,
  parseNumber: (text) => `CASE WHEN REGEXP_LIKE(${text}, ${NUMBER_PATTERN}) THEN TRY_CAST(${text} AS DOUBLE) END`,
  isIso: (text) => `REGEXP_LIKE(${text}, ${ISO_PATTERN})`,
  // Dividing an integer would round to six places.
  seconds: (value, type) =>
    STANDARD.double(`DATE_PART(EPOCH_SECOND, ${type === "date" ? `CAST(${value} AS TIMESTAMP_NTZ)` : value})`),
  timeLiteral: (text, type) =>
    `CAST('${{ date: text.slice(0, 10), wall: text, instant: `${text}+00:00` }[type]}' AS ${TIME_TYPES[type]})`,
  hash: (text) => `ABS(MOD(HASH(${text}), 16777216))`,
  dateIn: (instant, zone) => `CAST(CONVERT_TIMEZONE('${zone}', ${instant}) AS DATE)`,
};

/** `snowflake://user:password@account/database/schema?warehouse=…&role=…` */
function optionsOf({ url, key_file, timeout }: WarehouseSettings, baseDir: string): ConnectionOptions {
  const { host, user, password, path, options } = parseServiceUrl(url);
  return {
    account: host.replace(/\.snowflakecomputing\.com$/, ""),
    username: user,
    password: password || undefined,
    database: path[0],
    schema: path[1],
    application: "Vigil",
    rowMode: "array",
    timeout,
    ...(key_file && { authenticator: "SNOWFLAKE_JWT", privateKeyPath: resolve(baseDir, key_file) }),
    ...options,
  };
}

export type CreateConnection = (options: ConnectionOptions) => Connection;

export function snowflakeOn(create: CreateConnection, settings: WarehouseSettings, baseDir: string): Engine {
  const options = optionsOf(settings, baseDir);
  const { timeout } = settings;
  const running = new Set<RowStatement>();
  let session: Promise<Connection> | undefined;

  const open = (): Promise<Connection> =>
    new Promise((done, fail) => {
      const connection = create(options);
      connection.connectAsync((error) => (error ? fail(error) : done(connection))).catch(fail);
    });
  const destroy = (ended: Promise<Connection> | undefined): Promise<unknown> | undefined =>
    ended?.then((connection) => new Promise((done) => connection.destroy(done))).catch(() => {});

  const execute = async (
    connection: Connection,
    sqlText: string,
    binds?: string[],
    zone?: string,
  ): Promise<unknown[][]> => {
    const parameters = {
      STATEMENT_TIMEOUT_IN_SECONDS: Math.ceil(timeout / 1000),
      QUERY_TAG: "vigil",
      ...(zone && { TIMEZONE: zone }),
    };
    const { promise, statement } = start(connection, { sqlText, binds, parameters });
    running.add(statement);
    try {
      return await pTimeout(promise, { milliseconds: timeout, message: timedOut(timeout) });
    } catch (error) {
      statement.cancel(() => {});
      throw error;
    } finally {
      running.delete(statement);
    }
  };

  const run = async (sql: string, binds?: string[], zone?: string, retry = true): Promise<unknown[][]> => {
    session ??= pTimeout(open(), { milliseconds: timeout, message: "Snowflake did not answer the login" });
    const mine = session;
    let connection: Connection | undefined;
    try {
      connection = await mine;
      return await execute(connection, sql, binds, zone);
    } catch (error) {
      if (connection?.isUp()) throw error;
      if (session === mine) session = undefined;
      // Snowflake ends a session that has been idle for four hours.
      if (connection && retry) return run(sql, binds, zone, false);
      throw error;
    }
  };

  return {
    dialect,
    async describe(name) {
      // DataHub lower-cases Snowflake's names, which are upper case unless they were created in quotes.
      const written = name.database ?? options.database;
      if (!written) throw new InputError("neither the dataset's name nor the URL gives a database");
      const database = written === written.toLowerCase() ? written.toUpperCase() : written;
      const sql = `SELECT table_schema, table_name, column_name, data_type FROM ${dialect.quote(database)}.information_schema.columns
        WHERE UPPER(table_name) = UPPER(?) AND UPPER(table_schema) = UPPER(?) ORDER BY ordinal_position`;
      const rows = (await run(sql, [name.table, name.schema ?? options.schema ?? "PUBLIC"])) as [
        string,
        string,
        string,
        string,
      ][];
      const listings = rows.map(([schema, table, name, type]) => ({ path: [database, schema, table], name, type }));
      return layoutOf(listings, name, dialect);
    },
    query: (sql, zone) => run(sql, undefined, zone),
    async close() {
      for (const statement of running) statement.cancel(() => {});
      await destroy(session);
    },
  };
}

function start(
  connection: Connection,
  request: Omit<Parameters<Connection["execute"]>[0], "complete">,
): { promise: Promise<unknown[][]>; statement: RowStatement } {
  let complete: (error: unknown, statement: unknown, rows?: unknown[][]) => void = () => {};
  const promise = new Promise<unknown[][]>((done, fail) => {
    complete = (error, _statement, rows) => (error ? fail(error) : done(rows ?? []));
  });
  return { promise, statement: connection.execute({ ...request, complete }) };
}

export const connect: Connect = async (settings, baseDir) => {
  // On import the SDK otherwise queries the metadata addresses of three clouds, for its telemetry.
  process.env.SNOWFLAKE_DISABLE_PLATFORM_DETECTION ??= "true";
  const { default: sdk } = await importDriver("snowflake-sdk@3", () => import("snowflake-sdk"));
  // Otherwise it logs to stdout, and to a file in the working directory.
  sdk.configure({ logLevel: "OFF" });
  return snowflakeOn(sdk.createConnection, settings, baseDir);
};
