import { maxBy, sortBy } from "es-toolkit";
import { InputError } from "../base/errors.ts";
import type { TableSettings } from "../config/diagnosis.ts";
import { type Clock, type Span, within } from "./clock.ts";
import {
  columnNamed,
  familyOf,
  isIdName,
  isTimeName,
  isTimeType,
  matchesPattern,
  type TimeRole,
  timeRoleOf,
} from "./columns.ts";
import type { Dialect } from "./dialect.ts";
import type { Column, Engine, Layout } from "./engine.ts";
import { type ColumnReading, lastMonthOf, sampleTable } from "./sample.ts";
import { chooseTime, type TimeReading, timeCandidates } from "./time-column.ts";

export const MAX_COLUMNS = 500;
/** A column with more values than this names individuals rather than segments. */
export const MAX_LABEL_VALUES = 200;
/** A whole number with few values may be a quantity or a code, so it is read as both. */
export const MAX_CODE_VALUES = 25;
/** Each of these columns adds a row to the query that counts labels, for every row of the table. */
const MAX_SEGMENT_COLUMNS = 12;

export interface SurveyRequest {
  span: Span;
  settings: TableSettings;
  /** The key that the catalog declares. */
  key: string[];
  /** The time column that an earlier probe chose. It is kept while it still tells the time. */
  knownTime?: string | null;
}

export interface Key {
  columns: string[];
  origin: "declared" | "identifier" | "guessed";
  /** Columns that tell a copy of a row from a row that merely shares its key. With none, the day does. */
  finer: string[];
}

/** How to read a table: its columns' roles, its time column and its key. It is learned from a sample, and cached. */
export interface TableSurvey {
  layout: Layout;
  /** The real name, quoted and qualified, with an alias if it needs one. */
  from: string;
  /** The columns that are measured. */
  columns: ColumnReading[];
  /** Those of them whose rows are counted by label. */
  segments: string[];
  /** Columns left out because the table is too wide. */
  unread: number;
  time: { column: string; role: TimeRole; clock: Clock } | null;
  /** The partition column, where it is not the time column. */
  partition: Clock | null;
  zone: string | undefined;
  key: Key | null;
  looseTypes: boolean;
  empty: boolean;
  /** The sample held every row. */
  small: boolean;
}

function configured<Named extends Column>(columns: Named[], name: string, setting: string): Named {
  const column = columnNamed(columns, name);
  if (!column) throw new InputError(`it has no column "${name}", which its ${setting} setting names`);
  return column;
}

/** The share of a column's values that must differ for it to be a key. A name such as `order_id` lowers the bar. */
function isIdentifier({ name, role, distinct }: ColumnReading): boolean {
  if (!distinct || role !== "label") return false;
  return isIdName(name) ? distinct.share >= 0.9 : distinct.share === 1 && distinct.count > MAX_LABEL_VALUES;
}

function chooseKey(
  readings: ColumnReading[],
  time: ColumnReading | undefined,
  { settings, key }: SurveyRequest,
): Key | null {
  const namesOf = (role: ColumnReading["role"], most: number): string[] =>
    readings.flatMap((reading) => (reading.role === role ? reading.name : [])).slice(0, most);
  const [labels, measures] = [namesOf("label", 8), namesOf("measure", 4)];
  const declared =
    settings.key?.map((name) => configured(readings, name, "key")) ?? key.map((name) => columnNamed(readings, name));
  if (declared.length > 0 && declared.every((column) => column !== undefined)) {
    return { origin: "declared", columns: declared.map(({ name }) => name), finer: [] };
  }
  const identifier = maxBy(readings.filter(isIdentifier), ({ name }) => Number(isIdName(name)));
  if (identifier)
    return { origin: "identifier", columns: [identifier.name], finer: time ? [] : [...labels, ...measures] };
  // An aggregate's key is its period and its labels.
  const grain = [...(time ? [time.name] : []), ...labels];
  return grain.length > 0 ? { origin: "guessed", columns: grain, finer: measures } : null;
}

function segmentsOf(readings: ColumnReading[]): string[] {
  const limitOf = ({ role, type }: ColumnReading): number =>
    role === "label" ? MAX_LABEL_VALUES : role === "measure" && familyOf(type) === "integer" ? MAX_CODE_VALUES : -1;
  const few = readings.filter((one) => one.distinct && one.distinct.count <= limitOf(one) && !isIdentifier(one));
  return sortBy(few, [({ role }) => Number(role !== "label")])
    .slice(0, MAX_SEGMENT_COLUMNS)
    .map(({ name }) => name);
}

/** Keeps up to `MAX_COLUMNS` columns: any that may be a time, and then the first of the rest. */
function withinLimit(columns: Column[], timeColumn: string | undefined): Column[] {
  const rank = ({ name, type }: Column): number =>
    name === timeColumn ? 0 : isTimeType(familyOf(type)) ? 1 : isTimeName(name) ? 2 : 3;
  const kept = new Set(sortBy(columns, [rank]).slice(0, MAX_COLUMNS));
  return columns.filter((column) => kept.has(column));
}

function partitionOf({ partition }: Layout, dialect: Dialect): TimeReading | undefined {
  const encoding = familyOf(partition?.type ?? "", dialect.timestamp);
  if (!partition || !isTimeType(encoding)) return undefined;
  const value = partition.value ?? dialect.quote(partition.name);
  return { ...partition, role: "time", value, clock: { value, encoding } };
}

/** BigQuery reads a name that both a table and one of its columns have as the whole row, unless the table has an alias. */
function fromOf({ path, columns }: Layout, dialect: Dialect): string {
  const name = path.map(dialect.quote).join(".");
  return columnNamed(columns, path.at(-1) ?? "") ? `${name} AS vigil_table` : name;
}

/** Learns from a sample what each column is, which of them dates a row, and which identify one. */
export async function surveyTable(engine: Engine, layout: Layout, request: SurveyRequest): Promise<TableSurvey> {
  const { span, settings } = request;
  const { dialect } = engine;
  const zone = settings.time_zone;
  const from = fromOf(layout, dialect);
  const timeColumn = settings.time_column && configured(layout.columns, settings.time_column, "time_column").name;
  const wanted = layout.columns.filter(
    ({ name }) => name === timeColumn || !settings.ignore_columns?.some((pattern) => matchesPattern(pattern, name)),
  );
  const columns = withinLimit(wanted, timeColumn);
  const typed = partitionOf(layout, dialect);
  const where = typed && within(typed.clock, dialect, zone, lastMonthOf(span.through));
  const sample = await sampleTable(engine, { from, columns, where, timeColumn, settings, today: span.through });
  const { readings } = sample;
  // Only the sample can tell whether a partition that is stored as text or as a number holds dates.
  const partition =
    typed ?? readings.find((one): one is TimeReading => one.name === layout.partition?.name && !!one.clock);

  const empty = layout.empty ?? (sample.whole && sample.rows === 0);
  const named = readings.find(({ name }) => name === timeColumn);
  if (named && !named.clock && !empty && named.unreadableTime !== "ambiguous") {
    throw new InputError(`the values of its time_column "${named.name}" are not times`);
  }
  const candidates = named ? [] : timeCandidates(readings);
  const known = candidates.find(({ name }) => name === request.knownTime);
  const fixed = named?.clock ? { ...named, clock: named.clock } : (partition ?? known);
  const [best, ...others] = fixed ? [fixed] : candidates;
  const time =
    best && others.length > 0 && !empty ? await chooseTime(engine, from, [best, ...others], zone, span) : best;

  return {
    layout,
    from,
    columns: readings,
    segments: segmentsOf(readings),
    unread: wanted.length - columns.length,
    time: time ? { column: time.name, role: named ? "period" : timeRoleOf(time.name), clock: time.clock } : null,
    partition: partition && partition !== time ? partition.clock : null,
    zone,
    key: chooseKey(readings, time, request),
    looseTypes: dialect.loose ?? false,
    empty,
    small: sample.whole,
  };
}
