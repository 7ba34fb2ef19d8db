// The description of a benchmark project: its data, its dbt nodes, its ML models and the changes made to it.
import { DateTime } from "luxon";

/** A table in a wheel. It is loaded as `files.<name>`, from which the sources select. */
export interface DataFile {
  path: string;
  /** The columns to load, as in CREATE TABLE. */
  columns: string;
  /** A pandas query that samples the rows. */
  sample?: string;
}

/** A table in the schema `raw`. */
export interface Source {
  name: string;
  /** Selects every row that the source will ever hold. They are kept as `archive.<name>`. */
  rows: string;
  /** The column that says when a row arrives. A source without one is always whole. */
  arrival?: string;
  /** If this is set, a later row replaces the earlier one with the same key. */
  replacedBy?: string;
}

/** A dbt model or snapshot. Its SQL may use ref, source, this, is_incremental and the variable run_date. */
export type DbtNode = { name: string; sql: string } & (
  | { materialized: "view" | "table" | "ephemeral" }
  | { materialized: "incremental"; uniqueKey?: string[] }
  | { materialized: "snapshot"; uniqueKey: string; updatedAt: string }
);

/** An ML model, which reads every column of its training table. */
export interface MlModel {
  name: string;
  table: string;
}

/** In the SQL of an edit, `{start}` stands for the first day that the change affects. */
export type Edit =
  | { kind: "before-build" | "after-build"; sql: string }
  | { kind: "deploy"; node: string; from: string; to: string }
  | { kind: "stall"; node: string };

export interface Change {
  name: string;
  model: string;
  edits: Edit[];
  /** The tables that a right diagnosis blames. A harmless change has none. */
  culprits: string[];
  /** How many days of data the change has affected. The default is three. */
  days?: number;
  /** Whether a harmless change is allowed to alter the model's input, as a real price rise does. */
  altersInput?: boolean;
}

export interface Project {
  name: string;
  timeZone: string;
  wheel: { name: string; version: string; sha256: string };
  files: Record<string, DataFile>;
  sources: Source[];
  /** The nodes in build order. */
  nodes: DbtNode[];
  models: MlModel[];
  changes: Change[];
  /** The first and last whole days of the data. */
  span: { from: string; to: string };
  /** On the first of these days and every second one after it, the catalog has ingested a deploy. */
  faultDays: string[];
  /** The days on which the untouched data looks most like a fault. */
  hardDays: string[];
}

export const beforeBuild = (sql: string): Edit => ({ kind: "before-build", sql });
export const afterBuild = (sql: string): Edit => ({ kind: "after-build", sql });
export const deploy = (node: string, from: string, to: string): Edit => ({ kind: "deploy", node, from, to });
export const stall = (node: string): Edit => ({ kind: "stall", node });

export function fault(name: string, model: string, culprits: string | string[], ...edits: Edit[]): Change {
  return { name, model, edits, culprits: [culprits].flat() };
}

export function harmless(name: string, model: string, ...edits: Edit[]): Change {
  return { name: `harmless: ${name}`, model, edits, culprits: [] };
}

export const untouched = (model: string): Change => ({ name: "untouched", model, edits: [], culprits: [] });

export function addDays(day: string, days: number): string {
  const result = DateTime.fromISO(day, { zone: "utc" }).plus({ days }).toISODate();
  if (!result) throw new Error(`${day} is not a date`);
  return result;
}

/** The first day of data that a change affects, when it is diagnosed as of `day`. */
export const startOf = (change: Change, day: string): string => addDays(day, 1 - (change.days ?? 3));

export function named<T extends { name: string }>(items: T[], name: string): T {
  const item = items.find((each) => each.name === name);
  if (!item) throw new Error(`There is no ${name}. Choose from: ${items.map((each) => each.name).join(", ")}`);
  return item;
}
