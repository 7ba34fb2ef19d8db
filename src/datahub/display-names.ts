import type { Entity } from "./aspects.ts";
import { urnsNamedBy } from "./names.ts";
import { entityTypeOf } from "./urn.ts";

// The names that DataHub's UI shows for entities whose URNs may hold only an id, as Vertex AI's and Looker's do.

/** For each type, the aspect that holds that name. */
const ASPECTS: Record<string, string> = {
  mlModel: "mlModelProperties",
  mlModelGroup: "mlModelGroupProperties",
  mlModelDeployment: "mlModelDeploymentProperties",
  dashboard: "dashboardInfo",
  chart: "chartInfo",
  glossaryTerm: "glossaryTermInfo",
};

/** The fields of the search index that hold it. */
export const DISPLAY_NAME_FIELDS = ["name", "title"];

export function displayNameAspects(type: string): string[] {
  return ASPECTS[type] ? [ASPECTS[type]] : [];
}

export function hasDisplayName(entity: Entity | undefined, wanted: string): boolean {
  const about = entity?.aspects[ASPECTS[entityTypeOf(entity.urn)] ?? ""] as
    | { name?: string; title?: string; customProperties?: Record<string, string> }
    | undefined;
  // A deployment has no field for its name, so Vertex AI's connector uses a custom property.
  const shown = about?.name ?? about?.title ?? about?.customProperties?.displayName;
  return shown?.toLowerCase() === wanted.toLowerCase();
}

/** Whether a URN or a name refers to this entity, whatever else it may also fit. */
export function answersTo(entity: Entity, given: string): boolean {
  return hasDisplayName(entity, given) || urnsNamedBy(given, [entity.urn]).length > 0;
}
