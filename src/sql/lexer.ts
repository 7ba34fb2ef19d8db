import { isRefusal, type Refusal, type SqlDialect, UNPARSEABLE } from "./query.ts";
import type { Token } from "./tokens.ts";

// What is checked must be what the warehouse runs, so strings and comments have to end exactly where the warehouse
// ends them. The library's tokeniser does not promise that: it takes MySQL's `1--1` for a comment, for example.

interface LexicalRules {
  lineComment: RegExp;
  nestsComments: boolean;
  string: RegExp;
  quotedName: RegExp;
}

const STANDARD_NAME = /"(?:[^"]|"")+"/y;
const POSTGRES: LexicalRules = {
  lineComment: /--[^\r\n]*/y,
  nestsComments: true,
  string: /e'(?:[^'\\]|\\.|'')*'|[bnx]?'(?:[^']|'')*'/isy,
  quotedName: STANDARD_NAME,
};
const RULES: Record<SqlDialect, LexicalRules> = {
  postgres: POSTGRES,
  duckdb: POSTGRES,
  sqlite: {
    lineComment: /--[^\n]*/y,
    nestsComments: false,
    string: /x?'(?:[^']|'')*'/iy,
    quotedName: /"(?:[^"]|"")+"|`(?:[^`]|``)+`|\[[^\]]+\]/y,
  },
  mysql: {
    lineComment: /(?:--(?=[ \t\r\n]|$)|#)[^\n]*/y,
    nestsComments: false,
    string: /[bnx]?'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"/isy,
    quotedName: /`(?:[^`]|``)+`/y,
  },
  snowflake: {
    lineComment: /(?:--|\/\/)[^\r\n]*/y,
    nestsComments: false,
    string: /x?'(?:[^'\\]|\\.|'')*'|\$\$.*?\$\$/isy,
    quotedName: STANDARD_NAME,
  },
  bigquery: {
    lineComment: /(?:--|#)[^\r\n]*/y,
    nestsComments: false,
    string: /(?:rb?|br?)?(?:'''(?:[^\\]|\\.)*?'''|"""(?:[^\\]|\\.)*?"""|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")/isy,
    quotedName: /`[^`\\]+`/y,
  },
  redshift: { ...POSTGRES, string: /[en]?'(?:[^'\\]|\\.|'')*'/isy },
  trino: { lineComment: /--[^\r\n]*/y, nestsComments: false, string: /x?'(?:[^']|'')*'/iy, quotedName: STANDARD_NAME },
  databricks: {
    lineComment: /--(?:\\\n|[^\r\n])*/y,
    nestsComments: true,
    string: /r'[^']*'|r"[^"]*"|x?'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"/isy,
    quotedName: /`(?:[^`]|``)+`/y,
  },
};

const SPACE = /[ \t\r\n\f]+/y;
const DOLLAR_QUOTE = /\$(?:[\p{L}_][\p{L}\p{N}_]*)?\$/uy;
const WORD = /[\p{L}_][\p{L}\p{M}\p{N}_$]*/uy;
const NUMBER = /0x[\da-f]+|\d+(?:_\d+)*(?:\.(?!(?!e[+-]?\d)[a-z_])\d*)?(?:e[+-]?\d+)?/iy;
const SYMBOL = /[-+*/%^&|~!<>=()[\]{},.:;?@#$]/y;
const UNICODE_ESCAPES = /u&['"]/iy;
const JINJA = /\{[{%#]/y;
const JINJA_IN_STRING = /\{\{-?\s*[\w.]+\(|\{\{ [a-z_][\w.]* \}\}/;
const TEMPLATE: Refusal = { code: "template", why: "it is a template that has not been compiled" };

export interface Lexed {
  tokens: Token[];
  directives: string[];
}

export function lex(text: string, dialect: SqlDialect): Lexed | Refusal {
  if (text.includes("\0")) return UNPARSEABLE;
  const rules = RULES[dialect];
  const lexed: Lexed = { tokens: [], directives: [] };
  let position = text.startsWith("\uFEFF") ? 1 : 0;
  let spaced = true;
  while (position < text.length) {
    const gap = matchAt(SPACE, text, position) ?? matchAt(rules.lineComment, text, position);
    const skipped = gap ?? blockCommentAt(text, position, rules);
    if (skipped) {
      if (/^\/\*(?:\+|M?!)/.test(skipped)) lexed.directives.push(skipped);
      position += skipped.length;
      spaced = true;
      continue;
    }
    if (matchAt(JINJA, text, position)) return TEMPLATE;
    const token = tokenAt(text, position, rules);
    if (!token) return UNPARSEABLE;
    if (token.kind === "string" && JINJA_IN_STRING.test(token.value)) return TEMPLATE;
    position += token.text.length;
    const printed = token.kind === "string" ? unambiguous(token, dialect) : token.text;
    lexed.tokens.push({
      kind: token.kind,
      text: printed,
      value: token.value,
      spaced: spaced || printed !== token.text,
    });
    spaced = false;
  }
  return lexed;
}

/** For SQL that Vigil wrote itself, where a failure is a bug. */
export function lexTrusted(text: string, dialect: SqlDialect): Token[] {
  const lexed = lex(text, dialect);
  if (isRefusal(lexed)) throw new Error(`A SQL fragment is malformed: ${lexed.why}`);
  return lexed.tokens;
}

function matchAt(pattern: RegExp, text: string, position: number): string | undefined {
  pattern.lastIndex = position;
  return pattern.exec(text)?.[0];
}

function blockCommentAt(text: string, start: number, rules: LexicalRules): string | undefined {
  if (!text.startsWith("/*", start)) return undefined;
  const delimiter = rules.nestsComments ? /\/\*|\*\//g : /\*\//g;
  delimiter.lastIndex = start + 2;
  let depth = 1;
  for (let match = delimiter.exec(text); match; match = delimiter.exec(text)) {
    depth += match[0] === "/*" ? 1 : -1;
    if (depth === 0) return text.slice(start, delimiter.lastIndex);
  }
  return undefined;
}

function tokenAt(source: string, position: number, rules: LexicalRules): Omit<Token, "spaced"> | undefined {
  if (source.startsWith("/*", position) || matchAt(UNICODE_ESCAPES, source, position)) return undefined;
  const tag = rules === POSTGRES ? matchAt(DOLLAR_QUOTE, source, position) : undefined;
  if (tag) {
    const end = source.indexOf(tag, position + tag.length);
    if (end < 0) return undefined;
    const value = source.slice(position + tag.length, end);
    return { kind: "string", text: tag + value + tag, value };
  }
  const string = matchAt(rules.string, source, position);
  if (string) return { kind: "string", text: string, value: unquote(string, rules === RULES.bigquery) };
  const name = matchAt(rules.quotedName, source, position);
  if (name) return { kind: "quoted", text: name, value: unquote(name, false) };
  for (const [kind, pattern] of [
    ["word", WORD],
    ["number", NUMBER],
    ["symbol", SYMBOL],
  ] as const) {
    const text = matchAt(pattern, source, position);
    if (text) return { kind, text, value: text };
  }
  return undefined;
}

function unquote(text: string, hasTripleQuotes: boolean): string {
  const quoted = text.replace(/^[a-z]+/i, "");
  const quote = quoted.charAt(0);
  if (quote === "$") return quoted.slice(2, -2);
  if (quote === "[") return quoted.slice(1, -1);
  if (hasTripleQuotes && quoted.startsWith(quote.repeat(3))) return quoted.slice(3, -3);
  return quoted.slice(1, -1).replaceAll(quote + quote, quote);
}

/** Respells a string so that it ends at the same place whether or not the server takes backslashes for escapes. */
function unambiguous({ text }: Pick<Token, "text">, dialect: SqlDialect): string {
  if (dialect === "postgres" && /^n?'/i.test(text) && text.includes("\\'")) {
    return `E${text.replace(/^n/i, "").replaceAll("\\", "\\\\")}`;
  }
  if (dialect !== "mysql" && dialect !== "redshift") return text;
  const quote = text.charAt(text.length - 1);
  return text.replace(/\\./gs, (escaped) => (escaped.charAt(1) === quote ? quote + quote : escaped));
}
