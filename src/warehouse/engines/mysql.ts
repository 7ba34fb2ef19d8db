import type { PoolConnection, RowDataPacket } from "mysql2/promise";
import pTimeout from "p-timeout";
import { mysqlPool } from "../../database/mysql.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, layoutOf } from "../engine.ts";
import { cancelIfBlocking, type LockWatch } from "./lock-watch.ts";

export const dialect: Dialect = {
  ...STANDARD,
  quote: (identifier) => `\`${identifier.replaceAll("`", "``")}\``,
  notNan: (value) => value,
  parseNumber: (text) => `CASE WHEN ${text} REGEXP ${NUMBER_PATTERN} THEN CAST(${text} AS DOUBLE) END`,
  isIso: (text) => `${text} REGEXP ${ISO_PATTERN}`,
  // Sessions are in UTC, so an instant reads as UTC wall time. Dividing an integer would round to four places.
  seconds: (value) => `CAST(TIMESTAMPDIFF(SECOND, '1970-01-01 00:00:00', ${value}) AS DOUBLE)`,
  timeLiteral: (text, type) => STANDARD.timeLiteral(text, type === "instant" ? "wall" : type),
  // The usual collations would take labels that differ in case for one.
  text: (value) => `CAST(${value} AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin`,
  hash: (text) => `(CRC32(${text}) & 16777215)`,
  dateIn: (instant, zone) => `DATE(CONVERT_TZ(${instant}, @@session.time_zone, '${zone}'))`,
  timestamp: "instant",
};

const COLUMNS = `SELECT table_schema, table_name, column_name, IF(column_type = 'tinyint(1)', 'boolean', data_type)
  FROM information_schema.columns
  WHERE LOWER(table_name) = LOWER(?) AND LOWER(table_schema) = LOWER(COALESCE(?, DATABASE())) ORDER BY ordinal_position`;

export const connect: Connect = ({ url, timeout, concurrency }) => {
  const pool = mysqlPool(url, { connectionLimit: concurrency, connectTimeout: timeout, rowsAsArray: true });
  const prepared = new WeakSet<object>();
  const busy = new Set<PoolConnection>();
  // MariaDB and MySQL name the limit differently. Each skips the other's comment: MariaDB ignores versions from 5.7 on.
  const limit = `/*M! , max_statement_time = ${timeout / 1000} */ /*!50708 , max_execution_time = ${Math.ceil(timeout)} */`;

  // Listing other sessions needs a privilege. So the watch prepares the same query on a spare connection, which takes
  // the same metadata locks and reads nothing. If that has to wait, an ALTER TABLE is queued.
  const lockWatchOn = ({ threadId }: PoolConnection, sql: string): LockWatch => ({
    async isBlocking() {
      const spare = await pool.getConnection();
      busy.add(spare);
      try {
        await spare.query({ sql: "SET lock_wait_timeout = 1", timeout });
        const failure = await pTimeout(spare.prepare(sql), { milliseconds: timeout }).then(
          () => void spare.unprepare(sql),
          (error: NodeJS.ErrnoException) => error,
        );
        if (failure && failure.code !== "ER_LOCK_WAIT_TIMEOUT") throw failure;
        await spare.query({ sql: "SET lock_wait_timeout = DEFAULT", timeout });
        spare.release();
        return failure !== undefined;
      } catch (error) {
        spare.destroy();
        throw error;
      } finally {
        busy.delete(spare);
      }
    },
    async cancel() {
      const spare = await pool.getConnection();
      await spare.query({ sql: `KILL QUERY ${threadId}`, timeout }).finally(() => spare.release());
    },
  });

  const run = async (sql: string, values?: (string | null)[]): Promise<unknown[][]> => {
    const connection = await pool.getConnection();
    // The server stops a slow query. This is for a server that has gone silent.
    const patience = { timeout: timeout + 2000 };
    busy.add(connection);
    try {
      if (!prepared.has(connection.connection)) {
        await connection.query({ sql: `SET time_zone = '+00:00' ${limit}`, ...patience });
        await connection.query({ sql: "SET SESSION TRANSACTION READ ONLY", ...patience });
        prepared.add(connection.connection);
      }
      const [rows] = await (values
        ? connection.execute<RowDataPacket[][]>({ sql, ...patience }, values)
        : cancelIfBlocking(connection.query<RowDataPacket[][]>({ sql, ...patience }), lockWatchOn(connection, sql)));
      connection.release();
      return rows;
    } catch (error) {
      connection.destroy();
      throw error;
    } finally {
      busy.delete(connection);
    }
  };

  return {
    dialect,
    async describe(name) {
      const rows = await run(COLUMNS, [name.table, name.schema ?? null]);
      const listings = rows.map(([schema, table, name, type]) => ({
        path: [String(schema), String(table)],
        name: String(name),
        type: String(type),
      }));
      return layoutOf(listings, name, dialect);
    },
    query: (sql) => run(sql),
    async close() {
      for (const connection of busy) connection.destroy();
      await pool.end();
    },
  };
};
