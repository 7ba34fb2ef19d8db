// Builds URNs and aspects as DataHub's file sink writes them, for `sandbox.ingest` and `startSandbox`.
export { documentInfo, entry, STAMP, schema, table, upstreams } from "../sandbox/rig.ts";

export const column = (dataset, path) => `urn:li:schemaField:(${dataset},${path})`;
export const user = (name) => `urn:li:corpuser:${name}`;
export const owners = (...urns) => ({ owners: urns.map((owner) => ({ owner, type: "TECHNICAL_OWNER" })) });
export const tags = (...urns) => ({ tags: urns.map((tag) => ({ tag })) });
export const terms = (...urns) => ({
  terms: urns.map((urn) => ({ urn })),
  auditStamp: { time: 0, actor: user("etl") },
});
export const definition = (text) => ({ name: "Term", definition: text, termSource: "INTERNAL" });
export const view = (viewLogic, extra = {}) => ({ materialized: true, viewLanguage: "SQL", viewLogic, ...extra });

/** Each pair is an upstream column's URN and the URN of a column derived from it. */
export const derivations = (...pairs) => ({
  fineGrainedLineages: pairs.map(([from, to]) => ({
    upstreamType: "FIELD_SET",
    upstreams: [from],
    downstreamType: "FIELD",
    downstreams: [to],
  })),
});

/** What DataHub shows for a memory. */
export function shown(sandbox, urn) {
  const { documentInfo, structuredProperties, globalTags } = sandbox.entity(urn) ?? {};
  const values = (name) =>
    structuredProperties?.properties
      .find(({ propertyUrn }) => propertyUrn === `urn:li:structuredProperty:vigil.${name}`)
      ?.values.map((value) => value.string ?? value.double);
  return {
    status: values("status")?.[0],
    score: values("score")?.[0],
    reason: values("reason")?.[0],
    escalateTo: values("escalateTo"),
    state: documentInfo?.status.state,
    title: documentInfo?.title,
    text: documentInfo?.contents.text,
    tags: globalTags?.tags.map(({ tag }) => tag.replace("urn:li:tag:", "")) ?? [],
  };
}
