import Fastify from "fastify";
import { Trino } from "trino-client";
import type { TrinoServer } from "../support/trino.ts";
import { eventually } from "../support/vigil.ts";
import { DUCKDB_TYPES, type Rig } from "./rig.ts";

const clientOf = ({ port }: TrinoServer, source: string, schema?: string) =>
  Trino.create({
    server: `http://127.0.0.1:${port}`,
    source,
    catalog: "lake",
    schema,
    extraHeaders: { "X-Trino-User": "owner", "X-Trino-Time-Zone": "UTC" },
  });

async function rowsOf(pages) {
  const rows = [];
  for await (const { error, data = [] } of pages) {
    if (error) throw Object.assign(new Error(error.message), error);
    rows.push(...data);
  }
  return rows;
}

/** A schema of its own on a real Trino. */
export async function trinoRig(server: TrinoServer, schema = "sales"): Promise<Rig> {
  const client = clientOf(server, "test", schema);
  const run = async (sql: string) => rowsOf(await client.query(sql));
  // It takes queries some seconds before it has found itself as a worker that can read a table.
  await eventually(async () => {
    await run(`CREATE SCHEMA IF NOT EXISTS ${schema}`);
    await run("CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS n");
    return (await run("SELECT n, COUNT(*) FROM ready GROUP BY n")).length > 0;
  }, 120_000);
  const busy = "SELECT 1 FROM system.runtime.queries WHERE source = 'vigil' AND state NOT IN ('FINISHED', 'FAILED')";
  return {
    settings: { platform: "trino", url: `trino://vigil@127.0.0.1:${server.port}`, timeout: "3m" },
    shortTimeout: "8s",
    prefix: `lake.${schema}.`,
    types: { ...DUCKDB_TYPES, text: "VARCHAR", instant: "TIMESTAMP WITH TIME ZONE" },
    slowWhenWide: true,
    castsLiterals: true,
    foldsNames: true,
    run: (sql) => run(sql.replace(/^DELETE FROM/, "TRUNCATE TABLE")),
    busy: async () => (await run(busy)).length,
    stop: async () => {},
  };
}

export interface AthenaRig extends Rig {
  started: { QueryString: string; WorkGroup?: string; ResultConfiguration?: object }[];
  /** Columns to report as partition keys, which a table in memory cannot have. */
  partitions: Set<string>;
  service: { scannedBytes: number; refusal?: string };
}

/** The real SDK, talking to a stand-in for Athena's API on loopback, which runs each query on a real Trino. */
export async function athenaRig(server: TrinoServer): Promise<AthenaRig> {
  const trino = await trinoRig(server, "glue");
  const client = clientOf(server, "vigil");
  const [started, partitions] = [[], new Set<string>()];
  const service: AthenaRig["service"] = { scannedBytes: 0 };
  const executions = new Map<string, { Status: object; rows?: unknown[][] }>();
  const cancels = new Map<string, () => Promise<unknown>>();
  const PAGE_ROWS = 100;

  const actions = {
    async StartQueryExecution(request) {
      started.push(request);
      const keys = ["", ...partitions].map((name) => `'${name}'`);
      const sql = request.QueryString.replaceAll('"awsdatacatalog".', '"lake".').replace(
        "extra_info",
        `IF(column_name IN (${keys}), 'partition key')`,
      );
      const pages = await client.query(sql);
      const { id, nextUri } = pages.iter.queryResult;
      cancels.set(id, () => client.client.request({ method: "DELETE", url: nextUri }));
      executions.set(id, { Status: { State: "RUNNING" } });
      rowsOf(pages).then(
        (rows) => executions.set(id, { Status: { State: "SUCCEEDED" }, rows: [["heading"], ...rows] }),
        ({ errorName, errorType, message }) => {
          const AthenaError = { ErrorCategory: errorType === "USER_ERROR" ? 2 : 1, Retryable: false };
          executions.set(id, {
            Status: { State: "FAILED", StateChangeReason: `${errorName}: ${message}`, AthenaError },
          });
        },
      );
      return { QueryExecutionId: id };
    },
    GetQueryExecution({ QueryExecutionId }) {
      const isMetadata = started.at(-1).QueryString.includes("information_schema");
      const Statistics = { DataScannedInBytes: isMetadata ? 0 : service.scannedBytes };
      return { QueryExecution: { Status: executions.get(QueryExecutionId).Status, Statistics } };
    },
    GetQueryResults({ QueryExecutionId, NextToken = "0" }) {
      const { rows } = executions.get(QueryExecutionId);
      const end = Number(NextToken) + PAGE_ROWS;
      const Rows = rows
        .slice(Number(NextToken), end)
        .map((row) => ({ Data: row.map((value) => (value === null ? {} : { VarCharValue: String(value) })) }));
      return { ResultSet: { Rows }, NextToken: end < rows.length ? String(end) : undefined };
    },
    StopQueryExecution: ({ QueryExecutionId }) =>
      cancels
        .get(QueryExecutionId)()
        .then(() => ({})),
  };

  const app = Fastify({ forceCloseConnections: true });
  app.addContentTypeParser(
    "application/x-amz-json-1.1",
    { parseAs: "string" },
    app.getDefaultJsonParser("error", "error"),
  );
  app.post("/", ({ headers, body }, reply) =>
    service.refusal
      ? reply.code(400).send({ __type: service.refusal, message: "Refused." })
      : actions[String(headers["x-amz-target"]).replace("AmazonAthena.", "")](body),
  );
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: await app.listen({ host: "127.0.0.1", port: 0 }),
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
  });
  return {
    ...trino,
    settings: {
      platform: "athena",
      url: "athena://us-east-1?workgroup=probes&output=s3://results/vigil/",
      timeout: "3m",
    },
    prefix: "glue.",
    stop: () => app.close(),
    started,
    partitions,
    service,
  };
}
