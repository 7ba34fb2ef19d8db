import { readFileSync } from "node:fs";
import { postgresPool } from "../../src/ledger/ledger.ts";
import jobs from "../../src/ledger/migrations/001-jobs.ts";
import memories from "../../src/ledger/migrations/002-memories.ts";
import notices from "../../src/ledger/migrations/003-notices.ts";
import diagnoses from "../../src/ledger/migrations/004-diagnoses.ts";
import { entry } from "./catalog.ts";

/** Reads a file of what version 0.1.0 stored: a line about the capture, then ledger rows and DataHub aspects. */
export function readCapture(file) {
  const lines = readFileSync(file, "utf8").trim().split("\n");
  const [about, ...stored] = lines.map((line) => JSON.parse(line));
  const aspects = stored.flatMap(({ urn, aspect, value }) => (urn ? entry(urn, aspect, value) : []));
  return { ...about, rows: stored.filter(({ table }) => table), aspects };
}

/** The URL of a ledger with version 0.1.0's schema and these rows. */
export async function firstVersionLedger(postgres, rows) {
  const url = await postgres.freshDatabase();
  const pool = postgresPool(url, 1);
  await pool.query(`create schema vigil; ${jobs} ${memories} ${notices} ${diagnoses}
    create table migrations (version int primary key, applied_at timestamptz not null default now());
    insert into migrations select generate_series(1, 4), now() - interval '1 year'`);
  for (const { table, row } of rows) {
    const insert = `insert into ${table} overriding system value select * from json_populate_record(null::${table}, $1)`;
    await pool.query(insert, [JSON.stringify(row)]);
  }
  await pool.query(`alter table metric_points alter id restart 1000; alter table memory_history alter id restart 1000;
    alter table outbox alter revision restart 1000`);
  await pool.end();
  return url;
}
