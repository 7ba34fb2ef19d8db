import { difference, memoize, once, uniq } from "es-toolkit";
import { columnUrn, entityTypeOf, parseColumnUrn } from "../../datahub/urn.ts";
import type { CatalogView } from "./catalog-view.ts";
import { columnName } from "./columns.ts";

/** How far upstream a breaking change is looked for. */
export const MAX_HOPS = 3;

/** How far upstream a change of SQL is looked for. Beyond `MAX_HOPS`, every table on the way must have SQL. */
const MAX_SQL_HOPS = 10;

/** Most upstream entities watched for one dependency, nearest first. */
export const MAX_REACH = 2000;

export interface Dependency {
  urn: string;
  entity: string;
  /** Null for the whole entity. */
  column: string | null;
}

export function dependencyOf(urn: string): Dependency {
  const parsed = parseColumnUrn(urn);
  return { urn, entity: parsed?.entity ?? urn, column: parsed ? columnName(parsed.path) : null };
}

/** Whether two columns are the same, or one lies inside the other. Siblings and lineage often disagree on case. */
export function overlaps(one: string, other: string): boolean {
  const [a, b] = [`${one.toLowerCase()}.`, `${other.toLowerCase()}.`];
  return a.startsWith(b) || b.startsWith(a);
}

/** Hops count tables. Features, charts, runs and jobs hold no data, except that a chain of jobs must end somewhere. */
function hopsBetween(from: string, to: string): number {
  return entityTypeOf(to) === "dataset" || entityTypeOf(to) === entityTypeOf(from) ? 1 : 0;
}

/** How a dependency draws on one entity: on some of its columns, or with null among them, on any. */
export interface Reach {
  hops: number;
  columns: Set<string | null>;
}

/** An entity and the column drawn from it: null for any. */
export type Step = [entity: string, column: string | null];

/** Draws on an entity's being there, and on none of its columns. */
export const NO_COLUMN = "";

/** Only columns that have the same one can overlap. */
const outermostOf = (column: string): string => column.toLowerCase().split(".", 1)[0] as string;

/** Indexes items by a column, and returns a function that finds those whose column overlaps another. */
function overlapping<Item>(items: Item[], columnOf: (item: Item) => string): (column: string) => Item[] {
  const index = new Map<string, Item[]>();
  for (const item of items) {
    const key = outermostOf(columnOf(item));
    if (!index.get(key)?.push(item)) index.set(key, [item]);
  }
  return (column) => index.get(outermostOf(column))?.filter((item) => overlaps(columnOf(item), column)) ?? [];
}

/**
 * One hop upstream, for one walk. Column lineage counts from before as well as now, because the ingestion that drops a
 * column also drops the lineage from it.
 */
export function stepper(now: CatalogView, before: CatalogView): (entity: string, column: string | null) => Step[] {
  const inputsOf = memoize((urn: string) => uniq(now.inputsOf(urn).map((input) => input.urn)));
  const feedsOf = memoize((urn: string) => {
    const lineage = [...now.sourcesOf(urn), ...before.sourcesOf(urn)];
    return inputsOf(urn).map((input) => {
      const twins = [...now.twinsOf(input), ...before.twinsOf(input)];
      const feeds = lineage.flatMap(([to, sources]) =>
        sources.filter((source) => twins.includes(source.urn)).map(({ column }) => ({ from: column, to })),
      );
      const candidates = once(() => {
        const columns = twins.flatMap((twin) => (before.get(twin) ?? now.get(twin))?.columns ?? []);
        const names = uniq(columns.map(({ name }) => name.toLowerCase()));
        const unsent = difference(
          names,
          feeds.map(({ from }) => from),
        );
        return { unsent, namesakesOf: overlapping(names, (name) => name) };
      });
      return { input, hasLineage: feeds.length > 0, feedsInto: overlapping(feeds, ({ to }) => to), candidates };
    });
  });
  return (entity, column) => {
    if (column === null) return inputsOf(entity).map((input) => [input, null]);
    const known = feedsOf(entity).flatMap(({ input, feedsInto }) =>
      feedsInto(column).map(({ from }): Step => [input, from]),
    );
    if (known.length > 0) return known;
    // Lineage says nothing about this column, so it may derive from whatever lineage does not send somewhere else.
    return feedsOf(entity).flatMap(({ input, hasLineage, candidates }): Step[] => {
      if (!hasLineage) return [[input, null]];
      const { unsent, namesakesOf } = candidates();
      // Those are the same for every such column, so the walk is given them only once.
      return [NO_COLUMN, ...namesakesOf(column), ...unsent.splice(0)].map((name) => [input, name]);
    });
  };
}

/** The entities that a dependency derives from, itself and its siblings included. */
export function reachOf(
  { entity, column }: Omit<Dependency, "urn">,
  now: CatalogView,
  before: CatalogView = now,
): Map<string, Reach> {
  const reached = new Map<string, Reach>();
  const stepsFrom = stepper(now, before);
  const levels: Step[][] = [[[entity, column]]];
  for (let hops = 0; hops <= (column === null ? MAX_SQL_HOPS : MAX_HOPS); hops++) {
    for (const [urn, drawn] of levels[hops] ?? []) {
      if (reached.get(urn)?.columns.has(drawn) || (reached.size >= MAX_REACH && !reached.has(urn))) continue;
      for (const twin of now.twinsOf(urn)) {
        if (!reached.get(twin)?.columns.add(drawn)) reached.set(twin, { hops, columns: new Set([drawn]) });
      }
      for (const step of drawn === NO_COLUMN ? [] : stepsFrom(urn, drawn)) {
        const level = hops + hopsBetween(urn, step[0]);
        if (level > MAX_HOPS && now.sqlHoldersOf(urn).length === 0) continue;
        if (!levels[level]?.push(step)) levels[level] = [step];
      }
    }
  }
  return reached;
}

/** The glossary terms now attached to a dependency, and those that they contain. A table's include its columns'. */
export function termsOn({ urn, entity, column }: Dependency, view: CatalogView): string[] {
  const attached = view.twinsOf(entity).flatMap((twin) => {
    const { terms = [], columns } = view.get(twin) ?? {};
    const onColumns = (columns ?? []).flatMap((each) =>
      column === null || overlaps(each.name, column) ? each.terms : [],
    );
    return column === null ? [...terms, ...onColumns] : onColumns;
  });
  const terms = new Set([...attached, ...(view.get(urn)?.terms ?? [])]);
  for (const term of terms)
    for (const contained of view.get(term)?.terms ?? []) if (terms.size < MAX_REACH) terms.add(contained);
  return [...terms];
}

/** A column is an entity of its own, which can be deprecated. These are a dependency's, on its table and on each twin. */
export function columnEntitiesOf({ urn, entity, column }: Dependency, view: CatalogView): string[] {
  if (column === null) return [];
  const onTwins = view.twinsOf(entity).flatMap((twin) => {
    const same =
      twin !== entity && view.get(twin)?.columns?.find(({ name }) => name.toLowerCase() === column.toLowerCase());
    return same ? columnUrn(twin, same.name) : [];
  });
  return [urn, ...onTwins];
}

/** Every entity whose change could matter to some dependencies, and the tables among them whose jobs could. */
export function surroundingsOf(
  dependencies: Dependency[],
  view: CatalogView,
): { entities: Set<string>; tables: Set<string> } {
  const entities = new Set(
    dependencies.flatMap((dependency) => [
      dependency.urn,
      ...columnEntitiesOf(dependency, view),
      ...termsOn(dependency, view),
    ]),
  );
  const tables = new Set<string>();
  for (const entity of uniq(dependencies.map((dependency) => dependency.entity))) {
    for (const [urn, { hops }] of reachOf({ entity, column: null }, view)) {
      entities.add(urn);
      if (hops >= MAX_HOPS || entityTypeOf(urn) !== "dataset") continue;
      tables.add(urn);
      for (const job of view.producersOf(urn)) entities.add(job.urn);
    }
  }
  return { entities, tables };
}
