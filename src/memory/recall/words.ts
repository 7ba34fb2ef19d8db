import { stem } from "porter2";

// Text becomes terms here and not in Postgres, whose parser depends on the database's locale and cannot split
// identifiers or Chinese. A change to what a text's terms are needs a new FORMAT in search-index.ts.

const MAX_TERM_LENGTH = 64;

const STOP_WORDS = new Set(
  `a about above after again against all also am an and any are aren as at be because been before being below between
  both but by can cannot could d did didn do does doesn doing don down during each few for from further had has have
  having he her here hers him his how i if in into is isn it its itself just ll m many me might more most much must
  my no nor not now of off on once only or other our ours out over own please re s same shall she should so some such t
  than that the their theirs them then there these they this those through to too under until up ve very was we were
  what when where which while who whom whose why will with would you your yours
  的 了 是 在 和 吗 呢 什么 怎么 如何 为什么 哪些 哪个 多少 何`.split(/\s+/),
);

/** Letters that Unicode does not decompose into a plain letter and an accent. */
const PLAIN_LETTERS: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };

/** Scripts that put no spaces between words, and Korean, which puts none before a word's particles. */
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}";
const LETTER = `(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])`;
const RUN = new RegExp(`([${UNSPACED}]+)|${LETTER}+(?:(?:_+|(?<=\\d)\\.(?=\\d))${LETTER}+)*`, "gu");
const PART_BOUNDARY =
  /_+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L})(?=\p{N})|(?<=\p{N})(?=\p{L})/u;
const HAN = /\p{sc=Han}/u;
const HIRAGANA = /^\p{sc=Hiragana}+$/u;

const segmenter = new Intl.Segmenter("zh", { granularity: "word" });

/** A word, an identifier, or a stretch of a script that has no spaces. */
interface ScriptRun {
  text: string;
  unspaced: boolean;
}

function runsOf(text: string): ScriptRun[] {
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]|\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize("NFC");
  return Array.from(plain.matchAll(RUN), ([run, unspaced]) => ({ text: run, unspaced: unspaced !== undefined }));
}

function fold(word: string): string {
  return word.toLowerCase().replace(/[ßæœøłđıς]/g, (letter) => PLAIN_LETTERS[letter] as string);
}

function partsOf(identifier: string): string[] {
  return identifier.split(PART_BOUNDARY).map(fold);
}

/** The form in which a folded word is indexed. */
export function termOf(word: string): string {
  return stem(word.length > MAX_TERM_LENGTH ? [...word].slice(0, MAX_TERM_LENGTH).join("") : word);
}

function bigramsOf(text: string): string[] {
  const characters = [...text];
  return characters.length === 1 ? characters : characters.slice(1).map((next, at) => characters[at] + next);
}

/**
 * The terms under which a text is indexed. An identifier gives its parts and their concatenation. Unspaced text gives
 * every pair of characters, so the index does not depend on how one version of Node's dictionary divides it.
 */
export function termsOf(text: string): string[] {
  return runsOf(text).flatMap(({ text: run, unspaced }) => {
    if (unspaced) return [...bigramsOf(run), ...[...run].filter((character) => HAN.test(character))];
    const parts = partsOf(run);
    return [...parts.filter((part) => !STOP_WORDS.has(part)), ...(parts.length > 1 ? [parts.join("")] : [])].map(
      termOf,
    );
  });
}

/** A word of a question. */
export interface Word {
  /** As it was written, but folded. */
  spelling: string;
  term: string;
  /** The term of the whole identifier that it is a part of. A text that holds that holds this word too. */
  whole?: string;
  unspaced: boolean;
}

/** Hiragana on its own is nearly always grammar, unless it is the whole run. */
function segmentsOf(run: string): string[] {
  if (HIRAGANA.test(run)) return [run];
  const spaced = Array.from(segmenter.segment(run), ({ segment }) => {
    if (STOP_WORDS.has(segment) || HIRAGANA.test(segment)) return " ";
    // The dictionary gives a word that it lacks as single characters, so those stay together.
    return [...segment].length === 1 ? segment : ` ${segment} `;
  });
  return spaced.join("").split(" ").filter(Boolean);
}

/** The words of a question that carry meaning, in order. */
export function wordsOf(question: string): Word[] {
  return runsOf(question).flatMap(({ text: run, unspaced }): Word[] => {
    if (unspaced)
      return segmentsOf(run)
        .flatMap(bigramsOf)
        .map((term) => ({ spelling: term, term, unspaced }));
    const parts = partsOf(run);
    const meaningful = parts.filter((part) => !STOP_WORDS.has(part));
    if (parts.length === 1) return meaningful.map((spelling) => ({ spelling, term: termOf(spelling), unspaced }));
    const whole = termOf(parts.join(""));
    return [...meaningful, parts.join("")].map((spelling) => ({ spelling, term: termOf(spelling), whole, unspaced }));
  });
}

/** The prefix that gives a table's layer says nothing of its subject, and a model reads `dim` as dark. */
const LAYER_PREFIX = /\b(?:stg|int|fct|fact|dim|mart)_+(?=\p{L})/giu;

/** Writes identifiers as words, which is how a language model has mostly seen them. */
export function asProse(text: string): string {
  return text.replace(LAYER_PREFIX, "").replace(/(?<=[\p{L}\p{N}])_+(?=[\p{L}\p{N}])|(?<=\p{Ll})(?=\p{Lu})/gu, " ");
}
