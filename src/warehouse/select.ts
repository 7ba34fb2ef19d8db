import type { Row } from "./engine.ts";

export type Cell = (row: Row | undefined) => number | null;

/** A select list that hands back a reader for each expression, so that no code counts positions. */
export class SelectList {
  readonly #expressions: string[] = [];

  add(expression: string): Cell {
    const position = this.#expressions.push(expression) - 1;
    return (row) => row?.[position] ?? null;
  }

  toString(): string {
    return this.#expressions.map((expression, position) => `${expression} AS r${position}`).join(", ");
  }
}
