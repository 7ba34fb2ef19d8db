import type { CachedObservation, ProfileStore } from "../diagnosis/observe/profile-cache.ts";
import type { Sql } from "../ledger/ledger.ts";

export function profileStoreOn(sql: Sql): ProfileStore {
  return {
    async load(table) {
      return (
        await sql.query<{ body: CachedObservation }>("select body from table_profiles where urn = $1", [table])
      )[0]?.body;
    },
    async save(table, observation) {
      await sql.query(
        "insert into table_profiles (urn, body) values ($1, $2) on conflict (urn) do update set body = $2, saved_at = now()",
        [table, JSON.stringify(observation)],
      );
    },
  };
}

/** Forgets the tables that nothing has probed since some time. */
export async function pruneProfiles(sql: Sql, before: Date): Promise<void> {
  await sql.query("delete from table_profiles where saved_at < $1", [before]);
}
