import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { buildClientSchema, buildSchema, findBreakingChanges } from "graphql";
import { describe, expect, it } from "vitest";
import { SDL } from "../../src/sandbox/api/graphql-schema.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";
import { documentInfo, entry, ORDERS, rig, table, upstreams } from "./rig.ts";

const JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,etl,prod),load)";
const RAW = table("raw");

async function lineage(gms, urn, input) {
  const query = `query($urn: String!, $input: LineageInput!) {
    entity(urn: $urn) { ... on EntityWithRelationships { lineage(input: $input) { total relationships { entity { urn } } } } }
  }`;
  const { total, relationships } = (await gms.graphql(query, { urn, input })).data.entity.lineage;
  return { total, urns: relationships.map(({ entity }) => entity.urn) };
}

describe.each(["1.5", "1.6"])("GraphQL in %s", (mode) => {
  it.skipIf(!hasShared())("has a schema that is a subset of DataHub's", () => {
    const json = JSON.parse(gunzipSync(readFileSync(`${SHARED_DIR}/datahub/graphql-${mode}.json.gz`)).toString());
    const real = buildClientSchema(json.data ?? json, { assumeValid: true });
    const breaking = findBreakingChanges(buildSchema(SDL), real).filter(({ type }) => !type.includes("DIRECTIVE"));
    expect(breaking).toEqual([]);
  });

  it("finds a table's producing job only once the index has caught up", async () => {
    const gms = await rig({ mode, proposals: [RAW, ORDERS].map((urn) => entry(urn, "status", {})) });
    gms.ingest([entry(JOB, "dataJobInputOutput", { inputDatasets: [RAW], outputDatasets: [ORDERS] })]);
    expect((await lineage(gms, ORDERS, { direction: "UPSTREAM" })).urns).toEqual([]);
    await gms.settle();
    expect((await lineage(gms, ORDERS, { direction: "UPSTREAM" })).urns).toEqual([JOB]);
    expect((await lineage(gms, RAW, { direction: "DOWNSTREAM" })).urns).toEqual([JOB]);
    gms.ingest([entry(JOB, "dataJobInputOutput", { inputDatasets: [RAW], outputDatasets: [] })]);
    await gms.settle();
    expect((await lineage(gms, ORDERS, { direction: "UPSTREAM" })).total).toBe(0);
  });

  it("pages by a hundred, and counts entities that it does not show", async () => {
    const inputs = Array.from({ length: 120 }, (_, index) => table(`t${index}`));
    const existing = inputs.slice(1).map((urn) => entry(urn, "status", {}));
    const gms = await rig({ mode, proposals: [...existing, entry(ORDERS, "upstreamLineage", upstreams(...inputs))] });
    expect(await lineage(gms, ORDERS, { direction: "UPSTREAM" })).toEqual({ total: 120, urns: inputs.slice(1, 100) });
    expect((await lineage(gms, ORDERS, { direction: "UPSTREAM", start: 100 })).urns).toEqual(inputs.slice(100));
  });

  it("merges siblings unless told not to", async () => {
    const twin = ORDERS.replace("postgres", "dbt");
    const proposals = [
      entry(RAW, "status", {}),
      entry(twin, "upstreamLineage", upstreams(RAW)),
      entry(ORDERS, "upstreamLineage", upstreams(twin)),
      entry(ORDERS, "siblings", { siblings: [twin], primary: false }),
    ];
    const gms = await rig({ mode, proposals });
    expect((await lineage(gms, ORDERS, { direction: "UPSTREAM" })).urns).toEqual([RAW]);
    expect((await lineage(gms, ORDERS, { direction: "UPSTREAM", separateSiblings: true })).urns).toEqual([twin]);
  });

  it("follows relationships that are not lineage", async () => {
    const note = entry("urn:li:document:a", "documentInfo", documentInfo("x", { relatedAssets: [{ asset: ORDERS }] }));
    const gms = await rig({ mode, proposals: [note] });
    const { data } = await gms.graphql(`{ entity(urn: "${ORDERS}") {
      relationships(input: { types: ["RelatedAsset"], direction: INCOMING }) { relationships { entity { urn type } } }
    } }`);
    expect(data.entity.relationships.relationships).toEqual([{ entity: { urn: note.entityUrn, type: "DOCUMENT" } }]);
  });

  it("hides an unpublished document from search, and serves its text by URN", async () => {
    const note = (id, state) => entry(`urn:li:document:${id}`, "documentInfo", documentInfo(id, { status: { state } }));
    const gms = await rig({ mode, proposals: [note("shown", "PUBLISHED"), note("hidden", "UNPUBLISHED")] });
    const { data } = await gms.graphql(`{
      searchAcrossEntities(input: { query: "*", types: [DOCUMENT] }) { searchResults { entity { urn } } }
      entity(urn: "urn:li:document:hidden") { ... on Document { info { contents { text } } } }
    }`);
    expect(data.searchAcrossEntities.searchResults).toEqual([{ entity: { urn: "urn:li:document:shown" } }]);
    expect(data.entity.info.contents.text).toBe("hidden");
  });

  it("reports the caller's privileges, and errors with status 200", async () => {
    const gms = await rig({ mode, deny: ["MANAGE_DOCUMENTS"] });
    const { data } = await gms.graphql("{ me { platformPrivileges { manageDocuments manageTags } } }");
    expect(data.me.platformPrivileges).toEqual({ manageDocuments: false, manageTags: true });
    const bad = await gms.call("POST", "/api/graphql", { query: "{ nothing }" });
    expect([bad.status, bad.body.errors.length]).toEqual([200, 1]);
  });
});
