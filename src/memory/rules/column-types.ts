export type TypeChange = "same" | "widened" | "retyped";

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
  ["wall time", /^(timestamp|timestamp_ntz|timestamp_without_time_zone|datetime2?)$/, (digits = 6) => [digits]],
  ["instant", /^(timestamptz|timestamp_tz|timestamp_with_time_zone)$/, (digits = 6) => [digits]],
];

function measure(nativeType: string): { family: string; capacities: number[] } {
  const text = nativeType.toLowerCase().trim();
  // SQLAlchemy sources name their arguments, as in VARCHAR(length=50) and TIMESTAMP(timezone=True).
  const [, head = "", inside = "", tail = ""] = /^([\w ]+)(?:\(([^()]*)\))?([\w ]*)$/.exec(text) ?? [];
  const words = `${head} ${inside.includes("timezone=true") ? "with time zone" : ""} ${tail}`
    .split(" ")
    .filter(Boolean);
  const sign = words.includes("unsigned") || inside.includes("unsigned=true") ? " unsigned" : "";
  const name = words.filter((word) => word !== "unsigned").join("_");
  const known = FAMILIES.find(([, names]) => names.test(name));
  if (!known) return { family: text.replace(/\s+|\(\)$/g, ""), capacities: [] };
  return { family: known[0] + sign, capacities: known[2](...(inside.match(/\b\d+\b/g) ?? []).map(Number)) };
}

/** How a column's type changed, given the names that its source reported. */
export function compareTypes(before: string, after: string): TypeChange {
  if (before === after) return "same";
  const [was, is] = [measure(before), measure(after)];
  const versus = (holds: (now: number, then: number) => boolean): boolean =>
    was.capacities.every((capacity, index) => holds(is.capacities[index] ?? 0, capacity));
  if (was.family !== is.family || !versus((now, then) => now >= then)) return "retyped";
  return versus((now, then) => now === then) ? "same" : "widened";
}
