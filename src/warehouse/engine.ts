import { InputError, UnavailableError } from "../base/errors.ts";
import type { WarehouseSettings } from "../config/warehouses.ts";
import type { Dialect } from "./dialect.ts";

/** A table as the catalog spells it, which may differ in case from the warehouse. */
export interface TableName {
  database?: string;
  schema?: string;
  table: string;
}

export interface Column {
  name: string;
  type: string;
}

export interface Partition extends Column {
  /** SQL for its value, where the quoted name will not do. */
  value?: string;
}

/** A table's real name and columns, from the warehouse's metadata. */
export interface Layout {
  /** The parts of the real name. */
  path: string[];
  columns: Column[];
  /** The warehouse bills by this column, and may refuse a query that is not bounded on it. */
  partition?: Partition;
  /** Whether the table is empty, on engines whose metadata says so. */
  empty?: boolean;
  /** Row-level security may hide some of its rows from this user. */
  restricted?: boolean;
}

/** A read-only connection to one warehouse. Each file in `engines/` that `registry.ts` lists makes one. */
export interface Engine {
  dialect: Dialect;
  /** Undefined if there is no such table, or we may not see it. */
  describe(name: TableName): Promise<Layout | undefined>;
  /** `zone` is the session's time zone, on engines that let one query set it. */
  query(sql: string, zone?: string): Promise<unknown[][]>;
  close(): Promise<void>;
}

export type Connect = (settings: WarehouseSettings, baseDir: string) => Engine | Promise<Engine>;

/** One line of an information schema: the parts of a table's real name, then a column and its type. */
export type Listing = { path: string[] } & Column;

/** Of the tables that match a name in any case, the one spelled the same, else the only one. */
export function layoutOf(listings: Listing[], name: TableName, dialect: Dialect): Layout | undefined {
  const quoted = ({ path }: Listing): string => path.map(dialect.quote).join(".");
  const exact = listings.filter(
    ({ path }) => path.at(-1) === name.table && (name.schema ?? path.at(-2)) === path.at(-2),
  );
  const found = exact.length > 0 ? exact : listings;
  const [from, ...others] = [...new Set(found.map(quoted))].sort();
  if (others.length > 0) throw new InputError(`the name fits several tables: ${[from, ...others].join(", ")}`);
  return found[0] && { path: found[0].path, columns: found.map(({ name, type }) => ({ name, type })) };
}

/** Loads a driver that is not installed with Vigil. */
export async function importDriver<Driver>(name: string, load: () => Promise<Driver>): Promise<Driver> {
  try {
    return await load();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new InputError("its driver is not installed", {
      remedy: `run "npm install ${name}" where Vigil is installed`,
    });
  }
}

/**
 * Keeps an engine that has no read-only mode from writing. Such an engine runs one statement for each request, and has
 * no SELECT that writes.
 */
export function onlySelect(sql: string): string {
  if (!/^SELECT\s/.test(sql)) throw new InputError("the query tried to write");
  return sql;
}

export function timedOut(timeoutMs: number): Error {
  return new UnavailableError(`the query was stopped after ${timeoutMs / 1000} s`);
}

export const SHUTTING_DOWN = "Vigil is shutting down";
