import type { Gms } from "../gms/gms.ts";
import { valuesAt } from "../model/registry.ts";
import { GRAPHQL_TYPES } from "./graphql-schema.ts";

interface Filter {
  field: string;
  values?: string[];
  negated?: boolean;
  condition?: "EQUAL" | "IEQUAL" | "CONTAIN" | "END_WITH";
}

export interface SearchInput {
  types?: string[];
  query: string;
  start?: number;
  count?: number;
  orFilters?: { and?: Filter[] }[];
}

/** What a search that names no types covers. Like DataHub's own list, it leaves out platform resources. */
const DEFAULT_TYPES =
  `dataset dashboard chart mlModel mlModelGroup mlFeatureTable mlFeature mlPrimaryKey dataFlow dataJob
  glossaryTerm glossaryNode tag corpuser corpGroup container domain dataProduct document`.split(/\s+/);

/** GMS makes CONTAIN or END_WITH a case-insensitive wildcard query, in which the search index folds only ASCII letters. */
const foldAscii = (text: string): string => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

/** The aspects whose `name` or `title` the index holds under that field. */
const DISPLAY_NAMES: Record<string, string[]> = {
  name: ["datasetProperties", "mlModelProperties", "mlModelGroupProperties", "dataJobInfo", "glossaryTermInfo"],
  title: ["dashboardInfo", "chartInfo"],
};

/** The URNs that pass a filter on a part of the URN, on a name or title, or on a structured property. */
function filterBy(gms: Gms, { field, values = [], negated = false, condition }: Filter): (urn: string) => boolean {
  if (condition === "CONTAIN" || condition === "END_WITH") {
    if (field !== "urn") throw new Error(`The sandbox serves ${condition} for urn, but not for ${field}`);
    const parts = values.map((value) => foldAscii(value.trim()));
    return (urn) =>
      parts.some((part) => foldAscii(urn)[condition === "CONTAIN" ? "includes" : "endsWith"](part)) !== negated;
  }
  if (condition === "IEQUAL") {
    const aspects = DISPLAY_NAMES[field];
    if (!aspects) throw new Error(`The sandbox serves IEQUAL for name and title, but not for ${field}`);
    const wanted = values.map(foldAscii);
    const namesOf = (urn: string): unknown[] =>
      aspects.flatMap((aspect) => valuesAt(gms.store.latest(urn, aspect)?.value, field));
    return (urn) => namesOf(urn).some((name) => wanted.includes(foldAscii(String(name)))) !== negated;
  }
  const name = /^structuredProperties\.(.+)$/.exec(field)?.[1];
  if (!name) throw new Error(`The sandbox filters a search by structured properties, but not by ${field}`);
  const found = new Set(gms.indexes.withProperty(`urn:li:structuredProperty:${name}`, values));
  return (urn) => found.has(urn) !== negated;
}

/** A document is found by its title and text while it is published and globally shown, and any other by its URN. */
function searchableText(gms: Gms, type: string, urn: string): string | undefined {
  if (type !== "document") return urn;
  const info = gms.read(urn, "documentInfo")?.value;
  if (valuesAt(info, "status.state")[0] !== "PUBLISHED") return undefined;
  if (gms.read(urn, "documentSettings")?.value.showInGlobalContext === false) return undefined;
  return `${info?.title ?? ""} ${valuesAt(info, "contents.text")}`;
}

/** The URNs of the entities that hold every word. It scans. */
export function searchEntities(gms: Gms, { types, query, orFilters }: SearchInput): string[] {
  const text = query.toLowerCase().replace(/^\/q /, "");
  const words: string[] = text.match(/[\p{L}\p{N}_]+/gu) ?? [];
  const alternatives = (orFilters ?? []).map(({ and }) => (and ?? []).map((filter) => filterBy(gms, filter)));
  const named = Object.keys(GRAPHQL_TYPES).filter((type) => types?.includes(GRAPHQL_TYPES[type]?.[1] ?? ""));
  return (types?.length ? named : DEFAULT_TYPES).flatMap((type) => {
    const [urns] = gms.indexes.scroll(type, "*", "", Number.POSITIVE_INFINITY, false);
    return urns.filter((urn) => {
      const searchable = searchableText(gms, type, urn)?.toLowerCase();
      if (searchable === undefined || !words.every((word) => searchable.includes(word))) return false;
      return alternatives.length === 0 || alternatives.some((filters) => filters.every((passes) => passes(urn)));
    });
  });
}
