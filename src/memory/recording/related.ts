import { intersection, orderBy, uniq, words } from "es-toolkit";
import type { Sql } from "../../ledger/ledger.ts";
import type { Output } from "../api.ts";
import { isServable, type Memory, memoryStatus } from "../model.ts";
import type { CatalogView } from "../rules/catalog-view.ts";
import { dependencyOf, overlaps } from "../rules/reach.ts";
import { type Asset, loadNear } from "../store/filters.ts";
import { dependenciesNamed } from "./dependencies.ts";

const CANDIDATES = 40;
const SHOWN = 5;
const COMPARED_CHARACTERS = 2000;

/** What a memory is about: its dependencies, and of a whole table, also the columns that its text names. */
function subjectsOf({ dependsOn, title, text }: Memory, view: CatalogView): Asset[] {
  const tables = dependsOn.filter((urn) => dependencyOf(urn).column === null);
  return uniq([...dependsOn, ...dependenciesNamed(tables, `${title} ${text}`, view)])
    .map(dependencyOf)
    .map(({ entity, column }) => ({ entities: view.twinsOf(entity), column }));
}

function isSameSubject(one: Asset, other: Asset): boolean {
  if (!one.entities.some((entity) => other.entities.includes(entity))) return false;
  return one.column === null || other.column === null
    ? one.column === other.column
    : overlaps(one.column, other.column);
}

const wordsOf = ({ title, text }: Memory): string[] =>
  uniq(words(`${title} ${text.slice(0, COMPARED_CHARACTERS)}`.toLowerCase()));

/**
 * The servable memories that one may repeat or contradict, most alike first. `view` holds the memory's dependencies.
 * Their statuses are the saved ones, because checking them would cost every recording another read of GMS.
 */
export async function relatedTo(sql: Sql, memory: Memory, view: CatalogView): Promise<Output<"record">["related"]> {
  const subjects = subjectsOf(memory, view);
  const candidates = await loadNear(sql, subjects, memory.urn, CANDIDATES);
  const own = wordsOf(memory);
  const scored = candidates.map(({ memory: other }) => {
    const [theirSubjects, theirWords] = [subjectsOf(other, view), wordsOf(other)];
    const shared = subjects.filter((subject) => theirSubjects.some((theirs) => isSameSubject(subject, theirs))).length;
    const likeness = intersection(own, theirWords).length / (uniq([...own, ...theirWords]).length || 1);
    return { other, shared, likeness };
  });
  return orderBy(
    scored.filter(({ other, shared }) => shared > 0 && isServable(other) && other.urn !== memory.supersedes),
    ["likeness", "shared"],
    ["desc", "desc"],
  )
    .slice(0, SHOWN)
    .map(({ other }) => {
      const { urn, title, text, dependsOn } = other;
      return { urn, title, text, status: memoryStatus(other), dependsOn };
    });
}
