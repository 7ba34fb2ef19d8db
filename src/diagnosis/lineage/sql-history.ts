import { createPatch } from "diff";
import { range } from "es-toolkit";
import { DAY_MS, dayOf } from "../../base/dates.ts";
import { clip } from "../../base/text.ts";
import { MAX_VERSIONS, type Stamp } from "../../datahub/aspects.ts";
import type { EarlierSql } from "../baseline.ts";
import type { Deploy } from "../diagnosis.ts";
import { type SqlSource, type SqlText, sqlTextOf } from "./sql-sources.ts";
import type { CompiledSql, TableSql } from "./table-sql.ts";
import type { DataSources } from "./upstream.ts";

const MAX_DIFF_LENGTH = 8000;
/** A run's date lies within this many days of the time when its SQL was stored, or of the day being judged. */
const RUN_DATE_DAYS = 7;

export interface SqlHistory {
  /** The dates that a run's template filled into the current SQL, the latest first. */
  runDates: string[];
  /** Earlier versions show that those dates move, so they are surely a run's own and not a fixed cut-off. */
  datesMove: boolean;
  /** The versions whose meaning differs from that of the version after them, newest first. */
  earlier: EarlierSql[];
  /** The positions in `earlier` of the versions that mean what the current one does. Later deploys have been undone. */
  restored: number[];
}

function diffOf(before: string, after: string): string {
  const patch =
    createPatch("", `${before.trimEnd()}\n`, `${after.trimEnd()}\n`, "", "", { context: 2, maxEditLength: 2000 }) ?? "";
  const hunks = patch.includes("@@") ? patch.slice(patch.indexOf("@@")).trimEnd() : "(too many changes to show)";
  return clip(hunks, MAX_DIFF_LENGTH, "\n(cut short)");
}

type StoredSql = SqlText & { stamp: Stamp };

/** The earlier versions of a table's SQL, newest first. None are read if it has not changed since a time. */
async function readVersions(
  { datahub }: Pick<DataSources, "datahub">,
  source: SqlSource,
  since: number,
): Promise<StoredSql[]> {
  const latest = Number(source.stamp.version);
  const rows = source.stamp.time < since ? [] : range(latest - 1, Math.max(0, latest - MAX_VERSIONS), -1);
  const entities = await Promise.all(rows.map((row) => datahub.readVersion(source.urn, source.aspect, row)));
  return entities.flatMap((entity) => {
    const [version, stamp] = [sqlTextOf(source, entity), entity?.stamps[source.aspect]];
    return version && stamp ? [{ ...version, stamp }] : [];
  });
}

function deployOf(urn: string, before: StoredSql, after: StoredSql): Deploy {
  // A changed macro or variable shows only in the compiled text.
  const diff =
    before.authored === after.authored ? diffOf(before.text, after.text) : diffOf(before.authored, after.authored);
  const { time, actor } = after.stamp;
  // Each ingestion that finds the same SQL again moves that row's `lastObserved`.
  const lastSeen = Math.min(time, Math.max(before.stamp.time, before.stamp.run?.time ?? 0));
  return { urn, at: new Date(time).toISOString(), notBefore: new Date(lastSeen).toISOString(), actor, diff };
}

/**
 * For SQL that cannot be compiled, the latest edit to its text, if the text now differs from the one in use at a time.
 * Only a view's or a dbt model's text is compared, because that of a query or a job can differ from run to run.
 */
export async function readLatestEdit(
  sources: Pick<DataSources, "datahub">,
  { source, version }: TableSql,
  since: number,
): Promise<Deploy | undefined> {
  if (source.aspect !== "viewProperties") return undefined;
  const versions = [{ ...version, stamp: source.stamp }, ...(await readVersions(sources, source, since))];
  const isCurrent = ({ authored }: SqlText): boolean =>
    authored.replace(/\s+/g, "") === version.authored.replace(/\s+/g, "");
  const reference = versions.find(({ stamp }) => stamp.time < since) ?? (versions.at(-1) as StoredSql);
  if (isCurrent(reference)) return undefined;
  const replaced = versions.findIndex((one) => !isCurrent(one));
  return deployOf(source.urn, versions[replaced] as StoredSql, versions[replaced - 1] as StoredSql);
}

/** Reads the versions of a table's SQL that were in use since a time, and finds the deploys among them. */
export async function readSqlHistory(
  sources: Pick<DataSources, "datahub">,
  { source, compile }: TableSql,
  current: CompiledSql,
  { since, dueDay }: { since: number; dueDay: number },
): Promise<SqlHistory> {
  const stored = (await readVersions(sources, source, since)).map((one) => ({ ...one, compiled: compile(one) }));

  /**
   * A version's run date and all its earlier dates, if it has a run date. Later ones are markers such as 9999-12-31.
   */
  const datesUpToRun = (dates: string[], stamp: Stamp): string[] => {
    const isNear = (date: string): boolean =>
      [stamp.time / DAY_MS, dueDay].some((day) => Math.abs(dayOf(date) - day) <= RUN_DATE_DAYS);
    return dates.some(isNear) ? dates.slice(dates.findIndex(isNear)) : [];
  };
  const candidates = datesUpToRun(current.dates, source.stamp);
  const twin = stored.find(
    ({ authored, text, compiled }) => (authored === current.authored || authored === text) && "dates" in compiled,
  )?.compiled;
  const moved = twin && "dates" in twin ? candidates.filter((date) => !twin.dates.includes(date)) : [];
  const runDates = moved.length > 0 ? [...new Set([...candidates.slice(0, 1), ...moved])] : candidates.slice(0, 1);
  const fixed = current.dates.filter((date) => !runDates.includes(date));

  // Ingestion can lag a run by any time, so an old version's run date is recognised by its position where possible.
  const runDatesOf = ({ dates }: CompiledSql, stamp: Stamp): string[] =>
    dates.length === current.dates.length ? dates.slice(dates.length - candidates.length) : datesUpToRun(dates, stamp);

  const earlier: EarlierSql[] = [];
  const currentMeaning = current.fingerprint(candidates);
  const restored: number[] = [];
  let next: StoredSql & { meaning: string } = { ...current, stamp: source.stamp, meaning: currentMeaning };
  for (const { compiled, ...version } of stored) {
    if (next.stamp.time < since) break;
    const dates = "dates" in compiled ? runDatesOf(compiled, version.stamp) : [];
    const meaning = "dates" in compiled ? compiled.fingerprint(dates) : version.text;
    if (meaning !== next.meaning) {
      if (meaning === currentMeaning) restored.push(earlier.length);
      earlier.push({
        text: version.text,
        authored: version.authored,
        runDates: dates.filter((date) => !fixed.includes(date)),
        deploy: deployOf(source.urn, version, next),
      });
    }
    next = { ...version, meaning };
  }
  return { runDates, datesMove: moved.length > 0, earlier, restored };
}
