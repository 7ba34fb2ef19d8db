import { sortBy } from "es-toolkit";
import { DAY } from "../base/dates.ts";
import { type Clock, type Span, wallSeconds, within } from "./clock.ts";
import { TIME_ROLES, timeRoleOf } from "./columns.ts";
import type { Engine } from "./engine.ts";
import type { ColumnReading } from "./sample.ts";
import { SelectList } from "./select.ts";

export type TimeReading = ColumnReading & { clock: Clock };

const MAX_CANDIDATES = 6;
const rankOf = ({ name }: ColumnReading): number => TIME_ROLES.indexOf(timeRoleOf(name));

/** Columns that could date a row, best name first. A birth date or an expiry never does. */
export function timeCandidates(readings: ColumnReading[]): TimeReading[] {
  const clocks = readings.filter((reading): reading is TimeReading => reading.clock !== undefined);
  const usable = clocks.filter(({ name }) => timeRoleOf(name) !== "attribute");
  return sortBy(usable, [rankOf]).slice(0, MAX_CANDIDATES);
}

/** Chooses, with one query, the candidate that follows the table's loads. Each filter below narrows the choice. */
export async function chooseTime(
  engine: Engine,
  from: string,
  candidates: [TimeReading, ...TimeReading[]],
  zone: string | undefined,
  span: Span,
): Promise<TimeReading> {
  const { dialect } = engine;
  const select = new SelectList();
  const inside = (clock: Clock, days = span): string => within(clock, dialect, zone, days);
  const asked = candidates.map((time) => {
    const seconds = `CASE WHEN ${inside(time.clock)} THEN ${wallSeconds(time.clock, dialect, zone, span)} END`;
    const ahead = inside(time.clock, { from: span.through - 2, through: span.through + 60 });
    return {
      time,
      rows: select.add(`COUNT(CASE WHEN ${inside(time.clock)} THEN 1 END)`),
      first: select.add(`MIN(${seconds})`),
      last: select.add(`MAX(${seconds})`),
      ahead: select.add(`COUNT(CASE WHEN ${ahead} THEN 1 END)`),
    };
  });
  const where = candidates.map(({ clock }) => `(${inside(clock)})`).join(" OR ");
  const [row] = await engine.query(`SELECT ${select} FROM ${from} WHERE ${where}`);
  let left = asked.map(({ time, rows, first, last, ahead }) => ({
    time,
    rows: rows(row) ?? 0,
    reach: ((last(row) ?? 0) - (first(row) ?? 0)) / DAY,
    ahead: ahead(row) ?? 0,
  }));
  const keep = (
    score: (one: (typeof left)[number]) => number,
    enough: (score: number, best: number) => boolean,
  ): void => {
    const best = Math.max(...left.map(score));
    left = left.filter((one) => enough(score(one), best));
  };
  // A stamp that a full refresh rewrites has no history.
  keep(
    ({ reach }) => reach,
    (reach, best) => reach >= Math.min(best, 3),
  );
  keep(
    ({ time }) => -rankOf(time),
    (rank, best) => rank === best,
  );
  // A sign-up date, or a date that only some rows get, puts fewer rows in the span.
  keep(
    ({ rows }) => rows,
    (rows, best) => rows >= 0.8 * best,
  );
  // Of an order's date and its delivery date, the second runs ahead of the loads.
  keep(
    ({ ahead }) => -ahead,
    (ahead, best) => ahead >= 1.2 * best,
  );
  return left[0]?.time ?? candidates[0];
}
