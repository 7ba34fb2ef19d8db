import { chunk } from "es-toolkit";
import { DAY, dayOf } from "../base/dates.ts";
import { wallSeconds } from "./clock.ts";
import { familyOf, isNumberType, textOf } from "./columns.ts";
import type { Dialect } from "./dialect.ts";
import type { Engine } from "./engine.ts";
import { rowSourceOf, type Selection } from "./row-source.ts";
import type { ColumnReading } from "./sample.ts";
import { type Row, SelectList, toNumber } from "./select.ts";
import type { TableSurvey } from "./survey.ts";

/** Each column takes eight results, and Postgres allows 1,664 in one query. */
const COLUMNS_PER_QUERY = 180;
/** Anything larger is an infinity or a marker, and would overflow a deviation. */
const HUGE = "1e100";
/** Anything smaller is floating-point error, and counts as zero. */
const TINY = "1e-9";
/** A date outside these is a marker for "none", or was read in the wrong unit. */
const POSSIBLE_DAYS = { from: dayOf("1901-01-01"), through: dayOf("2099-12-31") };

/** Each of these splits labels into two halves at random, by the remainder of their hash. */
const SPLITS = [101, 103, 107, 109, 113, 127, 131];

/** One column on one day. A time's mean and deviation are in days. */
export interface ColumnProfile {
  /** Rows in which the column has a value. */
  count: number;
  mean?: number | null;
  deviation?: number | null;
  /** A label's checksum: its rows in one half of each split. Each moves by no more than the rows that changed. */
  halves?: number[];
  /** Infinities and impossible dates. They are left out of the other figures. */
  invalid?: number;
  zeros?: number;
  negatives?: number;
  /**
   * The mean and deviation of ln|x| over non-zero values. Outliers hardly move them, and a change of unit adds to the
   * mean.
   */
  logMean?: number | null;
  logDeviation?: number | null;
}

export type Statistic = Exclude<keyof ColumnProfile, "halves">;

/** One day of a table. A table that is read whole is a single day 0. */
export interface DayProfile {
  day: number;
  rows: number;
  /** Seconds after midnight of the first and the last row. */
  first: number;
  last: number;
  /** Every time falls on the hour, as an hourly summary's do. */
  onTheHour: boolean;
  /** Absent where only rows were counted. */
  columns?: Record<string, ColumnProfile>;
  /** Rows whose key an earlier row has, and those of them that also match it in the key's finer columns. */
  repeats?: number;
  copies?: number;
  /** Rows in each hour from midnight. */
  hours?: number[];
  /** For each segment column, the rows of its commonest labels, by the label's hash. */
  labels?: Record<string, Record<number, number>>;
}

/** SQL for the number that a column's figures are taken of. For a label it is a hash. */
function numberOf({ role, value, clock, type }: ColumnReading, dialect: Dialect): string {
  if (role === "measure") return value;
  if (clock) return `(${wallSeconds(clock, dialect, undefined, POSSIBLE_DAYS)}) / ${DAY}.0`;
  if (role === "opaque") return `CASE WHEN ${value} IS NOT NULL THEN 0.0 END`;
  // A table may store as an integer what its SQL computes as a decimal.
  const text = textOf(isNumberType(familyOf(type)) && !dialect.loose ? dialect.double(value) : value, type, dialect);
  // Some engines give NULL a hash of its own.
  return `CASE WHEN ${value} IS NOT NULL THEN ${dialect.hash(text)} END`;
}

function measure(
  role: ColumnReading["role"],
  value: string,
  select: SelectList,
  dialect: Dialect,
): (row: Row) => ColumnProfile {
  const count = select.add(`COUNT(${value})`);
  if (role === "label" || role === "opaque") {
    const splits = role === "label" ? SPLITS : [];
    const halves = splits.map((prime) =>
      select.add(`COUNT(CASE WHEN ${dialect.remainder(value, prime)} * 2 < ${prime} THEN 1 END)`),
    );
    return (row) => ({ count: count(row) ?? 0, halves: halves.map((half) => half(row) ?? 0) });
  }
  // 1970-01-01 counts as impossible, because it is what a zero timestamp turns into.
  const isPossible = `${value} BETWEEN ${POSSIBLE_DAYS.from} AND ${POSSIBLE_DAYS.through} AND ABS(${value}) >= 1`;
  const valid = `CASE WHEN ${role === "time" ? isPossible : `ABS(${value}) < ${HUGE}`} THEN ${value} END`;
  const logarithm = `CASE WHEN ABS(${value}) BETWEEN ${TINY} AND ${HUGE} THEN LN(ABS(${value})) END`;
  const cells = Object.entries({
    mean: `AVG(${valid})`,
    deviation: dialect.deviation(valid),
    invalid: `COUNT(${value}) - COUNT(${valid})`,
    ...(role === "measure" && {
      zeros: `COUNT(CASE WHEN ABS(${value}) < ${TINY} THEN 1 END)`,
      negatives: `COUNT(CASE WHEN ${value} <= -${TINY} THEN 1 END)`,
      logMean: `AVG(${logarithm})`,
      logDeviation: dialect.deviation(logarithm),
    }),
  }).map(([name, sql]) => [name, select.add(sql)] as const);
  return (row) => ({ count: count(row) ?? 0, ...Object.fromEntries(cells.map(([name, cell]) => [name, cell(row)])) });
}

/** Each day's rows, and the figures of the given columns. With no columns, only rows are counted. Oldest first. */
export async function profileDays(
  engine: Engine,
  survey: TableSurvey,
  selection: Selection,
  columns: ColumnReading[] = survey.columns,
): Promise<DayProfile[]> {
  const { dialect } = engine;
  const source = rowSourceOf(dialect, survey, selection);
  const days = new Map<number, DayProfile>();
  for (const some of columns.length > 0 ? chunk(columns, COLUMNS_PER_QUERY) : [[]]) {
    const select = new SelectList();
    const [day, rows] = [select.add(`FLOOR(t / ${DAY})`), select.add("COUNT(*)")];
    const [first, last] = [select.add("MIN(t)"), select.add("MAX(t)")];
    // Zones that are not a whole number of hours from UTC put the hour at a quarter past, half past or a quarter to.
    const offTheHour = select.add("MAX(t - FLOOR(t / 900) * 900)");
    const readers = some.map(({ name, role }, n) => [name, measure(role, `v${n}`, select, dialect)] as const);
    const values = [`${source.seconds} AS t`, ...some.map((column, n) => `${numberOf(column, dialect)} AS v${n}`)];
    const sql = `SELECT ${select} FROM (SELECT ${values.join(", ")} FROM ${source.from()} ${dialect.fence ?? ""}) s GROUP BY 1`;
    for (const row of await engine.query(sql, source.sessionZone)) {
      const number = day(row) ?? Number.NaN;
      const measured = Object.fromEntries(readers.map(([name, read]) => [name, read(row)]));
      days.set(number, {
        day: number,
        rows: rows(row) ?? 0,
        first: (first(row) ?? 0) - number * DAY,
        last: (last(row) ?? 0) - number * DAY,
        onTheHour: offTheHour(row) === 0,
        ...(some.length > 0 && { columns: { ...days.get(number)?.columns, ...measured } }),
      });
    }
  }
  const { from, through } = (survey.time && selection.span) || { from: 0, through: 0 };
  return [...days.values()].filter(({ day }) => day >= from && day <= through).sort((a, b) => a.day - b.day);
}

/** For each day on which a key repeats, how often. The key is sorted alone, so that wide rows are never sorted whole. */
export async function countRepeats(
  engine: Engine,
  survey: TableSurvey,
  selection: Selection,
): Promise<Map<number | null, Pick<DayProfile, "repeats" | "copies">>> {
  const { key, time, layout } = survey;
  if (!key) return new Map();
  const { quote, floatKey } = engine.dialect;
  const source = rowSourceOf(engine.dialect, survey, selection);
  const isFloat = (name: string): boolean =>
    layout.columns.some((one) => one.name === name && familyOf(one.type) === "float");
  const parts = key.columns.map((name) => (floatKey && isFloat(name) ? floatKey(quote(name)) : quote(name)));
  const order = key.finer.length > 0 ? key.finer.map(quote) : time && selection.span ? [source.day] : parts;
  const over = `OVER (PARTITION BY ${parts.join(", ")} ORDER BY ${order.join(", ")})`;
  // A missing identifier is a null, not a repeat.
  const present = key.origin === "guessed" ? [] : parts.map((part) => `${part} IS NOT NULL`);
  const ranked = `SELECT ${source.day} AS d, ROW_NUMBER() ${over} AS n, RANK() ${over} AS r FROM ${source.from(...present)}`;
  const rows = await engine.query(
    `SELECT d, COUNT(*) AS repeats, COUNT(CASE WHEN n > r THEN 1 END) AS copies FROM (${ranked}) w WHERE n > 1 GROUP BY 1`,
    source.sessionZone,
  );
  return new Map(
    rows.map(([day, repeats, copies]) => [toNumber(day), { repeats: Number(repeats), copies: Number(copies) }]),
  );
}
