import { uniq, uniqBy } from "es-toolkit";
import { nameOf } from "../../datahub/urn.ts";
import type { CatalogView, ColumnSource, Upstream } from "./catalog-view.ts";
import type { Difference } from "./differences.ts";
import { type Dependency, overlaps } from "./reach.ts";

/** Inputs that a dependency has lost, and columns of it that now derive from something else. */
export function driftOf({ entity, column }: Dependency, before: CatalogView, now: CatalogView): Difference[] {
  if (now.get(entity)?.state !== "live") return [];
  // Sources name now a table and now its dbt model, and mean the same.
  const sameTable = (one: Upstream, other: Upstream): boolean =>
    [now, before].some(
      (view) => view.twinsOf(one.urn).includes(other.urn) || view.twinsOf(other.urn).includes(one.urn),
    );
  const missingFrom = (some: Upstream[], others: Upstream[]): Upstream[] =>
    uniqBy(
      some.filter((input) => !others.some((other) => sameTable(input, other))),
      ({ urn }) => urn,
    );
  const [had, has] = [before.inputsOf(entity), now.inputsOf(entity)];
  const [derived, derives] = [[...before.sourcesOf(entity)], now.sourcesOf(entity)];
  const lost = missingFrom(had, has).filter(({ urn }) => !now.twinsOf(entity).includes(urn));
  const gained = missingFrom(has, had).map(({ urn }) => nameOf(urn));

  const removed = lost.map((input): Difference => {
    const fed = derived
      .filter(([, sources]) => sources.some((source) => sameTable(source, input)))
      .map(([name]) => name);
    // An input that fed no column was there to filter or join, which bears on every column.
    const confined = fed.length > 0 && column !== null && derived.some(([name]) => overlaps(name, column));
    const after = gained.sort().slice(0, 5).join(", ") || null;
    return {
      kind: "input-removed",
      urn: input.declaredBy,
      column: null,
      before: nameOf(input.urn),
      after,
      touches: confined ? fed : undefined,
    };
  });

  const listed = (sources: ColumnSource[]): string =>
    uniq(sources.map((source) => `${nameOf(source.urn)}.${source.column}`))
      .sort()
      .join(", ");
  const rederived = derived.flatMap(([name, was]): Difference[] => {
    // Column lineage that has merely vanished is a parser's bad day, not a change to the column.
    const is = derives.get(name) ?? was;
    const gone = was.find((source) => !is.some((other) => other.column === source.column && sameTable(source, other)));
    if (!gone || lost.some((input) => sameTable(input, gone))) return [];
    return [
      {
        kind: "derivation-changed",
        urn: gone.declaredBy,
        column: name,
        before: listed(was),
        after: listed(is),
        touches: [name],
      },
    ];
  });
  return [...removed, ...rederived];
}
