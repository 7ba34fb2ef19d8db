import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Config } from "../config/schema.ts";
import { alertWebhookSchema, parseAlerts } from "../events/alerts.ts";
import type { Intake } from "../events/event.ts";
import { cloudEventSchema, MAX_METRIC_BYTES, metricPointSchema, parseMetricPoint } from "../events/metrics.ts";

const MAX_ALERT_BYTES = 8 * 1024 * 1024;

/** Metric points and alerts. Each is answered once it is in the ledger. The parsers validate; the schemas only describe. */
export function addEventRoutes(app: FastifyInstance, config: Config, intake: Intake): void {
  app.addContentTypeParser(
    "application/cloudevents+json",
    { parseAs: "string" },
    app.getDefaultJsonParser("error", "error"),
  );
  const accepted = { 202: z.object({ accepted: z.number(), rejected: z.array(z.string()) }) };

  app.post(
    "/api/metrics",
    {
      bodyLimit: MAX_METRIC_BYTES,
      schema: {
        summary: "Report a model metric",
        body: z.union([metricPointSchema, cloudEventSchema]),
        response: accepted,
      },
    },
    async (request, reply) => {
      await intake.accept({ changes: [], metrics: [parseMetricPoint(request.body, request.headers)], unreadable: [] });
      return reply.code(202).send({ accepted: 1, rejected: [] });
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
      await intake.accept({ changes: [], metrics, unreadable });
      return reply.code(202).send({ accepted: metrics.length, rejected: unreadable.map(({ cause }) => cause) });
    },
  );
}
