import { setMaxListeners } from "node:events";
import type { QueryResult } from "trino-client";
import { parseServiceUrl, usesTls } from "../../config/service-url.ts";
import { type Connect, importDriver, onlySelect } from "../engine.ts";
import { ServiceError } from "../query-errors.ts";
import { authorityOf } from "./authority.ts";
import { RemoteQueries } from "./remote-queries.ts";
import { describeTable, dialect } from "./trino-sql.ts";

/** The driver's HTTP client, which it does not export. */
interface Http {
  clientConfig: object;
  request(config: { method: string; url: string }): Promise<unknown>;
}

/** Trino answers a query that fails with a result. An HTTP status means that it never looked at the query. */
function rethrowWithStatus(error: Error & { status?: number }): never {
  throw error.status ? new ServiceError(`Trino answered with status ${error.status}`, error.status) : error;
}

function rowsOf({ error, data = [] }: QueryResult): unknown[][] {
  if (!error) return data;
  throw new ServiceError(error.message, error.errorName, error.errorType === "USER_ERROR");
}

/** `trino://user:password@host:port/catalog` */
export const connect: Connect = async (settings, baseDir) => {
  const { Trino, BasicAuth } = await importDriver("trino-client@0.2", () => import("trino-client"));
  const url = parseServiceUrl(settings.url);
  const { user, password, host, port = usesTls(url) ? 443 : 8080, options } = url;
  const client = Trino.create({
    server: `${usesTls(url) ? "https" : "http"}://${host}:${port}`,
    source: "vigil",
    auth: password ? new BasicAuth(user, password) : undefined,
    ssl: { ca: authorityOf(url, baseDir) },
    // With an empty user Trino takes the token's. The driver's own default is the name of this process's user.
    extraHeaders: { "X-Trino-User": user, ...(options.token && { Authorization: `Bearer ${options.token}` }) },
  });
  const http = (client as unknown as { client: Http }).client;
  // The driver has no option for either, and without them a server that has gone silent would keep its sockets for ever.
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  Object.assign(http.clientConfig, { timeout: 2 * settings.timeout, signal: closed.signal });
  const queries = new RemoteQueries(settings.timeout);

  const query = (sql: string, zone?: string): Promise<unknown[][]> =>
    queries.run(async () => {
      const request = { query: onlySelect(sql), extraHeaders: { ...(zone && { "X-Trino-Time-Zone": zone }) } };
      const pages = await client.query(request).catch(rethrowWithStatus);
      // The driver shows a query's state only with its first rows, which is too late for cancelling it.
      const { iter } = pages as unknown as { iter: { queryResult: QueryResult } };
      const first = iter.queryResult;
      return {
        async rows() {
          const later = await pages.fold<QueryResult[]>([], (page, all) => [...all, page]).catch(rethrowWithStatus);
          return [first, ...later].flatMap(rowsOf);
        },
        // The driver cancels by id. Trino acknowledges that for a query that it has yet to dispatch, and then runs it.
        async cancel() {
          const { nextUri } = iter.queryResult;
          if (nextUri) await http.request({ method: "DELETE", url: nextUri });
        },
      };
    });

  return {
    dialect,
    describe: (name) => describeTable(query, name),
    query,
    close: () => queries.close().then(() => closed.abort()),
  };
};
