import { z } from "zod";
import { isLive } from "../datahub/aspects.ts";
import { isUrn } from "../datahub/urn.ts";
import type { Change, MetricPoint } from "../events/event.ts";
import { MAX_AHEAD_MS, plainText } from "../events/input.ts";
import type { Services } from "../services.ts";
import { JUDGE_METRICS } from "./judge.ts";
import { insertPoints, pointsAround } from "./store.ts";

const MAX_ONLINE_METRICS = 1000;

const listed = z.object({ onlineMetrics: z.array(z.unknown()).min(1) });
const measured = z.object({
  name: plainText(200),
  // DataHub holds values as text, which may as well be prose.
  value: z.string().trim().min(1).pipe(z.coerce.number<string>()),
  createdAt: z.number().positive().optional().catch(undefined),
});

type Measured = Omit<MetricPoint, "timestamp"> & { timestamp: number | undefined };

function measuredIn(urn: string, aspect: unknown): Measured[] {
  const entries = isUrn(urn) ? (listed.safeParse(aspect).data?.onlineMetrics ?? []) : [];
  return entries.slice(-MAX_ONLINE_METRICS).flatMap((entry) => {
    const { data } = measured.safeParse(entry);
    if (!data || (data.createdAt ?? 0) > Date.now() + MAX_AHEAD_MS) return [];
    return { kind: "point", modelUrn: urn, metric: data.name, value: data.value, timestamp: data.createdAt };
  });
}

const isDated = (point: Measured): point is MetricPoint => point.timestamp !== undefined;

function aspectOf(change: Change): unknown {
  try {
    return change.aspect();
  } catch {
    return undefined;
  }
}

/** The models among some changes that have online metrics. Dated values are kept now, since the next write replaces them. */
export async function noteOnlineMetrics({ ledger }: Services, changes: Change[]): Promise<string[]> {
  const points = changes.flatMap((change) => measuredIn(change.urn, aspectOf(change)));
  await insertPoints(ledger, points.filter(isDated));
  return points.map((point) => point.modelUrn);
}

/** A value with no time of its own is dated by the write that changed it. */
export async function readOnlineMetrics({ datahub, ledger, work }: Services, models: string[]): Promise<void> {
  const entities = [...(await datahub.read(models, ["status", "mlModelProperties"])).values()].filter(isLive);
  const points: MetricPoint[] = [];
  for (const { urn, aspects, stamps } of entities) {
    const timestamp = stamps.mlModelProperties?.time || Date.now();
    for (const point of measuredIn(urn, aspects.mlModelProperties)) {
      const around = { at: timestamp, before: 1, after: 0 };
      if (isDated(point)) points.push(point);
      else if ((await pointsAround(ledger, urn, point.metric, around))[0]?.value !== point.value)
        points.push({ ...point, timestamp });
    }
  }
  await insertPoints(ledger, points);
  await work.mark(
    ledger,
    JUDGE_METRICS,
    entities.map(({ urn }) => urn),
  );
}
