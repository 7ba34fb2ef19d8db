import pg from "pg";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, layoutOf } from "../engine.ts";
import type { LockWatch } from "./lock-watch.ts";
import { readOnlyPool } from "./postgres-pool.ts";

const double = (value: string): string => `CAST(${value} AS DOUBLE PRECISION)`;

export const dialect: Dialect = {
  ...STANDARD,
  double,
  parseNumber: (text) => `CASE WHEN ${text} ~ ${NUMBER_PATTERN} THEN ${double(text)} END`,
  isIso: (text) => `${text} ~ ${ISO_PATTERN}`,
  // EXTRACT gives a NUMERIC, which is several times slower.
  seconds: (value) => `DATE_PART('epoch', ${value})`,
  hash: (text) => `(HASHTEXT(${text}) & 16777215)`,
  fence: "OFFSET 0",
};

// Unlike information_schema, this lists materialized views, and columns that we have no right to read: those must fail
// the probe, not pass for dropped.
const COLUMNS = `SELECT n.nspname, c.relname, a.attname,
    CASE WHEN t.typtype = 'e' THEN 'enum' ELSE format_type(COALESCE(NULLIF(t.typbasetype, 0), t.oid), NULL) END,
    c.oid, c.relrowsecurity OR c.relkind = 'v'
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  JOIN pg_type t ON t.oid = a.atttypid
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(c.relname) = lower($1)
    AND COALESCE(lower(n.nspname) = lower($2), pg_table_is_visible(c.oid))
    AND lower(current_database()) = lower(COALESCE($3, current_database()))
  ORDER BY a.attnum`;

/** Finds a query by the comment that it starts with, since a pooler hides its process id. This needs no privilege. */
function lockWatchOn(pool: pg.Pool, comment: string): LockWatch {
  const own = "FROM pg_stat_activity WHERE state = 'active' AND starts_with(query, $1)";
  const blockers = "SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted";
  return {
    isBlocking: async () => (await pool.query(`SELECT ${own} AND pid IN (${blockers})`, [comment])).rows.length > 0,
    cancel: () => pool.query(`SELECT pg_cancel_backend(pid) ${own}`, [comment]),
  };
}

// Follows views down to their tables, as the role that each is read as. A policy that shows every row hides nothing.
const restrictionsOn = (oid: number): string => `WITH RECURSIVE reads (relation, reader) AS (
    SELECT CAST(${oid} AS oid), oid FROM pg_roles WHERE rolname = current_user
    UNION SELECT d.refobjid, CASE WHEN CAST(v.reloptions AS text) ~* 'security_invoker=(t|on|y|1)'
      THEN (SELECT oid FROM pg_roles WHERE rolname = current_user) ELSE v.relowner END
    FROM reads JOIN pg_class v ON v.oid = relation AND v.relkind = 'v' JOIN pg_rewrite w ON w.ev_class = v.oid
    JOIN pg_depend d ON d.classid = CAST('pg_rewrite' AS regclass) AND d.objid = w.oid
      AND d.refclassid = CAST('pg_class' AS regclass))
  SELECT 1 FROM reads JOIN pg_class c ON c.oid = relation JOIN pg_roles r ON r.oid = reader,
    LATERAL (SELECT bool_or(polpermissive AND pg_get_expr(polqual, polrelid) = 'true') AS shows_all,
        bool_or(NOT polpermissive AND pg_get_expr(polqual, polrelid) <> 'true') AS narrows
      FROM pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND EXISTS (
        SELECT FROM unnest(polroles) role WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(reader, role, 'USAGE') END)) p
  WHERE c.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls)
    AND (c.relforcerowsecurity OR NOT pg_has_role(reader, c.relowner, 'USAGE'))
    AND (p.shows_all IS NOT TRUE OR p.narrows)`;

export const connect: Connect = (settings) => {
  // The catalog's SQL is written out on this assumption, so that a backslash can never end one of its strings.
  const { run, close } = readOnlyPool(settings, { settings: ["standard_conforming_strings = on"], lockWatchOn });

  return {
    dialect,
    async describe(name) {
      const values = [name.table, name.schema, name.database].map((part) => (part ? pg.escapeLiteral(part) : "NULL"));
      const rows = await run(COLUMNS.replace(/\$(\d)/g, (_, n: string) => values[Number(n) - 1] ?? ""));
      const found = rows as [string, string, string, string, number, boolean][];
      const listings = found.map(([schema, table, name, type]) => ({ path: [schema, table], name, type }));
      const layout = layoutOf(listings, name, dialect);
      const [, , , , oid, mayHideRows] =
        found.find(([schema, table]) => schema === layout?.path[0] && table === layout.path[1]) ?? [];
      if (!layout || !mayHideRows) return layout;
      return { ...layout, restricted: (await run(restrictionsOn(Number(oid)))).length > 0 };
    },
    query: run,
    close,
  };
};
