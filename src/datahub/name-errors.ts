import { uniq } from "es-toolkit";
import { closest, distance } from "fastest-levenshtein";
import { AmbiguousError, InputError } from "../base/errors.ts";
import { type Lookup, type NameMatch, urnOfMatch } from "./names.ts";
import { nameOf } from "./urn.ts";

// What the caller is told when a name matches nothing, or several things.

const CANDIDATES_SHOWN = 10;
const PROBLEMS_SHOWN = 5;

/** Says that a table lacks a column, and which of its columns may have been meant. */
export function missingColumn(entity: string, column: string, columns: string[]): string {
  if (columns.length === 0) return `DataHub lists no columns for ${nameOf(entity)}: depend on the whole entity`;
  const lowered = columns.map((name) => name.toLowerCase());
  const wanted = column.toLowerCase();
  const nearest = columns[lowered.indexOf(closest(wanted, lowered))] as string;
  const alike = distance(wanted, nearest.toLowerCase()) <= Math.max(column.length, nearest.length) / 2;
  return `${nameOf(entity)} has no column ${column}${alike ? `: did you mean ${nearest}?` : ` (the nearest is ${nearest})`}`;
}

/** Says why nothing fits a name. */
export function unknownName({ name, misses: [miss] }: Lookup): string {
  if (miss?.column) return missingColumn(miss.entity.urn, miss.column, miss.entity.columns);
  return `DataHub's search finds nothing named ${name}: check the name, write a column as table.column, or give a URN`;
}

function describeCandidates(name: string, urns: string[]): string {
  const rest = urns.length - CANDIDATES_SHOWN;
  const lines = [...urns.slice(0, CANDIDATES_SHOWN), ...(rest > 0 ? [`and ${rest} more`] : [])];
  return [`${name} has ${urns.length} candidates: give a fuller name, or one of these URNs`, ...lines].join("\n  ");
}

/** Returns the only URN that fits a name, if any does. Throws `AmbiguousError` if several do. */
export function chooseOne(name: string, fitting: string[]): string | undefined {
  const urns = uniq(fitting).sort();
  if (urns.length > 1) throw new AmbiguousError(describeCandidates(name, urns), urns);
  return urns[0];
}

/** Returns the only match of each name. Otherwise one error covers all the bad names, so that they can be fixed together. */
export function requireUnique(lookups: Lookup[]): NameMatch[] {
  const ambiguous = lookups.filter(({ matches }) => matches.length > 1);
  const unknown = uniq(lookups.filter(({ matches }) => matches.length === 0).map(unknownName)).slice(0, PROBLEMS_SHOWN);
  if (ambiguous.length > 0) {
    const choices = ambiguous
      .slice(0, PROBLEMS_SHOWN)
      .map(({ name, matches }) => describeCandidates(name, matches.map(urnOfMatch)));
    const candidates = uniq(ambiguous.flatMap(({ matches }) => matches.map(urnOfMatch)));
    throw new AmbiguousError([...unknown, ...choices].join("\n"), candidates);
  }
  if (unknown.length > 0) throw new InputError(unknown.join("; "));
  return lookups.flatMap(({ matches }) => matches);
}
