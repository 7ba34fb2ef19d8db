import type { Ledger, Sql } from "../ledger/ledger.ts";

declare const holdsIncidentLock: unique symbol;

/** A transaction that holds the incident lock. Only `withIncidentLock` makes one, and every write requires one. */
export type LockedSql = Sql & { readonly [holdsIncidentLock]: true };

/** Investigations and guards refer to each other and change seldom, so their writers share a lock and cannot deadlock. */
export function withIncidentLock<Result>(ledger: Ledger, body: (sql: LockedSql) => Promise<Result>): Promise<Result> {
  return ledger.transaction(async (sql) => {
    await sql.query("select pg_advisory_xact_lock(hashtext('vigil.cases'))");
    return body(sql as LockedSql);
  });
}
