import { isPlainObject } from "es-toolkit";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { entityTypeOf, isUrn } from "../datahub/urn.ts";
import { parseAlerts } from "../events/alerts.ts";
import { parseAspect } from "../events/envelope.ts";
import type { Batch, Change } from "../events/event.ts";
import { checkDepth, validate } from "../events/input.ts";
import { parseMetricPoint } from "../events/metrics.ts";
import { batchOf } from "../events/poll.ts";
import { emptyBatch } from "../events/progress.ts";

const recordSchema = z.object({
  entityUrn: z.string("use text").refine(isUrn, "use a URN, such as urn:li:tag:pii"),
  aspectName: z.string("use text").regex(/^\w+$/, "use an aspect's name, such as schemaMetadata"),
  changeType: z.string("use text").default("UPSERT"),
  aspect: z.record(z.string(), z.unknown(), "use an object").nullish(),
});

function changeOf(record: unknown, origin: string): Change {
  const { entityUrn: urn, aspectName, changeType, aspect } = validate(recordSchema, record);
  // The change log holds the aspect as text under `value`, and DataHub's file sink as an object under `json`.
  const text = typeof aspect?.value === "string" ? aspect.value : JSON.stringify(aspect?.json ?? aspect ?? undefined);
  const read = (): unknown => parseAspect(changeType, text === undefined ? undefined : Buffer.from(text));
  return { urn, entityType: entityTypeOf(urn), aspectName, changeType, origin, aspect: read };
}

function polled(value: string): Batch {
  return batchOf({ offsetId: "saved", events: [{ value }] }, { wants: () => true });
}

function batchesIn(event: unknown, origin: string, modelLabel: string): Batch[] {
  const within = (inner: unknown): Batch[] => batchesIn(inner, origin, modelLabel);
  if (Array.isArray(event)) return event.flatMap(within);
  if (!isPlainObject(event)) throw new InputError("expected a JSON object");
  if ("event_type" in event) {
    if (event.event_type === "MetadataChangeLogEvent_v1") return within(event.event);
    throw new InputError(`Vigil takes MetadataChangeLogEvent_v1 from datahub-actions, not ${event.event_type}`);
  }
  if (Array.isArray(event.events)) return within(event.events);
  if (event.contentType && typeof event.value === "string") return [polled(event.value)];
  if (isPlainObject(event.entityUrn)) return [polled(JSON.stringify(event))];
  if ("entityUrn" in event) return [{ ...emptyBatch(), changes: [changeOf(event, origin)] }];
  if ("alerts" in event) {
    const { alerts: metrics, unreadable } = parseAlerts(event, modelLabel);
    return [{ changes: [], metrics, unreadable }];
  }
  if ("model" in event || "modelUrn" in event || "specversion" in event)
    return [{ ...emptyBatch(), metrics: [parseMetricPoint(event)] }];
  throw new InputError("this is neither a change (it has no entityUrn) nor a metric point (it has no model)");
}

/** datahub-actions writes its failed events one to a line. */
function valuesIn(text: string): unknown[] {
  const lines = text.split("\n").filter((line) => line.trim());
  const oneEach = lines.length > 1 && lines.every((line) => /^\{.*\}\s*$/s.test(line));
  return (oneEach ? lines : [text]).map((json) => JSON.parse(json));
}

/** Reads events as Vigil's sources, the poll API, datahub-actions or a person would have saved them. */
export function parseSavedEvents(text: string, file: string, modelLabel: string): Batch {
  try {
    const values = valuesIn(text);
    checkDepth(values);
    const batches = batchesIn(values, file, modelLabel);
    const [broken] = batches.flatMap(({ unreadable }) => unreadable);
    if (broken || batches.length === 0) throw new InputError(broken?.cause ?? "it holds no event");
    return {
      changes: batches.flatMap(({ changes }) => changes),
      metrics: batches.flatMap(({ metrics }) => metrics),
      unreadable: [],
    };
  } catch (error) {
    const cause = messageOf(error).replace(/\s+/g, " ");
    throw new InputError(`${file}: ${error instanceof SyntaxError ? "not JSON: " : ""}${cause}`);
  }
}
