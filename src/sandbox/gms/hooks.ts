import { sortBy } from "es-toolkit";
import { type Aspect, valuesAt } from "../model/registry.ts";
import type { Indexes } from "./indexes.ts";
import type { Proposal } from "./ingest.ts";
import { searchFieldOf } from "./properties.ts";
import type { ChangeLogRecord, Store } from "./store.ts";

/** One of GMS's own reactions to the change log. It runs a moment after the change, and returns what it writes. */
export type Hook = (change: ChangeLogRecord, store: Store, indexes: Indexes) => Proposal[];

const INCIDENTS_KEPT = 100;

const upsert = (urn: string, aspectName: string, value: Aspect): Proposal => {
  return { urn, aspectName, changeType: "UPSERT", value };
};
const isDbt = (urn: string): boolean => urn.startsWith("urn:li:dataset:(urn:li:dataPlatform:dbt,");

/** Pairs a dbt source with its one upstream table, and a table with its one upstream dbt node. */
const pairSiblings: Hook = ({ urn, aspectName, row }, store) => {
  if (!row || !store.history(urn) || (!isDbt(urn) && aspectName !== "upstreamLineage")) return [];
  const at = (name: string, path: string): string[] => valuesAt(store.latest(urn, name)?.value, path).map(String);
  const upstreams = at("upstreamLineage", "upstreams.dataset");
  const isSource = at("subTypes", "typeNames").some((name) => /^[Ss]ource$/.test(name));
  const [other, another] = isDbt(urn) ? (isSource ? upstreams : []) : upstreams.filter(isDbt);
  if (!other || another || isDbt(other) === isDbt(urn)) return [];
  if (store.latest(urn, "siblings") || store.latest(other, "siblings")) return [];
  const [node, table] = isDbt(urn) ? [urn, other] : [other, urn];
  return [
    upsert(node, "siblings", { siblings: [table], primary: true }),
    upsert(table, "siblings", { siblings: [node], primary: false }),
  ];
};

interface IncidentInfo {
  type: string;
  customType?: string;
  priority?: number;
  created?: { time: number };
  status?: { state: string; lastUpdated?: { time: number } };
}

/** Lists an incident on each of its entities. Like any write, this creates an entity that was deleted. */
const summariseIncident: Hook = ({ urn, row, previous }, store) => {
  const info = store.latest(urn, "incidentInfo")?.value as IncidentInfo | undefined;
  if (!row || !info) return [];
  const resolved = info.status?.state === "RESOLVED";
  const details = {
    urn,
    type: info.type === "CUSTOM" ? info.customType : info.type,
    createdAt: info.created?.time,
    ...(info.priority !== undefined && { priority: info.priority }),
    ...(resolved && { resolvedAt: info.status?.lastUpdated?.time }),
  };
  const current = valuesAt(info, "entities") as string[];
  return [...new Set([...(valuesAt(previous?.value, "entities") as string[]), ...current])].map((entity) => {
    const list = (field: string, belongs: boolean): object[] => {
      const listed = valuesAt(store.latest(entity, "incidentsSummary")?.value, field) as (typeof details)[];
      const others = listed.filter((one) => one.urn !== urn);
      if (!belongs || !current.includes(entity)) return others;
      return [...sortBy(others, ["createdAt"]), details].slice(-INCIDENTS_KEPT);
    };
    return upsert(entity, "incidentsSummary", {
      activeIncidentDetails: list("activeIncidentDetails", !resolved),
      resolvedIncidentDetails: list("resolvedIncidentDetails", resolved),
    });
  });
};

/** Takes a deleted property's values from the entities that have it according to the search index, which may lag. */
const removePropertyValues: Hook = ({ urn: property, row }, _, indexes) => {
  if (row) return [];
  const patch = [{ op: "remove", path: `/properties/${property.replaceAll("~", "~0").replaceAll("/", "~1")}` }];
  const value = { arrayPrimaryKeys: { properties: ["propertyUrn"] }, patch };
  return indexes
    .withProperty(property)
    .map((urn) => ({ urn, aspectName: "structuredProperties", changeType: "PATCH", value }));
};

const followDefinition: Hook = (change, store, indexes) => {
  if (change.row) store.searchFields.add(searchFieldOf(change.row.value));
  return removePropertyValues(change, store, indexes);
};

/** Hooks by the aspect whose change starts them. */
export const HOOKS: Record<string, Hook> = {
  upstreamLineage: pairSiblings,
  subTypes: pairSiblings,
  incidentInfo: summariseIncident,
  propertyDefinition: followDefinition,
  structuredPropertyKey: removePropertyValues,
};
