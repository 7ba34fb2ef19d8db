import { difference, differenceBy, intersection, maxBy, once } from "es-toolkit";

// Whether an edit to a column's description changes what its values mean. Only English is understood, apart from numbers,
// symbols and currency codes.

/** Units that `Intl` does not name. Each list is the spellings of one. */
const OTHER_UNITS = `cent cents pence penny|dollar dollars usd $|euro euros eur €|gbp sterling £|yen jpy ¥|percentage pct
  |fraction ratio proportion|bps basis|thousand thousands|million millions|billion billions|micros|knot knots kt|mph|kph
  |secs|mins|lbs|utc gmt|local|est edt eastern|pst pdt pacific|cst cdt|cet cest|kelvin|radian radians|quarter quarters`;
const SYNONYMS = { percentage: "percent", secs: "second", mins: "minute", lbs: "pound" };

/** Words that replace each other to reverse a meaning. */
const OPPOSITES =
  `gross net|before after|pre post|true false|first last|earliest latest|min max|minimum maximum|start end
  |positive negative|above below|more less|over under|mean median|average median|average total`
    .split(/\s*\|/)
    .map((pair) => pair.split(" "));

const NEGATION = /^(?:not?|never|non|cannot|without|except|exclu\w+|ignor\w+|omit\w*|\w+n't)$/;
const AFFIRMATION = /^(?:always|can|do(?:es)?|with|inclu\w+)$/;

const unitsByWord = once((): Map<string, string> => {
  const spellings = Intl.supportedValuesOf("unit").flatMap((unit) =>
    ["en-US", "en-GB"].flatMap((locale) =>
      (["long", "short"] as const).flatMap((unitDisplay) => {
        const format = new Intl.NumberFormat(locale, { style: "unit", unit, unitDisplay });
        return [1, 2].map((count): [string, string] => [wordsOf(format.format(count)).at(-1) ?? "", unit]);
      }),
    ),
  );
  const others = OTHER_UNITS.split(/\s*\|/).flatMap((list) =>
    list.split(" ").map((word, _, [unit = ""]): [string, string] => [word, unit]),
  );
  // One letter is more often something else, and so is the abbreviation of an inch.
  const plain = spellings.filter(([word]) => word !== "in" && !/^[a-z]$/.test(word));
  return new Map([...plain, ...others, ...Object.entries(SYNONYMS)]);
});

const currencies = once(() => new Set(Intl.supportedValuesOf("currency")));

function wordsOf(text: string): string[] {
  return text.replaceAll("’", "'").match(/\d+(?:[.,]\d+)*|°[CF]|[%$€£¥]|\p{L}+(?:'t|\/\p{Lu}[\p{L}_]+)?/gu) ?? [];
}

function unitOf(word: string): string | undefined {
  const isTimeZone = /^(?:Africa|America|Asia|Australia|Europe|Pacific|US)\//.test(word);
  return (
    unitsByWord().get(word) ??
    unitsByWord().get(word.toLowerCase()) ??
    (isTimeZone || currencies().has(word) ? word : undefined)
  );
}

function measuresIn(text: string): { units: string[]; stated: string[]; numbers: string[] } {
  const words = wordsOf(text.replace(/https?:\S+/g, ""));
  const isStated = (at: number): boolean => words.slice(Math.max(0, at - 2), at).some((word) => /^in$/i.test(word));
  return {
    units: words.flatMap((word) => unitOf(word) ?? []),
    stated: words.flatMap((word, at) => (isStated(at) && unitOf(word)) || []),
    numbers: words
      .filter((word) => /^\d/.test(word))
      .map((word) => `${Number(word.replace(/,(?=\d{3})/g, "")) || word}`),
  };
}

function isReplaced(before: string[], after: string[]): boolean {
  return difference(before, after).length > 0 && difference(after, before).length > 0;
}

function clausesOf(text: string): string[][] {
  return text
    .split(/[.;:,()]+(?:\s|$)|\(/)
    .map((clause) => wordsOf(clause.toLowerCase()))
    .filter((words) => words.length > 0);
}

/** Whether a clause is still there, but now says the opposite. */
function isReversed(was: string[], clauses: string[][]): boolean {
  const subject = (words: string[]): string[] =>
    words.filter((word) => !NEGATION.test(word) && !AFFIRMATION.test(word)).map((word) => word.slice(0, 5));
  const likeness = (is: string[]): number =>
    intersection(subject(was), subject(is)).length / Math.max(1, subject(was).length, subject(is).length);
  const isOpposite = (is: string[]): boolean =>
    was.filter((word) => NEGATION.test(word)).length % 2 !== is.filter((word) => NEGATION.test(word)).length % 2;
  const is = maxBy(clauses, likeness);
  return is !== undefined && likeness(is) > 0.5 && isOpposite(is);
}

/** Saying more, or less, is no change. Replacing a unit or a number is, and so is reversing a statement. */
export function changesMeaning(before: string, after: string): boolean {
  if (before === after) return false;
  const [was, is] = [measuresIn(before), measuresIn(after)];
  if (isReplaced(was.units, is.units) || isReplaced(was.numbers, is.numbers)) return true;
  // "In minutes" has become "in seconds, and in minutes for old rows".
  if (was.stated.length > 0 && difference(is.stated, was.units).length > 0) return true;
  const [then, now] = [clausesOf(before), clausesOf(after)];
  if (OPPOSITES.some((pair) => isReplaced(intersection(pair, then.flat()), intersection(pair, now.flat()))))
    return true;
  const [gone, added] = [differenceBy(then, now, String), differenceBy(now, then, String)];
  return gone.some((clause) => isReversed(clause, added));
}
