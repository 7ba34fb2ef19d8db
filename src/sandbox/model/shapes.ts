import { z } from "zod";
import { Refusal } from "./refusal.ts";
import { type Aspect, isTimeseries } from "./registry.ts";

const record = z.looseObject;
const text = z.string();
const urn = z.string().regex(/^urn:li:\w+:./s, "not a urn");
const long = z.number().int();
const textMap = z.record(text, text);
const oneOf = (symbols: string): z.ZodType => z.enum(symbols.split(/\s+/));
const stamp = record({ time: long, actor: urn });
const timeseries = { timestampMillis: long, messageId: text.optional() };

const OWNER_TYPES = `CUSTOM TECHNICAL_OWNER BUSINESS_OWNER DATA_STEWARD NONE DEVELOPER DATAOWNER DELEGATE PRODUCER
  CONSUMER STAKEHOLDER`;

const propertyValue = z.union([z.strictObject({ string: text }), z.strictObject({ double: z.number() })]);

/** Required fields and types of the aspects that Vigil writes or judges by. Any other aspect is taken as it comes. */
const SHAPES: Record<string, z.ZodType> = {
  status: record({ removed: z.boolean().optional() }),
  subTypes: record({ typeNames: z.array(text) }),
  globalTags: record({ tags: z.array(record({ tag: urn, context: text.optional() })) }),
  glossaryTerms: record({ terms: z.array(record({ urn })), auditStamp: stamp }),
  ownership: record({ owners: z.array(record({ owner: urn, type: oneOf(OWNER_TYPES) })) }),
  deprecation: record({ deprecated: z.boolean(), note: text, actor: urn }),
  dataPlatformInstance: record({ platform: urn, instance: urn.optional() }),
  tagProperties: record({ name: text, description: text.optional(), colorHex: text.optional() }),
  glossaryTermInfo: record({ definition: text, termSource: text }),
  upstreamLineage: record({ upstreams: z.array(record({ dataset: urn, type: oneOf("COPY TRANSFORMED VIEW") })) }),
  schemaMetadata: record({
    schemaName: text,
    platform: urn,
    version: long,
    hash: text,
    platformSchema: record({}),
    fields: z.array(record({ fieldPath: text, nativeDataType: text, type: record({ type: record({}) }) })),
  }),
  documentInfo: record({
    title: text.optional(),
    status: record({ state: oneOf("PUBLISHED UNPUBLISHED") }),
    contents: record({ text }),
    created: stamp,
    lastModified: stamp,
    source: record({ sourceType: oneOf("NATIVE EXTERNAL") }).optional(),
    customProperties: textMap.optional(),
    relatedAssets: z.array(record({ asset: urn })).optional(),
    relatedDocuments: z.array(record({ document: urn })).optional(),
    parentDocument: record({ document: urn }).optional(),
  }),
  documentSettings: record({ showInGlobalContext: z.boolean().optional(), lastModified: stamp.optional() }),
  propertyDefinition: record({
    qualifiedName: text.regex(/^\S+$/, "must not contain spaces"),
    valueType: text.regex(/^urn:li:dataType:datahub\.(string|rich_text|number|date|urn)$/, "unknown value type"),
    entityTypes: z.array(urn),
    cardinality: oneOf("SINGLE MULTIPLE").optional(),
    allowedValues: z.array(record({ value: propertyValue })).optional(),
    version: text.regex(/^\d{14}$/, "must be 14 digits").optional(),
  }),
  structuredProperties: record({ properties: z.array(record({ propertyUrn: urn, values: z.array(propertyValue) })) }),
  platformResourceInfo: record({
    resourceType: text,
    primaryKey: text,
    secondaryKeys: z.array(text).optional(),
    value: record({
      blob: text.regex(/^[^\u0100-\uffff]*$/, "bytes must be one Latin-1 character each"),
      contentType: oneOf("JSON BINARY").optional(),
      schemaType: oneOf("AVRO PROTOBUF PEGASUS THRIFT JSON NONE").optional(),
    }).optional(),
  }),
  assertionInfo: record({
    type: oneOf("DATASET FRESHNESS VOLUME SQL FIELD DATA_SCHEMA CUSTOM"),
    description: text.optional(),
    customProperties: textMap.optional(),
    source: record({ type: oneOf("NATIVE EXTERNAL INFERRED") }).optional(),
    customAssertion: record({ type: text, entity: urn, field: urn.optional(), logic: text.optional() }).optional(),
    freshnessAssertion: record({
      type: oneOf("DATASET_CHANGE DATA_JOB_RUN"),
      entity: urn,
      schedule: record({
        type: oneOf("CRON FIXED_INTERVAL SINCE_THE_LAST_CHECK"),
        fixedInterval: record({
          unit: oneOf("SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR"),
          multiple: long.optional(),
        }).optional(),
      }),
    }).optional(),
  }),
  assertionRunEvent: record({
    ...timeseries,
    runId: text,
    status: oneOf("COMPLETE"),
    assertionUrn: urn,
    asserteeUrn: text.startsWith("urn:li:dataset:"),
    result: record({ type: oneOf("INIT SUCCESS FAILURE ERROR"), nativeResults: textMap.optional() }).optional(),
  }),
  operation: record({ ...timeseries, operationType: text, lastUpdatedTimestamp: long }),
  incidentInfo: record({
    type: oneOf("FRESHNESS VOLUME FIELD SQL DATA_SCHEMA OPERATIONAL CUSTOM"),
    customType: text.optional(),
    title: text.optional(),
    description: text.optional(),
    entities: z.array(urn),
    priority: long.optional(),
    status: record({
      state: oneOf("ACTIVE RESOLVED"),
      stage: oneOf("TRIAGE INVESTIGATION WORK_IN_PROGRESS FIXED NO_ACTION_REQUIRED").optional(),
      lastUpdated: stamp,
    }),
    source: record({ type: oneOf("MANUAL ASSERTION_FAILURE"), sourceUrn: urn.optional() }).optional(),
    created: stamp,
  }),
  postInfo: record({
    type: oneOf("HOME_PAGE_ANNOUNCEMENT ENTITY_ANNOUNCEMENT"),
    content: record({ title: text, type: oneOf("TEXT LINK"), description: text.optional() }),
    created: long,
    lastModified: long,
    target: urn.optional(),
  }),
};

const anyAspect = record({});
const anyTimeseries = record(timeseries);

export function checkShape(aspectName: string, value: unknown): asserts value is Aspect {
  const shape = SHAPES[aspectName] ?? (isTimeseries(aspectName) ? anyTimeseries : anyAspect);
  const issue = shape.safeParse(value).error?.issues[0];
  if (issue) {
    throw new Refusal("validation", `Invalid ${aspectName}: ERROR :: /${issue.path.join("/")} :: ${issue.message}`);
  }
}
