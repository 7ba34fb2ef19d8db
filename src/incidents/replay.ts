import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { groupBy, range, sortBy } from "es-toolkit";
import { DAY_MS, dateOf, dayOf } from "../base/dates.ts";
import { InputError } from "../base/errors.ts";
import type { MetricSettings } from "../config/metrics.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Learned } from "../diagnosis/baseline.ts";
import { walkAndProbe } from "../diagnosis/diagnose.ts";
import { parseDue } from "../diagnosis/due.ts";
import type { DataSources } from "../diagnosis/lineage/upstream.ts";
import { decide } from "../diagnosis/verdict.ts";
import { MIN_BASELINE_POINTS, type Policy, policyOf, ruleFor } from "../metrics/limits.ts";
import type { ModelNames } from "../metrics/model-names.ts";
import { dayOfPoint, type Point, scan } from "../metrics/regressions.ts";
import { type Input, MAX_REPLAY_DAYS, type Output, type ReplayDay } from "./api.ts";

/** Chooses the metric to show when none was named. One that has a rule is preferred, since someone watches it. */
export function chooseMetric(settings: MetricSettings, model: string, metrics: string[]): string | null {
  return metrics.find((metric) => ruleFor(settings, model, metric)) ?? metrics[0] ?? null;
}

/** For each day with points, the first that an alarm would fire on, else the last. */
function alarmsByDay(points: Point[], policy: Policy): Map<string, Pick<ReplayDay, "value" | "alarm">> {
  const bad = new Set([...scan(points, 0, [], policy).bad.values()].flat());
  const judged = new Set(policy.fixed ? points : policy.direction === "none" ? [] : points.slice(MIN_BASELINE_POINTS));
  return new Map(
    Object.entries(groupBy(points, dayOfPoint)).map(([date, some]) => {
      const point = some.find((one) => bad.has(one)) ?? (some.at(-1) as Point);
      return [date, { value: point.value, alarm: judged.has(point) ? bad.has(point) : null }];
    }),
  );
}

/** For each run of days on which one table fails, the first of them on which the model's alarm fires too. */
export function leadsOf(days: ReplayDay[]): Output<"replay">["leads"] {
  const failing = (day: ReplayDay | undefined): string | null => (day?.guard === "fail" ? day.tableUrn : null);
  return days.flatMap((day, n) => {
    const tableUrn = failing(day);
    if (!tableUrn || failing(days[n - 1]) === tableUrn) return [];
    const first = days.slice(n).find((later) => failing(later) !== tableUrn || later.alarm);
    const alarmOn = first && failing(first) === tableUrn ? first.date : null;
    return { tableUrn, guardOn: day.date, alarmOn, days: alarmOn ? dayOf(alarmOn) - dayOf(day.date) : null };
  });
}

/** Today is left out: it is not over, so no table has its load. */
function datesOf({ from, to }: Pick<Input<"replay">, "from" | "to">): string[] {
  for (const date of [from, to])
    if (!("date" in parseDue(date))) throw new InputError(`"${date}" is a time: give a date`);
  const count = dayOf(to) - dayOf(from) + 1;
  if (count < 1) throw new InputError(`the replay would end (${to}) before it starts (${from})`);
  if (count > MAX_REPLAY_DAYS)
    throw new InputError(`a replay covers at most ${MAX_REPLAY_DAYS} days, and this is ${count}`);
  const today = Math.floor(Date.now() / DAY_MS);
  if (dayOf(from) >= today) throw new InputError(`${from} is not over yet: start the replay earlier`);
  return range(dayOf(from), Math.min(dayOf(to) + 1, today)).map(dateOf);
}

/**
 * What guards on all of a model's tables would have said once each day's load was due, beside what the model's own
 * metric said. Each table is probed once, as it is now, so a gap that has been backfilled does not show.
 */
export async function replay(
  sources: DataSources & { modelNames: ModelNames },
  { model, from, to }: Input<"replay">,
  { metric, points }: Output<"metricPoints">,
): Promise<Output<"replay">> {
  const dates = datesOf({ from, to });
  const last = { date: dates.at(-1) ?? to };
  const { lineage, facts } = await walkAndProbe(model, last, sources, { first: { date: from }, byGuard: true });
  if (lineage.tables.length === 0) throw new InputError(`DataHub has no lineage from ${nameOf(model)} to a table`);

  const series = points.map(({ timestamp, value, asOf }) => ({ at: Date.parse(timestamp), value, asOf }));
  const policy = policyOf(await sources.modelNames.settingsFor(model), model, metric ?? "");
  const alarms = alarmsByDay(sortBy(series, ["at"]), policy);

  const days: ReplayDay[] = [];
  let learned = new Map<string, Learned>();
  for (const date of dates) {
    const { diagnosis, judgements } = decide(lineage, { ...facts, due: { date }, learned }, { brief: true });
    const { verdict, culpritUrn, failureClass, lagDays, unprobed } = diagnosis;
    learned = new Map([...judgements].map(([urn, { check }]) => [urn, { baseline: check.baseline }]));
    const guard = ({ pipeline_failure: "fail", real_world_anomaly: "pass", inconclusive: "error" } as const)[verdict];
    const table = {
      tableUrn: culpritUrn ?? unprobed[0] ?? null,
      failureClass,
      lagDays: guard === "pass" ? 0 : lagDays,
    };
    days.push({ date, guard, ...table, value: null, alarm: null, ...alarms.get(date) });
    // A long replay must not keep a daemon from its other work.
    await yieldToEventLoop();
  }
  return { modelUrn: model, metric, days, leads: leadsOf(days) };
}
