import { figuresIn, type Quantity, unitOf } from "./cited-figures.ts";
import { introducedNamesIn, spelledNamesIn, wordsIn } from "./cited-names.ts";
import type { Evidence } from "./evidence.ts";

// Decides whether prose cites only what is in the evidence. It is pure. When in doubt it refuses, because a dropped
// explanation costs the reader little and an invented figure misleads them.

export interface Citation {
  kind: "name" | "date" | "number";
  cited: string;
}

/** What may be cited. */
interface Vocabulary {
  /** Each word, and each shorter way to write a dotted name: `orders` and `shop.orders` for `db.shop.orders`. */
  names: Set<string>;
  /** The parts of those names, between dots and underscores. */
  nameParts: Set<string>;
  moments: Set<string>;
  quantities: Quantity[];
}

/** Every string and number inside a JSON value, with the key that holds it. */
function leavesOf(value: unknown, key = ""): [key: string, leaf: unknown][] {
  if (value === null || typeof value !== "object") return [[key, value]];
  return Object.entries(value).flatMap(([inner, held]) => leavesOf(held, Array.isArray(value) ? key : inner));
}

function endingsOf(name: string): string[] {
  return name.split(".").map((_, n, parts) => parts.slice(n).join("."));
}

function vocabularyOf(evidence: Evidence): Vocabulary {
  const leaves = leavesOf(evidence);
  // The line numbers in a diff's hunk headers are not figures about the data.
  const texts = leaves.flatMap(([key, leaf]) =>
    typeof leaf === "string" ? [key, leaf.normalize("NFKC").replace(/^@@.*@@$/gm, "")] : key,
  );
  const figures = texts.map(figuresIn);
  const words = figures.flatMap(({ rest }) => wordsIn(rest));
  const moments = figures.flatMap((found) => found.moments);
  const dates = moments.filter((moment) => moment.includes("-"));
  // A key such as hours_since_last_load gives its number's unit.
  const numbers = leaves.flatMap(([key, leaf]) =>
    typeof leaf === "number" ? { value: Math.abs(leaf), unit: key.split("_").map(unitOf).find(Boolean) ?? "" } : [],
  );
  const years = dates.map((date) => ({ value: Number(date.slice(0, 4)), unit: "" }));
  return {
    names: new Set(words.flatMap(endingsOf)),
    nameParts: new Set(words.flatMap((word) => word.split(/[._]/))),
    // A date may be cited without its year, and a time without its seconds.
    moments: new Set(
      moments.flatMap((moment) => [moment, moment.includes("-") ? moment.slice(-5) : moment.slice(0, 5)]),
    ),
    quantities: [
      ...figures.flatMap(({ quantities }) => quantities),
      ...[...numbers, ...years].map((quantity) => ({ ...quantity, decimals: 0 })),
    ],
  };
}

/** A column may be written after its table, as in `orders.total`, although the evidence names the two apart. */
function isKnownName(name: string, { names }: Vocabulary): boolean {
  const dot = name.lastIndexOf(".");
  return names.has(name) || (dot > 0 && names.has(name.slice(0, dot)) && names.has(name.slice(dot + 1)));
}

/** A share may be cited as a percentage, and any figure may be rounded as long as two significant digits remain. */
function supports(known: Quantity, cited: Quantity): boolean {
  const isShare = cited.unit === "percent" && known.unit === "" && known.value <= 1;
  if (!isShare && cited.unit !== "" && cited.unit !== known.unit) return false;
  const lastDigit = 10 ** -cited.decimals;
  const rounding = cited.value >= 10 * lastDigit ? lastDigit / 2 : 0;
  return Math.abs(known.value * (isShare ? 100 : 1) - cited.value) <= rounding + 1e-12 * cited.value;
}

/** The names, dates and numbers in a text that the evidence does not have. */
export function unsupportedCitations(text: string, evidence: Evidence): Citation[] {
  const vocabulary = vocabularyOf(evidence);
  const { moments, quantities, rest } = figuresIn(text.normalize("NFKC"));
  const names = [
    ...spelledNamesIn(rest),
    // "The staging table" is a fair way to speak of staging_trips.
    ...introducedNamesIn(rest).filter((name) => !vocabulary.nameParts.has(name)),
  ];
  const citations = (kind: Citation["kind"], all: string[]): Citation[] =>
    [...new Set(all)].map((cited) => ({ kind, cited }));
  const unknownNames = names.filter((name) => !isKnownName(name, vocabulary));
  const unknownMoments = moments.filter((moment) => !vocabulary.moments.has(moment));
  const unknownNumbers = quantities
    .filter((cited) => !vocabulary.quantities.some((known) => supports(known, cited)))
    .map(({ value }) => String(value));
  return [
    ...citations("name", unknownNames),
    ...citations("date", unknownMoments),
    ...citations("number", unknownNumbers),
  ];
}
