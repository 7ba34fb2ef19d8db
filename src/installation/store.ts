import { randomUUID } from "node:crypto";
import type { Sql } from "../ledger/ledger.ts";

// All of the ledger SQL for deciding which installation owns DataHub.

/** Old tokens are kept, because other replicas may renew several times between a replica's read and its look-up. */
const OLDER_TOKENS_KEPT = 20;

/** Returns the tokens, of those given, that this ledger issued. */
export async function ownTokens(sql: Sql, tokens: string[]): Promise<Set<string>> {
  const query = "select token from installation_tokens where token = any ($1)";
  return new Set((await sql.query<{ token: string }>(query, [tokens])).map(({ token }) => token));
}

/** Saves a token before DataHub has it, so that a crash between the two leaves the ledger the owner. */
export async function issueToken(sql: Sql, current: string | undefined): Promise<string> {
  const token = randomUUID();
  await sql.query(
    `with pruned as (
       delete from installation_tokens where id < (select id from installation_tokens where token = $2) - ${OLDER_TOKENS_KEPT}
     ) insert into installation_tokens (token) values ($1)`,
    [token, current ?? null],
  );
  return token;
}

/** Notes that DataHub holds writes that this ledger did not make. */
export async function noteTakeover(sql: Sql): Promise<void> {
  await sql.query("with pruned as (delete from takeovers where caught_up) insert into takeovers (at) values (default)");
}

/** Why the ledger may lack something that DataHub has. */
export interface Lag {
  /** The latest takeover that no replica has finished catching up with. */
  takeover: string | null;
  /** The database as it runs now, if it has been restored, copied or restarted since the ledger last caught up. */
  newInstance: string | null;
}

export async function possibleLag(sql: Sql): Promise<Lag | undefined> {
  const [lag] = await sql.query<Lag>(
    `select (select max(id) from takeovers where not caught_up) as takeover,
       nullif(database_instance(), (select instance from caught_up_instance)) as "newInstance"`,
  );
  return lag?.takeover || lag?.newInstance ? lag : undefined;
}

/** Pass the lag as it was read before the catch-up, so that a restore during the catch-up is still noticed. */
export async function markCaughtUp(sql: Sql, { takeover, newInstance }: Lag): Promise<void> {
  await sql.query(
    `with marked as (update takeovers set caught_up = true where id <= $1)
     update caught_up_instance set instance = $2 where $2::text is not null`,
    [takeover, newInstance],
  );
}
