import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import { parseConfig } from "../../src/config/load.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import type { LearnedByTable } from "../../src/diagnosis/baseline.ts";
import type { Due } from "../../src/diagnosis/due.ts";
import type { DiagnosisFacts } from "../../src/diagnosis/facts.ts";
import type { Table } from "../../src/diagnosis/lineage/tables.ts";
import type { Lineage } from "../../src/diagnosis/lineage/upstream.ts";
import { observe } from "../../src/diagnosis/observe/observe.ts";
import { decide } from "../../src/diagnosis/verdict.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";

// biome-ignore lint/suspicious/noExplicitAny: generated rows hold whatever their table's columns do
export type Row = Record<string, any>;

export interface TableData {
  name: string;
  inputs?: string[];
  columns: Record<string, string>;
  rows: Row[];
  /** What the catalog says, where it differs from the warehouse. */
  catalog?: Partial<Table>;
  /** In the catalog only. */
  absent?: boolean;
}

export type Chance = ReturnType<typeof chanceFrom>;

export function chanceFrom(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const uniform = (): number => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (((again ^ (again >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
  const normal = (): number => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const poisson = (mean: number): number => {
    let count = 0;
    let time = -Math.log(uniform());
    for (; time < mean; count++) time -= Math.log(uniform());
    return count;
  };
  return { uniform, normal, poisson };
}

export const MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,demand,PROD)";
export const urnOf = (name: string): string => datasetUrn("sqlite", `shop.main.${name.toLowerCase()}`);

export function writeSqlite(path: string, tables: TableData[]): void {
  const quote = (name: string) => `"${name.replaceAll('"', '""')}"`;
  const database = new Database(path);
  database.exec("PRAGMA synchronous = OFF; BEGIN");
  for (const { name, columns, rows } of tables.filter(({ absent }) => !absent)) {
    const names = Object.keys(columns);
    database.exec(`CREATE TABLE ${quote(name)} (${names.map((one) => `${quote(one)} ${columns[one]}`)})`);
    const values = JSON.stringify(rows.map((row) => names.map((one) => row[one])));
    database
      .prepare(`INSERT INTO ${quote(name)} SELECT ${names.map((_, n) => `value ->> ${n}`)} FROM json_each(?)`)
      .run([values]);
  }
  database.exec("COMMIT");
  database.close();
}

/** A model that reads every table which nothing else reads. */
export function lineageOf(data: TableData[]): Lineage {
  const tables = data.map(({ name, inputs = [], columns, catalog }) => ({
    urn: urnOf(name),
    inputs: inputs.map(urnOf).sort(),
    outside: [],
    gaps: [],
    columns: Object.entries(columns).map(([name, type]) => ({ name, type })),
    key: [],
    sources: [],
    ...catalog,
  }));
  const leaves = tables.filter(({ urn }) => !tables.some(({ inputs }) => inputs.includes(urn)));
  const hops: Lineage["hops"] = [
    {
      urn: MODEL,
      kind: "pass-through",
      depth: 0,
      upstreams: (leaves.length > 0 ? leaves : tables).map(({ urn }) => urn),
    },
    ...tables
      .toReversed()
      .map(({ urn, inputs }, n) => ({ urn, kind: "table" as const, depth: n + 1, upstreams: inputs })),
  ];
  const reads = new Map(hops[0].upstreams.map((urn) => [urn, null]));
  return { subject: MODEL, hops, tables, reads, deployments: [], truncated: false };
}

export interface Setting {
  diagnosis?: object;
  learned?: LearnedByTable;
  /** Probes far enough back to judge from here on. */
  first?: Due;
}

/** Writes the tables to a real SQLite file and probes them. */
export async function factsOf(
  data: TableData[],
  due: Due,
  { diagnosis, learned, first }: Setting = {},
): Promise<DiagnosisFacts> {
  const folder = mkdtempSync(join(tmpdir(), "vigil-world-"));
  const config = parseConfig(
    { diagnosis, warehouses: [{ platform: "sqlite", platform_instance: "shop", url: "sqlite://shop.db" }] },
    folder,
  );
  const warehouses = openWarehouses(config);
  try {
    writeSqlite(join(folder, "shop.db"), data);
    const observations = await observe(lineageOf(data).tables, due, { warehouses, config }, { first, learned });
    return { observations, due, config, learned };
  } finally {
    await warehouses.close();
    rmSync(folder, { recursive: true });
  }
}

export async function diagnosisOf(data: TableData[], due: Due, setting?: Setting) {
  return decide(lineageOf(data), await factsOf(data, due, setting)).diagnosis;
}
