import type { DueWork } from "../jobs/due-work.ts";
import type { Sql } from "../ledger/ledger.ts";

export const NOTIFY = "send-notifications";

/** Long enough for the rest of one cause's consequences to be judged, so that they share a message. */
const GATHER_MS = 2000;

/** Something that people should hear about. All notices with the same cause become one message. */
export interface Notice {
  /** An id for what happened, without colons. It is the same for everything that it affected. */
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

/** The outbox for notifications. They commit with the verdict that caused them, and a job then delivers them. */
export class Notices {
  readonly #work: DueWork;
  readonly #channels: string[];

  constructor(work: DueWork, channels: string[]) {
    this.#work = work;
    this.#channels = channels;
  }

  async stage(sql: Sql, notices: Notice[]): Promise<void> {
    if (notices.length === 0 || this.#channels.length === 0) return;
    const added = await sql.query<{ cause: string }>(
      `insert into notices (cause, subject, body)
       select cause, subject, body::json from unnest($1::text[], $2::text[], $3::text[]) notice (cause, subject, body)
       order by cause, subject on conflict do nothing returning cause`,
      [
        notices.map(({ cause }) => cause),
        notices.map(({ subject }) => subject),
        notices.map((notice) => JSON.stringify(notice)),
      ],
    );
    const keys = this.#channels.flatMap((channel) => added.map(({ cause }) => `${channel}:${cause}`));
    await this.#work.mark(sql, NOTIFY, keys, { delayMs: GATHER_MS });
  }
}
