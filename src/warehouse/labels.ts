import { HOUR } from "../base/dates.ts";
import { hasHours } from "./clock.ts";
import { columnNamed, textOf } from "./columns.ts";
import type { Engine } from "./engine.ts";
import type { DayProfile } from "./profile.ts";
import { rowSourceOf, type Selection } from "./row-source.ts";
import { MAX_LABEL_VALUES, type TableSurvey } from "./survey.ts";

/** Every label with more than a fortieth of a day's rows is among this many. */
const LABELS_PER_DAY = 40;
/** A label that fewer rows carry could point to a person. */
const MIN_NAMED_ROWS = 100;
const MAX_NAME_LENGTH = 60;

/** For each column, the text of those labels that may be named, by their hash. */
export type LabelNames = Record<string, Record<number, string>>;

export interface LabelCounts {
  days: Map<number, Pick<DayProfile, "labels" | "hours">>;
  names: LabelNames;
}

/**
 * Counts each day's rows by label and by hour, in one pass. The warehouse itself decides which labels may be named, so
 * that of any other only a hash leaves it.
 */
export async function countLabels(
  engine: Engine,
  survey: TableSurvey,
  selection: Selection,
  nameable: string[],
): Promise<LabelCounts> {
  const { dialect } = engine;
  const { segments, time } = survey;
  const source = rowSourceOf(dialect, survey, selection);
  const typeOf = (name: string): string => columnNamed(survey.columns, name)?.type ?? "";
  const values = segments.map((name) => `NULLIF(${textOf(dialect.quote(name), typeOf(name), dialect)}, '')`);
  const hour = `FLOOR((${source.seconds}) / ${HOUR}) - ${source.day} * 24`;
  const byHour = time !== null && hasHours(time.clock);
  const counts: LabelCounts = { days: new Map(), names: Object.fromEntries(segments.map((name) => [name, {}])) };
  if (values.length === 0 && !byHour) return counts;

  // Column -1 stands for the hour.
  const positions = [...(byHour ? [-1] : []), ...values.keys()];
  const named = segments.flatMap((name, n) => (nameable.includes(name) ? n : []));
  const label =
    values.length > 0 ? `CASE c ${values.map((_, n) => `WHEN ${n} THEN v${n}`).join(" ")} END` : dialect.text("NULL");
  const rows = `SELECT ${[`${source.day} AS d`, `${byHour ? hour : 0} AS h`, ...values.map((value, n) => `${value} AS v${n}`)].join(", ")} FROM ${source.from()} ${dialect.fence ?? ""}`;
  const columns = positions.map((position) => `SELECT ${position} AS c`).join(" UNION ALL ");
  const grouped = `SELECT d, c, CASE WHEN c < 0 THEN h ELSE 0 END AS hr, ${label} AS l, COUNT(*) AS n FROM (${rows}) s CROSS JOIN (${columns}) k GROUP BY 1, 2, 3, 4`;
  const ranked = `SELECT g.*, SUM(n) OVER (PARTITION BY c, l) AS total, DENSE_RANK() OVER (PARTITION BY c ORDER BY l) AS ordinal,
    ROW_NUMBER() OVER (PARTITION BY ${dialect.floatKey?.("d") ?? "d"}, c ORDER BY n DESC, l) AS place FROM (${grouped}) g WHERE l IS NOT NULL OR c < 0`;
  const mayName = `c IN (${[-2, ...named].join(", ")}) AND total >= ${MIN_NAMED_ROWS} AND kinds <= ${MAX_LABEL_VALUES}`;
  const sql = `SELECT d, c, CASE WHEN c < 0 THEN hr ELSE ${dialect.hash("l")} END AS id, n, CASE WHEN ${mayName} THEN SUBSTRING(l, 1, ${MAX_NAME_LENGTH}) END AS label
    FROM (SELECT r.*, MAX(ordinal) OVER (PARTITION BY c) AS kinds FROM (${ranked}) r) w WHERE place <= ${LABELS_PER_DAY} ORDER BY 5`;

  for (const row of await engine.query(sql, source.sessionZone)) {
    const [day = 0, position = 0, id = 0, count = 0] = row.slice(0, 4).map(Number);
    const found: Pick<DayProfile, "labels" | "hours"> = counts.days.get(day) ?? {
      labels: Object.fromEntries(segments.map((name) => [name, {}])),
      ...(byHour && { hours: new Array<number>(24).fill(0) }),
    };
    counts.days.set(day, found);
    const column = segments[position];
    const tally = column === undefined ? found.hours : found.labels?.[column];
    if (tally) tally[id] = (tally[id] ?? 0) + count;
    const names = column === undefined ? undefined : counts.names[column];
    if (names && typeof row[4] === "string") names[id] = row[4];
  }
  return counts;
}
