import { columnNamed, familyOf } from "../../warehouse/columns.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import type { CheckContext } from "../detectors/detector.ts";
import type { Recomputation } from "../observe/observation.ts";
import type { TableSeries } from "../series.ts";
import { type Difference, differencesFrom } from "../stats/differences.ts";
import { HISTORY, RECOMPUTATION } from "../thresholds.ts";

const on = (days: DayProfile[], day: number): DayProfile | undefined => days.find((found) => found.day === day);

/** Caches each day's differences, because a replay asks for them hundreds of times. */
const remembered = new WeakMap<Recomputation, Map<number, Difference[]>>();

/** A table compared with its SQL's result, as of the moment being judged. A table compared whole has only day 0. */
export class ComparedTable {
  readonly recomputation: Recomputation;
  /** The due days that the table or any version of its SQL has, oldest first. */
  readonly days: number[];
  /** Later days that the table has loaded early. */
  readonly earlyDays: number[];
  /** A difference counts from this day on. */
  readonly judgedFrom: number;
  readonly #table: TableSeries;

  constructor(table: TableSeries, recomputation: Recomputation) {
    const { span, actual, expected, earlier, judgedDays } = recomputation;
    this.recomputation = recomputation;
    this.#table = table;
    const before = earlier && "expected" in earlier ? earlier.expected : [];
    // The inputs may keep less history than the table does.
    const first = Math.min(...[expected[0], before].map((days) => days?.[0]?.day ?? Number.POSITIVE_INFINITY));
    const from = Math.max(first, table.dueDay - table.historyDays * (table.step > 1 ? RECOMPUTATION.longHistories : 1));
    const isDue = (day: number): boolean =>
      day >= from && day + (on(actual, day) ? 0 : table.schedule.covers) <= table.dueDay;
    const all = [...new Set([...actual, ...(expected[0] ?? []), ...before].map(({ day }) => day))].sort(
      (a, b) => a - b,
    );
    this.days = span ? all.filter(isDue) : all;
    this.earlyDays = span ? actual.flatMap(({ day }) => (day > table.dueDay && day < table.today ? day : [])) : [];
    const latest = this.days.findLast((day) => on(actual, day)) ?? table.dueDay;
    this.judgedFrom = span ? Math.min(table.dueDay, latest) - judgedDays + 1 : 0;
  }

  /** Whether the SQL yields enough periods to judge the table by. SQL that loads one day at a time does not. */
  get isConclusive(): boolean {
    const { span, actual, expected, earlier } = this.recomputation;
    // A deploy may have left the SQL with no rows to give.
    const hasRows = [expected[0] ?? [], earlier && "expected" in earlier ? earlier.expected : []].flat().length > 0;
    const held = actual.filter(({ day }) => day <= this.#table.dueDay).length;
    return hasRows && this.days.length >= (span ? Math.max(1, Math.min(HISTORY.minPeriods, held)) : 1);
  }

  actual(day: number): DayProfile | undefined {
    return on(this.recomputation.actual, day);
  }

  expected(day: number): DayProfile | undefined {
    return on(this.recomputation.expected[0] ?? [], day);
  }

  /** How one result differs from some others on a day, in the columns that were compared. */
  between(day: number, one: DayProfile[], others: DayProfile[][]): Difference[] {
    const { columns, segments } = this.#table.survey;
    const compared = { columns: columns.filter(({ name }) => this.recomputation.columns.includes(name)), segments };
    return differencesFrom(
      compared,
      on(one, day),
      others.map((other) => on(other, day)),
    );
  }

  /** How the table differs from its SQL on a day. */
  differences(day: number): Difference[] {
    const { recomputation } = this;
    const byDay = remembered.get(recomputation) ?? new Map<number, Difference[]>();
    const found = byDay.get(day) ?? this.between(day, recomputation.actual, recomputation.expected);
    remembered.set(recomputation, byDay.set(day, found));
    return found;
  }

  sizeOf({ kind, column }: Pick<Difference, "kind" | "column">, day: number): number {
    return this.differences(day).find((one) => one.kind === kind && one.column === column)?.size ?? 0;
  }
}

/** SQL that shows the table's figures next to a query's, day by day. */
export function queryComparing(
  { table }: CheckContext,
  { span, query }: Recomputation,
  difference?: Difference,
  queryName = "sql",
): string {
  const { day, from, columns } = table.probe.sql;
  const column = difference?.column == null ? undefined : columns[difference.column];
  const isMeasure = table.columnsWith("measure").includes(difference?.column ?? "");
  const type = columnNamed(table.survey.columns, difference?.column ?? "")?.type ?? "";
  const figures = column
    ? [
        `COUNT(${column}) AS not_null`,
        isMeasure ? `AVG(${column}) AS mean` : `COUNT(DISTINCT ${column}) AS different_values`,
        ...(familyOf(type) === "text" ? [`MIN(${column}) AS lowest`, `MAX(${column}) AS highest`] : []),
      ]
    : [];
  const bounds = span ? from.slice(table.survey.from.length) : "";
  const side = (name: string, relation: string): string =>
    `SELECT ${[...(span ? [`${day} AS period`] : []), `'${name}' AS side`, "COUNT(*) AS n_rows", ...figures].join(", ")}\nFROM ${relation}${bounds}${span ? " GROUP BY 1" : ""}`;
  return `${side("table", table.survey.from)}\nUNION ALL\n${side(queryName, `(${query}) recomputed`)}\nORDER BY 1, 2`;
}

/** Both sides' figures for a difference. They came from running the catalog's SQL, so they belong under `recomputed`. */
export function figuresOf(
  { column, kind }: Difference,
  sides: Record<string, DayProfile | undefined>,
  isMeasure: boolean,
): Record<string, number> {
  const figureOf = (profile: DayProfile | undefined): [string, number][] => {
    const found = column === null ? undefined : profile?.columns?.[column];
    if (!profile || !found) return [["rows", profile?.rows ?? 0]];
    if (kind === "nulls") return [["null_share", Number((1 - found.count / profile.rows).toPrecision(3))]];
    return isMeasure && found.mean != null ? [["mean", Number(found.mean.toPrecision(4))]] : [];
  };
  return Object.fromEntries(
    Object.entries(sides).flatMap(([side, profile]) =>
      figureOf(profile).map(([name, value]) => [`${name}_${side}`, value]),
    ),
  );
}
