/** What a value, or the existence of a row, depends on. Never changed once built. */
export interface Dependencies {
  /** Columns, as made by `columnKey`. */
  sources: ReadonlySet<string>;
  valueSources: ReadonlySet<string>;
  tables: ReadonlySet<string>;
  dates: ReadonlySet<string>;
  aggregated: boolean;
  readsClock: boolean;
  random: boolean;
  lookbackDays: number;
  /** How far date arithmetic has moved the value. It becomes a lookback when the value is compared with a date. */
  shiftDays: number;
}

const NOTHING: ReadonlySet<string> = new Set();

export const NONE: Dependencies = {
  sources: NOTHING,
  valueSources: NOTHING,
  tables: NOTHING,
  dates: NOTHING,
  aggregated: false,
  readsClock: false,
  random: false,
  lookbackDays: 0,
  shiftDays: 0,
};

export function columnKey(table: string, column: string): string {
  return JSON.stringify([table, column]);
}

export function parseColumnKey(key: string): { table: string; column: string } {
  const [table, column] = JSON.parse(key) as [string, string];
  return { table, column };
}

export function onColumn(table: string, column: string): Dependencies {
  const sources = new Set([columnKey(table, column)]);
  return { ...NONE, sources, valueSources: sources };
}

/** Stands for some columns by all the columns of their tables. */
export function wholeTablesOf(sources: ReadonlySet<string>): ReadonlySet<string> {
  return new Set([...sources].map((key) => columnKey(parseColumnKey(key).table, "*")));
}

export function unionOf(sets: ReadonlySet<string>[]): ReadonlySet<string> {
  const filled = [...new Set(sets)].filter((set) => set.size > 0);
  return filled.length > 1 ? new Set(filled.flatMap((set) => [...set])) : (filled[0] ?? NOTHING);
}

export function merge(all: Dependencies[]): Dependencies {
  const parts = all.filter((part) => part !== NONE);
  if (parts.length <= 1) return parts[0] ?? NONE;
  return {
    sources: unionOf(parts.map((part) => part.sources)),
    valueSources: unionOf(parts.map((part) => part.valueSources)),
    tables: unionOf(parts.map((part) => part.tables)),
    dates: unionOf(parts.map((part) => part.dates)),
    aggregated: parts.some((part) => part.aggregated),
    readsClock: parts.some((part) => part.readsClock),
    random: parts.some((part) => part.random),
    lookbackDays: parts.reduce((days, part) => Math.max(days, part.lookbackDays), 0),
    shiftDays: parts.reduce((days, part) => Math.max(days, part.shiftDays), 0),
  };
}

/** For something that selects or orders values, and is not itself part of them. */
export function asCondition(dependencies: Dependencies): Dependencies {
  return { ...dependencies, aggregated: false, shiftDays: 0 };
}

/** Grows whenever a merge adds something, distances apart. */
export function sizeOf({ sources, valueSources, tables, dates, aggregated, readsClock, random }: Dependencies): number {
  const flags = [aggregated, readsClock, random].filter(Boolean).length;
  return sources.size + valueSources.size + tables.size + dates.size + flags;
}
