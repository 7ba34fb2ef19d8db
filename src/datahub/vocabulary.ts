import { mapValues } from "es-toolkit";
import type { Intent } from "./intent.ts";

const TAG_DEFINITIONS = {
  suspect: {
    colorHex: "#D97706",
    description: "Something that this memory rests on has changed. Check it before relying on it.",
  },
  expired: { colorHex: "#DC2626", description: "This memory has stopped being true, and Vigil has withdrawn it." },
  watch: {
    colorHex: "#2563EB",
    description: "Put this on a document to have Vigil watch the assets that it relates to.",
  },
  rootCause: {
    colorHex: "#DC2626",
    description: "Vigil traced an open incident to this table. It lifts when the table recovers.",
  },
};

const PROPERTY_DEFINITIONS = {
  status: ["string", "SINGLE", "Memory status", "VALID, SUSPECT or EXPIRED."],
  score: ["number", "SINGLE", "Memory score", "How far the memory can be trusted, from 0 to 1."],
  reason: ["string", "SINGLE", "Memory status reason", "What changed, who changed it and when."],
  dependsOn: ["urn", "MULTIPLE", "Memory depends on", "The entities and columns that the memory rests on."],
  fingerprints: [
    "string",
    "MULTIPLE",
    "Memory fingerprints",
    "The fingerprint of each dependency when the memory was recorded.",
  ],
  validatedAt: ["string", "SINGLE", "Memory validated at", "When a validation last changed anything."],
  escalateTo: ["urn", "MULTIPLE", "Memory escalates to", "Who to ask about the memory."],
} as const;

export const TAGS = mapValues(TAG_DEFINITIONS, (_, name) => `urn:li:tag:vigil.${name}`);

export const PROPERTIES = mapValues(PROPERTY_DEFINITIONS, (_, name) => `urn:li:structuredProperty:vigil.${name}`);

/** Vigil's tags and properties. They must be stored before any write that uses them, or GMS may refuse that write. */
export const VOCABULARY: Intent[] = [
  ...Object.entries(TAG_DEFINITIONS).map(
    ([name, definition]): Intent => ({
      urn: `urn:li:tag:vigil.${name}`,
      create: "always",
      initial: { tagProperties: { name: `vigil.${name}`, ...definition } },
    }),
  ),
  ...Object.entries(PROPERTY_DEFINITIONS).map(
    ([name, [type, cardinality, displayName, description]]): Intent => ({
      urn: `urn:li:structuredProperty:vigil.${name}`,
      create: "always",
      initial: {
        propertyDefinition: {
          qualifiedName: `vigil.${name}`,
          valueType: `urn:li:dataType:datahub.${type}`,
          entityTypes: ["urn:li:entityType:datahub.document"],
          cardinality,
          displayName,
          description,
        },
      },
    }),
  ),
];
