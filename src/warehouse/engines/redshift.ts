import { type Dialect, STANDARD } from "../dialect.ts";
import { type Connect, layoutOf } from "../engine.ts";
import { dialect as postgres } from "./postgres.ts";
import { readOnlyPool } from "./postgres-pool.ts";

const DEFAULT_PORT = "5439";

export const dialect: Dialect = {
  ...STANDARD,
  double: postgres.double,
  parseNumber: postgres.parseNumber,
  isIso: postgres.isIso,
  // DATE_PART takes a timestamp with no zone, and would convert an instant in the session's.
  seconds: (value, type) =>
    `DATE_PART('epoch', ${type === "instant" ? `${value} AT TIME ZONE 'UTC'` : `CAST(${value} AS TIMESTAMP)`})`,
  // A bare VARCHAR is cut at 256 bytes.
  text: (value) => `CAST(${value} AS VARCHAR(65535))`,
  booleanText: (value) => `CASE WHEN ${value} THEN 'true' WHEN NOT ${value} THEN 'false' END`,
  hash: (text) => `STRTOL(SUBSTRING(MD5(${text}), 1, 6), 16)`,
};

/** Redshift takes a backslash for an escape in every string. */
const literal = (text: string): string => `'${text.replace(/['\\]/g, "$&$&")}'`;

/** A cluster is usually reached over the internet, so TLS is required unless the URL says otherwise. */
function postgresUrl(text: string): string {
  const url = new URL(text.replace(/^redshift:/, "postgres:"));
  url.port ||= DEFAULT_PORT;
  const { searchParams } = url;
  if (!searchParams.has("sslmode") && !searchParams.has("sslrootcert")) searchParams.set("sslmode", "require");
  return url.href;
}

/** `redshift://user:password@host/database`. Redshift speaks Postgres's protocol, and has none of its catalog functions. */
export const connect: Connect = (settings) => {
  const { run, close } = readOnlyPool({ ...settings, url: postgresUrl(settings.url) });
  return {
    dialect,
    async describe(name) {
      // Unlike information_schema, this lists late-binding views and external tables.
      const rows = (await run(`SELECT table_schema, table_name, column_name, data_type FROM svv_columns
        WHERE LOWER(table_name) = LOWER(${literal(name.table)}) AND LOWER(table_schema) = LOWER(${literal(name.schema ?? "public")})
        ORDER BY ordinal_position`)) as [string, string, string, string][];
      const listings = rows.map(([schema, table, name, type]) => ({ path: [schema, table], name, type }));
      return layoutOf(listings, name, dialect);
    },
    query: run,
    close,
  };
};
