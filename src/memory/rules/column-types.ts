export type TypeChange = "same" | "widened" | "retyped" | "unclassified";

const ANY = Number.POSITIVE_INFINITY;

/** Types of one family hold the same kind of value. One is wider if it has at least as much of every capacity. */
type Capacity = (first?: number, second?: number) => number[];

const FAMILIES: [family: string, names: RegExp, capacity: Capacity][] = [
  // Whole digits and decimal places. An integer type's last digit is only partly usable.
  ["exact", /^(tinyint|byteint|byte)$/, () => [2.5, 0]],
  ["exact", /^(smallint|int2|int16|short)$/, () => [4.5, 0]],
  ["exact", /^mediumint$/, () => [6.5, 0]],
  ["exact", /^(int|integer|int4|int32)$/, () => [9.5, 0]],
  ["exact", /^(bigint|int8|int64|long)$/, () => [18.5, 0]],
  ["exact", /^(hugeint|int128)$/, () => [38.5, 0]],
  ["exact", /^number$/, (precision = 38, scale = 0) => [precision - scale, scale]],
  [
    "exact",
    /^(decimal|numeric|dec)$/,
    (precision, scale = 0) => (precision ? [precision - scale, scale] : [1000, 1000]),
  ],
  [
    "exact",
    /^(bignumeric|bigdecimal)$/,
    (precision, scale = 0) => (precision ? [precision - scale, scale] : [ANY, ANY]),
  ],
  ["float", /^(real|float4|float32)$/, () => [24]],
  ["float", /^float$/, (bits = 38) => [bits]],
  ["float", /^(double|double_precision|float8|float64)$/, () => [53]],
  // Length, and whether it varies. Snowflake spells an unbounded VARCHAR with its maximum length.
  ["text", /^(char|character|nchar|bpchar)$/, (length = 1) => [length, 0]],
  [
    "text",
    /^(n?varchar2?|character_varying|n?text|string|clob|mediumtext|longtext)$/,
    (length = ANY) => [length >= 16_777_216 ? ANY : length, 1],
  ],
  ["bytes", /^(varbinary|bytes|bytea|blob)$/, (length = ANY) => [length]],
  ["boolean", /^bool(ean)?$/, () => []],
  ["date", /^date$/, () => []],
  ["time", /^(time|time_without_time_zone)$/, (digits = 6) => [digits]],
  ["wall time", /^(timestamp|timestamp_ntz|timestamp_without_time_zone|datetime2?)$/, (digits = 6) => [digits]],
  ["instant", /^(timestamptz|timestamp_tz|timestamp_with_time_zone)$/, (digits = 6) => [digits]],
];

/** Connectors write these where they could not read a column's type. */
export function isUnknownType(nativeType: string): boolean {
  return /^(?:null(?:type)?(?:\(\))?|unknown|none)?$/i.test(nativeType.trim());
}

const COLLATION = /\s+(?:collate|character set)\s+(\S+)|,?\s*(?:collation|charset)=('[^']*')/g;

interface Measure {
  /** Undefined for a type that is in no family. */
  family: string | undefined;
  capacities: number[];
  spelling: string;
  collation: string;
}

function measure(nativeType: string): Measure {
  const written = nativeType.toLowerCase().trim();
  const text = written.replace(COLLATION, "");
  const collation =
    [...written.matchAll(COLLATION)].map(([, clause, argument]) => (clause ?? argument)?.replace(/['"]/g, "")).at(-1) ??
    "";
  // SQLAlchemy sources name their arguments, as in VARCHAR(length=50) and TIMESTAMP(timezone=True).
  const [, head = "", inside = "", tail = ""] = /^([\w ]+)(?:\(([^()]*)\))?([\w ]*)$/.exec(text) ?? [];
  const words = `${head} ${inside.includes("timezone=true") ? "with time zone" : ""} ${tail}`
    .split(" ")
    .filter(Boolean);
  const sign = words.includes("unsigned") || inside.includes("unsigned=true") ? " unsigned" : "";
  const name = words.filter((word) => word !== "unsigned").join("_");
  const known = FAMILIES.find(([, names]) => names.test(name));
  const capacities = known?.[2](...(inside.match(/\b\d+\b/g) ?? []).map(Number)) ?? [];
  return { family: known && known[0] + sign, capacities, spelling: text.replace(/\s+|\(\)$/g, ""), collation };
}

function elementOf(nativeType: string): string | undefined {
  const [, angled, bracketed] = /^array\s*[<(](.+)[>)]$|^(.+)\[\]$/is.exec(nativeType.trim()) ?? [];
  return angled ?? bracketed;
}

/** How a column's type changed, given the names that its source reported. A type that it left out is no change. */
export function compareTypes(before: string, after: string): TypeChange {
  if (before === after || isUnknownType(before) || isUnknownType(after)) return "same";
  const [oldElement, element] = [elementOf(before), elementOf(after)];
  if (oldElement && element) return compareTypes(oldElement, element);
  const [was, is] = [measure(before), measure(after)];
  const [from, to] = [oldElement ? "array" : was.family, element ? "array" : is.family];
  if (!from || !to) return was.spelling === is.spelling ? "same" : "unclassified";
  const versus = (holds: (now: number, then: number) => boolean): boolean =>
    was.capacities.every((capacity, index) => holds(is.capacities[index] ?? 0, capacity));
  if (from !== to || !versus((now, then) => now >= then)) return "retyped";
  if (!versus((now, then) => now === then)) return "widened";
  return was.collation && is.collation && was.collation !== is.collation ? "unclassified" : "same";
}
