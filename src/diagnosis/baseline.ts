import type { DayProfile } from "../warehouse/profile.ts";
import type { Deploy, Finding } from "./diagnosis.ts";
import type { LoadSchedule } from "./stats/schedule.ts";

/** A state that someone has declared normal. */
export interface Accepted {
  /** A fault that began by this day is not judged again. */
  through: number;
  /** The last day with rows, if the table was accepted as stopped. Once it loads again, it must keep loading. */
  stoppedAt: number | null;
  /** The table was accepted with no rows. */
  empty: boolean;
  /** The accepted differences from the catalog's schema, each as `schemaKey` writes it. */
  schema: string[];
  /** When it was accepted, in epoch milliseconds. Deploys and rewrites before then are accepted too. */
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
  /** The dates that a run's template filled in, the latest first. */
  runDates: string[];
  deploy: Deploy;
}

/**
 * What a guard remembers of one table, as JSON that only this folder interprets. Normal values are not stored: each
 * check learns them from the periods before `fault`. A version 1 baseline lacks the optional fields.
 */
export interface Baseline {
  version: 1 | 2;
  timeColumn: string | null;
  /** The load schedule that the table is held to. */
  rhythm: LoadSchedule;
  /** How many periods the table had. */
  periods: number;
  /** The inputs that it was compared with. */
  inputs: string[];
  accepted: Accepted | null;
  /** The first and last day of the current fault. `judgedDays` is how far back a difference from the SQL counts. */
  fault?: { since: number; through: number; judgedDays: number };
  /** The days of past faults. They are left out when normal values are learned. */
  pastFaults?: { since: number; through: number }[];
  /** For a table with no periods, its profile when it last passed. */
  snapshot?: DayProfile;
  /** For a rewritten history, one day's profile from before the rewrite. The fault lasts while that day is damaged. */
  original?: DayProfile;
  /** After a `logic_change`, the SQL whose result the table must give again. */
  heldTo?: EarlierSql;
  /**
   * A fault that was visible only in the downstream table `shownBy`. If this table has no periods, the fault lasts
   * while its profile equals `profile`. Otherwise it lasts while `shownBy` shows it.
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
