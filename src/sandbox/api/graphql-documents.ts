import type { Gms } from "../gms/gms.ts";
import { valuesAt } from "../model/registry.ts";

/** The search schema. Vigil uses it to look up names, and DataHub's MCP server needs it to offer its document tools. */
export const DOCUMENT_SEARCH_SDL = `
  scalar Long
  extend type Query { searchAcrossEntities(input: SearchAcrossEntitiesInput!): SearchResults }
  input SearchAcrossEntitiesInput {
    types: [EntityType!] query: String! start: Int count: Int orFilters: [AndFilterInput!] viewUrn: String
    searchFlags: SearchFlags
  }
  input SearchFlags { skipHighlighting: Boolean maxAggValues: Int skipCache: Boolean skipAggregates: Boolean }
  input AndFilterInput { and: [FacetFilterInput!] }
  input FacetFilterInput { field: String! values: [String!] negated: Boolean condition: FilterOperator }
  enum FilterOperator { EQUAL IEQUAL CONTAIN END_WITH }
  type SearchResults { start: Int! count: Int! total: Int! searchResults: [SearchResult!]! facets: [FacetMetadata!] }
  type SearchResult { entity: Entity! }
  type FacetMetadata { field: String! displayName: String aggregations: [AggregationMetadata!]! }
  type AggregationMetadata { value: String! count: Long! displayName: String entity: Entity }

  extend type Document {
    info: DocumentInfo subType: String platform: DataPlatform! domain: DomainAssociation tags: GlobalTags
    glossaryTerms: GlossaryTerms
  }
  type DocumentInfo {
    title: String contents: DocumentContent! source: DocumentSource created: ResolvedAuditStamp!
    lastModified: ResolvedAuditStamp!
  }
  type DocumentContent { text: String! }
  type DocumentSource { sourceType: DocumentSourceType! externalUrl: String }
  enum DocumentSourceType { NATIVE EXTERNAL }
  type ResolvedAuditStamp { time: Long! actor: CorpUser }
  type DomainAssociation { domain: Domain! }
  type GlobalTags { tags: [TagAssociation!] }
  type TagAssociation { tag: Tag! }
  type GlossaryTerms { terms: [GlossaryTermAssociation!] }
  type GlossaryTermAssociation { term: GlossaryTerm! }
  extend type DataPlatform { name: String! }
  ${["Domain", "Tag", "GlossaryTerm"]
    .map((name) => `extend type ${name} { properties: ${name}Properties } type ${name}Properties { name: String! }`)
    .join("\n")}
`;

/** Read by URN, a document shows its text even when it is unpublished or soft-deleted. */
export function documentFields(gms: Gms, urn: string): object {
  const at = (aspectName: string, path: string): unknown[] => valuesAt(gms.read(urn, aspectName)?.value, path);
  const stamp = (path: string): object => ({
    time: at("documentInfo", `${path}.time`)[0],
    actor: { urn: at("documentInfo", `${path}.actor`)[0] },
  });
  const info = gms.read(urn, "documentInfo")?.value;
  return {
    info: info && { ...info, created: stamp("created"), lastModified: stamp("lastModified") },
    subType: at("subTypes", "typeNames")[0],
    platform: { urn: "urn:li:dataPlatform:datahub", name: "datahub" },
    tags: { tags: at("globalTags", "tags.tag").map((tag) => ({ tag: { urn: tag } })) },
  };
}
