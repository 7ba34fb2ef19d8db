import { minuteOf } from "../../base/dates.ts";
import { plural } from "../../base/text.ts";
import type { Entity } from "../../datahub/aspects.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { Diagnosis } from "../diagnosis.ts";
import type { DataSources } from "./upstream.ts";

function hintsOf(entity: Entity | undefined): string[] {
  const { operation, datasetProfile: profile } = entity?.aspects ?? {};
  const [written, counted] = [operation?.lastUpdatedTimestamp, profile?.timestampMillis].map((time) =>
    minuteOf(time ?? Number.NaN),
  );
  return [
    ...(written ? [`a write at ${written}`] : []),
    ...(counted && profile?.rowCount !== undefined ? [`${plural(profile.rowCount, "row")} at ${counted}`] : []),
  ];
}

/**
 * Adds DataHub's last recorded write and row count to each table that has no connection. The verdict is not affected.
 */
export async function withHints(diagnosis: Diagnosis, { datahub, warehouses }: DataSources): Promise<Diagnosis> {
  const unserved = diagnosis.unprobed.filter((urn) => entityTypeOf(urn) === "dataset" && !warehouses.serves(urn));
  if (unserved.length === 0) return diagnosis;
  // These come from the search index, which can be down while the rest of GMS answers.
  const entities = await datahub.read(unserved, ["operation", "datasetProfile"]).catch(() => undefined);
  const evidence = diagnosis.evidence.map((hop) => {
    const hints = hintsOf(entities?.get(hop.urn));
    return hints.length > 0 ? { ...hop, why: `${hop.why} (hint: DataHub last recorded ${hints.join(", and ")})` } : hop;
  });
  return { ...diagnosis, evidence };
}
