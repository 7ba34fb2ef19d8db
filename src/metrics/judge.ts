import { isEqual, sortBy, uniqBy } from "es-toolkit";
import { StaleRevisionError } from "../base/conflict.ts";
import { digest } from "../base/digest.ts";
import { resourceIntent } from "../datahub/resources.ts";
import type { MetricEvent } from "../events/event.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import { type Alarm, regressionAlarm } from "./alarm.ts";
import { groupAlerts } from "./alerts.ts";
import { policyOf } from "./limits.ts";
import type { ModelNames } from "./model-names.ts";
import { readMetricRecord } from "./records.ts";
import { scan } from "./regressions.ts";
import * as store from "./store.ts";

/** The handler that judges a model's new points and alerts. */
export const JUDGE_METRICS = "judge-metrics";

/** How many regressions are kept for each metric. Once there are this many, points before the oldest are ignored. */
const REMEMBERED_REGRESSIONS = 100;

export interface MetricServices extends Services {
  modelNames: ModelNames;
}

/** What a model's new points and alerts amount to. Nothing is saved until `commit` is called. */
export interface MetricJudgement {
  /** The alarms that have begun, gone on or ended, oldest first. */
  changed: Alarm[];
  /** Every other group of alerts that has resolved. The caller knows which of these it has yet to act on. */
  resolved: Alarm[];
  /** The ledger had no state for the model: its metrics are new, or the ledger was lost. */
  isFirst: boolean;
  /** Saves the regressions and marks the points as judged. Call it in the transaction that acts on the alarms. */
  commit(sql: Sql): Promise<void>;
}

/** Makes events durable, and returns their models. It runs in the consumer, so it judges nothing. */
export async function recordMetrics({ ledger }: Services, events: MetricEvent[]): Promise<string[]> {
  await store.insertPoints(
    ledger,
    events.filter((event) => event.kind === "point"),
  );
  await store.insertAlerts(
    ledger,
    events.filter((event) => event.kind === "alert"),
  );
  return events.map(({ modelUrn }) => modelUrn);
}

/** The state to copy to DataHub. An open regression's `last` is left unchanged, since it moves with every point. */
function recordOf(state: store.MetricState): store.MetricState {
  return state.map(({ metric, regressions }) => ({
    metric,
    regressions: regressions.map((one) => (one.recoveredAt === null ? { ...one, last: one.trigger.at } : one)),
  }));
}

/** Events are stored under the name that they came with, so that the consumer never waits for DataHub's search. */
export async function resolveSentName({ ledger, work, modelNames }: MetricServices, name: string): Promise<void> {
  const model = await modelNames.urnOf(name);
  await ledger.transaction(async (sql) => {
    await store.moveToModel(sql, name, model);
    await work.mark(sql, JUDGE_METRICS, [model]);
  });
}

export async function judgeMetrics(services: MetricServices, model: string): Promise<MetricJudgement> {
  const { ledger, outbox, modelNames } = services;
  const stored = await store.loadState(ledger, model);
  const id = digest(model);
  const record = stored ? undefined : await readMetricRecord(services, model);
  const restored = record?.body;
  const state = new Map((stored?.body ?? restored ?? []).map(({ metric, regressions }) => [metric, regressions]));
  // The ledger may have been lost after a regression was found and before it was diagnosed.
  const changed = (restored ?? []).flatMap(({ metric, regressions }) =>
    regressions.map((regression) => regressionAlarm(model, metric, regression, [])),
  );

  const unjudged = await store.unjudgedOf(ledger, model);
  for (const { metric, since: earliest } of unjudged) {
    const known = state.get(metric) ?? [];
    const since = Math.max(earliest, known.length < REMEMBERED_REGRESSIONS ? 0 : (known[0]?.from ?? 0));
    const points = await store.pointsToScan(ledger, model, metric, since, known);
    const policy = policyOf(await modelNames.settingsFor(model), model, metric);
    const { regressions, bad } = scan(points, since, known, policy);
    const news = regressions.filter((regression) => !known.some((other) => isEqual(other, regression)));
    changed.push(...news.map((one) => regressionAlarm(model, metric, one, bad.get(one.trigger.at) ?? [])));
    if (regressions.length > 0) state.set(metric, regressions.slice(-REMEMBERED_REGRESSIONS));
  }
  const hasRegressionNews = changed.length > 0;

  const alerts = await store.loadAlerts(ledger, model);
  const grouped = groupAlerts(model, alerts);
  const newAlerts = grouped.alerts.filter((_, n) => alerts[n]?.alarmId === null);
  const grown = new Set(newAlerts.map(({ alarmId }) => alarmId));
  changed.push(...grouped.alarms.filter((alarm) => grown.has(alarm.id)));
  const resolved = grouped.alarms.filter((alarm) => !grown.has(alarm.id) && alarm.recoveredAt !== null);

  const commit = async (sql: Sql): Promise<void> => {
    await store.markJudged(
      sql,
      model,
      unjudged.flatMap(({ ids }) => ids),
    );
    if (stored && !hasRegressionNews && newAlerts.length === 0) return;
    const body = [...state].map(([metric, regressions]) => ({ metric, regressions }));
    if (!(await store.replaceState(sql, model, body, stored?.revision ?? 0)))
      throw new StaleRevisionError(`the metrics of ${model} were judged elsewhere meanwhile: try again`);
    await store.saveAlertGroups(sql, model, newAlerts);
    if (record) await outbox.records.accept(sql, [record], ({ urn }) => urn);
    const intent = resourceIntent("metrics", id, recordOf(body));
    if (body.length > 0) await outbox.stage(sql, [{ key: intent.urn, kept: true, intents: [intent] }]);
  };
  const latest = uniqBy(changed.toReversed(), (alarm) => alarm.id).reverse();
  return { changed: sortBy(latest, [({ trigger }) => trigger.at]), resolved, isFirst: !stored, commit };
}
