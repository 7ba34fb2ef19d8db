import { DAY, HOUR } from "../base/dates.ts";
import { type Clock, type Span, wallSeconds, within } from "./clock.ts";
import type { Engine } from "./engine.ts";
import { SelectList } from "./select.ts";
import type { Reading } from "./survey.ts";

export interface Values {
  /** Rows in which the column has a value. */
  count: number;
  mean: number | null;
  deviation: number | null;
}

/** One day of a table. A table with no time column is a single day 0. */
export interface Day {
  day: number;
  rows: number;
  /** Seconds after midnight of the first and the last row. */
  first: number;
  last: number;
  /** Bit n is set if hour n has rows. Null if times fall anywhere in the hour, as events' do. */
  hours: number | null;
  /** Rows whose key an earlier row has. */
  repeats: number;
  /** Those of them that also match it in their day or, for a guessed key, in their measures. */
  copies: number;
  /** In the order of the probe's columns. Empty where only rows were counted. */
  values: Values[];
}

export interface KeyPlan {
  /** SQL for the columns that should identify a row. */
  parts: string[];
  /** SQL for what tells a copy from a row that merely shares them. The day, if empty. */
  finer: string[];
  /** A missing identifier is a null, not a repeat. */
  skipNulls: boolean;
}

export interface ProfilePlan {
  from: string;
  clock?: Clock;
  zone?: string;
  span: Span;
  /** A further bound, for a partition column that is not the clock. */
  where?: string;
  readings: Reading[];
  key?: KeyPlan;
  /** The table is known to load hourly, wherever in the hour its times fall. */
  everyHour: boolean;
  /** Only this many of the latest days come back. */
  maxDays: number;
}

/** The query that judgement rests on: per day, rows, repeated keys, and each column's count, mean and deviation. */
export async function profile(engine: Engine, plan: ProfilePlan): Promise<Day[]> {
  const { dialect } = engine;
  const { clock, zone, span, key, readings } = plan;
  const seconds = clock ? wallSeconds(clock, dialect, zone, span) : "0";
  const dayOf = (value: string): string => `FLOOR((${value}) / ${DAY})`;
  const source = (...more: string[]): string => {
    const conditions = [clock && within(clock, dialect, zone, span), plan.where, ...more].filter(Boolean);
    return conditions.length > 0 ? `${plan.from} WHERE ${conditions.join(" AND ")}` : plan.from;
  };

  const select = new SelectList();
  const day = select.add(dayOf("t"));
  const rows = select.add("COUNT(*)");
  const [first, last] = [select.add("MIN(t)"), select.add("MAX(t)")];
  const hours = select.add(dialect.bitsOf(`FLOOR(t / ${HOUR}) - ${dayOf("t")} * 24`));
  // Zones that are not a whole number of hours from UTC put the hour at a quarter past, half past or a quarter to.
  const offTheHour = select.add("MAX(t - FLOOR(t / 900) * 900)");
  const cells = readings.map(({ role }, n) => ({
    count: select.add(`COUNT(v${n})`),
    mean: role === "measure" ? select.add(`AVG(v${n})`) : undefined,
    deviation: role === "measure" ? select.add(dialect.deviation(`v${n}`)) : undefined,
  }));
  const values = [`${seconds} AS t`, ...readings.map(({ value }, n) => `${value} AS v${n}`)].join(", ");
  let sql = `SELECT d.* FROM (SELECT ${select} FROM (SELECT ${values} FROM ${source()}) s GROUP BY 1) d`;
  if (key) {
    // The key is sorted apart from the other columns, so that a wide table's rows are never sorted whole.
    const order = key.finer.length > 0 ? key.finer : clock ? [dayOf(seconds)] : key.parts;
    const over = `OVER (PARTITION BY ${key.parts.join(", ")} ORDER BY ${order.join(", ")})`;
    const present = key.skipNulls ? key.parts.map((part) => `${part} IS NOT NULL`) : [];
    const ranked = `SELECT ${dayOf(seconds)} AS d, ROW_NUMBER() ${over} AS n, RANK() ${over} AS r FROM ${source(...present)}`;
    const repeats = `SELECT d AS k0, COUNT(*) AS k1, COUNT(CASE WHEN n > r THEN 1 END) AS k2 FROM (${ranked}) w WHERE n > 1 GROUP BY 1`;
    sql = `${sql.replace("d.*", "d.*, k.k1, k.k2")} LEFT JOIN (${repeats}) k ON k.k0 = d.r0`;
  }
  const bounds = clock ? ` WHERE d.r0 BETWEEN ${span.from} AND ${span.through}` : "";
  const found = await engine.query(`${sql}${bounds} ORDER BY 1 DESC LIMIT ${plan.maxDays}`);

  return found.toReversed().map((row) => {
    const number = day(row) ?? 0;
    return {
      day: number,
      rows: rows(row) ?? 0,
      first: (first(row) ?? 0) - number * DAY,
      last: (last(row) ?? 0) - number * DAY,
      hours: plan.everyHour || offTheHour(row) === 0 ? hours(row) : null,
      repeats: (key && row.at(-2)) ?? 0,
      copies: (key && row.at(-1)) ?? 0,
      values: cells.map(({ count, mean, deviation }) => ({
        count: count(row) ?? 0,
        mean: mean?.(row) ?? null,
        deviation: deviation?.(row) ?? null,
      })),
    };
  });
}
