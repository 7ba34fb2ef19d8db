import { DOCUMENT_SEARCH_SDL } from "./graphql-documents.ts";

/** Each entity type's GraphQL object type and enum value. DataHub's GraphQL cannot resolve an incident's URN. */
export const GRAPHQL_TYPES: Record<string, [objectType: string, enumValue: string, hasLineage?: true]> = {
  dataset: ["Dataset", "DATASET", true],
  schemaField: ["SchemaFieldEntity", "SCHEMA_FIELD", true],
  dashboard: ["Dashboard", "DASHBOARD", true],
  chart: ["Chart", "CHART", true],
  dataFlow: ["DataFlow", "DATA_FLOW", true],
  dataJob: ["DataJob", "DATA_JOB", true],
  dataProcessInstance: ["DataProcessInstance", "DATA_PROCESS_INSTANCE", true],
  assertion: ["Assertion", "ASSERTION", true],
  mlModel: ["MLModel", "MLMODEL", true],
  mlModelGroup: ["MLModelGroup", "MLMODEL_GROUP", true],
  mlFeature: ["MLFeature", "MLFEATURE", true],
  mlPrimaryKey: ["MLPrimaryKey", "MLPRIMARY_KEY", true],
  mlFeatureTable: ["MLFeatureTable", "MLFEATURE_TABLE", true],
  document: ["Document", "DOCUMENT"],
  container: ["Container", "CONTAINER"],
  corpuser: ["CorpUser", "CORP_USER"],
  corpGroup: ["CorpGroup", "CORP_GROUP"],
  tag: ["Tag", "TAG"],
  glossaryTerm: ["GlossaryTerm", "GLOSSARY_TERM"],
  glossaryNode: ["GlossaryNode", "GLOSSARY_NODE"],
  domain: ["Domain", "DOMAIN"],
  dataProduct: ["DataProduct", "DATA_PRODUCT"],
  dataPlatform: ["DataPlatform", "DATA_PLATFORM"],
  dataPlatformInstance: ["DataPlatformInstance", "DATA_PLATFORM_INSTANCE"],
  application: ["Application", "APPLICATION"],
  notebook: ["Notebook", "NOTEBOOK"],
  form: ["Form", "FORM"],
  versionSet: ["VersionSet", "VERSION_SET"],
  post: ["Post", "POST"],
  query: ["QueryEntity", "QUERY"],
  structuredProperty: ["StructuredPropertyEntity", "STRUCTURED_PROPERTY"],
};

/** Fields of `platformPrivileges`, and the privilege that each reports. */
export const PLATFORM_PRIVILEGES = {
  manageDocuments: "MANAGE_DOCUMENTS",
  manageStructuredProperties: "MANAGE_STRUCTURED_PROPERTIES",
  manageTags: "MANAGE_TAGS",
  createTags: "CREATE_TAGS",
  manageGlobalAnnouncements: "MANAGE_GLOBAL_ANNOUNCEMENTS",
  managePolicies: "MANAGE_POLICIES",
};

const ENTITY = "urn: String! type: EntityType! relationships(input: RelationshipsInput!): EntityRelationshipsResult";
const LINEAGE = "lineage(input: LineageInput!): EntityLineageResult";

const entityTypes = Object.values(GRAPHQL_TYPES).map(([name, , hasLineage]) =>
  hasLineage
    ? `type ${name} implements Entity & EntityWithRelationships { ${ENTITY} ${LINEAGE} }`
    : `type ${name} implements Entity { ${ENTITY} }`,
);

/** A subset of DataHub's schema: whatever is valid here is valid there. */
export const SDL = `
  type Query {
    entity(urn: String!): Entity
    entities(urns: [String!]!, checkForExistence: Boolean): [Entity]
    me: AuthenticatedUser
  }
  interface Entity { ${ENTITY} }
  interface EntityWithRelationships implements Entity { ${ENTITY} ${LINEAGE} }
  enum EntityType { ${Object.values(GRAPHQL_TYPES).map(([, value]) => value)} }
  ${entityTypes.join("\n")}

  enum LineageDirection { UPSTREAM DOWNSTREAM }
  input LineageInput {
    direction: LineageDirection! start: Int count: Int separateSiblings: Boolean includeGhostEntities: Boolean
  }
  type EntityLineageResult { start: Int count: Int total: Int filtered: Int relationships: [LineageRelationship!]! }
  type LineageRelationship { type: String! entity: Entity degree: Int! }

  enum RelationshipDirection { INCOMING OUTGOING }
  input RelationshipsInput {
    types: [String!]! direction: RelationshipDirection! start: Int count: Int includeSoftDelete: Boolean = true
  }
  type EntityRelationshipsResult { start: Int count: Int total: Int relationships: [EntityRelationship!]! }
  type EntityRelationship { type: String! direction: RelationshipDirection! entity: Entity }

  ${DOCUMENT_SEARCH_SDL}

  extend type CorpUser { username: String! }
  type AuthenticatedUser { corpUser: CorpUser! platformPrivileges: PlatformPrivileges! }
  type PlatformPrivileges { ${Object.keys(PLATFORM_PRIVILEGES).map((field) => `${field}: Boolean!`)} }
`;
