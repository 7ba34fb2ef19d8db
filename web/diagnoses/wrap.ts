import type { Point } from "@dagrejs/dagre";
import { minBy, sumBy, uniq } from "es-toolkit";

// Wraps a graph's columns into rows that fit a width. Every second row is turned half round, so that data flows on from
// where the last row ended, and the edges between two rows nest without crossing.

/** `x` and `y` are its centre. */
export type Box = Point & { width: number; height: number };

/** An edge, with a point in each column that it passes through. */
export interface Route {
  from: Box;
  via: Point[];
  to: Box;
}

const COLUMN_GAP = 40;
/** A tall graph on one row gets wider gaps, up to this, so that its many edges can be told apart. */
const WIDEST_GAP = 200;
const ROW_GAP = 28;
const MARGIN = 6;
/** The room on each side in which edges turn into the next row. */
const TURN = 30;
const CORNER = 8;
const ARROW_LENGTH = 8;
/** A graph that fits on one row at this scale is shrunk instead, since its text can still be read. */
const SMALLEST_SCALE = 0.85;

interface Column {
  /** Its centre before wrapping. */
  x: number;
  width: number;
  top: number;
  bottom: number;
}

/** Where a point is drawn. `way` is 1 in a row that runs left to right, and -1 in the others. */
type Placed = Point & { row: number; way: number; columnWidth: number };

function columnsOf(boxes: Box[], routes: Route[]): { columns: Column[]; columnOf(point: Point): Column } {
  const centres = uniq(boxes.map(({ x }) => x)).sort((a, b) => a - b);
  const columns = centres.map((x) => ({ x, width: 0, top: Infinity, bottom: -Infinity }));
  const columnOf = (point: Point): Column => minBy(columns, ({ x }) => Math.abs(x - point.x)) as Column;
  const passing = routes.flatMap(({ via }) => via.map((point) => ({ ...point, width: 0, height: 0 })));
  for (const box of [...boxes, ...passing]) {
    const column = columnOf(box);
    column.width = Math.max(column.width, box.width);
    column.top = Math.min(column.top, box.y - box.height / 2);
    column.bottom = Math.max(column.bottom, box.y + box.height / 2);
  }
  return { columns, columnOf };
}

const widthOf = (row: Column[], gap = COLUMN_GAP): number => sumBy(row, ({ width }) => width + gap) - gap;

function gapOf(columns: Column[], room: number): number {
  const spare = (room - 2 * MARGIN - widthOf(columns, 0)) / Math.max(1, columns.length - 1);
  const tallest = Math.max(...columns.map(({ top, bottom }) => bottom - top));
  return Math.max(COLUMN_GAP, Math.min(spare, tallest / 4, WIDEST_GAP));
}

function rowsOf(columns: Column[], room: number): Column[][] {
  if ((widthOf(columns) + 2 * MARGIN) * SMALLEST_SCALE <= room) return [columns];
  const rows: Column[][] = [];
  for (const column of columns) {
    const row = rows.at(-1);
    if (row && widthOf([...row, column]) + 2 * TURN <= room) row.push(column);
    else rows.push([column]);
  }
  return rows;
}

/** An edge runs level through each column and bends only between them, so that it never passes behind a box. */
function bend(from: Placed, to: Placed, way: number): string {
  const start = from.x + (way * from.columnWidth) / 2;
  const end = to.x - way * (to.columnWidth / 2 + ARROW_LENGTH);
  return `H${start}C${(start + end) / 2},${from.y} ${(start + end) / 2},${to.y} ${end},${to.y}`;
}

/** A turn into another row, beyond `side`. One that has further to go swings wider. */
function turn(from: Placed, to: Placed, way: number, side: number): string {
  const x = side + way * Math.min(TURN - 3, CORNER + ARROW_LENGTH + Math.abs(to.y - from.y) / 40);
  const [inner, corner] = [x - way * CORNER, Math.sign(to.y - from.y) * CORNER];
  return `H${inner}Q${x},${from.y} ${x},${from.y + corner}V${to.y - corner}Q${x},${to.y} ${inner},${to.y}`;
}

export interface Wrapped {
  width: number;
  height: number;
  rows: number;
  place(point: Point): Point;
  /** An edge as an SVG path. */
  pathOf(route: Route): string;
}

export function wrapped(boxes: Box[], routes: Route[], room: number): Wrapped {
  const { columns, columnOf } = columnsOf(boxes, routes);
  const rows = rowsOf(columns, room);
  const inset = rows.length > 1 ? TURN : MARGIN;
  const gap = gapOf(columns, room);
  const width = Math.max(...rows.map((row) => widthOf(row, gap))) + 2 * inset;
  const placers = new Map<Column, (y: number) => Placed>();
  let height = MARGIN;
  for (const [row, members] of rows.entries()) {
    const way = row % 2 === 0 ? 1 : -1;
    const [top, bottom] = [Math.min(...members.map((one) => one.top)), Math.max(...members.map((one) => one.bottom))];
    const rowTop = height;
    for (const [at, column] of members.entries()) {
      const along = inset + widthOf(members.slice(0, at + 1), gap) - column.width / 2;
      const shared = { x: way > 0 ? along : width - along, row, way, columnWidth: column.width };
      placers.set(column, (y) => ({ ...shared, y: rowTop + (way > 0 ? y - top : bottom - y) }));
    }
    height += bottom - top + (row < rows.length - 1 ? ROW_GAP : MARGIN);
  }

  const place = (point: Point): Placed => placers.get(columnOf(point))?.(point.y) as Placed;
  const pathOf = ({ from, via, to }: Route): string => {
    // An edge that closes a cycle runs against its row.
    const wayAt = ({ way }: Placed): number => way * Math.sign(to.x - from.x);
    const [first, last] = [place(from), place(to)];
    const points = [first, ...via.map(place), last];
    const steps = points.slice(1).map((next, at) => {
      const point = points[at] as Placed;
      const way = wayAt(point);
      return point.row === next.row ? bend(point, next, way) : turn(point, next, way, way > 0 ? width - inset : inset);
    });
    const [start, end] = [first.x + (wayAt(first) * from.width) / 2, last.x - wayAt(last) * (to.width / 2 + 1)];
    return `M${start},${first.y}${steps.join("")}H${end}`;
  };
  return { width, height, rows: rows.length, place, pathOf };
}
