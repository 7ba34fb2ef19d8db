import sortedIndex from "es-toolkit/compat/sortedIndex";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, isTimeseries, valuesAt } from "../model/registry.ts";
import { type Edge, edgesOf } from "../model/relationships.ts";
import { typeOf } from "../model/urn.ts";
import type { Change, Row, Store } from "./store.ts";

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

interface Indexed {
  removed: boolean;
  terms: string[];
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

  apply({ urn, aspectName, row }: Change): void {
    if (row && isTimeseries(aspectName)) {
      this.#append(urn, aspectName, row);
      return;
    }
    const type = typeOf(urn);
    const known = this.#entities.has(urn);
    const entity = entry(this.#entities, urn, (): Indexed => ({ removed: false, terms: ["*"] }));
    if (!row && aspectName === this.#store.spec(type).keyAspect) {
      this.#post(urn, entity, false);
      for (const edge of this.edges(urn)) this.#link(edge, false);
      this.#entities.delete(urn);
      return;
    }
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

  /** A page of URNs in order. The query is Lucene syntax, in which only `*` and one field's value are served here. */
  scroll(type: string, query: string, after: string, count: number, withRemoved: boolean): [string[], number] {
    const match = /^(?:\/q )?(?:\*|(\w+):(?:"([^"\\]*)"|(\w[\w.-]*)))$/.exec(query);
    if (!match) throw new Refusal("argument", `The sandbox serves the queries * and field:"value", not ${query}`);
    const term = match[1] ? `${match[1]}:${match[2] ?? match[3]}` : "*";
    const list = (removed: boolean): string[] => this.#postings.get(`${type} ${removed} ${term}`)?.sorted() ?? [];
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

  isRemoved(urn: string): boolean {
    return this.#entities.get(urn)?.removed ?? false;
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

  #append(urn: string, aspectName: string, row: Row): void {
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
