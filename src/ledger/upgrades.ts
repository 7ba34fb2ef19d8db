import type { Sql } from "./ledger.ts";

/** Runs an upgrade that a migration asked for, unless it has finished before. It may be cut short and run again. */
export async function upgradeOnce(sql: Sql, name: string, upgrade: () => Promise<void>): Promise<void> {
  if ((await sql.query("select from pending_upgrades where name = $1", [name])).length === 0) return;
  await upgrade();
  await sql.query("delete from pending_upgrades where name = $1", [name]);
}
