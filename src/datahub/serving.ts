import { groupBy, sortBy } from "es-toolkit";
import { listOf } from "../base/text.ts";
import type { Entity } from "./aspects.ts";
import { nameOf } from "./urn.ts";

// Decides which version of a model is serving, from what DataHub's connectors record. It makes no request.

export const VERSION_ASPECTS = ["status", "deprecation", "mlModelProperties", "versionProperties", "globalTags"];

export interface ServingVersion {
  urn: string;
  /** A clause that follows "because". */
  why: string;
}

const SERVING_LABELS = /^(champion|production|prod|serving|live)$/i;
const CANDIDATE_LABELS = /^(challenger|candidate|staging|shadow)$/i;

/** When a version was registered, in epoch milliseconds. SageMaker's connector sets only `date`. */
export function createdAt({ aspects }: Entity): number | undefined {
  return aspects.mlModelProperties?.created?.time || aspects.mlModelProperties?.date;
}

function aliasOf({ aspects }: Entity, labels: RegExp): string | undefined {
  const aliases = (aspects.versionProperties?.aliases ?? []).map(({ versionTag }) => versionTag ?? "");
  return aliases.find((alias) => labels.test(alias));
}

/** MLflow's own server leaves aliases out of the listing that its connector reads, but a version's tags do arrive. */
function tagOf({ aspects }: Entity, labels: RegExp): string | undefined {
  const tags = Object.entries(aspects.mlModelProperties?.customProperties ?? {});
  return tags.find(([key, value]) => /^(alias|stage)$/i.test(key) && labels.test(value))?.join("=");
}

function inStage({ aspects }: Entity, stage: string): boolean {
  return aspects.globalTags?.tags.some(({ tag }) => tag === `urn:li:tag:mlflow_${stage}`) ?? false;
}

function isSidelined(version: Entity): boolean {
  const isCandidate = aliasOf(version, CANDIDATE_LABELS) ?? tagOf(version, CANDIDATE_LABELS);
  const isRetired = version.aspects.deprecation?.deprecated || inStage(version, "archived");
  return Boolean(isCandidate || inStage(version, "staging") || isRetired);
}

/** A registry's own order comes first, since a version may be registered without a time. */
function newest(versions: Entity[]): Entity {
  const isNumbered = versions.every(({ aspects }) => aspects.versionProperties?.sortId);
  const order = (version: Entity): string | number =>
    (isNumbered ? version.aspects.versionProperties?.sortId : createdAt(version)) ?? 0;
  const byName = versions.toSorted((a, b) => a.urn.localeCompare(b.urn, "en", { numeric: true }));
  return sortBy(byName, [order]).at(-1) as Entity;
}

export interface ServingFacts {
  /** Whether a deployment takes traffic. */
  isRunning(deployment: string): boolean;
  /** The moment in question, in epoch milliseconds. Default: now. */
  at?: number;
}

/**
 * Chooses among the versions of one model, of which there is at least one. Each sign of serving narrows the choice
 * unless no version that is left has it, because Vertex AI's connector lists a model's endpoints on all its versions.
 */
export function chooseVersion(versions: Entity[], { isRunning, at }: ServingFacts): ServingVersion {
  const signs: ((version: Entity) => string | false | undefined)[] = [
    ({ aspects }) => {
      const running = aspects.mlModelProperties?.deployments?.filter(isRunning) ?? [];
      return running.length > 0 && `is deployed to ${listOf(running.map(nameOf))}`;
    },
    (version) => aliasOf(version, SERVING_LABELS)?.replace(/^/, "has the alias "),
    (version) => inStage(version, "production") && "is in MLflow's Production stage",
    (version) => tagOf(version, SERVING_LABELS)?.replace(/^/, "has the tag "),
  ];
  let left = versions;
  for (const sign of [...signs, (version: Entity) => !isSidelined(version)])
    if (left.some(sign)) left = left.filter(sign);
  const chosen = newest(left);

  // DataHub does not record when a version was promoted, but none can have served before it existed.
  const existed = (version: Entity): boolean => at === undefined || (createdAt(version) ?? 0) <= at;
  if (!existed(chosen) && versions.some(existed)) {
    const why = "it was the newest version at the time in question, and the one that serves now did not exist yet";
    return { urn: newest(versions.filter(existed)).urn, why };
  }

  const shown = signs.flatMap((sign) => sign(chosen) || []).join(" and ");
  if (shown)
    return {
      urn: chosen.urn,
      why: `it ${left.length > 1 ? `is the newest of ${left.length} versions, each of which ` : ""}${shown}`,
    };
  if (versions.length === 1) return { urn: chosen.urn, why: "it is the only version" };
  const among = left.length < versions.length ? " that is not retired or on trial" : "";
  return { urn: chosen.urn, why: `it is the newest version${among}, and DataHub marks none as serving` };
}

/** Chooses one version of each model among these. A model that is in no group stands alone. */
export function chooseVersions(models: Entity[], facts: ServingFacts, preferred: string[] = []): ServingVersion[] {
  const families = groupBy(models, ({ urn, aspects }) => aspects.mlModelProperties?.groups?.toSorted()[0] ?? urn);
  const chosen = Object.values(families).map((versions) => {
    const wanted = versions.filter(({ urn }) => preferred.includes(urn));
    return chooseVersion(wanted.length > 0 ? wanted : versions, facts);
  });
  return sortBy(chosen, ["urn"]);
}
