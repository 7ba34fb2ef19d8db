import { entry } from "../support/catalog.ts";

// Another writer, who edits tags and properties on the entities that Vigil writes to.

const PROPERTY = "urn:li:structuredProperty:team.reviewed";
const ACTOR = "urn:li:corpuser:other-writer";

export function defineForeignProperty(gms) {
  const definition = {
    qualifiedName: "team.reviewed",
    valueType: "urn:li:dataType:datahub.number",
    entityTypes: ["urn:li:entityType:datahub.document"],
  };
  gms.ingest([entry(PROPERTY, "propertyDefinition", definition)]);
}

/** The entries of a tags or properties aspect that are not Vigil's. */
export function foreignIn(value) {
  const entries = value?.tags ?? value?.properties ?? [];
  return entries.filter(({ tag, propertyUrn }) => !(tag ?? propertyUrn).includes(":vigil."));
}

let edits = 0;

/** Adds a tag and drops its oldest, and on a document sets its property too. Vigil's own marks stay. */
export function editAsOtherWriter(gms, urn) {
  const { globalTags, structuredProperties, documentInfo } = gms.entity(urn) ?? {};
  const stale = foreignIn(globalTags).slice(0, -2);
  const tags = [...(globalTags?.tags ?? []).filter((tag) => !stale.includes(tag)), { tag: `urn:li:tag:t${++edits}` }];
  const others = (structuredProperties?.properties ?? []).filter(({ propertyUrn }) => propertyUrn !== PROPERTY);
  const properties = [...others, { propertyUrn: PROPERTY, values: [{ double: edits }] }];
  const property = documentInfo ? [entry(urn, "structuredProperties", { properties })] : [];
  gms.ingest([entry(urn, "globalTags", { tags }), ...property], ACTOR);
}
