import type { FastifyInstance } from "fastify";
import pTimeout from "p-timeout";
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";
import { isUrn } from "../datahub/urn.ts";
import { alertWebhookSchema, parseAlerts } from "../events/alerts.ts";
import type { Batch, Intake, MetricPoint } from "../events/event.ts";
import {
  BATCH_TYPE,
  cloudEventSchema,
  isBatch,
  MAX_BATCH_BYTES,
  MAX_METRIC_BYTES,
  metricPointSchema,
  parseMetricPoint,
  readMetricBatch,
} from "../events/metrics.ts";

const MAX_ALERT_BYTES = 8 * 1024 * 1024;
const LOOKUP_TIMEOUT_MS = 3000;

const ACCEPTED = { 202: z.object({ accepted: z.number(), rejected: z.array(z.string()) }) };

async function take(intake: Intake, { metrics, unreadable }: Omit<Batch, "changes">): Promise<object> {
  await intake.accept({ changes: [], metrics, unreadable });
  return { accepted: metrics.length, rejected: unreadable.map(({ cause }) => cause) };
}

export type ResolveModel = (nameOrUrn: string) => Promise<string>;

/** Tells the sender at once if its name fits no model, or several. While DataHub cannot say, the point keeps the name. */
async function withUrn(point: MetricPoint, resolveModel: ResolveModel): Promise<MetricPoint> {
  if (isUrn(point.modelUrn)) return point;
  const modelUrn = await pTimeout(resolveModel(point.modelUrn), { milliseconds: LOOKUP_TIMEOUT_MS }).catch(
    (error: unknown) => {
      if (error instanceof InputError) throw error;
      return point.modelUrn;
    },
  );
  return { ...point, modelUrn };
}

/** It has parsers of its own, because a point and a batch have different limits. */
function addMetricRoute(app: FastifyInstance, intake: Intake, resolveModel: ResolveModel): void {
  app.removeContentTypeParser("application/json");
  app.addContentTypeParser(
    ["application/json", "application/cloudevents+json"],
    { parseAs: "string", bodyLimit: MAX_METRIC_BYTES },
    app.getDefaultJsonParser("error", "error"),
  );
  const asBytes = { parseAs: "buffer", bodyLimit: MAX_BATCH_BYTES } as const;
  app.addContentTypeParser(BATCH_TYPE, asBytes, async (_: unknown, bytes: Buffer) => bytes);
  const schema = {
    summary: `Report a model metric, or several as ${BATCH_TYPE}`,
    body: z.union([metricPointSchema, cloudEventSchema, z.array(cloudEventSchema)]),
    response: ACCEPTED,
  };
  app.post("/api/metrics", { schema }, async ({ body, headers }, reply) => {
    const batch = isBatch(headers)
      ? readMetricBatch(body as Buffer, "http/metrics")
      : { metrics: [await withUrn(parseMetricPoint(body, headers), resolveModel)], unreadable: [] };
    return reply.code(202).send(await take(intake, batch));
  });
}

/** Metric points and alerts. Each is answered once it is in the ledger. The parsers validate; the schemas only describe. */
export function addEventRoutes(app: FastifyInstance, config: Config, intake: Intake, resolveModel: ResolveModel): void {
  app.register(async (scope) => addMetricRoute(scope, intake, resolveModel));
  app.post(
    "/api/alerts",
    {
      bodyLimit: MAX_ALERT_BYTES,
      schema: { summary: "Take an Alertmanager or Grafana webhook", body: alertWebhookSchema, response: ACCEPTED },
    },
    async (request, reply) => {
      const { alerts: metrics, unreadable } = parseAlerts(request.body, config.metrics.model_label);
      return reply.code(202).send(await take(intake, { metrics, unreadable }));
    },
  );
}
