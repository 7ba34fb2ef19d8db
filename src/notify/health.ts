import { messageOf } from "../base/errors.ts";
import type { Sql } from "../ledger/ledger.ts";
import { NOTIFY } from "./notices.ts";

// Whether each channel takes messages. No channel can be tested without posting to it, so this goes by real attempts.
// They are kept in the ledger, because any replica may make one.

export interface ChannelAttempt {
  channel: string;
  problem: string | null;
  at: Date;
}

/** Passes on the outcome of `post`, and records it. */
export async function recordAttempt(
  sql: Sql,
  channel: string,
  posting: Promise<number | undefined>,
): Promise<number | undefined> {
  const problem = await posting.then(
    (waitMs) => (waitMs === undefined ? null : `notifications.${channel}.url asked Vigil to try again later`),
    messageOf,
  );
  // If this failed a message that has been taken, the message would be sent twice.
  await sql
    .query(
      `insert into channel_attempts values ($1, $2, now())
       on conflict (channel) do update set problem = excluded.problem, at = excluded.at`,
      [channel, problem],
    )
    .catch(() => {});
  return posting;
}

/** Each channel's latest attempt. A failure is left out once no message is waiting and no dead letter remains of it. */
export function latestAttempts(sql: Sql): Promise<ChannelAttempt[]> {
  return sql.query(
    `select channel, problem, at from channel_attempts where problem is null or exists (
       select from (select handler, key from due_work union all select handler, key from dead_letters) undelivered
       where handler = $1 and starts_with(key, channel || ':'))`,
    [NOTIFY],
  );
}
