import { isEqual, uniqBy } from "es-toolkit";
import { digest } from "../base/digest.ts";
import { NotFoundError } from "../base/errors.ts";
import { isLive } from "../datahub/aspects.ts";
import { readResources, resourceIntent } from "../datahub/resources.ts";
import type { MetricEvent } from "../events/event.ts";
import type { Sql } from "../ledger/ledger.ts";
import { groupAlerts, insertAlerts, loadAlerts, saveAlertCases } from "../metrics/alerts.ts";
import { policyOf } from "../metrics/limits.ts";
import { insertPoints, markJudged, pointsToScan, unjudgedOf } from "../metrics/points.ts";
import { dayOfPoint, type Point, type Regression, scan } from "../metrics/regressions.ts";
import { type Case, type CaseServices, inTurn, isoOf, newCase, OvertakenError, QUEUES, type Stored } from "./case.ts";
import { loadCases, restoreCases, saveCase } from "./store.ts";

/** The regressions of each of a model's metrics, oldest first. DataHub has a copy. */
type MetricState = { metric: string; regressions: Regression[] }[];

/** Once a metric has had this many, points from before the oldest open nothing. */
const REMEMBERED_REGRESSIONS = 100;
const MAX_MOMENTS = 14;

/** A case as its trigger now describes it, with the bad points that may give it further days to diagnose. */
interface Update {
  draft: Case;
  bad: Point[];
}

/** Makes events durable, and returns their models. It runs in the consumer, so it judges nothing. */
export async function recordMetrics({ ledger }: CaseServices, events: MetricEvent[]): Promise<string[]> {
  await insertPoints(
    ledger,
    events.filter((event) => event.kind === "point"),
  );
  await insertAlerts(
    ledger,
    events.filter((event) => event.kind === "alert"),
  );
  return events.map(({ modelUrn }) => modelUrn);
}

/** A sender's clock may be ahead, and nothing is due in the future. */
const momentOf = ({ at, asOf }: Point): string => asOf ?? isoOf(Math.min(at, Date.now()));

function draftOf(model: string, metric: string, { trigger: point, limits, recoveredAt }: Regression): Case {
  const trigger = { kind: "metric", at: isoOf(point.at), metric, value: point.value, limits } as const;
  return { ...newCase(digest([model, metric, point.at]), model, trigger, momentOf(point)), recoveredAt };
}

/** Until a culprit is found, each further day of a regression is diagnosed too: a load may not have been due at first. */
function updated(before: Case | undefined, { draft, bad }: Update): Case {
  const found = { ...(before ?? draft), recoveredAt: draft.recoveredAt };
  const later = uniqBy(bad, dayOfPoint).filter((point) => dayOfPoint(point) > found.through);
  if (later.length === 0 || found.outcome?.diagnosis.culprit) return found;
  const [first = "", ...rest] = [...found.moments, ...later.map(momentOf)];
  const through = later.map(dayOfPoint).sort().at(-1) as string;
  return { ...found, moments: [first, ...rest.slice(1 - MAX_MOMENTS)], through };
}

async function loadState(sql: Sql, model: string): Promise<Stored<MetricState> | undefined> {
  return (
    await sql.query<Stored<MetricState>>("select body, revision from metric_states where model = $1", [model])
  )[0];
}

/** The end of a regression that is still open moves with every point, and is not worth a write to DataHub. */
function recordOf(state: MetricState): MetricState {
  return state.map(({ metric, regressions }) => ({
    metric,
    regressions: regressions.map((one) => (one.recoveredAt === null ? { ...one, last: one.trigger.at } : one)),
  }));
}

async function requireModel({ datahub }: CaseServices, model: string): Promise<void> {
  if (isLive((await datahub.read([model], ["status"])).get(model))) return;
  throw new NotFoundError(`metrics arrived for ${model}, which DataHub does not have: check the URN, or ingest it`);
}

/** Judges a model's new points and alerts, and opens a case for each regression that has none. */
export async function judgeModel(services: CaseServices, model: string): Promise<void> {
  const { ledger, datahub, outbox, work, config } = services;
  const stored = await loadState(ledger, model);
  const id = digest(model);
  const restored = stored ? undefined : (await readResources<MetricState>(datahub, "metrics", [id])).get(id);
  const state = new Map((stored?.body ?? restored ?? []).map(({ metric, regressions }) => [metric, regressions]));
  // The ledger may have been lost between opening a case and diagnosing it.
  const updates: Update[] = (restored ?? []).flatMap(({ metric, regressions }) =>
    regressions.map((regression) => ({ draft: draftOf(model, metric, regression), bad: [] })),
  );

  const unjudged = await unjudgedOf(ledger, model);
  for (const { metric, since: earliest } of unjudged) {
    const known = state.get(metric) ?? [];
    const since = Math.max(earliest, known.length < REMEMBERED_REGRESSIONS ? 0 : (known[0]?.from ?? 0));
    const points = await pointsToScan(ledger, model, metric, since, known);
    const { regressions, bad } = scan(points, since, known, policyOf(config.metrics, model, metric));
    const changed = regressions.filter((regression) => !known.some((other) => isEqual(other, regression)));
    updates.push(...changed.map((one) => ({ draft: draftOf(model, metric, one), bad: bad.get(one.trigger.at) ?? [] })));
    if (regressions.length > 0) state.set(metric, regressions.slice(-REMEMBERED_REGRESSIONS));
  }
  const heard = await loadAlerts(ledger, model);
  const grouped = groupAlerts(model, heard, Date.now());
  const filed = grouped.alerts.filter((_, n) => heard[n]?.caseId === null);
  const standing = await ledger.query<{ id: string }>(
    "select id from cases where id = any ($1) and body ->> 'recoveredAt' is null",
    [heard.flatMap(({ caseId, resolvedAt }) => (caseId && resolvedAt ? caseId : []))],
  );
  const touched = new Set([...filed.map(({ caseId }) => caseId), ...standing.map((row) => row.id)]);
  updates.push(...grouped.cases.filter((draft) => touched.has(draft.id)).map((draft) => ({ draft, bad: [] })));

  const ids = updates.map(({ draft }) => draft.id);
  const judged = unjudged.flatMap((one) => one.ids);
  if (stored && updates.length === 0) return markJudged(ledger, model, judged);
  await Promise.all([requireModel(services, model), restoreCases(services, ids)]);
  const body: MetricState = [...state].map(([metric, regressions]) => ({ metric, regressions }));
  await inTurn(ledger, async (sql) => {
    if ((await loadState(sql, model))?.revision !== stored?.revision) throw new OvertakenError();
    await sql.query(
      `insert into metric_states (model, body) values ($1, $2)
       on conflict (model) do update set body = $2, revision = metric_states.revision + 1`,
      [model, JSON.stringify(body)],
    );
    await markJudged(sql, model, judged);
    await saveAlertCases(sql, model, filed);
    for (const update of updates) {
      const before = (await loadCases(sql, [update.draft.id])).get(update.draft.id)?.body;
      const found = updated(before, update);
      if (isEqual(before, found)) continue;
      await saveCase(services, sql, found);
      if (found.moments.length > 0) await work.mark(sql, QUEUES.diagnose, [found.id]);
    }
    const intent = resourceIntent("metrics", id, recordOf(body));
    if (body.length > 0) await outbox.stage(sql, [{ key: intent.urn, kept: true, intents: [intent] }]);
  });
}

export async function pruneMetrics({ ledger }: CaseServices, before: Date): Promise<void> {
  await ledger.query("delete from metric_points where received_at < $1", [before]);
  await ledger.query("delete from alerts where received_at < $1", [before]);
}
