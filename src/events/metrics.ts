import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { isPlainObject, omit } from "es-toolkit";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import type { Batch, MetricPoint } from "./event.ts";
import { checkDepth, isoTime, measuredSubject, notFarAhead, plainText, unreadable, validate } from "./input.ts";

export const MAX_METRIC_BYTES = 64 * 1024;
export const MAX_BATCH_BYTES = 4 * 1024 * 1024;
export const MAX_BATCH_EVENTS = 5000;

export const BATCH_TYPE = "application/cloudevents-batch+json";

/** HTTP or Kafka headers, with lower-case names. */
export type Headers = Record<string, string | string[] | undefined>;

export const metricPointSchema = z.object(
  {
    model: measuredSubject.optional().describe("Name or URN of the model, group or deployment that was measured."),
    modelUrn: measuredSubject.optional().describe("Another name for model. It is used if both are given."),
    metric: plainText(200).describe("Name of the metric, such as mape."),
    value: z.number("use a finite number"),
    timestamp: isoTime.describe("When it was measured, in ISO 8601. A time without an offset is UTC."),
    asOf: z.iso.date("use a date, such as 2026-03-01").nullish().describe("Data through this date is due."),
  },
  "expected a JSON object with model, metric, value and timestamp",
);

const attributesSchema = z.object({ id: plainText(300), source: plainText(300), time: isoTime.nullish() });

export const cloudEventSchema = attributesSchema.extend({
  specversion: z.string(),
  data: z.unknown().optional().describe("A metric point. Its timestamp defaults to the event's time."),
  data_base64: z.base64().nullish(),
});

const batchSchema = z
  .array(z.unknown(), "a batch is a JSON array of CloudEvents")
  .max(MAX_BATCH_EVENTS, `a batch holds at most ${MAX_BATCH_EVENTS} events`);

function parseJson(bytes: Uint8Array, what = "a metric point", limit = MAX_METRIC_BYTES): unknown {
  if (bytes.length > limit)
    throw new InputError(`${what} takes at most ${limit} bytes, and this one has ${bytes.length}`);
  try {
    return JSON.parse(legacyHookDecode(bytes));
  } catch (error) {
    throw new InputError(`not JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}

function pointOf(data: unknown, now: number): MetricPoint {
  // A sender that has always given modelUrn may use `model` for something of its own.
  const fields = isPlainObject(data) && data.modelUrn !== undefined ? omit(data, ["model"]) : data;
  const { model, modelUrn = model, timestamp, asOf, ...measured } = validate(metricPointSchema, fields);
  if (modelUrn === undefined) throw new InputError("model: is required (or modelUrn)");
  if (asOf) notFarAhead("asOf", asOf, now);
  return {
    kind: "point",
    modelUrn,
    ...measured,
    timestamp: notFarAhead("timestamp", timestamp, now),
    ...(asOf && { asOf }),
  };
}

function cloudPointOf(event: z.output<typeof attributesSchema>, data: unknown, now: number): MetricPoint {
  const timed = isPlainObject(data) ? { ...data, timestamp: data.timestamp ?? event.time ?? undefined } : data;
  return { ...pointOf(timed, now), eventId: JSON.stringify([event.source, event.id]) };
}

/** A point from parsed JSON: plain, or a CloudEvent in structured or binary mode. Anything else is an InputError. */
export function parseMetricPoint(body: unknown, headers: Headers = {}, now = Date.now()): MetricPoint {
  checkDepth(body);
  // Many senders of structured events forget the content type.
  if (/^application\/cloudevents/i.test(`${headers["content-type"]}`) || (isPlainObject(body) && body.specversion)) {
    const event = validate(cloudEventSchema, body);
    const encoded = event.data_base64 ? Buffer.from(event.data_base64, "base64") : undefined;
    const bytes = typeof event.data === "string" ? Buffer.from(event.data) : encoded;
    return cloudPointOf(event, bytes ? parseJson(bytes) : event.data, now);
  }
  const [id, source, time] = ["id", "source", "time"].map((name) => headers[`ce_${name}`] ?? headers[`ce-${name}`]);
  if (id === undefined) return pointOf(body, now);
  return cloudPointOf(validate(attributesSchema, { id, source, time }), body, now);
}

/** Like `parseMetricPoint`, but from the bytes of a Kafka record or a request body. */
export function readMetricPoint(bytes: Uint8Array, headers: Headers = {}, now = Date.now()): MetricPoint {
  return parseMetricPoint(parseJson(bytes), headers, now);
}

export function isBatch(headers: Headers): boolean {
  return String(headers["content-type"]).toLowerCase().startsWith(BATCH_TYPE);
}

/** Reads CloudEvents in batched mode. Each is read on its own, so that a bad one cannot lose the others. */
export function readMetricBatch(bytes: Uint8Array, origin: string, now = Date.now()): Omit<Batch, "changes"> {
  const batch: Omit<Batch, "changes"> = { metrics: [], unreadable: [] };
  for (const [index, event] of validate(batchSchema, parseJson(bytes, "a batch", MAX_BATCH_BYTES)).entries()) {
    let json: Buffer | null = null;
    try {
      checkDepth(event);
      json = Buffer.from(JSON.stringify(event));
      batch.metrics.push(readMetricPoint(json, { "content-type": "application/cloudevents+json" }, now));
    } catch (error) {
      batch.unreadable.push(unreadable(`${origin}[${index}]`, `event ${index}: ${messageOf(error)}`, json));
    }
  }
  return batch;
}
