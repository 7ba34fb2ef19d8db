import { InputError, messageOf, UnavailableError } from "../base/errors.ts";
import type { Engine } from "./engine.ts";

/** The warehouse refused the user or the password. Trying too often can lock the account. */
export class LoginError extends InputError {}

/** A service's error with its code, for a driver whose own errors keep that elsewhere. */
export class ServiceError extends Error {
  readonly code: string | number | undefined;
  /** The service says that the query is at fault. */
  readonly isBadQuery: boolean;

  constructor(message: string | undefined, code: string | number | undefined, isBadQuery = false) {
    super(message);
    this.code = code;
    this.isBadQuery = isBadQuery;
  }
}

/** SQLSTATEs, then the codes of MySQL, of Snowflake, of HTTP, of Google's APIs and of Amazon's. */
const LOGIN_REFUSED =
  /^(28...|ER_(ACCOUNT_HAS_BEEN_LOCKED|HOST_IS_BLOCKED)|390(10[0126]|144|303)|401|authError|(UnrecognizedClient|InvalidSignature)Exception)$/;
/** PgBouncer gives all its errors one code, and token services give none. */
const LOGIN_REFUSED_TEXT = /^(SASL|password) authentication failed|^SASL: .*password must be|^invalid_(grant|client)\b/;

export const OVER_BYTE_CAP = "the query would bill more than max_bytes_billed";
const DENIED = "permission was denied";
const TIMED_OUT = "the query was stopped after its timeout";
const BAD_VALUE = "a value could not be converted or computed";
const BAD_QUERY = "the warehouse refused the query";

/** What the engines' codes mean, and whether trying again cannot help. The first match wins. */
const CAUSES: [code: RegExp, words: string, permanent: boolean][] = [
  [/^(28...|42501|ER_(TABLE|COLUMN|DB)?_?ACCESS_DENIED_ERROR|accessDenied|Permission Error)$/, DENIED, true],
  [/^(40[13]|PERMISSION_DENIED|AccessDeniedException)$/, DENIED, true],
  [/^CredentialsProviderError$/, "no AWS credentials were found", false],
  [/^(57014|ER_QUERY_TIMEOUT|70100|PROTOCOL_SEQUENCE_TIMEOUT|EXCEEDED_TIME_LIMIT|TIMEOUT)$/, TIMED_OUT, false],
  [/^(USER_CANCELED|ADMINISTRATIVELY_\w+|ABANDONED_QUERY|CANCELL?ED)$/, "the warehouse cancelled the query", false],
  [/^bytesBilledLimitExceeded$/, OVER_BYTE_CAP, true],
  [/^(25006|SQLITE_READONLY)$/, "the query tried to write", true],
  [/^(2[12]...|(Conversion|Invalid Input|Out of Range) Error)$/, BAD_VALUE, true],
  [/^(INVALID_(CAST|FUNCTION)_ARGUMENT|DIVISION_BY_ZERO|NUMERIC_VALUE_OUT_OF_RANGE)$/, BAD_VALUE, true],
  [
    /^(42...|0A000|02000|3D000|(Binder|Catalog|Parser) Error|SQLITE_ERROR|invalidQuery|InvalidRequestException)$/,
    BAD_QUERY,
    true,
  ],
  [/^(08...|57P0.|E[A-Z]{3,}|PROTOCOL_CONNECTION_LOST)$/, "the connection was lost", false],
];

/** The codes that a driver's error carries. Only DuckDB's has to be taken from the start of its message. */
function codesOf(error: unknown): string[] {
  const { code, sqlState, errors } = error as { code?: unknown; sqlState?: unknown; errors?: { reason?: unknown }[] };
  const kind = /^[A-Z][A-Za-z ]{1,20} Error(?=:)/.exec(messageOf(error))?.[0];
  return [code, sqlState, errors?.[0]?.reason, kind].flatMap((one) =>
    /^[\w ]{1,40}$/.test(String(one ?? "")) ? String(one) : [],
  );
}

/** Our words for a driver's error, and the class that says whether to try again. */
function causeOf(error: unknown): { words: string; Kind: new (message: string) => Error } {
  const codes = codesOf(error);
  const isBadQuery = error instanceof ServiceError && error.isBadQuery;
  const [, words = isBadQuery ? BAD_QUERY : "the query failed", permanent = isBadQuery] =
    CAUSES.find(([pattern]) => codes.some((code) => pattern.test(code))) ?? [];
  return { words, Kind: permanent ? InputError : UnavailableError };
}

const isOurs = (error: unknown): boolean => error instanceof InputError || error instanceof UnavailableError;

/** A driver quotes the value that it failed on, so of its error only the code is passed on, with our own words. */
function rethrowWithoutValues(error: unknown): never {
  if (isOurs(error)) throw error;
  const codes = codesOf(error);
  const { words, Kind } = causeOf(error);
  throw new Kind(codes.length > 0 ? `${words} (${codes.join(", ")})` : words);
}

/** Every read starts with `describe`. A later query can have a login's code for another reason, such as a view's definer. */
function rethrowFromDescribe(error: unknown): never {
  if (isOurs(error)) throw error;
  const [codes, message] = [codesOf(error), messageOf(error)];
  if (codes.some((code) => LOGIN_REFUSED.test(code)) || LOGIN_REFUSED_TEXT.test(message)) throw new LoginError(message);
  throw new (causeOf(error).Kind)(message);
}

/** The same engine, whose failed queries reveal nothing of any row. `describe` reads none, so its messages stay whole. */
export function hidingValues(engine: Engine): Engine {
  return {
    ...engine,
    describe: (name) => engine.describe(name).catch(rethrowFromDescribe),
    query: (sql, zone) => engine.query(sql, zone).catch(rethrowWithoutValues),
  };
}
