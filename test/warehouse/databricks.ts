import { readFileSync } from "node:fs";
import { DBSQLClient } from "@databricks/sql";
import Fastify from "fastify";
import { makeCertificates } from "../support/certificates.ts";
import { startSpark } from "../support/spark.ts";
import { DUCKDB_TYPES, type Rig } from "./rig.ts";

export const TOKEN = "dapi+secret";
const PATH = "/sql/1.0/warehouses/abc";

// Databricks's Thrift protocol differs from Spark's in three fields that its driver depends on. In Thrift's binary form a
// field is a type, a number and a value, and a zero ends a structure.
const DATABRICKS_PROTOCOL = Buffer.from("080001fffffff9", "hex");
const HIVE_PROTOCOL_V10 = Buffer.from("08000100000009", "hex");
const COLUMN_BASED_RESULT = Buffer.from("08050100000001", "hex");
const COLUMN_POSITION = Buffer.from("00080003", "hex");

/** Counts columns from 1 instead of 0, and says in which form the rows will come. */
function asDatabricksMetadata(message: Buffer): Buffer {
  for (let at = message.indexOf(COLUMN_POSITION); at >= 0; at = message.indexOf(COLUMN_POSITION, at + 8))
    message.writeInt32BE(message.readInt32BE(at + 4) + 1, at + 4);
  return Buffer.concat([message.subarray(0, -2), COLUMN_BASED_RESULT, message.subarray(-2)]);
}

const methodOf = (message: Buffer): string => message.toString("utf8", 8, 8 + message.readInt32BE(4));

export interface DatabricksRig extends Rig {
  /** How many sessions Vigil has left open. */
  sessions(): number;
}

/** The real driver and a real Spark SQL server, with a proxy between them that adds TLS, a token and those fields. */
export async function databricksRig(): Promise<DatabricksRig> {
  const spark = await startSpark();
  const { ca, server } = makeCertificates();
  // The rig's own session does not count.
  let sessions = -1;
  const app = Fastify({
    https: { key: readFileSync(server.key), cert: readFileSync(server.cert) },
    forceCloseConnections: true,
    bodyLimit: 2 ** 24,
  });
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.post<{ Body: Buffer }>(PATH, async ({ headers, body }, reply) => {
    if (headers.authorization !== `Bearer ${TOKEN}`) return reply.code(403).send();
    const method = methodOf(body);
    if (method === "OpenSession") HIVE_PROTOCOL_V10.copy(body, body.indexOf(DATABRICKS_PROTOCOL));
    sessions += { OpenSession: 1, CloseSession: -1 }[method] ?? 0;
    const response = await fetch(spark.url, {
      method: "POST",
      body,
      headers: { authorization: `Basic ${btoa("vigil:none")}` },
    });
    const answer = Buffer.from(await response.arrayBuffer());
    return method === "GetResultSetMetadata" ? asDatabricksMetadata(answer) : answer;
  });
  const port = Number(new URL(await app.listen({ host: "127.0.0.1", port: 0 })).port);

  const client = new DBSQLClient({ logger: { log: () => {} } });
  const customCaCert = readFileSync(ca);
  await client.connect({ host: "127.0.0.1", port, path: PATH, token: TOKEN, customCaCert, telemetryEnabled: false });
  const session = await client.openSession();
  const run = async (sql: string) => {
    const operation = await session.executeStatement(sql.replace(/^DELETE FROM/, "TRUNCATE TABLE"));
    const rows = await operation.fetchAll().catch((error) => {
      throw new Error(error.response?.errorMessage?.slice(0, 500) ?? error.message);
    });
    await operation.close();
    return rows.map((row) => Object.values(row));
  };
  for (const sql of ["SET TIME ZONE 'UTC'", "SET spark.sql.ansi.doubleQuotedIdentifiers = true"]) await run(sql);
  const monitored = async (path: string) => (await fetch(`${spark.api}/applications${path}`)).json();

  return {
    settings: {
      platform: "databricks",
      url: `databricks://token:${TOKEN}@127.0.0.1:${port}?http_path=${PATH}&sslrootcert=${ca}`,
      timeout: "3m",
    },
    shortTimeout: "8s",
    prefix: "spark_catalog.default.",
    types: { ...DUCKDB_TYPES, text: "STRING", wall: "TIMESTAMP_NTZ", instant: "TIMESTAMP" },
    // A task looks for a cancel only between the rows that it reads, which a cross join hardly does.
    slowQuery: "SELECT MAX(id % 7) AS n FROM range(1000000000000000)",
    slowWhenWide: true,
    castsLiterals: true,
    plainNamesOnly: true,
    run,
    busy: async () => (await monitored(`/${(await monitored(""))[0].id}/executors`))[0].activeTasks,
    stop: () => app.close().then(spark.stop),
    sessions: () => sessions,
  };
}
