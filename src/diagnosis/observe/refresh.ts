import { isEqual, range, toMerged } from "es-toolkit";
import { DAY_MS } from "../../base/dates.ts";
import { digest } from "../../base/digest.ts";
import { InputError } from "../../base/errors.ts";
import type { Span } from "../../warehouse/clock.ts";
import type { Engine, TableName } from "../../warehouse/engine.ts";
import { type Probe, probeTable, readableSql, readDays } from "../../warehouse/probe.ts";
import { type DayProfile, profileDays } from "../../warehouse/profile.ts";
import { type SurveyRequest, surveyTable } from "../../warehouse/survey.ts";
import { damageOf, differencesFrom } from "../stats/differences.ts";
import { HISTORY, RECOMPUTATION } from "../thresholds.ts";
import type { Observation } from "./observation.ts";
import type { CachedObservation } from "./profile-cache.ts";

/** This is a little under a day, so that a daily run that starts early still reads the judged days again. */
const VERIFY_EVERY_MS = 20 * 3_600_000;
const SURVEY_EVERY_MS = 7 * DAY_MS;
/** A span ends tomorrow, and a load may be two days behind. This margin reaches one day before the judged ones. */
const OLDER_DAYS_READ = 4;

export interface RefreshRequest extends SurveyRequest {
  recentDays: number;
  /** Which of a survey's segment columns may have their labels named. */
  mayName(column: string): boolean;
  /** It is enough to read the newest days, if the judged ones were read within a day. */
  light: boolean;
  /** The days from this one on are read again in any case, because they were faulty. */
  faultSince?: number;
  /** For a root, whose gaps may be holidays: the last day that is due. */
  dueDay?: number;
}

/** The length in days of the newest stretch in which most of a column is null. 0 if it has no values at all. */
function unfilledDays(days: DayProfile[], column: string): number {
  const filled = days.findLast(({ columns, rows }) => (columns?.[column]?.count ?? 0) >= rows / 2);
  return filled ? (days.at(-1)?.day ?? 0) - filled.day : 0;
}

/** What reading some days a second time shows: history that has been damaged, and columns that are filled in late. */
function revisionsOf(
  cached: CachedObservation | undefined,
  { survey, days, span }: Probe,
  now: number,
): Pick<Observation, "originals" | "fillsLate"> {
  if (!cached || cached.probe.survey.time?.column !== survey.time?.column) return { originals: [], fillsLate: {} };
  const fresh = new Map(days.map((day) => [day.day, day]));
  const known = new Map(cached.originals.map((original) => [original.profile.day, original]));
  const closed = cached.probe.days.slice(0, -1).filter(({ day }) => day >= span.from && fresh.has(day));
  const originals = closed
    .map((profile) => known.get(profile.day) ?? { profile, replacedAt: now })
    .filter(({ profile }) => damageOf(survey, profile, fresh.get(profile.day)));
  const wasFilled = (column: string): boolean =>
    closed.some(
      ({ day, rows, columns }) =>
        (fresh.get(day)?.columns?.[column]?.count ?? 0) - (columns?.[column]?.count ?? rows) >= rows / 2,
    );
  // A repair fills the newest days too. A column that is filled late moves on a day at a time, and keeps its lag.
  const lagging = survey.columns.flatMap(({ name }) => {
    const lag = unfilledDays(days, name);
    return lag > 0 && Math.abs(lag - unfilledDays(cached.probe.days, name)) <= 1 && wasFilled(name)
      ? [[name, lag] as const]
      : [];
  });
  return { originals, fillsLate: { ...cached.fillsLate, ...Object.fromEntries(lagging) } };
}

/** Reads which days had rows a year before the table's recent gaps, to tell a yearly holiday from a missed load. */
async function readYearBefore(
  engine: Engine,
  { survey, days, span }: Probe,
  { recentDays, dueDay: last }: RefreshRequest,
): Promise<number[]> {
  if (last === undefined || !survey.time) return [];
  const present = new Set(days.map(({ day }) => day));
  const from = Math.min(last - 2 * recentDays, span.from + 10 * recentDays);
  const gaps = range(from, Math.max(from, last + 1)).filter(
    (day) => !present.has(day) && present.has(day - 7) && present.has(day - 14),
  );
  if (gaps.length === 0) return [];
  const around: Span = { from: Math.min(...gaps) - 373, through: Math.max(...gaps) - 357 };
  return (await profileDays(engine, survey, { span: around }, [])).map(({ day }) => day);
}

/** The cached days, with the newest of them read again. Undefined if what was read casts doubt on the older ones. */
async function readNewest(
  engine: Engine,
  { probe, recomputation, isRestated = false }: CachedObservation,
  request: RefreshRequest,
  light: boolean,
): Promise<{ probe: Probe; isRestated: boolean } | undefined> {
  // A table that is compared with its SQL may restate its history every day, and a routine run does not judge it by that.
  const mayKeepOlder = request.light && recomputation !== undefined && !("why" in recomputation);
  if (isRestated && !mayKeepOlder) return undefined;
  const { span, recentDays, faultSince = span.through } = request;
  const { survey } = probe;
  const last = probe.days.at(-1)?.day ?? span.from;
  const unfilled = Math.max(...survey.columns.map(({ name }) => unfilledDays(probe.days, name)));
  const from = Math.max(
    probe.span.from,
    light ? last - 1 : Math.min(last - unfilled - 1, span.through - recentDays - OLDER_DAYS_READ, faultSince),
  );
  const fresh = await readDays(
    engine,
    survey,
    { from, through: span.through },
    survey.segments.filter(request.mayName),
  );
  const byDay = new Map(fresh.days.map((day) => [day.day, day]));
  // Values that arrive late change only the newest days. A column that had none at all may have been refilled throughout.
  const hadValues = (column: string | null): boolean =>
    probe.days.some(({ columns }) => columns?.[column ?? ""]?.count);
  const hasChanged = (old: DayProfile): boolean =>
    differencesFrom(survey, old, [byDay.get(old.day)]).some(
      ({ size, kind, column }) =>
        Math.abs(size) >= RECOMPUTATION.matters && !(kind === "nulls" && size > 0 && hadValues(column)),
    );
  const oldest = probe.days.slice(0, -1).find(({ day }) => day >= from);
  const hasOlderChanged = oldest !== undefined && hasChanged(oldest);
  if (fresh.days.length === 0 || (hasOlderChanged && !mayKeepOlder)) return undefined;
  const merged = {
    ...probe,
    span: { from: probe.span.from, through: span.through },
    days: [...probe.days.filter(({ day }) => day < from), ...fresh.days],
    names: toMerged(probe.names, fresh.names),
    sql: readableSql(engine, survey, span),
  };
  return { probe: merged, isRestated: isRestated || hasOlderChanged };
}

/** Reads a table, or as little of it as brings a cached observation up to date. */
export async function refreshObservation(
  engine: Engine,
  name: TableName,
  request: RefreshRequest,
  cached: CachedObservation | undefined,
): Promise<CachedObservation> {
  const now = Date.now();
  const layout = await engine.describe(name);
  if (!layout) throw new InputError("the warehouse has no such table, or does not let this user see it");
  const { span, knownTime, mayName } = request;
  const asked = digestOf(request);
  const isSurveyValid =
    cached?.request === asked &&
    cached.probe.span.from <= span.from &&
    now - cached.surveyedAt < SURVEY_EVERY_MS &&
    isEqual(JSON.parse(JSON.stringify(layout)), JSON.parse(JSON.stringify(cached.probe.survey.layout))) &&
    (knownTime ?? cached.probe.survey.time?.column) === cached.probe.survey.time?.column;
  const light = request.light && isSurveyValid && now - cached.verifiedAt < VERIFY_EVERY_MS;
  if (light && !cached.probe.survey.time) return cached;

  const isDense =
    isSurveyValid &&
    !cached.probe.total &&
    cached.probe.days.filter(({ day }) => day >= span.from).length > 2 * HISTORY.minPeriods;
  const newest = isDense ? await readNewest(engine, cached, request, light) : undefined;
  const readAll = async (): Promise<Probe> => {
    const survey = await surveyTable(engine, layout, {
      ...request,
      knownTime: knownTime ?? cached?.probe.survey.time?.column,
    });
    return probeTable(engine, survey, request, survey.segments.filter(mayName));
  };
  const probe = newest?.probe ?? (await readAll());
  return {
    ...cached,
    probe,
    isRestated: newest?.isRestated,
    ...revisionsOf(cached, probe, now),
    yearBefore: await readYearBefore(engine, probe, request),
    request: asked,
    surveyedAt: newest && cached ? cached.surveyedAt : now,
    verifiedAt: newest && light ? cached.verifiedAt : now,
    readAt: now,
    finishedAt: Date.now(),
  };
}

export const digestOf = ({ settings, key }: SurveyRequest): string => digest([settings, key]);
