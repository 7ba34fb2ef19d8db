import { memoize } from "es-toolkit";
import type { Analysis, ColumnIdentity } from "../analysis.ts";
import { namedIn } from "../names.ts";
import type { Node } from "../syntax-tree.ts";
import { ONE_ROW, type Rows, rowsOf, termOfRows } from "./rows.ts";
import { apply, columnOf, opaque, type Term, through, type Variable } from "./terms.ts";

export interface Output {
  name: string;
  term: Term;
}

/** The result of a query, or of a part of one. */
export interface Result {
  rows: Rows;
  outputs: Output[];
  /** Whether it may have columns besides `outputs`. */
  open: boolean;
  /** Stands for a column that is not among `outputs`. */
  unlisted?(name: string): Term;
  /** It matters only to a limit, and to aggregates that collect values. */
  order: Term[];
}

/** A FROM clause, or one side of a join in it. */
export interface From {
  input: Result;
  items: Map<Node, Result>;
}

/** Gives the value of a column of an enclosing query. */
export type Outer = (identity: ColumnIdentity) => Term | undefined;

/** The state of one walk over a query. Queries and expressions contain each other, so their modules call back here. */
export interface Evaluation {
  analysis: Analysis;
  ignoresDates: string[];
  /** Counts calls of random functions, since no two are the same. */
  draws: number;
  query(node: Node, outer: Outer | undefined): Result;
  table(node: Node, context: Context): Result;
}

/** Where an expression stands. */
export interface Context extends From {
  evaluation: Evaluation;
  outer: Outer | undefined;
  windows: Node[];
  /** The rows that it is computed for. */
  rows: Rows;
  /** The expressions already read, which an alias may refer to many times. */
  known: Map<Node, Term>;
}

export const NO_TABLE: Result = { rows: ONE_ROW, outputs: [], open: false, order: [] };

export function contextOf(evaluation: Evaluation, outer: Outer | undefined, from?: From): Context {
  const { input = NO_TABLE, items = new Map() } = from ?? {};
  return { evaluation, outer, input, items, windows: [], rows: input.rows, known: new Map() };
}

/** A result that is one variable, with the columns that are known by name. */
export function resultOf(row: Variable, names: string[]): Result {
  const unlisted = (name: string): Term => columnOf(row, name.toLowerCase());
  const outputs = names.map((name) => ({ name, term: unlisted(name) }));
  return { rows: rowsOf(row), outputs, open: names.length === 0, unlisted, order: [] };
}

export function mapTerms(result: Result, change: (term: Term) => Term): Result {
  const { outputs, unlisted, order } = result;
  return {
    ...result,
    outputs: outputs.map(({ name, term }) => ({ name, term: change(term) })),
    unlisted: unlisted && ((name) => change(unlisted(name))),
    order: order.map(change),
  };
}

/** For a name that any of several items may have. It is memoised, or a chain of joined CTEs would take exponential time. */
export function unlistedAmong(items: Pick<Result, "open" | "unlisted">[]): Pick<Result, "open" | "unlisted"> {
  const open = items.filter((item) => item.open);
  const holders = (open.length > 0 ? open : items).flatMap((item) => item.unlisted ?? []);
  const any = memoize((name: string) =>
    apply(
      "ambiguous",
      holders.map((holder) => holder(name)),
    ),
  );
  return { open: open.length > 0, unlisted: holders.length > 1 ? any : holders[0] };
}

/** A result whose rows have been replaced by a variable that was made from them. */
export function seenThrough(row: Variable, result: Result): Result {
  return { ...mapTerms(result, (term) => through(row, term)), rows: rowsOf(row) };
}

/** Its outputs, and one term for all those that are not known. */
export function allTerms({ outputs, open, unlisted }: Result): Term[] {
  return [...outputs.map(({ term }) => term), ...(open && unlisted ? [unlisted("*")] : [])];
}

/** Stands for a whole result: its rows, and its columns in order. */
export function termOfResult(result: Result): Term {
  return opaque("result", [termOfRows(result.rows), ...allTerms(result)]);
}

/** A name that fits no column may mean the whole row. */
export function termNamed(result: Result, name: string): Term {
  const [first, ...others] = namedIn(result.outputs, name).map(({ term }) => term);
  if (first) return others.length === 0 ? first : apply("ambiguous", [first, ...others]);
  if (result.unlisted && name !== "*") return result.unlisted(name);
  return apply(JSON.stringify([name, ...result.outputs.map((output) => output.name)]).toLowerCase(), allTerms(result));
}

export function renamed(result: Result, names: string[]): Result {
  if (names.length === 0) return result;
  // With unknown columns, a position is all that there is to go by.
  const at = (index: number): Term =>
    (result.open ? undefined : result.outputs[index]?.term) ?? apply(`position ${index}`, allTerms(result));
  const outputs = names.map((name, index) => ({ name, term: at(index) }));
  return { ...result, outputs: [...outputs, ...result.outputs.slice(result.open ? 0 : names.length)] };
}
