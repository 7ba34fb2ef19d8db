import pg from "pg";

async function connected(url, use) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return use(client).finally(() => client.end());
}

/**
 * Copies a Postgres ledger as it is now. The function returned puts that copy back, or into another ledger, whether or
 * not Vigil is running.
 */
export async function backUp(url) {
  const tables = await connected(url, async (client) => {
    await client.query("begin isolation level repeatable read");
    const names = await client.query("select tablename from pg_tables where schemaname = 'vigil'");
    const copies = [];
    for (const { tablename } of names.rows) {
      const { rows } = await client.query(`select array_agg(one::text) as rows from vigil.${tablename} one`);
      copies.push({ name: `vigil.${tablename}`, rows: rows[0].rows ?? [] });
    }
    return copies;
  });
  return (target = url) =>
    connected(target, async (client) => {
      // A real restore ends every session. The replica role lets the tables be filled in any order.
      await client.query(`select pg_terminate_backend(pid) from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid() and state <> 'idle'`);
      await client.query(
        `begin; set local session_replication_role = replica; truncate ${tables.map(({ name }) => name)}`,
      );
      for (const { name, rows } of tables) {
        const insert = `insert into ${name} overriding system value select (one::${name}).* from unnest($1::text[]) one`;
        await client.query(insert, [rows]);
      }
      await client.query("commit");
    });
}
