import type { DBSQLClient } from "@databricks/sql";
import { takeWhile } from "es-toolkit";
import pTimeout from "p-timeout";
import { DAY, HOUR } from "../../base/dates.ts";
import { parseServiceUrl } from "../../config/service-url.ts";
import { type Dialect, ISO_PATTERN, NUMBER_PATTERN, STANDARD } from "../dialect.ts";
import { type Connect, importDriver, onlySelect } from "../engine.ts";
import { ServiceError } from "../query-errors.ts";
import { authorityOf } from "./authority.ts";
import { ACKNOWLEDGE_MS, RemoteQueries } from "./remote-queries.ts";

type Session = Awaited<ReturnType<DBSQLClient["openSession"]>>;
type Operation = Awaited<ReturnType<Session["executeStatement"]>>;

const { double } = STANDARD;
const midnight = (date: string): string => `${double(`UNIX_DATE(${date})`)} * ${DAY}`;

export const dialect: Dialect = {
  ...STANDARD,
  quote: (identifier) => `\`${identifier.replaceAll("`", "``")}\``,
  notNan: (value) => `NANVL(${value}, NULL)`,
  parseNumber: (text) => `CASE WHEN ${text} RLIKE ${NUMBER_PATTERN} THEN TRY_CAST(${text} AS DOUBLE) END`,
  isIso: (text) => `${text} RLIKE ${ISO_PATTERN}`,
  // Every function that gives a wall time's seconds reads it in the session's zone.
  seconds: (value, type) =>
    ({
      date: `(${midnight(value)})`,
      wall: `(${midnight(`CAST(${value} AS DATE)`)} + HOUR(${value}) * ${HOUR} + MINUTE(${value}) * 60 + SECOND(${value}))`,
      instant: double(`UNIX_SECONDS(${value})`),
    })[type],
  timeLiteral: (text, type) =>
    ({ date: `DATE '${text.slice(0, 10)}'`, wall: `TIMESTAMP_NTZ '${text}'`, instant: `TIMESTAMP '${text}Z'` })[type],
  text: (value) => `CAST(${value} AS STRING)`,
  hash: (text) => `PMOD(XXHASH64(${text}), 16777216)`,
  dateIn: (instant, zone) => `CAST(CONVERT_TIMEZONE('${zone}', ${instant}) AS DATE)`,
  // Spark copies every row once for each COUNT(DISTINCT).
  countDistinct: (value) => `SIZE(COLLECT_SET(${value}))`,
  timestamp: "instant",
};

/** The SQLSTATEs for a table, and for a schema or a catalog, that is not there. */
const NOT_FOUND = ["42P01", "42704"];

interface DriverError {
  message: string;
  code?: unknown;
  statusCode?: number;
  errorCode?: string;
  response?: { sqlState?: string; displayMessage?: string; errorMessage?: string };
}

/** The driver has a kind of error for HTTP, for Thrift and for a query, and one of them is not an Error. */
function rethrowWithCode({ message, code, statusCode, errorCode, response }: DriverError): never {
  // Databricks answers a token that is wrong or has expired with 403.
  if (statusCode)
    throw new ServiceError(`Databricks answered with status ${statusCode}`, statusCode === 403 ? 401 : statusCode);
  // A Java stack trace may follow the message.
  const [reason] = (response?.displayMessage ?? response?.errorMessage ?? message).split("\n\tat ");
  throw new ServiceError(reason, response?.sqlState ?? errorCode ?? (typeof code === "string" ? code : undefined));
}

/** `databricks://token:secret@host?http_path=…&catalog=…` */
export const connect: Connect = async (settings, baseDir) => {
  const sdk = await importDriver("@databricks/sql@2", () => import("@databricks/sql"));
  const url = parseServiceUrl(settings.url);
  const { user, password, host, port, options } = url;
  const { timeout } = settings;
  const seconds = Math.ceil(timeout / 1000);
  // Its own logger writes to stdout.
  const client = new sdk.DBSQLClient({ logger: { log: () => {} } });
  await client.connect({
    host,
    port,
    path: options.http_path ?? "",
    ...(user === "token"
      ? { token: password }
      : {
          authType: "databricks-oauth",
          oauthClientId: user,
          oauthClientSecret: password,
          useDatabricksOAuthInAzure: true,
        }),
    customCaCert: authorityOf(url, baseDir),
    userAgentEntry: "Vigil",
    telemetryEnabled: false,
    // A cancel must still get through after the query's own time is up.
    socketTimeout: 2 * timeout,
    retriesTimeout: timeout,
  });
  const queries = new RemoteQueries(timeout);

  const submit = async (session: Session, sql: string, zone: string | undefined): Promise<Operation> => {
    if (zone) await (await session.executeStatement(`SET TIME ZONE '${zone}'`)).finished();
    // With `maxRows` the call would wait for the first rows, and until then the query could not be cancelled.
    return session.executeStatement(sql, { maxRows: null, queryTimeout: seconds, useCloudFetch: false });
  };

  // Each query has a session of its own. A session remembers a Parquet table's files, and would not see the next load.
  const run = (sql: string, zone?: string): Promise<unknown[][]> =>
    queries.run(async () => {
      const configuration = { STATEMENT_TIMEOUT: String(seconds) };
      const session = await client.openSession({ configuration }).catch(rethrowWithCode);
      const release = (): Promise<unknown> => session.close().catch(() => {});
      const operation = await submit(session, sql, zone).catch((error) => release().then(() => rethrowWithCode(error)));
      return {
        async rows() {
          const rows = await operation.fetchAll().catch(rethrowWithCode).finally(release);
          return rows.map((row) => Object.values(row));
        },
        cancel: () => operation.cancel(),
      };
    });

  return {
    dialect,
    async describe({ database = "", schema = "", table }) {
      const path = [database, schema, table];
      const rows = await run(`DESCRIBE TABLE ${path.map(dialect.quote).join(".")}`).catch((error: ServiceError) => {
        if (NOT_FOUND.includes(String(error.code))) return undefined;
        throw error;
      });
      // Sections on partitions and clustering follow the columns, each under a heading that has no type.
      const listed = rows && takeWhile(rows as string[][], ([, type]) => Boolean(type));
      return listed && { path, columns: listed.map(([name = "", type = ""]) => ({ name, type })) };
    },
    query: async (sql, zone) => run(onlySelect(sql), zone),
    async close() {
      await queries.close();
      // A session that cannot be closed ends by itself.
      await pTimeout(
        client.close().catch(() => {}),
        { milliseconds: ACKNOWLEDGE_MS, message: false },
      );
    },
  };
};
