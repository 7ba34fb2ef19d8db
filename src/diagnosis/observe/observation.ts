import type { Span } from "../../warehouse/clock.ts";
import type { Probe } from "../../warehouse/probe.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import type { ReadResult } from "../../warehouse/warehouses.ts";
import type { EarlierSql } from "../baseline.ts";
import type { Deploy } from "../diagnosis.ts";

/** The profiles of a table and of its SQL's result. */
export interface Recomputation {
  /** Null where the rows were compared all together, as day 0. */
  span: Span | null;
  /** A difference counts for this many days. */
  judgedDays: number;
  /** The columns that were compared. The others are not in the SQL, or change from run to run. */
  columns: string[];
  actual: DayProfile[];
  /** One result for each build that would have been on time, the closest to the table first. */
  expected: DayProfile[][];
  /** A table with no periods matches a build this many days too old. */
  staleDays?: number;
  /** The table is still built by the SQL from before this deploy, so that is what `expected` came from. */
  awaits?: Deploy;
  /** The result of the version before the current one, if that was reverted or blamed. */
  withdrawn?: DayProfile[];
  /** The result of the version before a deploy that is not yet known to be harmless, or why it could not be run. */
  earlier?: { sql: EarlierSql } & ({ expected: DayProfile[]; query: string } | { why: string });
  /** The SQL that `expected[0]` came from. */
  query: string;
}

/** All that was read of one table. Plain data. */
export interface Observation {
  probe: Probe;
  /** When the last read of its judged days began, and when its last read of any kind ended, in epoch milliseconds. */
  verifiedAt: number;
  finishedAt: number;
  /** The earlier profiles of days that have been damaged since they were first read, oldest first. */
  originals: { profile: DayProfile; replacedAt: number }[];
  /** Columns that were seen to be filled in later, and for how many days they stay null. */
  fillsLate: Record<string, number>;
  /** The days with rows around the dates of its recent gaps, a year earlier. */
  yearBefore: number[];
  /** Absent if the catalog has no SQL for it. `why` is the reason that its SQL was not run. */
  recomputation?: Recomputation | { why: string };
  /** The deploys within the history, newest first. */
  deploys?: Deploy[];
  /** A deploy that is not yet known to be harmless. It matters only if the SQL could not be run. */
  suspectDeploy?: Deploy;
  /** The fingerprint of its SQL. */
  sql?: string;
}

/** By table URN. */
export type Observations = ReadonlyMap<string, ReadResult<Observation>>;

/** Undefined if the table could not be probed. */
export function observedIn(observations: Observations, urn: string): Observation | undefined {
  const result = observations.get(urn);
  return result && "value" in result ? result.value : undefined;
}
