import { intersection, orderBy, uniq, words } from "es-toolkit";
import { binder } from "../ledger/binder.ts";
import type { Sql } from "../ledger/ledger.ts";
import type { Output } from "./api.ts";
import { type Asset, onColumns, onEntities } from "./assets.ts";
import { dependenciesNamed } from "./dependencies.ts";
import { isServable, type Memory, memoryStatus, type Stored } from "./memory.ts";
import { dependencyOf, overlaps } from "./rules/reach.ts";
import type { World } from "./rules/world.ts";

const CANDIDATES = 40;
const SHOWN = 5;
const COMPARED_CHARACTERS = 2000;

/** What a memory is about: its dependencies, and of a whole table, also the columns that its text names. */
function subjectsOf({ dependsOn, title, text }: Memory, world: World): Asset[] {
  const tables = dependsOn.filter((urn) => dependencyOf(urn).column === null);
  return uniq([...dependsOn, ...dependenciesNamed(tables, `${title} ${text}`, world)])
    .map(dependencyOf)
    .map(({ entity, column }) => ({ entities: world.twinsOf(entity), column }));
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
 * The servable memories that one may repeat or contradict, most alike first. `world` holds the memory's dependencies.
 * Their statuses are the saved ones, because checking them would cost every recording another read of GMS.
 */
export async function relatedTo(sql: Sql, memory: Memory, world: World): Promise<Output<"record">["related"]> {
  const subjects = subjectsOf(memory, world);
  const entities = uniq(subjects.flatMap((subject) => subject.entities));
  const { values, bind } = binder();
  // Sorting comes first, so that only as many have their columns compared as it takes to fill the limit.
  const newest = `select urn, depends_on from memory_search
    where ${onEntities(entities, bind)} and not withheld and urn <> ${bind(memory.urn)} order by recorded_at desc offset 0`;
  const candidates = await sql.query<Stored>(
    `with nearby as (${newest})
     select body as memory from memories where urn = any (array(
       (select urn from nearby where ${onColumns(subjects, bind)} limit ${CANDIDATES}) union
       (select urn from nearby where depends_on && ${bind(entities)}::text[] limit ${CANDIDATES})))`,
    values,
  );
  const own = wordsOf(memory);
  const scored = candidates.map(({ memory: other }) => {
    const [theirSubjects, theirWords] = [subjectsOf(other, world), wordsOf(other)];
    const shared = subjects.filter((subject) => theirSubjects.some((theirs) => isSameSubject(subject, theirs))).length;
    const likeness = intersection(own, theirWords).length / (uniq([...own, ...theirWords]).length || 1);
    return { other, shared, likeness };
  });
  return orderBy(
    scored.filter(({ other, shared }) => shared > 0 && isServable(other)),
    ["likeness", "shared"],
    ["desc", "desc"],
  )
    .slice(0, SHOWN)
    .map(({ other }) => {
      const { urn, title, text, dependsOn } = other;
      return { urn, title, text, status: memoryStatus(other), dependsOn };
    });
}
