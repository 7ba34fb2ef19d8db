import { setTimeout as sleep } from "node:timers/promises";
import type { Athena, QueryExecutionStatus } from "@aws-sdk/client-athena";
import { InputError } from "../../base/errors.ts";
import { parseServiceUrl } from "../../config/service-url.ts";
import { type Connect, importDriver, onlySelect } from "../engine.ts";
import { OVER_BYTE_CAP, ServiceError } from "../query-errors.ts";
import { RemoteQueries } from "./remote-queries.ts";
import { describeTable, dialect } from "./trino-sql.ts";

const POLL_MS = { first: 50, longest: 1000 };
const MAX_QUERY_BYTES = 262_144;
/** Athena's category for errors that are the query's fault. */
const USER_ERROR = 2;

/** The SDK gives an error's code as its name. */
function rethrowWithCode(error: Error & { code?: string }): never {
  throw error.code || error.name === "Error" ? error : new ServiceError(error.message, error.name);
}

function failureOf({ State, StateChangeReason = "", AthenaError }: QueryExecutionStatus): Error {
  // The reason starts with Trino's name for the error, if the query got as far as Trino.
  const name = /^[A-Z]+(_[A-Z]+)+(?=: )/.exec(StateChangeReason)?.[0];
  const isPermanent = AthenaError?.ErrorCategory === USER_ERROR && !AthenaError.Retryable;
  return new ServiceError(StateChangeReason, name ?? `${State} ${AthenaError?.ErrorType ?? ""}`.trim(), isPermanent);
}

/** Athena has no cap for one query, so the bytes that it has scanned are watched while it runs. */
async function waitFor(client: Athena, QueryExecutionId: string, maxBytes: number, signal: AbortSignal): Promise<void> {
  for (let pause = POLL_MS.first; ; pause = Math.min(1.5 * pause, POLL_MS.longest)) {
    await sleep(pause, undefined, { signal });
    const { QueryExecution } = await client.getQueryExecution({ QueryExecutionId }).catch(rethrowWithCode);
    const { Status = {}, Statistics } = QueryExecution ?? {};
    if (Status.State === "SUCCEEDED") return;
    if (Status.State === "FAILED" || Status.State === "CANCELLED") throw failureOf(Status);
    if ((Statistics?.DataScannedInBytes ?? 0) > maxBytes) throw new InputError(OVER_BYTE_CAP);
  }
}

async function resultOf(client: Athena, QueryExecutionId: string): Promise<unknown[][]> {
  const rows: unknown[][] = [];
  let NextToken: string | undefined;
  do {
    const page = await client.getQueryResults({ QueryExecutionId, NextToken }).catch(rethrowWithCode);
    for (const { Data = [] } of page.ResultSet?.Rows ?? []) rows.push(Data.map((cell) => cell.VarCharValue ?? null));
    NextToken = page.NextToken;
  } while (NextToken);
  // The first row holds the columns' names.
  return rows.slice(1);
}

/** `athena://region/catalog?workgroup=…&output=s3://…` */
export const connect: Connect = async ({ url, timeout, max_bytes_billed }) => {
  const sdk = await importDriver("@aws-sdk/client-athena@3", () => import("@aws-sdk/client-athena"));
  const { host, options } = parseServiceUrl(url);
  const client = new sdk.Athena({ region: host, profile: options.profile, userAgentAppId: "vigil" });
  const queries = new RemoteQueries(timeout);

  const query = (sql: string): Promise<unknown[][]> =>
    queries.run(async () => {
      if (Buffer.byteLength(sql) > MAX_QUERY_BYTES)
        throw new InputError("the query is longer than the 256 KB that Athena allows");
      const { QueryExecutionId = "" } = await client
        .startQueryExecution({
          QueryString: onlySelect(sql),
          WorkGroup: options.workgroup,
          ResultConfiguration: options.output ? { OutputLocation: options.output } : undefined,
        })
        .catch(rethrowWithCode);
      return {
        rows: (signal) =>
          waitFor(client, QueryExecutionId, max_bytes_billed, signal).then(() => resultOf(client, QueryExecutionId)),
        cancel: () => client.stopQueryExecution({ QueryExecutionId }),
      };
    });

  return {
    dialect,
    describe: (name) => describeTable(query, name),
    query,
    close: () => queries.close().then(() => client.destroy()),
  };
};
