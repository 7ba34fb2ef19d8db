import { sortBy, sum, uniq } from "es-toolkit";
import { DAY } from "../base/dates.ts";
import { type Clock, type Span, wallSeconds, within } from "./clock.ts";
import { TIME_ROLES, timeRoleOf } from "./columns.ts";
import type { Engine } from "./engine.ts";
import type { ColumnReading } from "./sample.ts";
import { type Cell, type Row, SelectList } from "./select.ts";

export type TimeReading = ColumnReading & { clock: Clock };

const MAX_CANDIDATES = 6;
/** A column whose values spread over this many days has a history. */
const MIN_REACH_DAYS = 3;
const rankOf = ({ name }: ColumnReading): number => TIME_ROLES.indexOf(timeRoleOf(name));

/** Columns that could date a row, best name first. A birth date or an expiry never does. */
export function timeCandidates(readings: ColumnReading[]): TimeReading[] {
  const clocks = readings.filter((reading): reading is TimeReading => reading.clock !== undefined);
  const usable = clocks.filter(({ name }) => timeRoleOf(name) !== "attribute");
  return sortBy(usable, [rankOf]).slice(0, MAX_CANDIDATES);
}

/** What a candidate's values look like within the span. */
interface Coverage {
  time: TimeReading;
  rows: number;
  /** Days from its first value to its last. */
  reach: number;
  /** Rows that it dates at the end of the span or later. */
  ahead: number;
}

/**
 * Reads the rows that any of some candidates puts in the span. An OR of their bounds would scan the whole table, so each
 * has a query of its own, which leaves out the rows of the queries before it.
 */
async function readCoverage(
  engine: Engine,
  from: string,
  candidates: TimeReading[],
  zone: string | undefined,
  span: Span,
): Promise<Coverage[]> {
  const { dialect } = engine;
  const select = new SelectList();
  const inside = ({ clock }: TimeReading, days = span): string => within(clock, dialect, zone, days);
  const asked = candidates.map((time) => {
    const seconds = `CASE WHEN ${inside(time)} THEN ${wallSeconds(time.clock, dialect, zone, span)} END`;
    const ahead = inside(time, { from: span.through - 2, through: span.through + 60 });
    return {
      time,
      rows: select.add(`COUNT(CASE WHEN ${inside(time)} THEN 1 END)`),
      first: select.add(`MIN(${seconds})`),
      last: select.add(`MAX(${seconds})`),
      ahead: select.add(`COUNT(CASE WHEN ${ahead} THEN 1 END)`),
    };
  });
  const answers: Row[] = [];
  for (const [at, time] of candidates.entries()) {
    const unread = candidates.slice(0, at).map((earlier) => `CASE WHEN ${inside(earlier)} THEN 1 ELSE 0 END = 0`);
    answers.push(
      ...(await engine.query(`SELECT ${select} FROM ${from} WHERE ${[inside(time), ...unread].join(" AND ")}`)),
    );
  }
  const all = (cell: Cell): number[] => answers.flatMap((row) => cell(row) ?? []);
  return asked.map(({ time, rows, first, last, ahead }) => ({
    time,
    rows: sum(all(rows)),
    reach: Math.max(0, Math.max(...all(last)) - Math.min(...all(first))) / DAY,
    ahead: sum(all(ahead)),
  }));
}

/** Chooses the candidate that follows the table's loads. Each filter below narrows the choice. */
export async function chooseTime(
  engine: Engine,
  from: string,
  candidates: [TimeReading, ...TimeReading[]],
  zone: string | undefined,
  span: Span,
): Promise<TimeReading> {
  let left: Coverage[] = [];
  // A worse name cannot beat a better one that has a history, and its column is seldom indexed, so it is not read.
  for (const rank of uniq(candidates.map(rankOf))) {
    const equals = candidates.filter((time) => rankOf(time) === rank);
    left.push(...(await readCoverage(engine, from, equals, zone, span)));
    if (left.some(({ reach }) => reach >= MIN_REACH_DAYS)) break;
  }
  const keep = (score: (one: Coverage) => number, enough: (score: number, best: number) => boolean): void => {
    const best = Math.max(...left.map(score));
    left = left.filter((one) => enough(score(one), best));
  };
  // A stamp that a full refresh rewrites has no history.
  keep(
    ({ reach }) => reach,
    (reach, best) => reach >= Math.min(best, MIN_REACH_DAYS),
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
