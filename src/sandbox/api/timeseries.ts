import { z } from "zod";
import type { Gms } from "../gms/gms.ts";
import { type Aspect, valuesAt } from "../model/registry.ts";

const criterion = z.object({
  field: z.string(),
  value: z.string().optional(),
  values: z.array(z.string()).default([]),
  condition: z.literal("EQUAL").optional(),
  negated: z.boolean().default(false),
});
const body = z.object({
  urn: z.string(),
  entity: z.string(),
  aspect: z.string(),
  startTimeMillis: z.number().optional(),
  endTimeMillis: z.number().optional(),
  limit: z.number().int().min(0).default(10_000),
  filter: z.object({ or: z.array(z.object({ and: z.array(criterion) })).default([]) }).optional(),
});

function meets(event: Aspect, { field, value, values, negated }: z.infer<typeof criterion>): boolean {
  const wanted = values.length > 0 ? values : [value];
  return valuesAt(event, field).some((actual) => wanted.includes(String(actual))) !== negated;
}

/** Rest.li carries an aspect as bytes, one to a character. */
function encoded(event: Aspect): object {
  return { contentType: "application/json", value: Buffer.from(JSON.stringify(event)).toString("latin1") };
}

/** Rest.li's `getTimeseriesAspectValues`, newest first. Stateful ingestion reads its last checkpoint with it. */
export function timeseriesValues(gms: Gms, sent: unknown): object {
  gms.require("GET_ENTITY");
  const { urn, entity, aspect, limit, filter, startTimeMillis, endTimeMillis } = body.parse(sent);
  const alternatives = filter?.or ?? [];
  const rows = gms.indexes.series(urn, aspect).filter(({ value }) => {
    const time = Number(value.timestampMillis);
    if (time < (startTimeMillis ?? time) || time > (endTimeMillis ?? time)) return false;
    return alternatives.length === 0 || alternatives.some(({ and }) => and.every((one) => meets(value, one)));
  });
  const newest = rows.reverse().slice(0, limit);
  const values = newest.map(({ value, systemMetadata }) => ({ aspect: encoded(value), systemMetadata }));
  return { value: { entityName: entity, aspectName: aspect, startTimeMillis, endTimeMillis, limit, values } };
}
