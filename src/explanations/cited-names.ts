// Finds the names of tables and columns in prose. All that are returned are in lower case.

/** A word or a number, with any further parts that dots join to it. */
export const WORD = /[\p{L}\p{M}\p{N}_$]+(?:\.[\p{L}\p{M}\p{N}_$]+)*/gu;

/** A number, perhaps with a short unit or an ordinal's ending. Any other word with a digit, such as 1.2.3, is a name. */
export const NUMERAL = /^(\d{1,30}(?:\.\d{1,30})?)(x|h|d|st|nd|rd|th)?$/u;

/** No English word has an underscore, a dot, a digit or a capital inside it, or is a long run of capitals. */
const IDENTIFIER = /[_.\p{N}]|\p{Ll}\p{Lu}|^\p{Lu}{4,}$/u;

const NOT_NAMES = new Set(["e.g", "i.e", "a.m", "p.m", "datahub", "null", "nulls", "_"]);

const KIND = "(?:table|column|view|dataset|field)s?";
const NAME = String.raw`[\p{L}\p{M}\p{N}_$.-]+`;
const NAMES = `${NAME}(?:(?:,| and| or|, and) ${NAME})*`;
const AUXILIARY = "(?:is|are|was|were|has|have|had|does|did)";

/** Punctuation and wording that make a plain word a name. */
const QUOTED = [/`([^`]*)`/g, /(?<![\p{L}\p{N}])["'“‘*]+([^\s"'”’*]+)["'”’*]/gu];
const INTRODUCED = [
  `${KIND} (?:named|called) (${NAME})`,
  `(?:^|[.,;:] |\\b(?:in|from|to|of|on|by|and) )(?:table|column) (${NAME})`,
  `\\b${KIND} (${NAME}) ${AUXILIARY}\\b`,
  `\\b(?:the|its|their) (?:${NAME} )??(${NAMES}) ${KIND}\\b`,
].map((pattern) => new RegExp(pattern, "gimu"));

/** Words that stand where a name could, as in "the upstream table" and "the table that is late". */
const DESCRIBING = new Set(
  `a an the this that these those its their each every any all both no other same which whose and or of in to from for on with by
  is are was were has have had does did also still now then itself here there above below before after not only
  upstream downstream source input output root raw staging intermediate final derived dependent underlying related remaining
  first last next entire whole full single main new old affected impacted broken faulty failing stale late empty missing
  changed healthy sound probed unprobed unchecked culprit symptom data warehouse database feature date time
  rebuild rebuilds rebuilding reload reloading refresh check checked feeds reads builds`.split(/\s+/),
);

export function wordsIn(text: string): string[] {
  return text.toLowerCase().match(WORD) ?? [];
}

/** The words that can only be names, because of their spelling or their quotation marks. */
export function spelledNamesIn(text: string): string[] {
  const spelled = (text.match(WORD) ?? []).filter((word) => IDENTIFIER.test(word));
  const quoted = QUOTED.flatMap((pattern) => [...text.matchAll(pattern)].map(([, inside]) => inside));
  return wordsIn([...spelled, ...quoted].join(" ")).filter((word) => !NUMERAL.test(word) && !NOT_NAMES.has(word));
}

/** The words that their sentence uses as names, as in "the orders table" and "in column total". */
export function introducedNamesIn(text: string): string[] {
  const introduced = INTRODUCED.flatMap((pattern) => [...text.matchAll(pattern)].map(([, names]) => names));
  return wordsIn(introduced.join(" ")).filter((word) => !NUMERAL.test(word) && !DESCRIBING.has(word));
}
