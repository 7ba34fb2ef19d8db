import sortedIndex from "es-toolkit/compat/sortedIndex";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, isTimeseries, valuesAt } from "../model/registry.ts";
import { type Edge, edgesOf } from "../model/relationships.ts";
import { typeOf } from "../model/urn.ts";
import { parseQuery, type Term } from "./scroll-query.ts";
import type { ChangeLogRecord, Row, Store } from "./store.ts";

/** URNs in order. Sorting waits for the first read after a change, so that writes stay cheap. */
class Postings {
  readonly #members = new Set<string>();
  readonly #added = new Set<string>();
  #sorted: string[] = [];

  set(urn: string, present: boolean): void {
    if (!present) this.#members.delete(urn);
    else if (!this.#members.has(urn)) {
      this.#members.add(urn);
      this.#added.add(urn);
    }
  }

  sorted(): string[] {
    if (this.#added.size > 0 || this.#sorted.length !== this.#members.size) {
      const kept = this.#sorted.filter((urn) => !this.#added.has(urn)).concat([...this.#added]);
      this.#sorted = kept.filter((urn) => this.#members.has(urn)).sort();
      this.#added.clear();
    }
    return this.#sorted;
  }
}

function entry<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

/** Keyword fields that a scroll's query can name, by the aspect that holds them. */
const KEYWORDS: Record<string, string[]> = { platformResourceInfo: ["resourceType", "primaryKey", "secondaryKeys"] };
const KEYWORD_FIELDS = Object.values(KEYWORDS).flat();

interface Indexed {
  removed: boolean;
  terms: string[];
  properties?: Aspect;
  /** Edges by the aspect that declares them. */
  edges?: Map<string, Edge[]>;
}

/** What GMS keeps in Elasticsearch: search, the graph and timeseries, all fed by the change log. */
export class Indexes {
  readonly #store: Store;
  readonly #entities = new Map<string, Indexed>();
  readonly #postings = new Map<string, Postings>();
  readonly #edges = new Map<string, Set<Edge>>();
  readonly #series = new Map<string, { rows: Map<string, Row>; latest: Row }>();

  constructor(store: Store) {
    this.#store = store;
  }

  apply({ urn, aspectName, row }: ChangeLogRecord): void {
    if (row && isTimeseries(aspectName)) {
      this.#append(urn, aspectName, row);
      return;
    }
    const type = typeOf(urn);
    const known = this.#entities.has(urn);
    const entity = entry(this.#entities, urn, (): Indexed => ({ removed: false, terms: ["*"] }));
    if (!row && aspectName === this.#store.spec(type).keyAspect) {
      this.#post(urn, entity, false);
      for (const edge of [...this.edges(urn), ...[...(entity.edges?.values() ?? [])].flat()]) this.#link(edge, false);
      this.#entities.delete(urn);
      return;
    }
    if (aspectName === "structuredProperties") entity.properties = row?.value;
    const keywords = KEYWORDS[aspectName];
    if (!known || keywords || aspectName === "status") {
      this.#post(urn, entity, false);
      if (aspectName === "status") entity.removed = row?.value.removed === true;
      if (keywords) {
        const terms = keywords.flatMap((field) => valuesAt(row?.value, field).map((value) => `${field}:${value}`));
        entity.terms = ["*", ...terms];
      }
      this.#post(urn, entity, true);
    }
    for (const edge of entity.edges?.get(aspectName) ?? []) this.#link(edge, false);
    const edges = edgesOf(urn, aspectName, row?.value ?? {});
    for (const edge of edges) this.#link(edge, true);
    if (edges.length > 0 || entity.edges) entity.edges = (entity.edges ?? new Map()).set(aspectName, edges);
  }

  /** A page of the URNs that match a query, in order, and how many match in all. */
  scroll(type: string, query: string, after: string, count: number, withRemoved: boolean): [string[], number] {
    const terms = parseQuery(query);
    const posted = terms.find(({ field }) => KEYWORD_FIELDS.includes(field ?? ""));
    const tests = terms.filter((term) => term !== posted).map((term) => this.#testFor(term));
    const list = (removed: boolean): string[] => {
      const key = `${type} ${removed} ${posted ? `${posted.field}:${posted.value}` : "*"}`;
      const urns = this.#postings.get(key)?.sorted() ?? [];
      return tests.length > 0 ? urns.filter((urn) => tests.every((passes) => passes(urn))) : urns;
    };
    const lists = withRemoved ? [list(false), list(true)] : [list(false)];
    const page = lists.flatMap((urns) => {
      const from = sortedIndex(urns, `${after}\0`);
      return urns.slice(from, from + count);
    });
    return [page.sort().slice(0, count), lists.reduce((total, urns) => total + urns.length, 0)];
  }

  /** Edges from and to an entity. */
  edges(urn: string): Edge[] {
    return [...(this.#edges.get(urn) ?? [])];
  }

  /** The entities that have a structured property, with one of these values if any are given. It scans. */
  withProperty(propertyUrn: string, wanted?: string[]): string[] {
    const matches = (assignment: unknown): boolean => {
      if ((assignment as Aspect).propertyUrn !== propertyUrn) return false;
      const values = [...valuesAt(assignment, "values.string"), ...valuesAt(assignment, "values.double")];
      return values.some((value) => wanted?.includes(String(value)) ?? true);
    };
    const found = [...this.#entities].filter(([, { properties }]) => valuesAt(properties, "properties").some(matches));
    return found.map(([urn]) => urn);
  }

  /** Oldest first. */
  series(urn: string, aspectName: string): Row[] {
    const rows = this.#series.get(`${aspectName} ${urn}`)?.rows.values() ?? [];
    return [...rows].sort((a, b) => timeOf(a.value) - timeOf(b.value));
  }

  latestInSeries(urn: string, aspectName: string, until: number): Row | undefined {
    if (until === 0) return this.#series.get(`${aspectName} ${urn}`)?.latest;
    return this.series(urn, aspectName).findLast((row) => timeOf(row.value) <= until);
  }

  /** Free text is looked for in the URN and the keyword fields. */
  #testFor({ field, value }: Term): (urn: string) => boolean {
    const termsOf = (urn: string): string[] => this.#entities.get(urn)?.terms ?? [];
    if (field === undefined) return (urn) => [urn, ...termsOf(urn)].some((text) => text.includes(value));
    if (field === "platform") return (urn) => this.#store.latest(urn, "dataPlatformInstance")?.value.platform === value;
    if (KEYWORD_FIELDS.includes(field)) return (urn) => termsOf(urn).includes(`${field}:${value}`);
    throw new Refusal("argument", `The sandbox does not index the field ${field}`);
  }

  #append(urn: string, aspectName: string, row: Row): void {
    if (typeof row.value?.timestampMillis !== "number")
      throw new Error(`${aspectName} of ${urn} has no timestampMillis`);
    const series = entry(this.#series, `${aspectName} ${urn}`, () => ({ rows: new Map(), latest: row }));
    const { timestampMillis, eventGranularity, messageId, partitionSpec } = row.value;
    series.rows.set(JSON.stringify([timestampMillis, eventGranularity, messageId, partitionSpec]), row);
    if (timeOf(row.value) >= timeOf(series.latest.value)) series.latest = row;
  }

  #post(urn: string, { removed, terms }: Indexed, present: boolean): void {
    for (const term of terms) {
      const key = `${typeOf(urn)} ${removed} ${term}`;
      entry(this.#postings, key, () => new Postings()).set(urn, present);
    }
  }

  #link(edge: Edge, present: boolean): void {
    for (const end of [edge.source, edge.target]) {
      if (present) entry(this.#edges, end, () => new Set<Edge>()).add(edge);
      else this.#edges.get(end)?.delete(edge);
    }
  }
}

function timeOf(event: Aspect): number {
  return Number(event.timestampMillis);
}
