import { chunk, escapeRegExp, sortBy, uniq, uniqBy } from "es-toolkit";
import { closest, distance } from "fastest-levenshtein";
import pMap from "p-map";
import { AmbiguousError, InputError } from "../base/errors.ts";
import { type Entity, isLive } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { columnUrn, entityTypeOf, nameOf, parseDatasetUrn, plainPath } from "./urn.ts";

// Finds entities and columns by the names that people and SQL give them.

/** The entity types whose URN is (platform, name, environment), as GraphQL calls them. */
const SEARCH_TYPES = { dataset: "DATASET", mlModel: "MLMODEL", mlModelGroup: "MLMODEL_GROUP" };

export type NamedType = keyof typeof SEARCH_TYPES;

const MAX_PARTS = 12;
const MAX_HITS = 500;
/** Keeps a search well inside the index's limit of 1,024 clauses. */
const NAMES_PER_SEARCH = 30;
const CANDIDATES_SHOWN = 10;
const PROBLEMS_SHOWN = 5;

/** An entity that exists. A table and its siblings are one, under the URN that best stands for them. */
export interface NamedEntity {
  urn: string;
  /** Its own URN and its siblings'. */
  twins: string[];
  columns: string[];
}

export interface NameMatch {
  entity: NamedEntity;
  column: string | null;
}

export interface Lookup {
  name: string;
  matches: NameMatch[];
  /** The tables that the start of the name fits, each with the rest of the name, which is not one of its columns. */
  misses: NameMatch[];
}

/** One way to read a dotted name: where the entity's name ends and the column's begins. */
export interface Reading {
  parts: string[];
  column: string | null;
}

interface SearchAnswer {
  searchAcrossEntities: { total: number; searchResults: { entity: { urn: string } }[] };
}

const QUOTED = /(?<=^|\.)\s*(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[([^\]]+)\])\s*(?=\.|$)/g;

const lower = (text: string): string => text.toLowerCase();
const segmentsOf = (name: string): string[] => name.split(/[./]/).filter(Boolean);
const keyOf = (parts: string[]): string => segmentsOf(parts.join(".")).join(".");

export function urnOfMatch({ entity, column }: NameMatch): string {
  return column === null ? entity.urn : columnUrn(entity.urn, column);
}

/** Every reading of a name, with the quotes of any SQL dialect taken off its parts. */
export function readingsOf(name: string): Reading[] {
  const unquoted = name.replace(
    QUOTED,
    (_, double?: string, backtick?: string, bracket?: string) =>
      double?.replaceAll('""', '"') ?? backtick?.replaceAll("``", "`") ?? bracket ?? "",
  );
  const parts = unquoted.split(".").map((part) => part.trim());
  if (parts.length > MAX_PARTS || !parts.at(-1)) return [];
  return parts
    .map((_, at) => ({
      parts: parts.slice(0, parts.length - at),
      column: parts.slice(parts.length - at).join(".") || null,
    }))
    .filter((reading) => keyOf(reading.parts) !== "");
}

/**
 * Those of some URNs whose names end in these parts, in any letter case. Failing that, the name may have left out a
 * qualifier in the middle, as `shop.orders` does for `shop.public.orders`.
 */
export function urnsNamed(parts: string[], urns: string[]): string[] {
  const wanted = segmentsOf(lower(parts.join("."))).map(escapeRegExp);
  const fitting = (separator: string): string[] => {
    const pattern = new RegExp(`(?:^|\\.)${wanted.join(separator)}$`);
    return urns.filter((urn) => pattern.test(keyOf([lower(nameOf(urn))])));
  };
  const exact = fitting("\\.");
  return exact.length > 0 ? exact : fitting("\\.(?:[^.]+\\.)*");
}

/** The columns that a name stands for: the one spelled that way, or else all that differ from it only in case. */
export function columnsNamed(name: string, columns: string[]): string[] {
  return columns.includes(name) ? [name] : columns.filter((column) => lower(column) === lower(name));
}

/** Says that a table lacks a column, and which of its columns may have been meant. */
export function missingColumn(entity: string, column: string, columns: string[]): string {
  if (columns.length === 0) return `DataHub lists no columns for ${nameOf(entity)}: depend on the whole entity`;
  const lowered = columns.map(lower);
  const nearest = columns[lowered.indexOf(closest(lower(column), lowered))] as string;
  const alike = distance(lower(column), lower(nearest)) <= Math.max(column.length, nearest.length) / 2;
  return `${nameOf(entity)} has no column ${column}${alike ? `: did you mean ${nearest}?` : ` (the nearest is ${nearest})`}`;
}

/** Says why nothing fits a name. */
export function unknownName({ name, misses: [miss] }: Lookup): string {
  if (miss?.column) return missingColumn(miss.entity.urn, miss.column, miss.entity.columns);
  return `DataHub's search finds nothing named ${name}: check the name, write a column as table.column, or give a URN`;
}

/** The one match of each name. If any has none or several, the error covers all such names, to save the caller a round. */
export function requireUnique(lookups: Lookup[]): NameMatch[] {
  const ambiguous = lookups.filter(({ matches }) => matches.length > 1);
  const unknown = uniq(lookups.filter(({ matches }) => matches.length === 0).map(unknownName)).slice(0, PROBLEMS_SHOWN);
  if (ambiguous.length > 0) {
    const choices = ambiguous.slice(0, PROBLEMS_SHOWN).map(({ name, matches }) => {
      const rest = matches.length - CANDIDATES_SHOWN;
      const lines = [...matches.slice(0, CANDIDATES_SHOWN).map(urnOfMatch), ...(rest > 0 ? [`and ${rest} more`] : [])];
      return [`${name} has ${matches.length} candidates: give a fuller name, or one of these URNs`, ...lines].join(
        "\n  ",
      );
    });
    const candidates = uniq(ambiguous.flatMap(({ matches }) => matches.map(urnOfMatch)));
    throw new AmbiguousError([...unknown, ...choices].join("\n"), candidates);
  }
  if (unknown.length > 0) throw new InputError(unknown.join("; "));
  return lookups.flatMap(({ matches }) => matches);
}

/**
 * Free-text search stems, drops short words and ranks, so it can miss a name or bury it. CONTAIN on the URN is a plain
 * wildcard match. It ignores the case of ASCII letters only, so others are asked for in both cases.
 */
function filterFor(key: string): object {
  const spellings = (segment: string): string[] =>
    (/^\p{ASCII}*$/u.test(segment) ? [segment] : uniq([segment, lower(segment), segment.toUpperCase()])).map((text) =>
      text.replace(/[(),]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`),
    );
  const [last = "", ...qualifiers] = key.split(".").reverse();
  const endings = spellings(last).flatMap((text) => [",", ".", "/"].map((start) => `${start}${text},`));
  const wanted = [endings, ...qualifiers.map(spellings)];
  return { and: wanted.map((values) => ({ field: "urn", condition: "CONTAIN", values })) };
}

function columnsOf({ aspects }: Entity): string[] {
  // A topic's key has fields of its own, which a plain name does not refer to.
  const paths = (aspects.schemaMetadata?.fields ?? []).map(({ fieldPath }) => fieldPath);
  return uniq(paths.filter((path) => !/\[key=true\]/i.test(path)).map(plainPath));
}

/** Resolves names for one request. The search index, which lags, gives candidates, and their aspects say what is true. */
export class NameResolver {
  readonly #datahub: DataHub;
  readonly #types: NamedType[];
  readonly #hits = new Map<string, string[] | "too many">();
  readonly #entities = new Map<string, Entity | undefined>();

  constructor(datahub: DataHub, types: NamedType[] = ["dataset"]) {
    this.#datahub = datahub;
    this.#types = types;
  }

  async #search(keys: string[]): Promise<void> {
    const { searchAcrossEntities: found } = await this.#datahub.graph.query<SearchAnswer>("search", {
      types: this.#types.map((type) => SEARCH_TYPES[type]),
      orFilters: keys.map(filterFor),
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
    const hits = this.#hits.get(keyOf(parts)) ?? [];
    if (hits === "too many")
      throw new InputError(`more than ${MAX_HITS} entities are named ${keyOf(parts)}: give a fuller name, or a URN`);
    return hits;
  }

  async #read(urns: string[], signal?: AbortSignal): Promise<void> {
    const unread = uniq(urns).filter((urn) => !this.#entities.has(urn));
    if (unread.length === 0) return;
    const aspectsOf = (urn: string): string[] =>
      entityTypeOf(urn) === "dataset" ? ["status", "siblings", "schemaMetadata"] : ["status"];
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

  /** Queries run on the warehouse's table, so it stands for its dbt twin, unless only the twin has a schema. */
  #representativeOf(urn: string): NamedEntity {
    const twins = this.#twinsOf(urn);
    const live = twins.map((twin) => this.#entities.get(twin)).filter(isLive);
    const ranked = sortBy(
      live.map((entity) => ({ urn: entity.urn, twins, columns: columnsOf(entity) })),
      [({ columns }) => Number(columns.length === 0), (twin) => Number(parseDatasetUrn(twin.urn)?.platform === "dbt")],
    );
    return ranked[0] as NamedEntity;
  }

  async #load(names: string[][]): Promise<void> {
    const unsought = uniq(names.map(keyOf)).filter((key) => key !== "" && !this.#hits.has(key));
    await pMap(chunk(unsought, NAMES_PER_SEARCH), (keys) => this.#search(keys), { concurrency: 4 });
    const hits = uniq(names.flatMap((parts) => this.#hitsFor(parts)));
    await this.#read(hits);
    await this.#read(hits.flatMap((urn) => this.#siblingsOf(urn)));
  }

  #named(parts: string[], keepsCase = false): NamedEntity[] {
    const named = urnsNamed(
      parts,
      this.#hitsFor(parts).filter((urn) => isLive(this.#entities.get(urn))),
    );
    // Quotes choose between names that differ only in case, and between no others.
    const isSpelledSo = (urn: string): boolean => nameOf(urn).endsWith(parts.at(-1) ?? "");
    const isOutspelled = (urn: string): boolean =>
      !isSpelledSo(urn) && named.some((other) => lower(other) === lower(urn) && isSpelledSo(other));
    const chosen = keepsCase ? named.filter((urn) => !isOutspelled(urn)) : named;
    return uniqBy(
      chosen.map((urn) => this.#representativeOf(urn)),
      ({ urn }) => urn,
    );
  }

  /** Those of some URNs that exist and are not soft-deleted, each as itself and not as a sibling. */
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

  /** For each name, such as `orders.total` or `"Shop"."Orders"`, the entities and columns that fit it. */
  async lookUp(names: string[]): Promise<Lookup[]> {
    await this.#load(names.flatMap(readingsOf).map(({ parts }) => parts));
    return names.map((name) => {
      const lookup: Lookup = { name, matches: [], misses: [] };
      for (const { parts, column } of readingsOf(name)) {
        for (const entity of this.#named(parts, name.search(QUOTED) >= 0)) {
          const columns = column === null ? [null] : columnsNamed(column, entity.columns);
          if (columns.length === 0) lookup.misses.push({ entity, column });
          lookup.matches.push(...columns.map((found) => ({ entity, column: found })));
        }
      }
      return lookup;
    });
  }

  /** The URN of each name. Throws `AmbiguousError` where several fit, and `InputError` where none does. */
  async resolve(names: string[]): Promise<string[]> {
    return requireUnique(await this.lookUp(names)).map(urnOfMatch);
  }
}
