import { difference, uniq } from "es-toolkit";
import { clip } from "../base/text.ts";
import { entityTypeOf, nameOf } from "../datahub/urn.ts";
import type { Diagnosis } from "./diagnosis.ts";
import type { Downstream } from "./lineage/downstream.ts";
import type { DataSources } from "./lineage/upstream.ts";

const MAX_TITLE = 200;

/** The models, dashboards and charts below some culprits, apart from those that were diagnosed. */
export async function consumersOf(
  below: Downstream[],
  examined: string[],
  { datahub }: Pick<DataSources, "datahub">,
): Promise<Pick<Diagnosis, "otherModels" | "modelParents" | "dashboards">> {
  const others = (list: "urns" | "models"): string[] => difference(uniq(below.flatMap((one) => one[list])), examined);
  const ofType = (type: string): string[] => others("urns").filter((urn) => entityTypeOf(urn) === type);
  const shown = [...ofType("dashboard"), ...ofType("chart")];
  // Their URNs hold only an id, which nobody would recognise.
  const read = await datahub.read(shown, (urn) => [`${entityTypeOf(urn)}Info`]);
  const dashboards = shown.map((urn) => {
    const { dashboardInfo, chartInfo } = read.get(urn)?.aspects ?? {};
    return { urn, title: clip((dashboardInfo ?? chartInfo)?.title || nameOf(urn), MAX_TITLE) };
  });
  return { otherModels: others("models"), modelParents: uniq(below.flatMap(({ parents }) => parents)), dashboards };
}
