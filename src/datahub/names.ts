import { escapeRegExp } from "es-toolkit";
import { columnUrn, nameOf } from "./urn.ts";

// Parses the names that people and SQL give to entities and columns, and matches them against URNs. It makes no request:
// name-resolver.ts looks names up in DataHub.

const MAX_PARTS = 12;

/** An entity that exists. A table and its siblings count as one entity, and `urn` is the one that represents them. */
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

/** What was found for one name. */
export interface Lookup {
  name: string;
  matches: NameMatch[];
  /** Tables that match the start of the name, but have no column that matches the rest. */
  misses: NameMatch[];
}

/** One way to split a dotted name into the name of an entity and the name of a column. */
export interface Reading {
  parts: string[];
  column: string | null;
}

const QUOTED = /(?<=^|\.)\s*(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[([^\]]+)\])\s*(?=\.|$)/g;

const lower = (text: string): string => text.toLowerCase();
const segmentsOf = (name: string): string[] => name.split(/[./]/).filter(Boolean);
/** A name in one standard spelling: its non-empty segments, joined by dots. */
export const dottedName = (parts: string[]): string => segmentsOf(parts.join(".")).join(".");

export function urnOfMatch({ entity, column }: NameMatch): string {
  return column === null ? entity.urn : columnUrn(entity.urn, column);
}

export function hasQuotedPart(name: string): boolean {
  return name.search(QUOTED) >= 0;
}

/** Every way to split a name, after the quotes of any SQL dialect are taken off its parts. */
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
    .filter((reading) => dottedName(reading.parts) !== "");
}

/**
 * Returns the URNs whose names end in these parts, in any letter case. If there are none, it lets the name skip
 * qualifiers in the middle, as `shop.orders` does for `shop.public.orders`. This suits a name that a person typed. For
 * a name in SQL that Vigil analyses or runs, see `datasetsNamed` in urn.ts.
 */
export function urnsNamed(parts: string[], urns: string[]): string[] {
  const wanted = segmentsOf(lower(parts.join("."))).map(escapeRegExp);
  const fitting = (separator: string): string[] => {
    const pattern = new RegExp(`(?:^|\\.)${wanted.join(separator)}$`);
    return urns.filter((urn) => pattern.test(dottedName([lower(nameOf(urn))])));
  };
  const exact = fitting("\\.");
  return exact.length > 0 ? exact : fitting("\\.(?:[^.]+\\.)*");
}

/** Returns those of the URNs that a URN, or a name with no column in it, refers to. */
export function urnsNamedBy(given: string, urns: string[]): string[] {
  if (given.startsWith("urn:")) return urns.filter((urn) => urn === given);
  const [whole] = readingsOf(given);
  return whole ? urnsNamed(whole.parts, urns) : [];
}

/** Returns the column that has exactly this name, or else all that differ from it only in case. */
export function columnsNamed(name: string, columns: string[]): string[] {
  return columns.includes(name) ? [name] : columns.filter((column) => lower(column) === lower(name));
}
