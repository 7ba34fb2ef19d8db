import { entityOf, entityTypeOf } from "./urn.ts";

/** Entity types whose pages are not under their own name. */
const PATHS: Record<string, string> = {
  businessAttribute: "business-attribute",
  corpGroup: "group",
  corpuser: "user",
  dataFlow: "pipelines",
  dataJob: "tasks",
  mlFeature: "features",
  mlFeatureTable: "featureTables",
  mlModel: "mlModels",
  mlPrimaryKey: "mlPrimaryKeys",
};

/** An entity's page in DataHub's UI. A column's is its table's. */
export function pageOf(frontendUrl: string, urn: string): string {
  const entity = entityOf(urn);
  const type = entityTypeOf(entity);
  // The UI's router decodes a path twice, so the UI writes a percent sign as this word.
  const encoded = encodeURIComponent(entity.replaceAll("%", "{{encoded_percent}}"));
  const path = `${PATHS[type] ?? encodeURIComponent(type)}/${encoded.replace(/%3A|%2C/g, decodeURIComponent)}`;
  return `${frontendUrl.replace(/\/+$/, "")}/${path}`;
}
