import { z } from "zod";
import { httpUrl, list } from "./values.ts";

export const kafka = z.strictObject({
  brokers: list.describe("Bootstrap brokers, as host:port."),
  group_id: z.string().default("vigil").describe("Consumer group that the replicas share."),
  topics: z
    .strictObject({
      changes: z.string().default("MetadataChangeLog_Versioned_v1").describe("DataHub's change log."),
      metrics: z.string().default("ModelMetrics_v1").describe("Model metric points, as JSON."),
    })
    .prefault({}),
  schema_registry: z
    .strictObject({ url: httpUrl.optional().describe("Defaults to the registry built into GMS.") })
    .prefault({}),
});

export type KafkaSettings = z.output<typeof kafka>;
