import { pathToFileURL } from "node:url";
import Database from "libsql/promise";
import { type Dialect, STANDARD } from "../dialect.ts";
import { type Connect, layoutOf } from "../engine.ts";
import { Deadlines } from "./deadlines.ts";
import { existingFile } from "./file.ts";

const isoSeconds = (text: string): string => `UNIXEPOCH(SUBSTR(${text}, 1, 16))`;

/** SQLite has no hash function, so this mixes a text's length with its first and last characters. */
function hash(text: string): string {
  const terms = [1, 2, 3, 4, 5, -4, -3, -2, -1].map(
    (position, n) => `COALESCE(UNICODE(SUBSTR(${text}, ${position}, 1)), 0) * ${(10_368_889 * (n + 1) ** 2) % 2 ** 24}`,
  );
  return `((LENGTH(${text}) * 7919 + ${terms.join(" + ")}) % 16777213)`;
}

export const dialect: Dialect = {
  ...STANDARD,
  // A name in double quotes that matches no column would be taken for a string.
  quote: (identifier) => `\`${identifier.replaceAll("`", "``")}\``,
  loose: true,
  notNan: (value) => value,
  // The comparison converts the text only if all of it is a number, whereas the cast takes any prefix.
  parseNumber: (text) => `CASE WHEN CAST(${text} AS NUMERIC) = ${text} THEN CAST(${text} AS REAL) END`,
  isIso: (text) => `${text} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'`,
  seconds: isoSeconds,
  isoSeconds: (text) => `CAST(${isoSeconds(text)} AS REAL)`,
  deviation: (value) => `SQRT(MAX(0, AVG(${value} * ${value}) - AVG(${value}) * AVG(${value})))`,
  hash,
  remainder: (integer, divisor) => `(${integer} % ${divisor})`,
  fence: "LIMIT -1",
};

const COLUMNS = `SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_xinfo(t.name) c
  WHERE t.type IN ('table', 'view') AND t.name = ? COLLATE NOCASE AND c.hidden <> 1 ORDER BY c.cid`;

export const connect: Connect = ({ url, timeout }, baseDir) => {
  const deadlines = new Deadlines(timeout);

  // Each query opens its own connection, so it sees a file that has been replaced, and holds no lock between probes.
  const run = async (sql: string, ...parameters: string[]): Promise<unknown[][]> => {
    const database = new Database(`${pathToFileURL(await existingFile(url, baseDir))}?mode=ro`, { timeout });
    const query = async (): Promise<unknown[][]> => {
      // The driver takes only a query's first step off the main thread, so that step has to do all the work.
      const statement = await database.prepare(`WITH answer AS MATERIALIZED (${sql}) SELECT * FROM answer`);
      return statement.raw(true).all(parameters);
    };
    return deadlines.run(database, query).finally(() => database.close());
  };

  return {
    dialect,
    async describe(name) {
      const rows = (await run(COLUMNS, name.table)) as [string, string, string][];
      const listings = rows.map(([table, name, type]) => ({ path: [table], name, type }));
      return layoutOf(listings, name, dialect);
    },
    query: (sql) => run(sql),
    async close() {
      deadlines.stopAll();
    },
  };
};
