import { apply, columnOf, distinctTerms, opaque, type Term, type Variable } from "./terms.ts";

/** Every combination of the variables' rows that meets all the conditions. */
export interface Rows {
  variables: Variable[];
  conditions: Term[];
}

export const ONE_ROW: Rows = { variables: [], conditions: [] };
export const TRUE = apply("true");
export const ROW_NUMBER = "row_number";

export function rowsOf(row: Variable): Rows {
  return { variables: [row], conditions: [] };
}

export function conjunctsOf(condition: Term): Term[] {
  return (condition.operator === "and" ? condition.operands : [condition]).filter(({ id }) => id !== TRUE.id);
}

export function filtered(rows: Rows, conditions: Term[]): Rows {
  return { ...rows, conditions: [...rows.conditions, ...conditions.flatMap(conjunctsOf)] };
}

export function product(left: Rows, right: Rows): Rows {
  return { variables: [...left.variables, ...right.variables], conditions: [...left.conditions, ...right.conditions] };
}

/** The same for rows that are the same, in whatever order their joins and filters were written. */
export function termOfRows({ variables, conditions }: Rows): Term {
  const basis = [...variables.flatMap((row) => row.range.multiplicity ?? [row]), ...conditions];
  return { ...opaque("rows", [apply("set", variables), apply("set", conditions)]), basis };
}

/** A window function's value depends on all the rows, and on which of them it is computed for. */
export function windowTerm(call: Term, partition: Term[], ordering: Term, rows: Rows): Term {
  const operands = [apply("set", partition), call, ordering, termOfRows(rows), ...distinctTerms(rows.variables)];
  return apply(call.operator === ROW_NUMBER ? "numbering" : "window", operands);
}

/** Returns a test of whether all rows that agree on the given terms also agree on another: a functional dependency. */
export function determinedBy(given: Term[], { conditions }: Rows): (term: Term) => boolean {
  const known = new Set(given.map(({ id }) => id));
  const verdicts = new Map<Term, boolean>();
  const follows = (term: Term): boolean => {
    if (!term.range) return term.operands.every(isKnown);
    const { isKey, determinedBy: deciders } = term.range;
    return Boolean(deciders?.every(isKnown) || isKey?.((name) => known.has(columnOf(term, name).id)));
  };
  const isKnown = (term: Term): boolean => {
    const verdict = known.has(term.id) || (verdicts.get(term) ?? follows(term));
    verdicts.set(term, verdict);
    return verdict;
  };
  /** A row number and its partition identify a row, which is how most queries remove duplicates. */
  const identifiedBy = ({ operator, operands: [partition, ...others] }: Term): Term[] =>
    operator === "numbering" && partition && isKnown(partition) ? others.filter(({ range }) => range) : [];

  const equalities = conditions.filter(({ operator }) => operator === "eq").map(({ operands }) => operands);
  for (let size = -1; size < known.size; ) {
    size = known.size;
    verdicts.clear();
    const equal = equalities.filter((sides) => sides.some(isKnown)).flat();
    for (const { id } of [...equal, ...equal.flatMap(identifiedBy)]) known.add(id);
  }
  return isKnown;
}

/** Whether at most one row has any given values of some terms. */
export function isUniqueOn(terms: Term[], rows: Rows): boolean {
  return rows.variables.every(determinedBy(terms, rows));
}
