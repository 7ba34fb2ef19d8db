import type { ColumnIdentity } from "../analysis.ts";
import { isDateUnit } from "../durations.ts";
import { namedIn, sameName } from "../names.ts";
import type { Node } from "../syntax-tree.ts";
import { type Dependencies, merge, NONE } from "./dependencies.ts";

export interface Field {
  name: string;
  dependencies: Dependencies;
  copy: boolean;
  /** The expression in the select list that gives it. */
  expression?: Node;
}

/** A table, or the result of a query. */
export interface Relation {
  fields: Field[];
  /** Whether it may have columns besides `fields`. */
  open: boolean;
  /** Stands for a column that is not among `fields`. A table has one even if closed, as the catalog may be behind. */
  unlisted?(name: string): Field;
  /** What decides which rows exist. */
  rows: Dependencies;
  /** The tables that can change the number of rows, which the optional side of an outer join can by repeating a key. */
  tables: ReadonlySet<string>;
}

/** An item of a FROM clause. */
export interface FromItem {
  alias: string;
  item: Node;
  relation: Relation;
}

export interface Scope {
  parent: Scope | undefined;
  sources: FromItem[];
  /** The FROM clause as a whole, with the columns of USING merged. */
  input: Relation;
  /** The select list so far, for references to its aliases. */
  outputs: Field[];
  windows: Node[];
}

/** One thing that a name may refer to. */
export interface Match {
  field: Field;
  /** The same for every way of writing the reference. An alias is identified by its expression. */
  identity: ColumnIdentity | Node;
}

/** Which wins when a name is both a column and an alias in the select list. */
export type Precedence = "column" | "alias" | "either";

export const EMPTY_RELATION: Relation = { fields: [], open: false, rows: NONE, tables: new Set() };

export function newScope(parent: Scope | undefined, windows: Node[] = []): Scope {
  return { parent, sources: [], input: EMPTY_RELATION, outputs: [], windows };
}

export function mapFields(relation: Relation, change: (field: Field) => Field): Relation {
  const { unlisted } = relation;
  return {
    ...relation,
    fields: relation.fields.map(change),
    unlisted: unlisted && memoised((name) => change(unlisted(name))),
  };
}

/** Without this, a chain of CTEs that each read the last one twice would take exponential time. */
export function memoised(unlisted: (name: string) => Field): (name: string) => Field {
  const known = new Map<string, Field>();
  return (name) => {
    const field = known.get(name) ?? unlisted(name);
    known.set(name, field);
    return field;
  };
}

export function mergeFields(name: string, fields: Field[]): Field {
  const copy = fields.length > 0 && fields.every((field) => field.copy);
  return { name, dependencies: merge(fields.map((field) => field.dependencies)), copy };
}

/** Its fields, and one named `*` for those that are not known. */
export function allFields(relation: Relation): Field[] {
  return relation.open && relation.unlisted ? [...relation.fields, relation.unlisted("*")] : relation.fields;
}

export function fieldsNamed(relation: Relation, name: string): Field[] {
  const listed = namedIn(relation.fields, name);
  return listed.length > 0 || !relation.unlisted ? listed : [relation.unlisted(name)];
}

function enclosing(scope: Scope | undefined): Scope[] {
  return scope ? [scope, ...enclosing(scope.parent)] : [];
}

/** The sources that a qualifier may name, innermost first. */
export function sourcesNamed(scope: Scope, alias: string): FromItem[] {
  const levels = enclosing(scope).map((level) => level.sources.filter((source) => sameName(source.alias, alias)));
  return levels.find((sources) => sources.length > 0) ?? [];
}

function matchesIn(source: FromItem, name: string): Match[] {
  return fieldsNamed(source.relation, name).map((field) => ({
    field,
    identity: { item: source.item, name },
  }));
}

function wholeRow(source: FromItem, name: string): Match {
  return {
    field: { ...mergeFields(source.alias, allFields(source.relation)), copy: false },
    identity: { item: source.item, name },
  };
}

/** Everything that `a`, `t.a`, `schema.t.a` or `a.field` may refer to, and the fields read from inside it. */
export function lookUp(scope: Scope, path: string[], precedence: Precedence): { matches: Match[]; rest: string[] } {
  for (let index = 0; index < path.length - 1; index++) {
    const sources = sourcesNamed(scope, path[index] ?? "");
    const name = path[index + 1] ?? "";
    const matches = sources.flatMap((source) => {
      const found = matchesIn(source, name);
      return found.length > 0 ? found : [wholeRow(source, name)];
    });
    if (matches.length > 0) return { matches, rest: path.slice(index + 2) };
  }
  return { matches: lookUpName(scope, path[0] ?? "", precedence), rest: path.slice(1) };
}

function lookUpName(scope: Scope, name: string, precedence: Precedence): Match[] {
  const possible: Match[] = [];
  for (const level of enclosing(scope)) {
    const aliases = namedIn(level.outputs, name).flatMap((field) =>
      field.expression ? [{ field, identity: field.expression }] : [],
    );
    if (level === scope && precedence === "alias" && aliases.length > 0) return aliases;
    const owners = level.sources.filter((source) => namedIn(source.relation.fields, name).length > 0);
    const columns = owners.flatMap((source) => matchesIn(source, name));
    const merged = namedIn(level.input.fields, name);
    if (columns.length > 0) {
      // USING leaves one column where the sources have several.
      const visible =
        merged.length === 1 ? columns.map((match) => ({ ...match, field: merged[0] ?? match.field })) : columns;
      return [...possible, ...visible, ...(precedence === "column" && level === scope ? [] : aliases)];
    }
    const open = level.sources.filter((source) => source.relation.open);
    possible.push(...open.flatMap((source) => matchesIn(source, name)), ...aliases);
    possible.push(
      ...level.sources.filter((source) => sameName(source.alias, name)).map((source) => wholeRow(source, "*")),
    );
  }
  if (possible.length > 0 || isDateUnit(name)) return possible;
  return enclosing(scope).flatMap((level) => level.sources.flatMap((source) => matchesIn(source, name)));
}

/** A chain of CTEs can double its columns at each step. No warehouse returns this many. */
export const MAX_FIELDS = 10_000;

/** Beyond the limit, forgets the columns' names and takes each column to depend on what any of them does. */
export function withBoundedWidth(relation: Relation): Relation {
  if (relation.fields.length <= MAX_FIELDS) return relation;
  const { dependencies } = mergeFields("*", allFields(relation));
  return { ...relation, fields: [], open: true, unlisted: (name) => ({ name, dependencies, copy: false }) };
}
