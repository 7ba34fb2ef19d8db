import { pageOf } from "../src/datahub/pages.ts";
import { entityOf, entityTypeOf, parseColumnUrn, parseUrn } from "../src/datahub/urn.ts";

/** The entity types that DataHub's UI has a page for. Deployments, assertions and incidents, among others, have none. */
const PAGED = new Set(
  `application businessAttribute chart container corpGroup corpuser dashboard dataFlow dataJob dataProcessInstance
  dataProduct dataset document domain glossaryNode glossaryTerm mlFeature mlFeatureTable mlModel mlModelGroup
  mlPrimaryKey tag`.split(/\s+/),
);

/** The tab of a table's page that shows each kind of thing, and the parameter that opens one of them. */
const TABS: Record<string, string> = {
  schemaField: "Columns?highlightedPath",
  assertion: "Quality/List?assertion_urn",
  incident: "Incidents?incident_urn",
};

/** Where DataHub's UI shows an entity, if it does. An assertion or incident is shown `on` its table. */
export function linkTo(frontendUrl: string, urn: string, on = entityOf(urn)): string | undefined {
  if (!parseUrn(on) || !PAGED.has(entityTypeOf(on))) return undefined;
  const tab = entityTypeOf(on) === "dataset" && TABS[entityTypeOf(urn)];
  const page = pageOf(frontendUrl, on);
  // The UI decodes these parameters twice.
  return tab ? `${page}/${tab}=${encodeURIComponent(encodeURIComponent(parseColumnUrn(urn)?.path ?? urn))}` : page;
}
