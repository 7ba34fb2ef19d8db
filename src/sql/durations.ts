import {
  allChildren,
  child,
  children,
  functionName,
  type Node,
  numberOf,
  pathOf,
  textOf,
  unbracketed,
} from "./syntax-tree.ts";

/** Months and years are taken at their longest. */
const UNIT_DAYS: [RegExp, number][] = [
  [/^(?:y|yy|yyyy|yrs?|years?)$/, 366],
  [/^(?:q|qtrs?|quarters?)$/, 92],
  [/^(?:mm|mons?|months?)$/, 31],
  [/^(?:w|wk|weeks?)$/, 7],
  [/^(?:d|dd|days?)$/, 1],
  [/^(?:h|hh|hrs?|hours?)$/, 1 / 24],
  [/^(?:m|mi|mins?|minutes?)$/, 1 / 1440],
  [/^(?:s|secs?|seconds?)$/, 1 / 86_400],
];
const DATE_PARTS = /^(?:(?:iso)?(?:year|week)|quarter|month|day(?:of\w+)?|do[wy]|hour|minute|\w*second|epoch|date)s?$/i;
const SHIFTS = /^(?:(?:date|datetime|time|timestamp)_?(?:add|sub)|adddate|subdate|add_months)$/;
const DIFFERENCES = /^(?:date|datetime|timestamp)_?diff$/;

/** The library takes some units, as in `timestampdiff(day, a, b)`, for columns. */

export function isDateUnit(word: string): boolean {
  return DATE_PARTS.test(word) || (word.length > 1 && unitDays(word) !== undefined);
}

function unitDays(word: string): number | undefined {
  return UNIT_DAYS.find(([pattern]) => pattern.test(word.toLowerCase()))?.[1];
}

/** The length of a text such as "1 month 3 days". */
function textDays(text: string): number {
  if (!/^(?:\s*[+-]?\d[\d.]*\s*[a-z]+)+[\s\d:]*$/i.test(text)) return 0;
  const terms = [...text.matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)/gi)];
  return terms.reduce((days, [, amount, unit]) => days + Number(amount) * (unitDays(unit ?? "") ?? 0), 0);
}

function magnitudeOf(node: Node | undefined): number | undefined {
  const inner = node && unbracketed(node);
  if (inner?.type === "neg") return magnitudeOf(child(inner, "this"));
  const value = inner?.type === "literal" ? Math.abs(Number(inner.fields.value)) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

/** The unit that a date function is given, as a keyword, a string or a field of its node. */
function unitOf(call: Node): number | undefined {
  const words = allChildren(call).map(
    (part) => textOf(part, "value") || textOf(part, "this") || pathOf(part)?.join("."),
  );
  return [textOf(call, "unit"), ...words].map((word) => unitDays(word ?? "")).find((days) => days !== undefined);
}

/** The length in days of an interval, or of a plain number that is added to a date. 0 for anything else. */
export function daysOf(bracketed: Node): number {
  const node = unbracketed(bracketed);
  const inner = child(node, "this");
  switch (node.type) {
    case "literal":
      return numberOf(node) ?? textDays(textOf(node, "value"));
    case "interval": {
      const amount = magnitudeOf(inner);
      if (amount === undefined) return inner ? daysOf(inner) : 0;
      return amount * (unitDays(textOf(child(node, "unit"), "unit")) ?? 1);
    }
    case "neg":
    case "cast":
      return inner ? daysOf(inner) : 0;
    case "mul":
      return children(node, "left", "right").reduce((days, factor) => days * daysOf(factor), 1);
    default:
      return 0;
  }
}

/** How many days this node moves a date by, in either direction. Types are unknown, so `x - 30` counts as 30. */
export function shiftDays(node: Node): number {
  const name = functionName(node);
  const inputs = allChildren(node);
  if (name === "add" || name === "sub") return Math.max(0, ...inputs.map(daysOf));
  if (SHIFTS.test(name)) {
    const amount = inputs.map(magnitudeOf).find((value) => value !== undefined);
    if (amount === undefined) return Math.max(0, ...inputs.map(daysOf));
    return amount * (name === "add_months" ? 31 : (unitOf(node) ?? 1));
  }
  if (!/^(?:date|datetime|julianday|unixepoch|strftime)$/.test(name)) return 0;
  return inputs.reduce((days, modifier) => days + textDays(textOf(modifier, "value")), 0);
}

/** The bound that a comparison such as `a - b <= 30` or `datediff(day, a, b) < 7` puts on a difference of dates. */
export function boundedDifferenceDays(comparison: Node): number {
  const isReversed = comparison.type === "gt" || comparison.type === "gte";
  const operands = children(comparison, "left", "right", "this", "high").map(unbracketed);
  const [difference, bound] = isReversed ? operands.toReversed() : operands;
  if (!difference || !bound) return 0;
  if (DIFFERENCES.test(functionName(difference))) return daysOf(bound) * (unitOf(difference) ?? 1);
  return difference.type === "sub" && shiftDays(difference) === 0 ? daysOf(bound) : 0;
}

/** How far back a window's frame reaches. A row counts as a day. */
export function frameDays(frame: Node | undefined): number {
  return Math.max(0, ...children(frame, "start", "end").flatMap((bound) => children(bound, "Preceding").map(daysOf)));
}

export function lagDays(call: Node | undefined): number {
  return call?.type === "lag" ? (numberOf(child(call, "offset")) ?? 1) : 0;
}

/** The date that a literal starts with. */
export function leadingDate(text: string): string | undefined {
  return /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])(?!\d)/.exec(text)?.[0];
}
