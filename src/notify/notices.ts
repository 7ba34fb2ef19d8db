import { uniqBy } from "es-toolkit";
import { clip } from "../base/text.ts";
import type { DueWork } from "../jobs/due-work.ts";
import type { Sql } from "../ledger/ledger.ts";
import { GATHER_MS } from "./pacing.ts";

export const NOTIFY = "send-notifications";

const MAX_REASON_LENGTH = 1000;

/** Something that people should hear about. All notices with the same cause become one message. */
export interface Notice {
  /** An id for what happened. It is the same for everything that it affected. */
  cause: string;
  /** The memory or model affected. */
  subject: string;
  event:
    | "memory.expired"
    | "memory.suspect"
    | "memory.recovered"
    | "incident.opened"
    | "incident.resolved"
    | "diagnosis.cleared"
    | "diagnosis.inconclusive";
  /** What happened, in plain text. It never quotes a memory. */
  reason: string;
  /** The entity that changed or is to blame. */
  entity: string;
  owners: string[];
}

/** Messages in a lane keep their order and share a pace. A storm of memories never delays news of a model. */
export type Lane = `${string}:${"memories" | "models"}`;

export function isAboutMemory({ event }: Pick<Notice, "event">): boolean {
  return event.startsWith("memory.");
}

/** The outbox for notifications. They commit with the verdict that caused them, and a job then delivers them. */
export class Notices {
  readonly #work: DueWork;
  readonly #channels: string[];

  constructor(work: DueWork, channels: string[]) {
    this.#work = work;
    this.#channels = channels;
  }

  /**
   * Staging a notice again does nothing, unless its memory has had other news since. Then it is a second occurrence,
   * such as a table deleted again on the day that it came back, and silence would leave "recovered" as the last word.
   */
  async stage(sql: Sql, notices: Notice[]): Promise<void> {
    if (notices.length === 0 || this.#channels.length === 0) return;
    const rows = uniqBy(notices, ({ cause, subject }) => `${cause} ${subject}`).map((notice) => ({
      ...notice,
      reason: clip(notice.reason, MAX_REASON_LENGTH, "").replace(/[\p{Cc}\p{Cs}]/gu, " "),
      topic: isAboutMemory(notice) ? "memories" : "models",
    }));
    const opened = await sql.query<{ lane: Lane }>(
      `with given as (
         select * from json_to_recordset($1)
           given (subject text collate "C", cause text collate "C", event text, entity text, reason text, owners jsonb, topic text)
       ), added as (
         insert into notices (subject, cause, occurrence, event, entity, reason, owners)
         select subject, cause, case when topic = 'models' then 0 else coalesce(past.occurrence + past.superseded::int, 0) end,
           event, entity, reason, owners
         from given, lateral (
           select max(occurrence) filter (where cause = given.cause) as occurrence,
             max(position) > max(position) filter (where cause = given.cause) as superseded
           from notices where subject = given.subject) past
         order by subject, cause on conflict do nothing returning subject, cause, occurrence
       ) insert into deliveries (lane, cause, occurrence)
       select distinct channel || ':' || topic, cause, occurrence
       from added join given using (subject, cause), unnest($2::text[]) channel
       order by 1, 2, 3 on conflict do nothing returning lane`,
      [JSON.stringify(rows), this.#channels],
    );
    const lanes = opened.map(({ lane }) => lane);
    await this.#work.mark(sql, NOTIFY, lanes, { delayMs: GATHER_MS });
  }

  /** Moves the times that pace the messages back with a clock that has been set back. */
  async rewind(sql: Sql, ms: number): Promise<void> {
    const step = "$1 * interval '1 ms'";
    await sql.query(
      `with staged as (update notices set created_at = now() where created_at > now()
       ), paused as (update channel_pauses set until = until - ${step}
       ) update deliveries set staged_at = least(staged_at, now()), closed_at = closed_at - ${step}
       where staged_at > now() or closed_at > now() - interval '1 hour'`,
      [ms],
    );
  }

  /** Forgets causes that began before some time, delivered or not. */
  async prune(sql: Sql, before: Date): Promise<void> {
    await sql.query("delete from deliveries where staged_at < $1", [before]);
    await sql.query(
      `delete from notices where created_at < $1 and (cause, occurrence) not in (select cause, occurrence from deliveries)`,
      [before],
    );
  }
}
