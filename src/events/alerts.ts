import { createHash } from "node:crypto";
import { stringify } from "safe-stable-stringify";
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import type { Alert, Unreadable } from "./event.ts";
import { checkDepth, isoTime, measuredSubject, notFarAhead, plainText, unreadable, validate } from "./input.ts";

export const MAX_ALERTS = 5000;

/** Grafana sends these with a rule's own labels when it could not evaluate the rule. They say nothing of the model. */
const EVALUATION_FAILURES: unknown[] = ["DatasourceNoData", "DatasourceError"];

/** Only a sample's start is kept, so long annotations come after the labels that say which alert it is. */
const sampleOf = stringify.configure({
  maximumDepth: 4,
  deterministic: (a, b) => Number(a === "annotations") - Number(b === "annotations") || (a < b ? -1 : 1),
});

/** Alerts are checked one by one, so that a bad one cannot lose the others. */
export const alertWebhookSchema = z.looseObject(
  { alerts: z.array(z.unknown(), "use a list").max(MAX_ALERTS, `send at most ${MAX_ALERTS} at a time`) },
  "expected an Alertmanager or Grafana webhook, with a list of alerts",
);

const alertSchema = z.object(
  {
    status: z.enum(["firing", "resolved"], "use firing or resolved"),
    labels: z.record(z.string(), z.unknown(), "use an object"),
    startsAt: isoTime,
    fingerprint: plainText(200).optional().catch(undefined),
    values: z.record(z.string(), z.unknown()).catch({}),
  },
  "expected an object with status, labels and startsAt",
);

export interface ParsedAlerts {
  alerts: Alert[];
  /** Alerts that name no model or cannot be used, each with its cause. Their origin is `alerts[index]`. */
  unreadable: Unreadable[];
}

function label(labels: Record<string, unknown>, name: string, schema: z.ZodString): string {
  const checked = validate(z.object({ labels: z.object({ [name]: schema }) }), { labels });
  return checked.labels[name] as string;
}

function alertOf(input: unknown, modelLabel: string, now: number): Alert {
  checkDepth(input);
  const { status, labels, startsAt, fingerprint, values } = validate(alertSchema, input);
  if (EVALUATION_FAILURES.includes(labels.alertname)) {
    throw new InputError(`Grafana could not evaluate the rule (${labels.alertname})`);
  }
  const timestamp = notFarAhead("startsAt", startsAt, now);
  const identity = fingerprint ?? createHash("sha256").update(stringify(labels)).digest("hex").slice(0, 16);
  // Grafana letters a rule's steps in order: the measurement comes before the condition, which is only 0 or 1.
  const value = values[Object.keys(values).sort()[0] ?? ""];
  return {
    kind: "alert",
    modelUrn: label(labels, modelLabel, measuredSubject),
    metric: label(labels, labels.metric ? "metric" : "alertname", plainText(200)),
    firing: status === "firing",
    ...(typeof value === "number" && Number.isFinite(value) && { value }),
    timestamp,
    eventId: `${identity}@${timestamp}`,
  };
}

/** Parses the body of an Alertmanager or Grafana webhook. It throws an InputError only if the body is not one. */
export function parseAlerts(body: unknown, modelLabel: string, now = Date.now()): ParsedAlerts {
  const parsed: ParsedAlerts = { alerts: [], unreadable: [] };
  for (const [index, input] of validate(alertWebhookSchema, body).alerts.entries()) {
    try {
      parsed.alerts.push(alertOf(input, modelLabel, now));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const sample = sampleOf(input) ?? "";
      parsed.unreadable.push(unreadable(`alerts[${index}]`, error, Buffer.from(sample)));
    }
  }
  return parsed;
}
