import { dateOf } from "../../base/dates.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import type { Unprobed } from "../../warehouse/warehouses.ts";
import type { Baseline } from "../baseline.ts";
import type { FailureClass, Finding } from "../diagnosis.ts";
import type { Impact } from "../lineage/impact.ts";
import type { Table } from "../lineage/tables.ts";
import type { Measure } from "../measures.ts";
import type { Observation } from "../observe/observation.ts";
import type { TableSeries } from "../series.ts";
import type { Episode, Timeline } from "../stats/episodes.ts";

/** The input of every detector: one table, with its inputs and its baseline. */
export interface CheckContext {
  /** What DataHub says of the table. `table` is what the warehouse says. */
  catalog: Table;
  table: TableSeries;
  observation: Observation;
  /** Probed inputs that have periods of their own. None for a root, or for a table that has none itself. */
  inputs: TableSeries[];
  /** Probed inputs that have no periods, such as dimensions. */
  lookups: TableSeries[];
  /** Some input has periods, whether or not the table has. */
  fedRegularly: boolean;
  /** Inputs that could not be probed. A fault in the table may have come from them. */
  unprobedInputs: string[];
  baseline: Baseline | undefined;
  /** The complete periods, which are the ones to judge. */
  timeline: Timeline;
  /** The columns whose labels may be named. */
  nameable: string[];
}

/** A finding, with what `assignBlame` needs to compare it with the findings of other tables. */
export interface Detection {
  finding: Finding;
  /**
   * `own`: the table is faulty, unless a fault above it explains this.
   * `upstream_gap`: its inputs had no rows for those days either.
   * `carried`: its inputs or its SQL account for it, so it is at most a symptom.
   * `minor`: too small to matter, and only noted.
   * `uncertain`: it could be a real-world event or a pipeline fault, so there is no verdict.
   */
  attribution: "own" | "upstream_gap" | "carried" | "minor" | "uncertain";
  /** The first and last bad days. Null if it concerns all of the table's rows. */
  days: { since: number; through: number } | null;
  /** Every bad day. Healthy ones may lie between them. */
  badDays: number[];
  /** The figure that went wrong. Without one, it is charted by its rows. */
  measure?: Measure;
  /** The result of the SQL that the table was compared with, and what to call it. */
  reference?: { name: string; days: DayProfile[] };
  impact: Impact;
  /** It was found by running the table's SQL. */
  recomputed?: boolean;
  /** It is in the older rows of an incremental table, whose newest period is sound. */
  inKeptRows?: boolean;
  /** For a rewritten history, one of its days as it was before. */
  original?: DayProfile;
  /** For an `uncertain` detection: a clause that follows its description and says why, and what would settle it. */
  uncertainty?: Unprobed;
}

/** A pure function that finds one kind of fault in one table. `registry.ts` lists them all. */
export type Detector = (context: CheckContext) => Detection[];

/** What a detector says of a finding. The description is a clause that follows the table's name, without its dates. */
export type FindingDraft = Pick<Finding, "failureClass" | "description" | "evidence"> &
  Partial<Pick<Finding, "column" | "lagDays" | "query" | "deploy" | "recomputed">> &
  Partial<Pick<Detection, "attribution" | "impact" | "uncertainty" | "measure" | "reference">>;

function impactOf(failureClass: FailureClass, column: string | null): Impact {
  const rows = failureClass === "duplication" ? "multiplied" : "missing";
  return column === null || failureClass === "volume_loss" ? { rows, columns: [] } : { rows: null, columns: [column] };
}

/** Builds a detection. `days` are the bad days, oldest first. With none, it concerns the whole table. */
export function detection(draft: FindingDraft, strength: number, days: number[] = []): Detection {
  const { attribution = "own", impact, uncertainty, measure, reference, ...rest } = draft;
  const { column = null, lagDays = null, query = null, ...said } = rest;
  const [since, through] = [days[0], days.at(-1)];
  return {
    finding: {
      ...said,
      column,
      since: since === undefined ? null : dateOf(since),
      lagDays,
      strength: Math.round(Math.min(strength, 100) * 100) / 100,
      query,
    },
    attribution,
    days: since === undefined || through === undefined ? null : { since, through },
    badDays: days,
    ...(measure && { measure, reference }),
    impact: impact ?? impactOf(draft.failureClass, column),
    ...(uncertainty && { uncertainty }),
  };
}

export const remedyBySetting = (urn: string, what: string): string =>
  `under diagnosis.tables, set ${what} for ${nameOf(urn)}`;

/** Words some days as "since 2026-03-02" if they run to the latest period, and otherwise as "on …" or "from … to …". */
export function whenOf(days: number[], latest: number | undefined): string {
  const [first = 0, last = 0] = [days[0], days.at(-1)];
  if (last === latest) return `since ${dateOf(first)}`;
  return first === last ? `on ${dateOf(first)}` : `from ${dateOf(first)} to ${dateOf(last)}`;
}

/** The detection of an episode, if there is one. Its dates are added to the description. */
export function fromEpisode<Found extends Episode>(
  { timeline }: CheckContext,
  episode: Found | undefined,
  describe: (episode: Found) => FindingDraft,
): Detection[] {
  if (!episode) return [];
  const draft = describe(episode);
  const description = `${draft.description} ${whenOf(episode.days, timeline.periods.at(-1))}`;
  return [detection({ ...draft, description }, episode.strength, episode.days)];
}

/** SQL for each day's rows and some further figures. `figures` is given a way to quote a column. */
export function queryShowing(
  { probe }: TableSeries,
  figures: (quote: (column: string) => string) => string[] = () => [],
  groupedBy?: string,
): string {
  const { day, from, columns } = probe.sql;
  const quote = (column: string): string => columns[column] ?? column;
  const keys = [...(day ? [`${day} AS period`] : []), ...(groupedBy ? [quote(groupedBy)] : [])];
  const positions = keys.map((_, n) => n + 1).join(", ");
  const select = `SELECT ${[...keys, "COUNT(*) AS n_rows", ...figures(quote)].join(", ")}\nFROM ${from}`;
  return keys.length > 0 ? `${select}\nGROUP BY ${positions} ORDER BY ${positions}` : select;
}
