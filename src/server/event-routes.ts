import { errorCodes, type FastifyInstance } from "fastify";
import { z } from "zod";
import type { Config } from "../config/schema.ts";
import { alertWebhookSchema, parseAlerts } from "../events/alerts.ts";
import type { Batch, Intake } from "../events/event.ts";
import { checkDepth } from "../events/input.ts";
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

/** Metric points and alerts. Each is answered once it is in the ledger. The parsers validate; the schemas only describe. */
export function addEventRoutes(app: FastifyInstance, config: Config, intake: Intake): void {
  app.addContentTypeParser(
    "application/cloudevents+json",
    { parseAs: "string" },
    app.getDefaultJsonParser("error", "error"),
  );
  app.addContentTypeParser(BATCH_TYPE, { parseAs: "buffer" }, async (_: unknown, bytes: Buffer) => bytes);
  const take = async ({ metrics, unreadable }: Omit<Batch, "changes">): Promise<object> => {
    await intake.accept({ changes: [], metrics, unreadable });
    return { accepted: metrics.length, rejected: unreadable.map(({ cause }) => cause) };
  };
  const accepted = { 202: z.object({ accepted: z.number(), rejected: z.array(z.string()) }) };

  app.post(
    "/api/metrics",
    {
      bodyLimit: MAX_BATCH_BYTES,
      schema: {
        summary: `Report a model metric, or several as ${BATCH_TYPE}`,
        body: z.union([metricPointSchema, cloudEventSchema, z.array(cloudEventSchema)]),
        response: accepted,
      },
    },
    async ({ body, headers }, reply) => {
      if (isBatch(headers)) return reply.code(202).send(await take(readMetricBatch(body as Buffer, "http/metrics")));
      checkDepth(body);
      if (Buffer.byteLength(JSON.stringify(body ?? null)) > MAX_METRIC_BYTES)
        throw new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE();
      return reply.code(202).send(await take({ metrics: [parseMetricPoint(body, headers)], unreadable: [] }));
    },
  );

  app.post(
    "/api/alerts",
    {
      bodyLimit: MAX_ALERT_BYTES,
      schema: { summary: "Take an Alertmanager or Grafana webhook", body: alertWebhookSchema, response: accepted },
    },
    async (request, reply) => {
      const { alerts: metrics, unreadable } = parseAlerts(request.body, config.metrics.model_label);
      return reply.code(202).send(await take({ metrics, unreadable }));
    },
  );
}
