export type Row = unknown[];
export type Cell = (row: Row | undefined) => number | null;

/** Engines add in parallel, so the last digits of a mean differ from run to run. */
export function toNumber(value: unknown): number | null {
  const number = value === null || value === undefined ? Number.NaN : Number(value);
  if (!Number.isFinite(number)) return null;
  return Number.isInteger(number) ? number : Number(number.toPrecision(10));
}

/** A select list of numbers that hands back a reader for each expression, so that no code counts positions. */
export class SelectList {
  readonly #expressions: string[] = [];

  add(expression: string): Cell {
    const position = this.#expressions.push(expression) - 1;
    return (row) => toNumber(row?.[position]);
  }

  toString(): string {
    return this.#expressions.map((expression, position) => `${expression} AS r${position}`).join(", ");
  }
}
