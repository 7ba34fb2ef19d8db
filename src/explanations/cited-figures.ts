import { NUMERAL, WORD } from "./cited-names.ts";

// Finds the dates, times and numbers in prose.

export interface Quantity {
  /** Without its sign, because prose often puts that in a verb such as "fell". */
  value: number;
  /** `percent`, a unit of time in the singular, or empty for anything else. */
  unit: string;
  /** The number of digits after its decimal point. */
  decimals: number;
}

export interface Figures {
  /** Each is `YYYY-MM-DD`, `MM-DD` or `HH:MM`, or a time with its seconds. */
  moments: string[];
  quantities: Quantity[];
  /** The text without its dates and times, whose digits are neither numbers nor names. */
  rest: string;
}

const MONTHS = "January February March April May June July August September October November December".split(" ");
const MONTH = `(?<month>${MONTHS.flatMap((name) => [name, name.slice(0, 3)]).join("|")}|Sept)\\b\\.?`;
const DAY = String.raw`(?<day>\d{1,2})(?:st|nd|rd|th)?\b`;
const YEAR = String.raw`(?:,? (?<year>\d{4})\b)?`;
const DATES = [
  /(?<![\w.])(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)(?:T|\b)/g,
  new RegExp(`\\b${MONTH} ${DAY}${YEAR}`, "g"),
  new RegExp(`\\b${DAY} (?:of )?${MONTH}${YEAR}`, "g"),
];
const TIME = /\b(\d{1,2}):(\d\d)(:\d\d)?(?:\.\d+)?Z?\b/g;

const BELOW_TWENTY =
  "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety";
const NUMBER_WORDS = new Map([
  ...BELOW_TWENTY.split(" ").map((word, n) => [word, n] as const),
  ...TENS.split(" ").map((word, n) => [word, 20 + 10 * n] as const),
  ...Object.entries({ dozen: 12, hundred: 100, thousand: 1e3, million: 1e6, billion: 1e9 }).flatMap(([word, value]) => [
    [word, value] as const,
    [`${word}s`, value] as const,
  ]),
  ...Object.entries({ half: 0.5, halved: 0.5, twice: 2, doubled: 2, tripled: 3, tenfold: 10, hundredfold: 100 }),
]);
const COMPOUND = new RegExp(`\\b(${TENS.replaceAll(" ", "|")})[- ](${BELOW_TWENTY.split(" ", 10).join("|")})\\b`, "g");

const UNIT = /^(percent|minute|hour|day|week|month|year)s?$/;
const SHORT_UNITS: Record<string, string> = { h: "hour", d: "day" };

/** The unit that a word names, or empty. */
export function unitOf(word = ""): string {
  return UNIT.exec(word)?.[1] ?? "";
}

const twoDigits = (digits: string | number): string => String(digits).padStart(2, "0");

function momentOf({ year, month = "", day = "" }: Record<string, string | undefined>): string {
  const number = Number(month) || MONTHS.findIndex((name) => name.startsWith(month)) + 1;
  return `${year ? `${year}-` : ""}${twoDigits(number)}-${twoDigits(day)}`;
}

function quantitiesIn(text: string): Quantity[] {
  const words =
    text
      .toLowerCase()
      .replace(COMPOUND, (_, tens, ones) => String((NUMBER_WORDS.get(tens) ?? 0) + (NUMBER_WORDS.get(ones) ?? 0)))
      .replace(/(?<=\d),(?=\d{3}\b)/g, "")
      .replace(/(?<![\p{L}\p{N}_.)])\.(?=\d)/gu, "0.")
      .replace(/%|\bper cent\b/g, " percent ")
      .match(WORD) ?? [];
  return words.flatMap((word, n) => {
    const [, digits, ending = ""] = NUMERAL.exec(word) ?? [];
    const value = digits === undefined ? NUMBER_WORDS.get(word) : Number(digits);
    const unit = SHORT_UNITS[ending] ?? unitOf(words[n + 1]);
    // By itself, "one" is more often a pronoun than a figure.
    if (value === undefined || (word === "one" && !unit)) return [];
    return { value, unit, decimals: (digits ?? String(value)).split(".")[1]?.length ?? 0 };
  });
}

export function figuresIn(text: string): Figures {
  const dates: string[] = [];
  let undated = text;
  for (const pattern of DATES) {
    dates.push(...[...undated.matchAll(pattern)].map(({ groups = {} }) => momentOf(groups)));
    undated = undated.replace(pattern, " ");
  }
  const times = [...undated.matchAll(TIME)].map(
    ([, hours = "", minutes, seconds = ""]) => `${twoDigits(hours)}:${minutes}${seconds}`,
  );
  const rest = undated.replace(TIME, " ");
  return { moments: [...dates, ...times], quantities: quantitiesIn(rest), rest };
}
