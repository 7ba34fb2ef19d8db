import { maxBy, sortBy } from "es-toolkit";
import { InputError } from "../base/errors.ts";
import type { TableSettings } from "../config/diagnosis.ts";
import { type Encoding, type Span, within } from "./clock.ts";
import { columnNamed, familyOf, isTimeName, isTimeType, matchesPattern, type TimeRole, timeRoleOf } from "./columns.ts";
import type { Dialect } from "./dialect.ts";
import type { Column, Engine, Layout, TableName } from "./engine.ts";
import { type Day, type KeyPlan, type ProfilePlan, profile } from "./profile.ts";
import { type ColumnRole, type Reading, survey } from "./survey.ts";
import { chooseTime, type TimeReading, timeCandidates } from "./time-column.ts";

/** Three results a column must fit in Postgres's 1,664. */
export const MAX_COLUMNS = 500;
/** How far back to look for a table that has little or nothing in the span. */
const LOOK_BACK_DAYS = 3650;
const FEW_DAYS = 8;

export interface ProbeRequest {
  span: Span;
  settings: TableSettings;
  /** The key that the catalog declares. */
  key: string[];
  /** The time column that an earlier probe chose. It is kept while it still tells the time. */
  knownTime?: string | null;
}

/** Everything that judgement may know about a table. Plain data. */
export interface Probe {
  /** Every column in the warehouse. */
  layout: Column[];
  /** Those that were measured, in the order of each day's values, with how many different values a sample had. */
  columns: { name: string; role: ColumnRole; kinds: number | null }[];
  /** Columns left out because the table is too wide. */
  unread: number;
  time: { column: string; role: TimeRole; encoding: Encoding } | null;
  /** With no time column, one that looks like a time in a form that cannot be read. */
  unreadableTime: string | null;
  zone: string | undefined;
  key: { columns: string[]; origin: "declared" | "identifier" | "guessed" } | null;
  looseTypes: boolean;
  empty: boolean;
  /** Days that have rows, oldest first. */
  days: Day[];
}

function configured<Named extends Column>(columns: Named[], name: string, setting: string): Named {
  const column = columnNamed(columns, name);
  if (!column) throw new InputError(`it has no column "${name}", which its ${setting} setting names`);
  return column;
}

function chooseKey(
  readings: Reading[],
  time: TimeReading | undefined,
  { settings, key }: ProbeRequest,
  { quote, floatKey }: Dialect,
): { key: Probe["key"]; plan?: KeyPlan } {
  const keyOf = (
    origin: NonNullable<Probe["key"]>["origin"],
    columns: Reading[],
    finer: Reading[] = [],
  ): ReturnType<typeof chooseKey> => ({
    key: { origin, columns: columns.map(({ name }) => name) },
    plan: {
      parts: columns.map(({ name, type }) =>
        floatKey && familyOf(type) === "float" ? floatKey(quote(name)) : quote(name),
      ),
      finer: finer.map(({ name }) => quote(name)),
      skipNulls: origin !== "guessed",
    },
  });
  const declared =
    settings.key?.map((name) => configured(readings, name, "key")) ?? key.map((name) => columnNamed(readings, name));
  if (declared.length > 0 && declared.every((column) => column !== undefined)) return keyOf("declared", declared);
  const identifier = maxBy(readings, ({ distinct }) => Math.min(distinct, 0.9));
  if (identifier && identifier.distinct >= 0.9) return keyOf("identifier", [identifier]);
  // An aggregate's key is its period and its labels.
  const grain = [...(time ? [time] : []), ...readings.filter(({ role }) => role === "label").slice(0, 8)];
  const measures = readings.filter(({ role }) => role === "measure").slice(0, 4);
  return grain.length > 0 ? keyOf("guessed", grain, measures) : { key: null };
}

/** Of too many columns, the first, and any that may tell the time. */
function withinLimit(columns: Column[], timeColumn: string | undefined): Column[] {
  const rank = ({ name, type }: Column): number =>
    name === timeColumn ? 0 : isTimeType(familyOf(type)) ? 1 : isTimeName(name) ? 2 : 3;
  const kept = new Set(sortBy(columns, [rank]).slice(0, MAX_COLUMNS));
  return columns.filter((column) => kept.has(column));
}

function partitionOf({ partition }: Layout, engine: Engine): TimeReading | undefined {
  const encoding = familyOf(partition?.type ?? "", engine.dialect.timestamp);
  if (!partition || !isTimeType(encoding)) return undefined;
  const value = engine.dialect.quote(partition.name);
  const clock = { value, encoding };
  return { ...partition, role: "time", value, clock, unreadableTime: false, distinct: 0 };
}

/** At most four queries: the layout, a sample, then two of choosing the time column, the profile and older days. */
export async function probeTable(engine: Engine, name: TableName, request: ProbeRequest): Promise<Probe> {
  const { span, settings } = request;
  const { dialect } = engine;
  const zone = settings.time_zone;
  const layout = await engine.describe(name);
  if (!layout) throw new InputError("the warehouse has no such table, or does not let this user see it");

  const timeColumn = settings.time_column && configured(layout.columns, settings.time_column, "time_column").name;
  const wanted = layout.columns.filter(
    ({ name }) => name === timeColumn || !settings.ignore_columns?.some((pattern) => matchesPattern(pattern, name)),
  );
  const columns = withinLimit(wanted, timeColumn);
  const partition = partitionOf(layout, engine);
  const bound = (days: Span): string | undefined => partition && within(partition.clock, dialect, zone, days);
  const where = bound({ from: span.through - 31, through: span.through });
  const sample = await survey(engine, { from: layout.from, columns, where, timeColumn, zone, today: span.through });
  const { readings } = sample;

  const empty = layout.empty ?? (sample.whole && sample.rows === 0);
  const named = readings.find(({ name }) => name === timeColumn);
  if (named && !named.clock && !empty)
    throw new InputError(`the values of its time_column "${named.name}" are not times`);
  const candidates = timeCandidates(readings);
  const known = candidates.find(({ name }) => name === request.knownTime);
  const fixed = named?.clock ? { ...named, clock: named.clock } : (partition ?? known);
  const [best, ...others] = fixed ? [fixed] : candidates;
  const choice =
    best && others.length > 0 && !empty
      ? await chooseTime(engine, layout.from, [best, ...others], zone, span)
      : undefined;
  const time = choice?.time ?? best;
  const { key, plan: keyPlan } = chooseKey(readings, time, request, dialect);

  const read = (days: Span, more: Partial<ProfilePlan> = {}): Promise<Day[]> =>
    profile(engine, {
      from: layout.from,
      clock: time?.clock,
      zone,
      span: days,
      // A row can be loaded long after the time that it carries, and a little before.
      where: time === partition ? undefined : bound({ from: days.from - 7, through: days.through + LOOK_BACK_DAYS }),
      readings,
      key: keyPlan,
      everyHour: settings.cadence === "hourly",
      maxDays: span.through - span.from + 1,
      ...more,
    });
  const ever = { from: span.through - LOOK_BACK_DAYS, through: span.through };
  const countOnly = { readings: [], key: undefined };
  const readDays = async (): Promise<Day[]> => {
    if (empty) return [];
    if (sample.whole || !time) return read(ever);
    if (choice) return (choice.lastDay ?? 0) < span.from + 2 * FEW_DAYS ? read(ever, countOnly) : read(span);
    const days = await read(span);
    return days.length >= FEW_DAYS ? days : [...(await read({ ...ever, through: span.from - 1 }, countOnly)), ...days];
  };

  return {
    layout: layout.columns,
    columns: readings.map(({ name, role, kinds = null }) => ({ name, role, kinds })),
    unread: wanted.length - columns.length,
    time: time
      ? { column: time.name, role: named ? "period" : timeRoleOf(time.name), encoding: time.clock.encoding }
      : null,
    unreadableTime: time ? null : (readings.find((reading) => reading.unreadableTime)?.name ?? null),
    zone,
    key,
    looseTypes: dialect.loose ?? false,
    empty,
    days: await readDays(),
  };
}
