import { InputError, messageOf, UnavailableError } from "../base/errors.ts";
import type { Engine } from "./engine.ts";

const DENIED = "permission was denied";
const TIMED_OUT = "the query was stopped after its timeout";
const BAD_VALUE = "a value could not be converted or computed";
const BAD_QUERY = "the warehouse refused the query";

/** What the engines' codes mean, and whether trying again cannot help. The first match wins. */
const CAUSES: [code: RegExp, words: string, permanent: boolean][] = [
  [/^(42501|ER_(TABLE|COLUMN|DB)?_?ACCESS_DENIED_ERROR|accessDenied|Permission Error)$/, DENIED, true],
  [/^(57014|ER_QUERY_TIMEOUT|70100|PROTOCOL_SEQUENCE_TIMEOUT)$/, TIMED_OUT, false],
  [/^bytesBilledLimitExceeded$/, "the query would bill more than max_bytes_billed", true],
  [/^(25006|SQLITE_READONLY)$/, "the query tried to write", true],
  [/^(2[12]...|(Conversion|Invalid Input|Out of Range) Error)$/, BAD_VALUE, true],
  [/^(42...|0A000|(Binder|Catalog|Parser) Error|SQLITE_ERROR|invalidQuery)$/, BAD_QUERY, true],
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

/** A driver quotes the value that it failed on, so of its error only the code is passed on, with our own words. */
function withoutValues(error: unknown): Error {
  if (error instanceof InputError || error instanceof UnavailableError) return error;
  const codes = codesOf(error);
  const [, words = "the query failed", permanent] =
    CAUSES.find(([pattern]) => codes.some((code) => pattern.test(code))) ?? [];
  const message = codes.length > 0 ? `${words} (${codes.join(", ")})` : words;
  return permanent ? new InputError(message) : new UnavailableError(message);
}

/** The same engine, whose failed queries reveal nothing of any row. `describe` reads none, so its errors stay whole. */
export function hidingValues(engine: Engine): Engine {
  return {
    ...engine,
    query: (sql, zone) => engine.query(sql, zone).catch((error) => Promise.reject(withoutValues(error))),
  };
}
