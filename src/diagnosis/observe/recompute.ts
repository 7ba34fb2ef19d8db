import { minBy, sumBy } from "es-toolkit";
import { InputError, messageOf } from "../../base/errors.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { Parser } from "../../sql/parse.ts";
import type { Span } from "../../warehouse/clock.ts";
import { columnNamed } from "../../warehouse/columns.ts";
import type { Engine } from "../../warehouse/engine.ts";
import { type DayProfile, profileDays } from "../../warehouse/profile.ts";
import type { ColumnReading } from "../../warehouse/sample.ts";
import type { EarlierSql } from "../baseline.ts";
import type { SqlHistory } from "../lineage/sql-history.ts";
import type { CompiledSql, TableSql, Unusable } from "../lineage/table-sql.ts";
import type { TableSeries } from "../series.ts";
import { differencesFrom, totalSize } from "../stats/differences.ts";
import { RECOMPUTATION } from "../thresholds.ts";
import {
  type Build,
  type InputBound,
  inputBoundOf,
  onTimeBuilds,
  overdueBuild,
  type RunnableSql,
  sqlOfBuild,
} from "./builds.ts";
import { comparisonOf } from "./comparison.ts";
import { searchLag } from "./lag-search.ts";
import type { Recomputation } from "./observation.ts";

/** Of several deploys since the reference, this many are run to find the one that made the difference. */
const MAX_DEPLOYS_TRIED = 3;

export interface RecomputeRequest {
  table: TableSeries;
  /** The probed inputs that share its connection, by URN. */
  inputs: Map<string, TableSeries>;
  sql: TableSql;
  current: CompiledSql;
  history: SqlHistory;
  parser: Parser;
  /** The earlier versions whose replacement is not yet known to be harmless, newest first. */
  suspects: EarlierSql[];
  /** The version before the current one, if it was reverted or blamed. The rows that it wrote may still be there. */
  withdrawn: EarlierSql | undefined;
  /** The first day that will be judged at any moment, and for how many days a difference counts. */
  judgedFrom: number;
  judgedDays: number;
  /** For a guard's routine run: a difference does not cause the whole history to be read. */
  light: boolean;
  /** The first day of the fault on which its guard is failing. */
  faultSince: number | undefined;
}

interface BuildResult {
  build: Build;
  query: string;
  days: DayProfile[];
}

/** One table's comparison with its SQL. Each further query is sent only because the earlier ones left a difference. */
class Recomputer {
  readonly #engine: Engine;
  readonly #request: RecomputeRequest;
  readonly #columns: ColumnReading[];
  readonly #where: string | undefined;
  readonly #isStamped: boolean;
  #span: Span | undefined;
  #actual: DayProfile[] = [];

  constructor(engine: Engine, request: RecomputeRequest) {
    const { table, current, sql, history, judgedFrom } = request;
    const { whole, where, columns, isStamped } = comparisonOf(table, current.lineage, sql.source, history.runDates);
    [this.#engine, this.#request, this.#columns, this.#where] = [engine, request, columns, where];
    this.#isStamped = isStamped;
    // A table may end well before today, as one of labels does, or load seldom.
    const end = Math.min(judgedFrom, (table.periods.at(-1) ?? judgedFrom) - table.recentDays + 1);
    const from = Math.min(
      end - RECOMPUTATION.referenceDays,
      table.step > 1 ? (table.periods.at(-RECOMPUTATION.referenceLoads) ?? table.periods[0] ?? end) : end,
    );
    // A day that has loaded early cannot be judged yet, but it shows which version of the SQL is running.
    this.#span = whole ? undefined : { from, through: Math.max(table.dueDay, table.periods.at(-1) ?? from) };
  }

  async #run(sql: RunnableSql, build: Build): Promise<BuildResult> {
    const { table, parser, inputs } = this.#request;
    const { dialect } = this.#engine;
    const span = this.#span;
    const columns = this.#columns.filter(({ name }) => columnNamed(sql.compiled.lineage.columns, name));
    const run = async (bound?: InputBound): Promise<BuildResult> => {
      const query = sqlOfBuild({ parser, dialect, sql: this.#request.sql, inputs }, sql, build, bound);
      const selection = { span, query, sessionZone: build.inServerZone ? null : undefined };
      return { build, query, days: await profileDays(this.#engine, table.survey, selection, columns) };
    };
    const bound = span && inputBoundOf(table, sql, { dialect, inputs, from: span.from });
    // A bound makes the input a subquery, which lacks a table's pseudo-columns, and the primary key that lets Postgres
    // select a column that is not grouped.
    return run(bound).catch((error: unknown) => (bound && error instanceof InputError ? run() : Promise.reject(error)));
  }

  async #readActual(): Promise<void> {
    this.#actual = await profileDays(
      this.#engine,
      this.#request.table.survey,
      { span: this.#span, where: this.#where },
      this.#columns,
    );
  }

  /** For each day that either side has, oldest first, how far apart they are. */
  #distances(one: DayProfile[], others: DayProfile[][]): number[] {
    const compared = { columns: this.#columns, segments: this.#request.table.survey.segments, strict: !this.#span };
    const on = (days: DayProfile[], day: number): DayProfile | undefined => days.find((found) => found.day === day);
    const days = [...new Set([one, ...others].flat().map(({ day }) => day))].sort((a, b) => a - b);
    return days.map((day) =>
      totalSize(
        differencesFrom(
          compared,
          on(one, day),
          others.map((other) => on(other, day)),
        ),
      ),
    );
  }

  /** How far the table's newest days are from all of some results. */
  #distanceTo(...results: BuildResult[]): number {
    const newest = this.#distances(
      this.#actual,
      results.map(({ days }) => days),
    ).slice(-RECOMPUTATION.newestPeriods);
    return sumBy(newest, (distance) => distance) / Math.max(1, newest.length);
  }

  #agrees(...results: BuildResult[]): boolean {
    return this.#distanceTo(...results) < (this.#span ? RECOMPUTATION.least : RECOMPUTATION.leastInWhole);
  }

  /** Runs on-time builds until one agrees with the table. The closest result comes first. */
  async #runOnTime(sql: RunnableSql, first?: BuildResult): Promise<BuildResult[]> {
    const { table, inputs, history } = this.#request;
    const hasDatedInputs = sql.compiled.inputs.some((urn) => !inputs.get(urn)?.isStatic);
    const [likeliest, ...others] = onTimeBuilds(table, sql, {
      datesMove: history.datesMove,
      hasDatedInputs,
      isStamped: this.#isStamped,
    }) as [Build, ...Build[]];
    let results = [first ?? (await this.#run(sql, likeliest))];
    if (!this.#agrees(...results) && table.survey.zone) {
      const other = await this.#run(sql, { ...likeliest, inServerZone: true });
      if (this.#distanceTo(other) < this.#distanceTo(...results)) results = [other];
    }
    for (const build of others) {
      if (results.some((result) => this.#agrees(result))) break;
      results.push(await this.#run(sql, { ...build, inServerZone: results[0]?.build.inServerZone }));
    }
    const closest = minBy(results, (result) => this.#distanceTo(result)) as BuildResult;
    // A figure that lies between two results passes. That is safe only for builds no further apart than the load delay.
    const isNear = ({ build }: BuildResult): boolean =>
      Math.abs(build.runDay - closest.build.runDay) <= table.today - table.dueDay;
    return [closest, ...(this.#agrees(closest) ? [] : results.filter((one) => one !== closest && isNear(one)))];
  }

  /** How many days too old a build would have to be to match a table that has no periods. */
  async #findStaleDays(sql: RunnableSql, [closest]: BuildResult[]): Promise<number | undefined> {
    const { table, light, faultSince } = this.#request;
    const inServerZone = closest?.build.inServerZone;
    const onTime = this.#distanceTo(closest as BuildResult);
    const known = faultSince === undefined ? undefined : table.dueDay - faultSince + 1;
    return searchLag({ onTime, known, thorough: !light && known === undefined }, async (days) =>
      this.#distanceTo(await this.#run(sql, { ...overdueBuild(table, days), inServerZone })),
    );
  }

  #compile({ runDates, ...version }: EarlierSql): RunnableSql | Unusable {
    const compiled = this.#request.sql.compile(version);
    if ("why" in compiled) return compiled;
    const why = compiled.refusal ?? obstacleTo(compiled, this.#request.inputs);
    return why === undefined ? { compiled, runDates } : { why };
  }

  /** Whether an earlier version could have built the table. It cannot have if it lacks one of the table's columns. */
  #mayHaveBuilt(version: EarlierSql): boolean {
    const sql = this.#compile(version);
    return "compiled" in sql && this.#columns.every(({ name }) => columnNamed(sql.compiled.lineage.columns, name));
  }

  /** An earlier version may name a column that has since been dropped. That is no failure of the warehouse. */
  async #runEarlier<Found>(version: EarlierSql, run: (sql: RunnableSql) => Promise<Found>): Promise<Found | Unusable> {
    const sql = this.#compile(version);
    if ("why" in sql) return { why: sql.why };
    return run(sql).catch((error: unknown) =>
      error instanceof InputError ? { why: messageOf(error) } : Promise.reject(error),
    );
  }

  /** Runs the oldest suspect version, and attributes its difference to the latest deploy that changed the result. */
  async #runSuspects(suspects: EarlierSql[], { build, days }: BuildResult): Promise<Recomputation["earlier"]> {
    const reference = suspects.at(-1);
    if (!reference) return undefined;
    const run = (version: EarlierSql): Promise<BuildResult | Unusable> =>
      this.#runEarlier(version, (sql) => this.#run(sql, build));
    const differs = (result: BuildResult | Unusable): boolean =>
      "why" in result || this.#distances(days, [result.days]).some((distance) => distance >= RECOMPUTATION.least);
    const result = await run(reference);
    if ("why" in result) return { sql: reference, why: result.why };
    for (const version of differs(result) ? suspects.slice(0, -1).slice(0, MAX_DEPLOYS_TRIED) : []) {
      if (differs(await run(version)))
        return { sql: { ...reference, deploy: version.deploy }, expected: result.days, query: result.query };
    }
    return { sql: reference, expected: result.days, query: result.query };
  }

  async recompute(): Promise<Recomputation> {
    const { table, current, history, suspects, withdrawn, judgedDays, light, inputs } = this.#request;
    const sql = { compiled: current, runDates: history.runDates };
    const span = this.#span;
    const probed = span
      ? table.days.filter(({ day }) => day >= span.from && day <= span.through)
      : table.probe.total && !this.#where
        ? [table.probe.total]
        : undefined;
    if (probed) this.#actual = probed;
    else await this.#readActual();

    const [likeliest] = onTimeBuilds(table, sql, history) as [Build];
    let first = await this.#run(sql, likeliest);
    const differs = this.#distances(this.#actual, [first.days]).some((distance) => distance >= RECOMPUTATION.least);
    // The whole history shows when a difference began, and whether it is usual.
    if (span && !light && differs) {
      this.#span = { ...span, from: Math.min(span.from, table.dueDay - table.historyDays) };
      first = await this.#run(sql, likeliest);
    }
    // The probe may have been cached, or have met a load half-way.
    if (probed && differs) await this.#readActual();

    let results = await this.#runOnTime(sql, first);
    const [previous] = history.earlier;
    const before =
      previous && !this.#agrees(...results) && this.#mayHaveBuilt(previous)
        ? await this.#runEarlier(previous, (one) => this.#runOnTime(one))
        : undefined;
    const newestDistance = (some: BuildResult[]): number =>
      this.#distances(
        this.#actual,
        some.map(({ days }) => days),
      ).at(-1) ?? 0;
    const awaits = Array.isArray(before) && newestDistance(before) * RECOMPUTATION.staleFit < newestDistance(results);
    if (awaits) results = before;
    const [closest] = results as [BuildResult];
    const canAge =
      history.runDates.length > 0 || current.readsClock || current.inputs.some((urn) => !inputs.get(urn)?.isStatic);
    const leftover =
      withdrawn && span && differs && !awaits
        ? await this.#runEarlier(withdrawn, (one) => this.#run(one, closest.build))
        : undefined;
    return {
      span: this.#span ?? null,
      judgedDays,
      columns: this.#columns.map(({ name }) => name),
      actual: this.#actual,
      expected: results.map(({ days }) => days),
      staleDays:
        !span && !awaits && canAge && !this.#agrees(...results) ? await this.#findStaleDays(sql, results) : undefined,
      awaits: awaits ? previous?.deploy : undefined,
      withdrawn: leftover && "days" in leftover ? leftover.days : undefined,
      earlier: await this.#runSuspects(
        awaits ? suspects.filter(({ text }) => text !== previous?.text) : suspects,
        closest,
      ),
      query: closest.query,
    };
  }
}

/** Why some SQL cannot be run against the inputs at hand. */
export function obstacleTo(
  { inputs: needed, lineage }: CompiledSql,
  inputs: Map<string, TableSeries>,
): string | undefined {
  const absent = needed.find((urn) => !inputs.has(urn));
  if (absent) return `its input ${nameOf(absent)} could not be probed on the same connection`;
  return lineage.randomRows ? "it picks its rows at random or by a limit" : undefined;
}

/** Runs a table's SQL on its inputs, over the judged days and some before them. */
export function recompute(engine: Engine, request: RecomputeRequest): Promise<Recomputation> {
  return new Recomputer(engine, request).recompute();
}
