import { sumBy } from "es-toolkit";
import { hasHours, readableDay, type Span } from "./clock.ts";
import type { Engine } from "./engine.ts";
import { countLabels, type LabelNames } from "./labels.ts";
import { countRepeats, type DayProfile, profileDays } from "./profile.ts";
import { LOOK_BACK_DAYS, rowSourceOf } from "./row-source.ts";
import type { SurveyRequest, TableSurvey } from "./survey.ts";

/** With fewer days than this in the span, a table loads seldom or has stopped, and older days show which. */
const FEW_DAYS = 8;
/** Of a table that loads seldom, this many loads are measured. */
const MEASURED_LOADS = 13;
const COUNTED_DAYS = 100;
/** A table with dates is also read whole, in case it is a dimension, only up to this many rows. */
const MAX_DIMENSION_ROWS = 1_000_000;
/** A table that has rows on this share of the span's days loads regularly, so it is not judged as a dimension. */
const REGULAR_SHARE = 0.9;

/** Everything that was read of a table's rows, as plain data. */
export interface Probe {
  survey: TableSurvey;
  span: Span;
  /** Days that have rows, oldest first. Some may be older than the span. None for a table with no time column. */
  days: DayProfile[];
  /** All of its rows together, for a table that has no dates or may be a dimension. */
  total: DayProfile | null;
  names: LabelNames;
  /** For queries that people read: a row's day, what follows FROM, and each column's quoted name. */
  sql: { day: string | null; from: string; columns: Record<string, string> };
}

/** The full profile of a span's days: the columns' figures, repeated keys, labels and hours. */
export async function readDays(
  engine: Engine,
  survey: TableSurvey,
  span: Span,
  nameable: string[],
): Promise<Pick<Probe, "days" | "names">> {
  const days = await profileDays(engine, survey, { span });
  if (days.length === 0) return { days, names: {} };
  const repeats = await countRepeats(engine, survey, { span });
  const labels = await countLabels(engine, survey, { span }, nameable);
  return {
    days: days.map((one) => ({ ...one, ...repeats.get(one.day), ...labels.days.get(one.day) })),
    names: labels.names,
  };
}

async function readTotal(engine: Engine, survey: TableSurvey): Promise<DayProfile | null> {
  const [total] = await profileDays(engine, survey, {});
  return total ? { ...total, ...(await countRepeats(engine, survey, {})).get(0) } : null;
}

export function readableSql({ dialect }: Engine, survey: TableSurvey, span: Span): Probe["sql"] {
  return {
    day: survey.time && readableDay(survey.time.clock, dialect, survey.zone, span),
    from: rowSourceOf(dialect, survey, { span }).from(),
    columns: Object.fromEntries(survey.columns.map(({ name }) => [name, dialect.quote(name)])),
  };
}

/** Whether every row has the same timestamp. It then says when the table was written, whatever the column's name. */
function isOneInstant({ time, columns }: TableSurvey): boolean {
  const distinct = columns.find(({ name }) => name === time?.column)?.distinct;
  return time?.role === "event" && hasHours(time.clock) && distinct?.count === 1 && distinct.share < 1;
}

/**
 * Counts the rows of each day in a span, oldest first. It goes back in steps that double, and stops once it has enough
 * days and knows that the table is too large to read whole.
 */
async function countLatestDays(engine: Engine, survey: TableSurvey, span: Span): Promise<DayProfile[]> {
  const counted: DayProfile[] = [];
  let step = survey.small ? LOOK_BACK_DAYS : 2 * COUNTED_DAYS;
  for (let { through } = span; through >= span.from; through -= step, step *= 2) {
    const from = Math.max(span.from, through - step + 1);
    counted.unshift(...(await profileDays(engine, survey, { span: { from, through } }, [])));
    if (counted.length >= COUNTED_DAYS && sumBy(counted, ({ rows }) => rows) > MAX_DIMENSION_ROWS) break;
  }
  return counted;
}

async function hasTooManyRows(engine: Engine, { from, small }: TableSurvey): Promise<boolean> {
  if (small) return false;
  const some = `SELECT 1 AS one FROM ${from} LIMIT ${MAX_DIMENSION_ROWS + 1}`;
  const [row] = await engine.query(`SELECT COUNT(*) AS n FROM (${some}) s`);
  return Number(row?.[0]) > MAX_DIMENSION_ROWS;
}

/** Reads a table's days within a span, and its latest older ones if the span holds few. */
export async function probeTable(
  engine: Engine,
  survey: TableSurvey,
  { span, settings }: SurveyRequest,
  nameable: string[],
): Promise<Probe> {
  const probe: Probe = { survey, span, days: [], total: null, names: {}, sql: readableSql(engine, survey, span) };
  if (survey.empty) return probe;
  if (!survey.time) return { ...probe, total: await readTotal(engine, survey) };

  let { days, names } = await readDays(engine, survey, span, nameable);
  let rows = sumBy(days, (day) => day.rows);
  const seldom = days.length < FEW_DAYS;
  if (seldom) {
    const before = { from: span.through - LOOK_BACK_DAYS, through: span.from - 1 };
    const counted = await countLatestDays(engine, survey, before);
    const from = counted.at(-MEASURED_LOADS)?.day ?? counted[0]?.day;
    const older = from === undefined ? undefined : await readDays(engine, survey, { ...before, from }, nameable);
    days = [...counted.slice(-COUNTED_DAYS, -MEASURED_LOADS), ...(older?.days ?? []), ...days];
    names = { ...older?.names, ...names };
    rows += sumBy(counted, (day) => day.rows);
  }
  const mayBeDimension =
    (seldom || survey.time.role === "update") && rows <= MAX_DIMENSION_ROWS && !survey.layout.partition;
  // Only the span's rows have been counted of a table that loads regularly, and it may have far more.
  const isRegular =
    !seldom && settings.cadence !== "static" && days.length >= REGULAR_SHARE * (span.through - span.from);
  const isReadWhole = mayBeDimension && !(isRegular && (await hasTooManyRows(engine, survey)));
  const total = isReadWhole ? await readTotal(engine, survey) : null;
  const role = days.length <= 1 && isOneInstant(survey) ? "load" : survey.time.role;
  return { ...probe, survey: { ...survey, time: { ...survey.time, role } }, days, names, total };
}
