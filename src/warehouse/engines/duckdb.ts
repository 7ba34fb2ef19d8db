import { setTimeout as sleep } from "node:timers/promises";
import type { DuckDBInstance } from "@duckdb/node-api";
import { messageOf, UnavailableError } from "../../base/errors.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, importDriver, layoutOf } from "../engine.ts";
import { Deadlines } from "./deadlines.ts";
import { existingFile } from "./file.ts";

export const dialect: Dialect = {
  ...STANDARD,
  parseNumber: (text) => `CASE WHEN REGEXP_MATCHES(${text}, ${NUMBER_PATTERN}) THEN TRY_CAST(${text} AS DOUBLE) END`,
  isIso: (text) => `REGEXP_MATCHES(${text}, ${ISO_PATTERN})`,
  seconds: (value) => `EPOCH(${value})`,
  hash: (text) => `CAST(HASH(${text}) % 16777216 AS INTEGER)`,
};

const COLUMNS = `SELECT table_schema, table_name, column_name, data_type FROM information_schema.columns
  WHERE lower(table_name) = lower($1) AND lower(table_schema) = lower($2) AND table_catalog = current_database()
  ORDER BY ordinal_position`;

export const connect: Connect = async ({ url, timeout }, baseDir) => {
  const driver = await importDriver("@duckdb/node-api@1", () => import("@duckdb/node-api"));
  const deadlines = new Deadlines(timeout);
  let shared: Promise<DuckDBInstance> | undefined;
  let users = 0;

  const open = async (): Promise<DuckDBInstance> => {
    const path = await existingFile(url, baseDir);
    for (let waited = 0; ; waited += 100) {
      try {
        return await driver.DuckDBInstance.create(path, {
          access_mode: "READ_ONLY",
          autoinstall_known_extensions: "false",
        });
      } catch (error) {
        if (!/lock/i.test(messageOf(error))) throw error;
        if (waited >= timeout)
          throw new UnavailableError(`another process kept ${path} locked for ${timeout / 1000} s`);
        await sleep(100);
      }
    }
  };

  const runOn = async (
    instance: DuckDBInstance,
    sql: string,
    values?: string[],
    zone?: string,
  ): Promise<unknown[][]> => {
    const connection = await instance.connect();
    const query = async (): Promise<unknown[][]> => {
      if (zone) await connection.run(`SET SESSION TimeZone = '${zone}'`);
      return (await connection.runAndReadAll(sql, values)).getRowsJS();
    };
    return deadlines.run(connection, query).finally(() => connection.closeSync());
  };

  // Even a reader locks writers out, so the file is open only while queries run. They share it, because closing
  // one handle would drop the whole process's lock.
  const run = async (sql: string, values?: string[], zone?: string): Promise<unknown[][]> => {
    shared ??= open();
    users++;
    let instance: DuckDBInstance | undefined;
    try {
      instance = await shared;
      return await runOn(instance, sql, values, zone);
    } finally {
      if (--users === 0) {
        shared = undefined;
        instance?.closeSync();
      }
    }
  };

  return {
    dialect,
    async describe(name) {
      const rows = (await run(COLUMNS, [name.table, name.schema ?? "main"])) as [string, string, string, string][];
      return layoutOf(
        rows.map(([schema, table, name, type]) => ({ path: [schema, table], name, type })),
        name,
        dialect,
      );
    },
    query: (sql, zone) => run(sql, undefined, zone),
    async close() {
      deadlines.stopAll();
    },
  };
};
