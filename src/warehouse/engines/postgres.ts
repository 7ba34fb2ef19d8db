import pg from "pg";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, layoutOf, toRow } from "../engine.ts";

const double = (value: string): string => `CAST(${value} AS DOUBLE PRECISION)`;

export const dialect: Dialect = {
  ...STANDARD,
  double,
  parseNumber: (text) => `CASE WHEN ${text} ~ ${NUMBER_PATTERN} THEN ${double(text)} END`,
  isIso: (text) => `${text} ~ ${ISO_PATTERN}`,
  // EXTRACT gives a NUMERIC, which is several times slower.
  seconds: (value) => `DATE_PART('epoch', ${value})`,
};

// Unlike information_schema, this lists materialized views, and columns that we have no right to read: those must fail
// the probe, not pass for dropped.
const COLUMNS = `SELECT n.nspname, c.relname, a.attname,
    CASE WHEN t.typtype = 'e' THEN 'enum' ELSE format_type(COALESCE(NULLIF(t.typbasetype, 0), t.oid), NULL) END
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  JOIN pg_type t ON t.oid = a.atttypid
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(c.relname) = lower($1)
    AND COALESCE(lower(n.nspname) = lower($2), pg_table_is_visible(c.oid))
    AND lower(current_database()) = lower(COALESCE($3, current_database()))
  ORDER BY a.attnum`;

export const connect: Connect = ({ url, timeout, concurrency }) => {
  const pool = new pg.Pool({
    connectionString: url,
    max: concurrency,
    application_name: "vigil",
    connectionTimeoutMillis: timeout,
    // The server stops a slow query. This is for a server that has gone silent.
    query_timeout: timeout + 2000,
  });
  const busy = new Set<pg.PoolClient>();
  // A dropped connection fails its query, or is replaced if it was idle.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

  // Settings last for one transaction, because a pooler such as PgBouncer shares sessions and refuses start-up options.
  const run = async (sql: string): Promise<unknown[][]> => {
    const client = await pool.connect();
    const text = `BEGIN READ ONLY; SET LOCAL statement_timeout = ${Math.ceil(timeout)}; ${sql}; ROLLBACK`;
    let failed = true;
    busy.add(client);
    try {
      const results = (await client.query({ text, rowMode: "array" })) as unknown as pg.QueryArrayResult[];
      failed = false;
      return results[2]?.rows ?? [];
    } finally {
      busy.delete(client);
      client.release(failed);
    }
  };

  return {
    dialect,
    async describe(name) {
      const values = [name.table, name.schema, name.database].map((part) => (part ? pg.escapeLiteral(part) : "NULL"));
      const rows = await run(COLUMNS.replace(/\$(\d)/g, (_, n: string) => values[Number(n) - 1] ?? ""));
      const listings = (rows as [string, string, string, string][]).map(([schema, table, name, type]) => ({
        path: [schema, table],
        name,
        type,
      }));
      return layoutOf(listings, name, dialect);
    },
    query: async (sql) => (await run(sql)).map(toRow),
    async close() {
      await Promise.all([pool.end(), ...[...busy].map((client) => (client as unknown as pg.Client).end())]);
    },
  };
};
