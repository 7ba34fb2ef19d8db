import { InputError } from "../base/errors.ts";
import type { Sql } from "./ledger.ts";
import jobs from "./migrations/001-jobs.ts";
import memories from "./migrations/002-memories.ts";
import notices from "./migrations/003-notices.ts";
import diagnoses from "./migrations/004-diagnoses.ts";
import schedules from "./migrations/005-schedules.ts";
import profiles from "./migrations/006-profiles.ts";
import records from "./migrations/007-records.ts";
import databaseInstance from "./migrations/008-database-instance.ts";
import memoryFilters from "./migrations/009-memory-filters.ts";
import checks from "./migrations/010-checks.ts";
import recall from "./migrations/011-recall.ts";
import guardHistory from "./migrations/012-guard-history.ts";
import health from "./migrations/013-health.ts";
import explanations from "./migrations/014-explanations.ts";
import noticeDetails from "./migrations/015-notice-details.ts";
import stampsAndCounts from "./migrations/016-stamps-and-counts.ts";
import searchCounts from "./migrations/017-search-counts.ts";

/** Applied in order, once each. A migration that has been released is never edited. */
const MIGRATIONS = [
  jobs,
  memories,
  notices,
  diagnoses,
  schedules,
  profiles,
  records,
  databaseInstance,
  memoryFilters,
  checks,
  recall,
  guardHistory,
  health,
  explanations,
  noticeDetails,
  stampsAndCounts,
  searchCounts,
];

/** Brings the schema up to date. Call it in a transaction, so that its lock makes replicas that start together take turns. */
export async function migrate(sql: Sql): Promise<void> {
  await sql.query("select pg_advisory_xact_lock(hashtext('vigil.migrate'))");
  await sql.query("create schema if not exists vigil");
  await sql.query(
    "create table if not exists migrations (version int primary key, applied_at timestamptz not null default now())",
  );
  const applied = (await sql.query("select version from migrations")).length;
  if (applied > MIGRATIONS.length) throw new InputError("a newer Vigil has migrated this ledger: upgrade this one too");
  for (const [index, statements] of MIGRATIONS.entries()) {
    if (index < applied) continue;
    await sql.query(statements);
    await sql.query("insert into migrations (version) values ($1)", [index + 1]);
  }
}
