import { groupBy, mapValues, uniq } from "es-toolkit";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, valuesAt } from "../model/registry.ts";
import {
  checkAssignments,
  checkDefinition,
  checkDeletion,
  checkRedefinition,
  withoutSoftDeleted,
} from "./properties.ts";
import type { Store } from "./store.ts";

/** What GMS's validators and mutators do to one aspect, beyond what its schema demands. */
interface Plugin {
  /** Sees a whole value as it was sent, before its schema is checked. It never sees a patch. */
  proposed?(value: unknown, store: Store, urn: string): void;
  /** Sees the value that is about to be stored, and returns the one to store. */
  written?(value: Aspect, current: Aspect | undefined): Aspect;
  /** Sees the entity whose aspect is about to be deleted. Deleting the key deletes the entity. */
  deleting?(urn: string, store: Store): void;
  read?(value: Aspect, store: Store): Aspect;
}

function distinctPaths(list: string): Plugin {
  return {
    proposed(value) {
      const paths = valuesAt(value, `${list}.fieldPath`);
      if (paths.includes("")) throw new Refusal("validation", "The aspect has an empty field path.");
      if (new Set(paths).size < paths.length) throw new Refusal("validation", "The aspect has duplicated field paths.");
    },
  };
}

/** The check of the privilege to tag reads each tag before the schema is checked, and crashes on one that is no URN. */
function readTags(value: unknown): void {
  const invalid = valuesAt(value, "tags.tag").find((tag) => !String(tag).startsWith("urn:"));
  if (invalid !== undefined) throw new Refusal("internal", `Invalid URN syntax: ${invalid}`);
}

/** GMS keeps a map from each type of ownership to its owners, for the search index. */
function withOwnerTypes(value: Aspect): Aspect {
  const owners = valuesAt(value, "owners") as { owner: string; type?: string; typeUrn?: string }[];
  if (owners.length === 0) return value;
  const byType = groupBy(owners, ({ type = "NONE", typeUrn }) =>
    (typeUrn ?? `urn:li:ownershipType:__system__${type.toLowerCase()}`).replaceAll(".", "%2E"),
  );
  return { ...value, ownerTypes: mapValues(byType, (some) => uniq(some.map(({ owner }) => owner))) };
}

export const PLUGINS: Record<string, Plugin> = {
  schemaMetadata: distinctPaths("fields"),
  editableSchemaMetadata: distinctPaths("editableSchemaFieldInfo"),
  globalTags: { proposed: readTags },
  ownership: { written: withOwnerTypes },
  propertyDefinition: { proposed: checkDefinition, written: checkRedefinition, deleting: checkDeletion },
  structuredPropertyKey: { deleting: checkDeletion },
  structuredProperties: { proposed: checkAssignments, read: withoutSoftDeleted },
};
