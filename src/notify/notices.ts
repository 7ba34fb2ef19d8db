import { uniqBy } from "es-toolkit";
import { clip } from "../base/text.ts";
import type { DueWork } from "../jobs/due-work.ts";
import type { Sql } from "../ledger/ledger.ts";
import { type Notice, topicOf } from "./model.ts";
import { GATHER_MS } from "./pacing.ts";
import * as store from "./store.ts";

export type { Notice };

export const NOTIFY = "send-notifications";

const MAX_REASON_LENGTH = 1000;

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
   * such as a table deleted again on the day that it came back, and without a new message people would believe that the memory had recovered.
   */
  async stage(sql: Sql, notices: Notice[]): Promise<void> {
    if (notices.length === 0 || this.#channels.length === 0) return;
    const rows = uniqBy(notices, ({ cause, subject }) => `${cause} ${subject}`).map((notice) => ({
      ...notice,
      reason: clip(notice.reason, MAX_REASON_LENGTH, "").replace(/[\p{Cc}\p{Cs}]/gu, " "),
      topic: topicOf(notice),
    }));
    const lanes = await store.addNotices(sql, rows, this.#channels);
    await this.#work.mark(sql, NOTIFY, lanes, { delayMs: GATHER_MS });
  }

  /** Moves the times that pace the messages back with a clock that has been set back. */
  async rewind(sql: Sql, ms: number): Promise<void> {
    await store.rewind(sql, ms);
  }

  /** Forgets causes that began before some time, delivered or not. */
  async prune(sql: Sql, before: Date): Promise<void> {
    await store.prune(sql, before);
  }
}
