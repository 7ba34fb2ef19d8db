import { intersection, maxBy, memoize, union, uniq } from "es-toolkit";
import { lex } from "../lexer.ts";
import { loadLibrary } from "../library.ts";
import { MAX_CHARACTERS, refusalToParse } from "../limits.ts";
import { isRefusal, type SqlDialect } from "../query.ts";
import { keywordAt, print, type Token } from "../tokens.ts";
import { formatPhrase, type Library } from "./format-phrase.ts";
import { allPhrases, joinPhrases, type Phrase, phrasesOf } from "./phrases.ts";
import { qualified, unqualified } from "./qualifiers.ts";

// DataHub's dbt connector stores compiled SQL as sqlglot prints it: `x::numeric` becomes `CAST(x AS DECIMAL)`, and
// `ifnull` becomes `COALESCE`. SQL that has not been through it would differ from the stored SQL where nobody edited it.

export interface Versions {
  /** The SQL as dbt compiled it, and the templates that it came from. */
  compiled: string;
  templates: string[];
  /** The earlier version: as the connector printed it, and its templates. */
  stored: string;
  storedTemplates: string[];
}

export interface Respelled {
  /** The compiled SQL, spelled as `stored` is. If the two say the same throughout, it is `stored`. It must not be run. */
  sql: string;
  /** Whether a macro wrote something that may be either another spelling or a change. It was taken for a spelling. */
  unsure: boolean;
}

/** Words that a formatter adds or drops, and functions that it leaves alone. */
const NOISE = /^(?:as|asc|nulls|first|last|leading|trailing|both|from|for|within|group|order|by|is|true)$/;
const STABLE_CALLS = /^(?:sum|avg|min|max|count|floor|round|abs|upper|lower|greatest|least|lag|lead|rank|nullif)$/;

const NAMES_TABLES = /^(?:from|join)$/;

const textAt = (tokens: Token[], index: number): string => keywordAt(tokens, index) || (tokens[index]?.text ?? "");

/** The same for phrases that differ only in case, spacing, `AS`, and `a IS NOT NULL` for `NOT a IS NULL`. */
function keyOf(tokens: Token[]): string {
  const words: string[] = [];
  const operandStarts = [0];
  for (const index of tokens.keys()) {
    const word = textAt(tokens, index);
    const negatesOperator =
      word === "not" && (words.at(-1) === "is" || /^(?:in|i?like|between)$/.test(keywordAt(tokens, index + 1)));
    if (negatesOperator) words.splice(operandStarts.at(-1) ?? 0, 0, word);
    else if (word !== "as") words.push(word);
    if (word === "(" || word === "case") operandStarts.push(words.length);
    else if (word === ")" || word === "end") operandStarts.pop();
    else if (/^(?:,|select|where|and|or|when|then|else)$/.test(word)) operandStarts.splice(-1, 1, words.length);
  }
  return words.join(" ");
}

/** The columns, values, operators and basic functions of a phrase, which another spelling of it has too. */
function operandsOf(tokens: Token[]): string[] {
  const operands = tokens.flatMap(({ kind }, index) => {
    const text = textAt(tokens, index);
    if (kind === "symbol") return /[-+*/<>=!]/.test(text) ? text : [];
    const isCall = kind === "word" && keywordAt(tokens, index + 1) === "(";
    return (isCall ? STABLE_CALLS.test(text) : !NOISE.test(text)) ? text : [];
  });
  return uniq(operands).sort();
}

/** The phrases that a template spells out itself, whatever its variables and macros are. */
function writtenIn(template: string, dialect: SqlDialect): string[] {
  const blocks: boolean[] = [];
  const literal = template.split(/(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})/s).map((piece, index) => {
    if (index % 2 === 0) return blocks.includes(true) ? " " : piece;
    if (/^\{%[-+]?\s*(?:if|for|call|set\s+\w+\s*-?%)/.test(piece)) blocks.push(!/is_incremental|snapshot/.test(piece));
    else if (/^\{%[-+]?\s*end/.test(piece)) blocks.pop();
    return piece.startsWith("{{") && !/^\{\{-?\s*config/.test(piece) ? " vigil_template " : " ";
  });
  return allPhrases(split(literal.join(""), dialect) ?? []).map((phrase) => keyOf(bare(phrase, phrase.tokens)));
}

function split(text: string, dialect: SqlDialect): Phrase[] | undefined {
  const lexed = text.length > MAX_CHARACTERS ? undefined : lex(text, dialect);
  if (!lexed || isRefusal(lexed) || refusalToParse(lexed.tokens)) return undefined;
  return phrasesOf(lexed.tokens.filter((token) => token.text !== ";"));
}

/** The tokens of a phrase without aliases, which may have been renamed. A table's own name is no alias. */
function bare({ clause }: Phrase, tokens: Token[]): Token[] {
  return (NAMES_TABLES.test(clause) ? undefined : unqualified(tokens)?.tokens) ?? tokens;
}

/** A stored phrase with the aliases of the phrase that it stands in for, unless they cannot be carried over. */
function withAliasesOf(phrase: Phrase, stored: Phrase): Token[] | undefined {
  if (NAMES_TABLES.test(phrase.clause)) return stored.tokens;
  const [own, other] = [unqualified(phrase.tokens), unqualified(stored.tokens)];
  if (own && other) return qualified({ tokens: other.tokens, qualifiers: own.qualifiers });
  return own || other ? undefined : stored.tokens;
}

function respell(library: Library, versions: Versions, dialect: SqlDialect, platform: string): Respelled | undefined {
  const [query, storedQuery] = [split(versions.compiled, dialect), split(versions.stored, dialect)];
  if (!query || !storedQuery) return undefined;
  const [phrases, stored] = [allPhrases(query), allPhrases(storedQuery)];
  const formatted = memoize((phrase: Phrase) =>
    phrase.clause ? formatPhrase(library, phrase, dialect, platform) : phrase.tokens,
  );
  const spellings = new Map<Phrase, Token[]>();
  let [left, storedLeft] = [phrases, stored];

  const pairBy = (identify: (phrase: Phrase) => string, spell: typeof withAliasesOf): void => {
    const known = new Map(left.length > 0 ? storedLeft.map((other) => [identify(other), other]) : []);
    const taken = new Set<string>();
    for (const phrase of left) {
      const other = known.get(identify(phrase));
      const tokens = other && spell(phrase, other);
      if (!tokens) continue;
      spellings.set(phrase, tokens);
      taken.add(keyOf(other.tokens));
    }
    left = left.filter((phrase) => phrase.clause && !spellings.has(phrase));
    storedLeft = storedLeft.filter(({ clause, tokens }) => clause && !taken.has(keyOf(tokens)));
  };
  pairBy(
    ({ tokens }) => keyOf(tokens),
    (_, other) => other.tokens,
  );
  pairBy((phrase) => keyOf(bare(phrase, formatted(phrase))), withAliasesOf);

  let unsure = false;
  const [wasWritten, isWritten] = [versions.storedTemplates, versions.templates].map(
    (templates) => new Set(left.length > 0 ? templates.flatMap((template) => writtenIn(template, dialect)) : []),
  );
  const operands = memoize((phrase: Phrase) => operandsOf(bare(phrase, formatted(phrase))));
  for (const phrase of left) {
    const key = keyOf(bare(phrase, phrase.tokens));
    // The earlier template had this very phrase, so it is among the stored ones, however unlike itself it looks there.
    const isOld = wasWritten?.has(key);
    if (!isOld && isWritten?.has(key)) continue;
    const likeness = (other: Phrase): number =>
      intersection(operands(phrase), operands(other)).length / union(operands(phrase), operands(other)).length;
    const nearest = maxBy(
      storedLeft.filter(
        (other) => other.clause === phrase.clause && other.subqueries.length === phrase.subqueries.length,
      ),
      likeness,
    );
    const tokens =
      nearest && (isOld ? likeness(nearest) > 0 : likeness(nearest) === 1) && withAliasesOf(phrase, nearest);
    if (!tokens) continue;
    spellings.set(phrase, tokens);
    unsure ||= !isOld;
  }

  const tokens = joinPhrases(query, (phrase) => spellings.get(phrase) ?? formatted(phrase));
  const isSame = keyOf(tokens) === keyOf(joinPhrases(storedQuery, (phrase) => phrase.tokens));
  return { sql: isSame ? versions.stored : print(tokens), unsure };
}

/**
 * It gives undefined for SQL that cannot be split into tokens, or is beyond `limits.ts`. `platform` is for a warehouse
 * that is only read as `dialect`, such as Redshift.
 */
export type Respell = (versions: Versions, dialect: SqlDialect, platform?: string) => Respelled | undefined;

export async function loadRespell(): Promise<Respell> {
  const library = await loadLibrary();
  return (versions, dialect, platform = dialect) => respell(library, versions, dialect, platform);
}
