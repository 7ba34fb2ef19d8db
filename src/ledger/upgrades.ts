import type { Sql } from "./ledger.ts";

/** Runs an upgrade if a migration listed it in `pending_upgrades`. An interrupted one runs again, so it must be idempotent. */
export async function upgradeOnce(sql: Sql, name: string, upgrade: () => Promise<void>): Promise<void> {
  if ((await sql.query("select from pending_upgrades where name = $1", [name])).length === 0) return;
  await upgrade();
  await sql.query("delete from pending_upgrades where name = $1", [name]);
}
