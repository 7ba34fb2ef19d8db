import type { DayProfile } from "../warehouse/profile.ts";
import type { Deploy, Finding } from "./diagnosis.ts";
import type { LoadSchedule } from "./stats/schedule.ts";

/** A state that someone has declared normal. */
export interface Accepted {
  /** A fault that began by this day is not judged again. */
  through: number;
  /** The table may rest at this last day for ever. If it loads again, it is expected to go on. */
  stoppedAt: number | null;
  empty: boolean;
  /** Differences from the catalog. */
  schema: string[];
  /** When, in epoch milliseconds. Deploys and rewrites before then are accepted too. */
  at?: number;
  /** The fingerprint of SQL that the table was accepted as differing from. It is not run until it changes. */
  sql?: string;
  /** For a table with no periods, the share of its rows that may repeat a key. */
  repeats?: number;
}

/** An earlier version of a table's SQL, and the deploy that replaced it. */
export interface EarlierSql {
  text: string;
  authored: string;
  /** The dates in it that a run compiled in, the latest first. */
  runDates: string[];
  deploy: Deploy;
}

/**
 * What a guard remembers of one table. Plain JSON, private to this folder. What is normal is not stored: it is learned
 * each time from the periods before `fault`. A version 1 baseline lacks the optional fields, and has others that are unused.
 */
export interface Baseline {
  version: 1 | 2;
  timeColumn: string | null;
  rhythm: LoadSchedule;
  /** How many periods the table had. */
  periods: number;
  /** The inputs that it was compared with. */
  inputs: string[];
  accepted: Accepted | null;
  /** The days of the fault that it fails on, and how many days stay judged because a rolling window reads them. */
  fault?: { since: number; through: number; judgedDays: number };
  /** The days of faults that are over. They are never a reference. */
  pastFaults?: { since: number; through: number }[];
  /** A table with no periods, as it was when it last passed. */
  snapshot?: DayProfile;
  /** One day of a rewritten history, as it was before. It shows that the fault lasts if the saved profiles are lost. */
  original?: DayProfile;
  /** After a `logic_change`, the SQL whose result the table must give again. */
  heldTo?: EarlierSql;
  /**
   * A fault that showed only in a table below. In a table with no periods it lasts while the table keeps the `profile`
   * that it had then. In any other it lasts while the table below shows it.
   */
  blamed?: { finding: Finding; shownBy: string; profile: DayProfile | null };
}

/** What Vigil remembers of one table between runs. */
export interface Learned {
  /** How long after a period ends its rows usually arrive. A configured delay outranks it. */
  delayMs?: number;
  /** From the last check, or from `acceptTable`. */
  baseline?: Baseline;
}

/** By table URN. */
export type LearnedByTable = ReadonlyMap<string, Learned>;
