import { uniq } from "es-toolkit";
import { isDbt } from "../../datahub/urn.ts";
import type { CatalogView } from "./catalog-view.ts";
import { isUnknownType } from "./column-types.ts";
import { type Column, counterparts } from "./columns.ts";
import type { Finding } from "./finding.ts";
import type { Snapshot } from "./snapshot.ts";
import { isSameText } from "./sql-changes.ts";

// One ingestion can know less than another. What it leaves out has not changed: it is unknown.

function hasTypes({ columns }: Snapshot): boolean {
  return columns?.some(({ type }) => !isUnknownType(type)) ?? false;
}

/** Whether a schema is there, but from an ingestion that could not see the table's columns. */
function isPartial(is: Snapshot, was: Snapshot): boolean {
  if (!is.columns || !was.columns?.length || is.state !== "live") return false;
  return is.columns.length === 0 || (hasTypes(was) && !hasTypes(is)) || Boolean(is.fromManifest && !was.fromManifest);
}

/** A snapshot with the columns of an earlier one, if it knows less about them. Its descriptions still count. */
export function withKnownColumns(is: Snapshot, was: Snapshot): Snapshot {
  if (!isPartial(is, was)) return is;
  const columns = [...counterparts(was.columns ?? [], is.columns ?? [])].map(
    ([known, listed]): Column => ({ ...known, description: listed?.description, terms: listed?.terms ?? known.terms }),
  );
  return { ...is, columns, key: was.key };
}

export interface Informed {
  view: CatalogView;
  /** The entities whose siblings know more than they do, and so decide for them. */
  deferring: Set<string>;
}

/** The catalog as it is now, with what it no longer knows taken from the baseline. */
export function informed(now: CatalogView, before: CatalogView): Informed {
  const filled = new Map<string, Snapshot>();
  const deferring = new Set<string>();
  for (const was of before.snapshots) {
    const is = filled.get(was.urn) ?? now.get(was.urn);
    if (!is || is === was) continue;
    const siblings = was.siblings.flatMap((urn) => now.get(urn) ?? []).filter(({ state }) => state === "live");
    const lacksSchema = is.state === "live" && Boolean(was.columns) && !is.columns;
    if (isDbt(was.urn) && (is.state !== "live" || lacksSchema) && siblings.some(({ urn }) => !isDbt(urn))) {
      filled.set(was.urn, was);
      // A hard delete also takes the twin off its table's list of siblings.
      for (const table of siblings.map((sibling) => filled.get(sibling.urn) ?? sibling))
        if (!table.siblings.includes(was.urn))
          filled.set(table.urn, { ...table, siblings: uniq([...table.siblings, was.urn]) });
    } else if (lacksSchema ? siblings.some(hasTypes) : isPartial(is, was)) {
      filled.set(was.urn, withKnownColumns({ ...is, columns: is.columns ?? [] }, was));
    } else continue;
    deferring.add(was.urn);
  }
  return { view: now.with([...filled.values()]), deferring };
}

/** Whether the catalog no longer holds what a finding rests on. It is then not known to have been undone, and so it stands. */
export function isUnverifiable({ kind, urn, column }: Finding, now: CatalogView, before: CatalogView): boolean {
  const [was, is] = [before.get(urn), now.get(urn)];
  if (!was || !is) return false;
  if (kind === "sql-changed")
    return is.state !== "live" || !is.sql || is.sql.compiled.length < Math.min(1, was.sql?.compiled.length ?? 0);
  const listed = is.columns?.find(({ name }) => name.toLowerCase() === column?.toLowerCase());
  if (kind === "description-changed") return !listed?.description;
  const isAboutSchema = kind === "key-changed" || (column !== null && kind !== "derivation-changed");
  return isAboutSchema && Boolean(was.columns) && (!is.columns || isPartial(is, was));
}

/**
 * A baseline with what has since become known added to it, or the same one if nothing has. `described` names the
 * columns whose descriptions matter, so that documenting a table does not rewrite every memory below it.
 */
export function completed(was: Snapshot, is: Snapshot, described: (column: string) => boolean): Snapshot {
  if (is.state !== "live") return was;
  const gained: Partial<Snapshot> = {};
  if (
    (is.columns?.length && !was.columns?.length) ||
    (was.fromManifest && !is.fromManifest && hasTypes(is) && !hasTypes(was))
  ) {
    Object.assign(gained, { columns: is.columns, key: is.key, fromManifest: is.fromManifest });
  } else if (was.columns && is.columns) {
    const columns = [...counterparts(was.columns, is.columns)].map(([old, column]) => {
      const typed =
        column && isUnknownType(old.type) && !isUnknownType(column.type)
          ? { ...old, type: column.type, nullable: column.nullable }
          : old;
      return !old.description && column?.description && described(old.name)
        ? { ...typed, description: column.description }
        : typed;
    });
    if (columns.some((column, at) => column !== was.columns?.[at])) gained.columns = columns;
  }
  if (is.definition && !was.definition) gained.definition = is.definition;
  const gainsCompiled =
    was.sql?.compiled.length === 0 && is.sql?.compiled.length && was.sql.authored === is.sql.authored;
  const isBack = was.sql?.abridged && is.sql && isSameText(was.sql, is.sql);
  if ((is.sql && !was.sql) || gainsCompiled || isBack) gained.sql = is.sql;
  // An entity that was only a name in someone's lineage gets its own lineage along with its schema.
  for (const list of ["inputs", "siblings", "derivations"] as const)
    if (was[list].length === 0 && is[list].length > 0 && Object.keys(gained).length > 0)
      Object.assign(gained, { [list]: is[list] });
  return Object.keys(gained).length > 0 ? { ...was, ...gained } : was;
}
