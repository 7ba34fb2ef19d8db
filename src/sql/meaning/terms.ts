import { uniqBy } from "es-toolkit";
import { digest } from "../../base/digest.ts";

/** A column of a real table, or with null, the set of its rows. */
export interface Read {
  table: string;
  column: string | null;
}

/**
 * A value, written in terms of the tables' rows instead of the query's aliases and CTEs. Two terms with the same id
 * have the same value in the same row.
 */
export interface Term {
  id: string;
  operator: string;
  operands: Term[];
  /** What else it is computed from. Its operator accounts for these in the id. */
  basis?: Term[];
  read?: Read;
  isAggregate?: boolean;
  range?: RowFacts;
}

/** What is known about the rows that a variable ranges over. */
export interface RowFacts {
  table?: string;
  /** Whether the columns for which `has` holds tell its rows apart. */
  isKey?(has: (column: string) => boolean): boolean;
  /** For a join that finds at most one row: the values that decide which. */
  determinedBy?: Term[];
  /** For an outer join: what decides how many rows it can find. */
  multiplicity?: Term[];
}

/** A term that stands for one row of a table, of a grouping or of a join, as in the tuple relational calculus. */
export type Variable = Term & { range: RowFacts };

const COLUMN = "column:";
const COMMUTATIVE = new Set(["eq", "add", "mul"]);
/** Neither the order, the nesting nor the repetition of their operands matters. */
const SET_LIKE = new Set(["and", "or", "set"]);

const byId = (one: Term, other: Term): number => (one.id < other.id ? -1 : Number(one.id > other.id));

export function distinctTerms(terms: Term[]): Term[] {
  return uniqBy(terms, ({ id }) => id).sort(byId);
}

export function apply(operator: string, given: Term[] = []): Term {
  let operands = COMMUTATIVE.has(operator) ? given.toSorted(byId) : given;
  if (SET_LIKE.has(operator))
    operands = distinctTerms(given.flatMap((term) => (term.operator === operator ? term.operands : term)));
  return { id: digest(`${operands.map(({ id }) => id).join("")} ${operator}`), operator, operands };
}

/** A term that is known only by what it is made from. Nothing looks inside it again, except to find what it reads. */
export function opaque(label: string, basis: Term[]): Term {
  return { ...apply(apply(label, basis).id), basis };
}

export function variable(label: string, basis: Term[], range: RowFacts = {}): Variable {
  const read = range.table === undefined ? undefined : { table: range.table, column: null };
  return { ...opaque(`variable ${label}`, basis), range, read };
}

export function columnOf(row: Term, name: string): Term {
  const table = row.range?.table;
  return { ...apply(COLUMN + name, [row]), read: table === undefined ? undefined : { table, column: name } };
}

/** A value that was computed inside a variable's rows, as seen from outside. */
export function through(row: Term, inner: Term): Term {
  return { ...columnOf(row, inner.id), basis: [inner] };
}

export function isColumn({ operator }: Term): boolean {
  return operator.startsWith(COLUMN);
}

/** Returns a function that replaces the outermost subterms for which `replace` gives something. */
export function rewriter(replace: (term: Term) => Term | undefined): (term: Term) => Term {
  const known = new Map<Term, Term>();
  const rewrite = (term: Term): Term => {
    const result = known.get(term) ?? replace(term) ?? { ...term, ...apply(term.operator, term.operands.map(rewrite)) };
    known.set(term, result);
    return result;
  };
  return rewrite;
}

/** Some terms and all that `next` leads to from them, each once. */
export function reachable(terms: Term[], next: (term: Term) => Term[]): Term[] {
  const found = new Set(terms);
  for (const term of found) for (const other of next(term)) found.add(other);
  return [...found];
}

export function readsOf(terms: Term[]): Read[] {
  const reads = reachable(terms, ({ operands, basis = [] }) => [...operands, ...basis]).flatMap(
    ({ read }) => read ?? [],
  );
  return uniqBy(reads, ({ table, column }) => JSON.stringify([table, column]));
}
