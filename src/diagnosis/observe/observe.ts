import { DAY_MS } from "../../base/dates.ts";
import { digest } from "../../base/digest.ts";
import { loadParser } from "../../sql/parse.ts";
import type { ReadResult } from "../../warehouse/warehouses.ts";
import type { LearnedByTable } from "../baseline.ts";
import { ageOf, type Due, endOf, nowOf, spanOf } from "../due.ts";
import { settingsOf } from "../lineage/hop-kind.ts";
import { lookbacksOf } from "../lineage/impact.ts";
import { readLatestEdit, readSqlHistory } from "../lineage/sql-history.ts";
import { mayName, type Table } from "../lineage/tables.ts";
import type { DataSources } from "../lineage/upstream.ts";
import { TableSeries } from "../series.ts";
import type { Observation, Observations } from "./observation.ts";
import type { CachedObservation } from "./profile-cache.ts";
import { obstacleTo, recompute } from "./recompute.ts";
import { digestOf, type RefreshRequest, refreshObservation } from "./refresh.ts";

/** The `harmlessUntil` of a guard, which only notes a deploy unless a diagnosis has blamed it. */
export const EVERY_DEPLOY_HARMLESS = Number.POSITIVE_INFINITY;

export interface ObserveOptions {
  learned?: LearnedByTable;
  /** Reads far enough back to judge at any moment from this one on. */
  first?: Due;
  /** Deploys until this time, in epoch milliseconds, are known to be harmless, so what they replaced is not run. */
  harmlessUntil?: number;
  /** For a guard's routine run. If a passing table's judged days were read within a day, only its newest are read. */
  light?: boolean;
  /** A read that began at or after this time is shared instead of repeated. */
  probedSince?: number;
}

type Read = ReadResult<CachedObservation>;

interface ObserveContext extends ObserveOptions {
  sources: DataSources;
  tables: Table[];
  due: Due;
  /** Runs a step with the table's cached observation, if the cache applies. */
  withCache(urn: string, step: (cached: CachedObservation | undefined) => Promise<Read>): Promise<Read>;
}

const daysIn = (ms: number): number => Math.ceil(ms / DAY_MS);

function probe(context: ObserveContext, table: Table, isCached: boolean): Promise<Read> {
  const { sources, tables, due, first = due, learned, probedSince = Date.now() } = context;
  const { urn, key, inputs } = table;
  const { diagnosis } = sources.config;
  // A failing table is compared with its inputs as they were before its fault, so their history is needed too.
  const faults = tables.flatMap(
    (one) => ((one === table || one.inputs.includes(urn)) && learned?.get(one.urn)?.baseline?.fault) || [],
  );
  const faultSince = faults.length > 0 ? Math.min(...faults.map(({ since }) => since)) : undefined;
  const span = spanOf(first, isCached ? { instant: Date.now() } : due, diagnosis.history + diagnosis.recent);
  const settings = {
    time_zone: sources.warehouses.connectionOf(urn)?.settings.time_zone,
    ...settingsOf(urn, diagnosis),
  };
  const delayMs = "date" in due ? 0 : (settings.delay ?? learned?.get(urn)?.delayMs ?? DAY_MS);
  const request: RefreshRequest = {
    span: { ...span, from: Math.min(span.from, (faultSince ?? span.through) - daysIn(diagnosis.history)) },
    key,
    knownTime: learned?.get(urn)?.baseline?.timeColumn,
    settings,
    recentDays: daysIn(diagnosis.recent),
    mayName: (column) => mayName(table, column, diagnosis),
    light: context.light === true && faultSince === undefined && !learned?.get(urn)?.baseline?.blamed,
    // A history that was rewritten whole will be repaired whole, so all of it is read again.
    faultSince: learned?.get(urn)?.baseline?.original ? span.from : faultSince,
    dueDay: inputs.length > 0 ? undefined : Math.floor((nowOf(due, settings.time_zone) * 1000 - delayMs) / DAY_MS) - 1,
  };
  return context.withCache(urn, async (cached) => {
    const isShared =
      cached && (request.light ? cached.readAt : cached.verifiedAt) >= probedSince && cached.verifiedAt <= Date.now();
    if (isShared && cached.request === digestOf(request) && cached.probe.span.from <= request.span.from)
      return { value: cached };
    return sources.warehouses.read(urn, (engine, name) => refreshObservation(engine, name, request, cached));
  });
}

/** Adds to a table's observation what its SQL gives, or why that was not run. */
async function withRecomputation(
  context: ObserveContext,
  table: Table,
  own: CachedObservation,
  probed: Map<string, Read>,
  lookback: number,
): Promise<ReadResult<Observation>> {
  const { sources, due, first = due, learned, harmlessUntil = 0 } = context;
  const { warehouses, config } = sources;
  const { urn, sql } = table;
  const bare = { ...own, recomputation: undefined, deploys: undefined, suspectDeploy: undefined, sql: undefined };
  if (!sql || table.outside.length > 0 || !config.diagnosis.run_sql || own.probe.survey.layout.restricted)
    return { value: bare };
  const { current } = sql;
  const { baseline } = learned?.get(urn) ?? {};
  const since = endOf(due) - config.diagnosis.history;
  const excusedUntil = Math.max(harmlessUntil, baseline?.accepted?.at ?? 0);
  if ("why" in current) {
    const suspectDeploy = await readLatestEdit(sources, sql, Math.max(since, excusedUntil));
    return { value: { ...bare, suspectDeploy, recomputation: { why: current.why } } };
  }

  const seriesOf = (one: string, { probe }: Observation, at = due): TableSeries =>
    new TableSeries(one, probe, at, config.diagnosis, learned?.get(one));
  const series = seriesOf(urn, own);
  const inputs = new Map(
    [...probed].flatMap(([input, read]) => {
      const isReadable =
        "value" in read &&
        !read.value.probe.survey.layout.restricted &&
        warehouses.connectionOf(input) === warehouses.connectionOf(urn);
      return isReadable ? [[input, seriesOf(input, read.value)] as const] : [];
    }),
  );
  const history = await readSqlHistory(sources, sql, current, { since, dueDay: series.dueDay });
  const unexcused = history.earlier.filter(({ deploy }) => Date.parse(deploy.at) > excusedUntil);
  const isUndone = history.restored.includes(unexcused.length - 1);
  const known = {
    suspectDeploy: isUndone ? undefined : unexcused[0]?.deploy,
    deploys: history.earlier.map(({ deploy }) => deploy),
    sql: current.fingerprint(current.dates),
  };
  const accepted =
    baseline?.accepted?.sql === known.sql ? "someone accepted that the table differs from its SQL" : undefined;
  const why = current.refusal ?? obstacleTo(current, inputs) ?? accepted;
  if (why !== undefined) return { value: { ...bare, ...known, recomputation: { why } } };

  const suspects = baseline?.heldTo ? [baseline.heldTo] : unexcused;
  const [previous] = history.earlier;
  const wasBlamed = baseline?.heldTo !== undefined && baseline.heldTo.text !== previous?.text;
  const keepsRows = sql.source.materialization === "incremental";
  const withdrawn = keepsRows && (history.restored.includes(1) || wasBlamed) ? previous : undefined;
  const judgedDays = Math.min(
    series.historyDays,
    Math.max(series.recentDays + lookback, baseline?.fault?.judgedDays ?? 0),
  );
  const judgedFrom = Math.min(
    seriesOf(urn, own, first).dueDay - judgedDays + 1,
    baseline?.fault?.since ?? series.today,
  );
  const request = digest([current.text, series.dueDay, series.periods.at(-1), judgedFrom, suspects, withdrawn]);
  const read = await context.withCache(urn, async (cached) => {
    if (cached?.recomputed?.request === request && cached.recomputed.at >= own.verifiedAt) return { value: cached };
    const [at, parser, light] = [Date.now(), await loadParser(), context.light === true && !baseline?.fault];
    return warehouses.read(urn, async (engine) => ({
      ...(cached ?? own),
      recomputation: await recompute(engine, {
        table: series,
        inputs,
        sql,
        current,
        history,
        parser,
        suspects,
        withdrawn,
        judgedFrom,
        judgedDays,
        light,
        faultSince: baseline?.fault?.since,
      }),
      recomputed: { request, at },
    }));
  });
  // If only recomputation shows a fault, a busy warehouse must not make it look repaired.
  if ("unprobed" in read && baseline?.fault && read.failure === "transient") return read;
  return {
    value: {
      ...bare,
      ...known,
      recomputation: "value" in read ? read.value.recomputation : { why: read.unprobed.why },
    },
  };
}

/**
 * Probes tables and runs their SQL. A table that cannot be probed gets a failed read in the result. The promise rejects
 * only if GMS or the cache cannot be read.
 */
export async function observe(
  tables: Table[],
  due: Due,
  sources: DataSources,
  options: ObserveOptions = {},
): Promise<Observations> {
  // The cache holds current data, so replays and diagnoses of the distant past bypass it.
  const cache = options.first || ageOf(due) > sources.config.diagnosis.recent ? undefined : sources.profiles;
  const context: ObserveContext = {
    ...options,
    sources,
    tables,
    due,
    withCache: (urn, step) => (cache ? cache.update(urn, step) : step(undefined)),
  };
  const lookbacks = lookbacksOf(tables);
  const probes = new Map(tables.map((table) => [table.urn, probe(context, table, cache !== undefined)]));
  // Each table's SQL runs once it and its inputs are in, while the warehouse works on the rest.
  const observed = tables.map(async (table) => {
    const own = await (probes.get(table.urn) as Promise<Read>);
    if (!("value" in own)) return [table.urn, own] as const;
    const inputs = await Promise.all(
      table.inputs.flatMap((urn) => probes.get(urn)?.then((read) => [urn, read] as const) ?? []),
    );
    return [
      table.urn,
      await withRecomputation(context, table, own.value, new Map(inputs), lookbacks.get(table.urn) ?? 0),
    ] as const;
  });
  return new Map(await Promise.all(observed));
}
