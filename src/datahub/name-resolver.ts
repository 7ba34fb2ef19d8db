import { chunk, sortBy, uniq, uniqBy } from "es-toolkit";
import pMap from "p-map";
import { InputError } from "../base/errors.ts";
import { type Entity, isLive } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { DISPLAY_NAME_FIELDS, displayNameAspects, hasDisplayName } from "./display-names.ts";
import { requireUnique } from "./name-errors.ts";
import {
  columnsNamed,
  dottedName,
  hasQuotedPart,
  type Lookup,
  type NamedEntity,
  readingsOf,
  urnOfMatch,
  urnsNamed,
} from "./names.ts";
import { entityTypeOf, isDbt, nameOf, parseDatasetUrn, plainPath } from "./urn.ts";

/** The entity types that can be named, as GraphQL calls them. */
const SEARCH_TYPES = {
  dataset: "DATASET",
  mlModel: "MLMODEL",
  mlModelGroup: "MLMODEL_GROUP",
  mlFeature: "MLFEATURE",
  mlFeatureTable: "MLFEATURE_TABLE",
  dashboard: "DASHBOARD",
  chart: "CHART",
  dataJob: "DATA_JOB",
  glossaryTerm: "GLOSSARY_TERM",
};

type SearchType = keyof typeof SEARCH_TYPES;

/** GraphQL has no type for deployments, so they are listed instead. Give that type in a list of its own. */
export type NamedType = SearchType | "mlModelDeployment";

/** The types whose URN has its environment after its name. */
const WITH_ENVIRONMENT: NamedType[] = ["dataset", "mlModel", "mlModelGroup"];

/** What a memory may rest on, other than a table. */
const OTHER_ASSETS: NamedType[] = ["mlModelGroup", "mlModel", "dashboard", "glossaryTerm"];

const MAX_HITS = 500;
/** Keeps a search well inside the index's limit of 1,024 clauses. */
const NAMES_PER_SEARCH = 30;

interface SearchAnswer {
  searchAcrossEntities: { total: number; searchResults: { entity: { urn: string } }[] };
}

/**
 * Free-text search stems, drops short words and ranks, so it can miss a name or bury it. CONTAIN on the URN is a plain
 * wildcard match. It ignores the case of ASCII letters only, so others are asked for in both cases.
 */
function urnFiltersFor(key: string, types: NamedType[]): object[] {
  const spellings = (segment: string): string[] =>
    (/^\p{ASCII}*$/u.test(segment) ? [segment] : uniq([segment, segment.toLowerCase(), segment.toUpperCase()])).map(
      (text) => text.replace(/[(),]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`),
    );
  const [last = "", ...qualifiers] = dottedName([key]).split(".").reverse();
  const ends = uniq(types.map((type) => (WITH_ENVIRONMENT.includes(type) ? "," : ")")));
  const endings = spellings(last).flatMap((text) =>
    [",", ".", "/"].flatMap((start) => ends.map((end) => start + text + end)),
  );
  const onUrn = (condition: string, values: string[]): object => ({ field: "urn", condition, values });
  // A term's URN has no brackets, so nothing follows its name.
  const termEndings = spellings(last).flatMap((text) => [`:${text}`, `.${text}`]);
  const names = [
    onUrn("CONTAIN", endings),
    ...(types.includes("glossaryTerm") ? [onUrn("END_WITH", termEndings)] : []),
  ];
  return names.map((name) => ({ and: [name, ...qualifiers.map((part) => onUrn("CONTAIN", spellings(part)))] }));
}

function filtersFor(key: string, types: NamedType[]): object[] {
  const fields = types.some((type) => displayNameAspects(type).length > 0) ? DISPLAY_NAME_FIELDS : [];
  return [
    ...urnFiltersFor(key, types),
    ...fields.map((field) => ({ and: [{ field, condition: "IEQUAL", values: [key] }] })),
  ];
}

/** A dataset that an MLflow run logged is usually named after its table or its model, and is not what that name means. */
const isLoggedDataset = (urn: string): boolean => parseDatasetUrn(urn)?.platform === "mlflow";

function columnsOf({ aspects }: Entity): string[] {
  // A topic's key has fields of its own, which a plain name does not refer to.
  const paths = (aspects.schemaMetadata?.fields ?? []).map(({ fieldPath }) => fieldPath);
  return uniq(paths.filter((path) => !/\[key=true\]/i.test(path)).map(plainPath));
}

/** Resolves names, with a cache that lasts for one request. The search index lags, so each of its hits is read to confirm it. */
export class NameResolver {
  readonly #datahub: DataHub;
  readonly #types: NamedType[];
  readonly #fallback: NameResolver | undefined;
  readonly #hits = new Map<string, string[] | "too many">();
  readonly #entities = new Map<string, Entity | undefined>();

  /** Each further list of types is tried only for the names that nothing in the lists before it fits. */
  constructor(datahub: DataHub, ...tiers: NamedType[][]) {
    const [types = [], ...others]: NamedType[][] = tiers.length > 0 ? tiers : [["dataset"], OTHER_ASSETS];
    this.#datahub = datahub;
    this.#types = types;
    this.#fallback = others.length > 0 ? new NameResolver(datahub, ...others) : undefined;
  }

  async #listDeployments(keys: string[]): Promise<void> {
    const type = "mlModelDeployment";
    const urns: string[] = [];
    for await (const page of this.#datahub.scroll(type, [`${type}Key`, "status", ...displayNameAspects(type)])) {
      for (const entity of page) this.#entities.set(entity.urn, entity);
      urns.push(...page.map(({ urn }) => urn));
    }
    for (const key of keys) this.#hits.set(key, urns);
  }

  async #search(keys: string[]): Promise<void> {
    if (this.#types.includes("mlModelDeployment")) return this.#listDeployments(keys);
    const { searchAcrossEntities: found } = await this.#datahub.graph.query<SearchAnswer>("search", {
      types: this.#types.map((type) => SEARCH_TYPES[type as SearchType]),
      orFilters: keys.flatMap((key) => filtersFor(key, this.#types)),
      count: MAX_HITS,
    });
    const urns = found.searchResults.map(({ entity }) => entity.urn).sort();
    for (const key of keys) {
      if (found.total <= MAX_HITS) this.#hits.set(key, urns);
      else if (keys.length === 1) this.#hits.set(key, "too many");
      // One common name must not crowd out the others.
      else await this.#search([key]);
    }
  }

  #hitsFor(parts: string[]): string[] {
    const hits = this.#hits.get(parts.join(".")) ?? [];
    if (hits === "too many")
      throw new InputError(
        `more than ${MAX_HITS} entities are named ${dottedName(parts)}: give a fuller name, or a URN`,
      );
    return hits;
  }

  async #read(urns: string[], signal?: AbortSignal): Promise<void> {
    const unread = uniq(urns).filter((urn) => !this.#entities.has(urn));
    if (unread.length === 0) return;
    const aspectsOf = (urn: string): string[] =>
      entityTypeOf(urn) === "dataset"
        ? ["status", "siblings", "schemaMetadata"]
        : ["status", ...displayNameAspects(entityTypeOf(urn))];
    const entities = await this.#datahub.read(unread, aspectsOf, signal);
    for (const urn of unread) this.#entities.set(urn, entities.get(urn));
  }

  #siblingsOf(urn: string): string[] {
    return this.#entities.get(urn)?.aspects.siblings?.siblings ?? [];
  }

  /** A table can have two dbt siblings, a source and a model, which name it but not each other. */
  #twinsOf(urn: string): string[] {
    const twins = new Set([urn]);
    for (const twin of twins) for (const sibling of this.#siblingsOf(twin)) twins.add(sibling);
    return [...twins].sort();
  }

  /** Queries run on the warehouse's table, so it represents its dbt siblings, unless only a sibling has a schema. */
  #representativeOf(urn: string): NamedEntity {
    const twins = this.#twinsOf(urn);
    const live = twins.map((twin) => this.#entities.get(twin)).filter(isLive);
    const ranked = sortBy(
      live.map((entity) => ({ urn: entity.urn, twins, columns: columnsOf(entity) })),
      [({ columns }) => Number(columns.length === 0), (twin) => Number(isDbt(twin.urn))],
    );
    return ranked[0] as NamedEntity;
  }

  async #load(names: string[][]): Promise<void> {
    const unsearched = uniq(names.map((parts) => parts.join("."))).filter(
      (key) => dottedName([key]) !== "" && !this.#hits.has(key),
    );
    await pMap(chunk(unsearched, NAMES_PER_SEARCH), (keys) => this.#search(keys), { concurrency: 4 });
    const hits = uniq(names.flatMap((parts) => this.#hitsFor(parts)));
    await this.#read(hits);
    await this.#read(hits.flatMap((urn) => this.#siblingsOf(urn)));
  }

  #named(parts: string[], isQuoted = false): NamedEntity[] {
    const live = this.#hitsFor(parts).filter((urn) => isLive(this.#entities.get(urn)) && !isLoggedDataset(urn));
    const shown = live.filter((urn) => hasDisplayName(this.#entities.get(urn), parts.join(".")));
    const named = [...urnsNamed(parts, live), ...shown];
    // A quoted name prefers its exact case, but only among URNs that differ in nothing else.
    const hasExactCase = (urn: string): boolean => nameOf(urn).endsWith(parts.at(-1) ?? "");
    const losesToExactCase = (urn: string): boolean =>
      !hasExactCase(urn) && named.some((other) => other.toLowerCase() === urn.toLowerCase() && hasExactCase(other));
    const chosen = isQuoted ? named.filter((urn) => !losesToExactCase(urn)) : named;
    return uniqBy(
      chosen.map((urn) => this.#representativeOf(urn)),
      ({ urn }) => urn,
    );
  }

  /** Returns the entities at these URNs that exist and are not soft-deleted. None is replaced by a sibling. */
  async byUrn(urns: string[], signal?: AbortSignal): Promise<NamedEntity[]> {
    await this.#read(urns, signal);
    return uniq(urns)
      .map((urn) => this.#entities.get(urn))
      .filter(isLive)
      .map((entity) => ({ urn: entity.urn, twins: this.#twinsOf(entity.urn), columns: columnsOf(entity) }));
  }

  /** For each name, given in parts and without a column, the entities that fit it. */
  async entities(names: string[][]): Promise<NamedEntity[][]> {
    await this.#load(names);
    return names.map((parts) => this.#named(parts));
  }

  /** The entities that fit a name as it was typed, where no part of it is a column. */
  async entitiesNamed(name: string): Promise<NamedEntity[]> {
    const isQuoted = hasQuotedPart(name);
    const parts = (isQuoted && readingsOf(name)[0]?.parts) || [name];
    await this.#load([parts]);
    const found = this.#named(parts, isQuoted);
    return found.length === 0 && this.#fallback ? this.#fallback.entitiesNamed(name) : found;
  }

  /** For each name, such as `orders.total` or `"Shop"."Orders"`, the entities and columns that fit it. */
  async lookUp(names: string[]): Promise<Lookup[]> {
    await this.#load(names.flatMap(readingsOf).map(({ parts }) => parts));
    const lookUpOne = async (name: string): Promise<Lookup> => {
      const lookup: Lookup = { name, matches: [], misses: [] };
      for (const { parts, column } of readingsOf(name)) {
        for (const entity of this.#named(parts, hasQuotedPart(name))) {
          const columns = column === null ? [null] : columnsNamed(column, entity.columns);
          if (columns.length === 0) lookup.misses.push({ entity, column });
          lookup.matches.push(...columns.map((found) => ({ entity, column: found })));
        }
      }
      if (lookup.matches.length + lookup.misses.length > 0 || !this.#fallback) return lookup;
      const others = await this.#fallback.entitiesNamed(name);
      return { ...lookup, matches: others.map((entity) => ({ entity, column: null })) };
    };
    return pMap(names, lookUpOne, { concurrency: 4 });
  }

  /** The URN of each name. Throws `AmbiguousError` where several fit, and `InputError` where none does. */
  async resolve(names: string[]): Promise<string[]> {
    return requireUnique(await this.lookUp(names)).map(urnOfMatch);
  }
}
