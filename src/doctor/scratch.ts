import { randomBytes } from "node:crypto";
import { documentAspects } from "../datahub/documents.ts";
import { resourceIntent } from "../datahub/resources.ts";
import { datasetUrn } from "../datahub/urn.ts";

type Kind = "source" | "table" | "document" | "resource" | "assertion" | "incident" | "note" | "tag";

export interface ScratchEntity {
  urn: string;
  /** The aspects that create it. */
  aspects: Record<string, object>;
}

/** One entity of each type that Vigil writes, except a property. Their names are ones that a running daemon ignores. */
export interface Scratch {
  id: string;
  actor: string;
  entities: Record<Kind, ScratchEntity>;
}

export const RESOURCE_KIND = "doctor";

export const TITLE = "Vigil write test";
export const TEXT = 'Made by "vigil doctor --write-test", and safe to delete. Café ✓';
const VOCABULARY_NAME = "vigil.doctor";

/**
 * Each property name that DataHub has seen keeps a field in its search index, even after a hard delete. So every write
 * test uses the same property, and leaves it soft-deleted.
 */
export function scratchProperty(suffix = ""): ScratchEntity {
  const propertyDefinition = {
    qualifiedName: VOCABULARY_NAME + suffix,
    valueType: "urn:li:dataType:datahub.string",
    entityTypes: ["urn:li:entityType:datahub.document"],
    cardinality: "SINGLE",
    description: TEXT,
  };
  return { urn: `urn:li:structuredProperty:${propertyDefinition.qualifiedName}`, aspects: { propertyDefinition } };
}

export function schemaWith(...columns: string[]): object {
  return {
    schemaName: "scratch",
    platform: "urn:li:dataPlatform:vigil",
    version: 0,
    hash: "",
    platformSchema: { "com.linkedin.schema.OtherSchema": { rawSchema: "" } },
    fields: columns.map((fieldPath) => ({
      fieldPath,
      nativeDataType: "INT",
      type: { type: { "com.linkedin.schema.NumberType": {} } },
    })),
  };
}

export function newScratch(actor: string): Scratch {
  const id = randomBytes(6).toString("hex");
  const name = `vigil-doctor-${id}`;
  const [source, table] = ["source", "table"].map((part) => datasetUrn("vigil", `${name}-${part}`, "TEST")) as [
    string,
    string,
  ];
  const stamp = { time: Date.now(), actor };
  const resource = resourceIntent(RESOURCE_KIND, id, { text: TEXT });
  const assertionInfo = { type: "CUSTOM", customAssertion: { type: TITLE, entity: source } };
  const incidentInfo = {
    type: "FRESHNESS",
    title: TITLE,
    description: TEXT,
    entities: [source],
    status: { state: "ACTIVE", lastUpdated: stamp },
    created: stamp,
  };
  const postInfo = {
    type: "ENTITY_ANNOUNCEMENT",
    content: { type: "TEXT", title: TITLE, description: TEXT },
    target: source,
    created: stamp.time,
    lastModified: stamp.time,
  };
  const document = { title: TITLE, text: TEXT, subtype: TITLE, related: [table], searchable: false, ...stamp };
  // They are deleted in this order, so that each is gone before the entities that it points to.
  const entities = {
    note: { urn: `urn:li:post:${name}`, aspects: { postInfo } },
    incident: { urn: `urn:li:incident:${name}`, aspects: { incidentInfo } },
    assertion: { urn: `urn:li:assertion:${name}`, aspects: { assertionInfo } },
    document: { urn: `urn:li:document:${name}`, aspects: documentAspects(document) },
    resource: { urn: resource.urn, aspects: resource.aspects ?? {} },
    table: { urn: table, aspects: { schemaMetadata: schemaWith("id", "amount") } },
    source: { urn: source, aspects: { schemaMetadata: schemaWith("id") } },
    tag: {
      urn: `urn:li:tag:${VOCABULARY_NAME}`,
      aspects: { tagProperties: { name: VOCABULARY_NAME, description: TEXT } },
    },
  };
  return { id, actor, entities };
}
