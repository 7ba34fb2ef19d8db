import { compact, uniqBy } from "es-toolkit";
import { DAY, DAY_MS, dateOf, dayOf, wallOf } from "../../base/dates.ts";
import type { Parser } from "../../sql/parse.ts";
import { bind } from "../../sql/rewrite.ts";
import { notAfter, notBefore } from "../../warehouse/clock.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import type { Dialect } from "../../warehouse/dialect.ts";
import type { CompiledSql, TableSql } from "../lineage/table-sql.ts";
import type { TableSeries } from "../series.ts";

// Nothing records when a table was built. Its inputs have moved on since, and its SQL may depend on the day of the run,
// so it is compared with each build that would have been on time.

export interface Build {
  /** The day that the SQL takes for today. */
  runDay: number;
  /** The inputs' rows after this day had not arrived. Null for the inputs as they are. */
  cutoff: number | null;
  /** The session had the server's own time zone, not the table's. */
  inServerZone?: boolean;
}

export interface RunnableSql {
  compiled: CompiledSql;
  /** The dates in it that move with the run, the latest first. */
  runDates: string[];
}

/** Lists the builds that would have been on time, the likeliest first. */
export function onTimeBuilds(
  table: TableSeries,
  { compiled, runDates }: RunnableSql,
  { datesMove, hasDatedInputs, isStamped }: { datesMove: boolean; hasDatedInputs?: boolean; isStamped?: boolean },
): Build[] {
  const { dueDay, today } = table;
  const written = runDates[0] === undefined ? undefined : dayOf(runDates[0]);
  const realToday = Math.floor(wallOf(Date.now(), table.survey.zone) / DAY);
  // Some schedulers pass the data's date and not the run's. SQL that already has a later date rules that out.
  const earliest = isStamped || (written !== undefined && written <= dueDay) ? dueDay : dueDay + 1;
  const asWritten = written !== undefined && (written >= earliest || !datesMove) ? [written] : [];
  const dependsOnDay = written !== undefined || compiled.readsClock;
  const runDays = dependsOnDay ? [...asWritten, today, earliest, realToday] : [today];
  const builds = [
    ...runDays.map((runDay) => ({ runDay, cutoff: null })),
    ...(hasDatedInputs
      ? [dueDay, today - 1, ...(isStamped ? [dueDay - 1] : [])].map((cutoff) => ({
          runDay: dependsOnDay ? cutoff + 1 : today,
          cutoff,
        }))
      : []),
  ];
  return uniqBy(builds, ({ runDay, cutoff }) => `${runDay} ${cutoff}`);
}

/** The build that would have been on time this many days ago. */
export const overdueBuild = ({ dueDay }: TableSeries, days: number): Build => ({
  runDay: dueDay + 1 - days,
  cutoff: dueDay - days,
});

/** Changes of time zone can put a row on a later day in the result than in its input, by less than this. */
const ZONE_MARGIN_DAYS = 3;

/** SQL that keeps those of an input's rows that the compared days are made from. */
export interface InputBound {
  input: string;
  where: string;
}

/**
 * A bound on the result's day seldom reaches the input's index or partitions, since engines do not carry it through a
 * cast or a truncation. So the input is bounded too, where that cannot change the days from `from` on.
 */
export function inputBoundOf(
  { survey: { time } }: TableSeries,
  { compiled }: RunnableSql,
  { dialect, inputs, from }: { dialect: Dialect; inputs: Map<string, TableSeries>; from: number },
): InputBound | undefined {
  const source = time && compiled.timeSourceOf(time.column);
  const survey = source && inputs.get(source.table)?.survey;
  const clock = survey && columnNamed(survey.columns, source.column)?.clock;
  const where = clock && notBefore(clock, dialect, survey.zone, from - ZONE_MARGIN_DAYS);
  return where ? { input: source.table, where } : undefined;
}

/** The text to run for a build. Every table in it is one of the given inputs, by the name that the warehouse gave. */
export function sqlOfBuild(
  {
    parser,
    dialect,
    sql,
    inputs,
  }: { parser: Parser; dialect: Dialect; sql: TableSql; inputs: Map<string, TableSeries> },
  { compiled, runDates }: RunnableSql,
  { runDay, cutoff }: Build,
  inputBound?: InputBound,
): string {
  const shift = runDay - dayOf(runDates[0] ?? dateOf(runDay));
  const bound = bind(compiled.query, {
    dates: Object.fromEntries(runDates.map((date) => [date, dateOf(dayOf(date) + shift)])),
    now: new Date(runDay * DAY_MS).toISOString().slice(0, 19).replace("T", " "),
    table(name) {
      const { urn, survey, isStatic } = inputs.get(sql.inputOf(name) ?? "") as TableSeries;
      const conditions = compact([
        cutoff !== null && survey.time && !isStatic && `(${notAfter(survey.time.clock, dialect, survey.zone, cutoff)})`,
        inputBound?.input === urn && inputBound.where,
      ]);
      return { parts: survey.layout.path, where: conditions.join(" AND ") };
    },
  });
  return parser.generate(bound);
}
