import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { BigQuery } from "@google-cloud/bigquery";
import Fastify from "fastify";
import { bigQueryOn } from "../../src/warehouse/engines/bigquery.ts";
import { snowflakeOn } from "../../src/warehouse/engines/snowflake.ts";
import { PYTHON } from "../support/python.ts";
import { DUCKDB_TYPES, type Rig } from "./rig.ts";

// Neither service can run locally. Their SQL is parsed by sqlglot in their dialect, and run on DuckDB.

async function transpiledDuckDb(dialect: string, database: string) {
  const python = spawn(PYTHON, [fileURLToPath(new URL("transpile.py", import.meta.url))], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const answers = createInterface(python.stdout)[Symbol.asyncIterator]();
  const instance = await DuckDBInstance.create(":memory:");
  const own = await instance.connect();
  await own.run(
    `SET GLOBAL TimeZone = 'UTC'; ATTACH ':memory:' AS ${database}; CREATE SCHEMA ${database}.sales; USE ${database}.sales`,
  );
  // DuckDB lacks BigQuery's hash, and any other does as well.
  await own.run("CREATE MACRO memory.main.farm_fingerprint(text) AS CAST(hash(text) >> 1 AS BIGINT)");
  await own.run("CREATE MACRO memory.main.safe_parse_date(form, text) AS CAST(try_strptime(text, form) AS DATE)");
  const running = new Set<DuckDBConnection>();
  return {
    own,
    running,
    start(sql: string) {
      python.stdin.write(`${JSON.stringify({ sql, dialect })}\n`);
      const answer = answers.next();
      let cancelled = false;
      const result = (async () => {
        const { sql, error } = JSON.parse((await answer).value);
        if (error) throw new Error(`sqlglot: ${error}`);
        const connection = await instance.connect();
        const watch = setInterval(() => cancelled && connection.interrupt(), 20);
        running.add(connection);
        return connection.runAndReadAll(sql).finally(() => {
          clearInterval(watch);
          running.delete(connection);
        });
      })();
      result.catch(() => {});
      return { result, cancel: () => (cancelled = true) };
    },
    async columns(types: Record<string, string>) {
      const sql = `SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_catalog = '${database}' ORDER BY ordinal_position`;
      const rows = (await own.runAndReadAll(sql)).getRowsJS() as string[][];
      return rows.map(([table, name, type]) => ({ table, name, type: types[type.replace(/\(.*/, "")] ?? type }));
    },
    stop() {
      python.stdin.end();
      instance.closeSync();
    },
  };
}

/** The SDK's connection is replaced, and the SDK is never loaded: importing it queries cloud metadata addresses. */
export async function snowflakeRig(): Promise<Rig & { logins: object[]; expire(): void }> {
  const duck = await transpiledDuckDb("snowflake", "SHOP");
  const types = {
    BIGINT: "NUMBER",
    DECIMAL: "NUMBER",
    DOUBLE: "FLOAT",
    VARCHAR: "TEXT",
    TIMESTAMP: "TIMESTAMP_NTZ",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_TZ",
  };
  await duck.own.run(
    "CREATE TABLE SHOP.main.listing (table_schema TEXT, table_name TEXT, column_name TEXT, data_type TEXT, ordinal_position INT)",
  );
  const logins: object[] = [];
  const create = (options) => {
    const login = logins.push(options);
    const isUp = () => login > expired;
    return {
      connectAsync: async (done) => done(),
      destroy: (done) => done(),
      isUp,
      execute({ sqlText, binds = [], complete }) {
        const bound = binds.reduce((sql, value) => sql.replace("?", () => `'${value.replaceAll("'", "''")}'`), sqlText);
        const { result, cancel } = duck.start(bound.replace('"SHOP".information_schema.columns', "SHOP.main.listing"));
        result.then(
          (reader) => (isUp() ? complete(undefined, {}, reader.getRowsJS()) : complete(new Error("session expired"))),
          complete,
        );
        return { cancel };
      },
    };
  };
  let expired = 0;
  return {
    settings: { platform: "snowflake", url: "snowflake://vigil:p%40ss@acme-prod/shop?warehouse=SMALL&role=READER" },
    engines: { snowflake: async () => ({ connect: (settings, dir) => snowflakeOn(create as never, settings, dir) }) },
    prefix: "shop.sales.",
    types: DUCKDB_TYPES,
    async run(sql) {
      await duck.own.run(sql);
      await duck.own.run("DELETE FROM SHOP.main.listing");
      const columns = (await duck.columns(types)).filter(({ table }) => table !== "listing");
      const quoted = (text) => `'${text.replaceAll("'", "''")}'`;
      const rows = columns.map(({ table, name, type }, n) => `('SALES', ${[table, name, type].map(quoted)}, ${n})`);
      await duck.own.run(`INSERT INTO SHOP.main.listing VALUES ${rows}`);
    },
    busy: async () => duck.running.size,
    stop: async () => duck.stop(),
    logins,
    expire: () => {
      expired = logins.length;
    },
  };
}

/** The real SDK, talking to a stand-in for the REST API on loopback. With its own endpoint it seeks no credentials. */
export async function bigQueryRig(): Promise<
  Rig & { jobs: { query: { query: string } }[]; partitions: Map<string, object> }
> {
  process.env.METADATA_SERVER_DETECTION = "none";
  const duck = await transpiledDuckDb("bigquery", "shop");
  const types = {
    BIGINT: "INTEGER",
    DECIMAL: "NUMERIC",
    DOUBLE: "FLOAT",
    VARCHAR: "STRING",
    TIMESTAMP: "DATETIME",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
  };
  const jobs = [];
  const started = new Map<string, ReturnType<typeof duck.start>>();
  const partitions = new Map<string, object>();
  const refusal = (code: number, message: string) => ({
    error: { code, message, errors: [{ message, reason: "invalid" }] },
  });
  const app = Fastify({ forceCloseConnections: true, bodyLimit: 2 ** 24 });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "string" }, (_request, body, done) =>
    done(null, body && JSON.parse(String(body))),
  );
  const root = "/bigquery/v2/projects/shop";
  const referenceOf = (tableId: string) => ({ projectId: "shop", datasetId: "sales", tableId });
  app.get(`${root}/datasets`, () => ({ datasets: [{ datasetReference: { projectId: "shop", datasetId: "sales" } }] }));
  app.get(`${root}/datasets/sales/tables`, async () => ({
    tables: [...new Set((await duck.columns(types)).map(({ table }) => table))].map((table) => ({
      tableReference: referenceOf(table),
    })),
  }));
  app.get<{ Params: { table: string } }>(`${root}/datasets/sales/tables/:table`, async ({ params }, reply) => {
    const fields = (await duck.columns(types)).filter(({ table }) => table === params.table);
    if (fields.length === 0) return reply.code(404).send(refusal(404, "Not found"));
    const timePartitioning = partitions.get(params.table);
    return { tableReference: referenceOf(params.table), schema: { fields }, type: "VIEW", timePartitioning };
  });
  app.post<{ Body: { configuration: never; jobReference: { jobId: string } } }>(`${root}/jobs`, ({ body }) => {
    jobs.push(body.configuration);
    started.set(body.jobReference.jobId, duck.start(jobs.at(-1).query.query));
    return { ...body, status: { state: "RUNNING" } };
  });
  app.post<{ Params: { id: string } }>(`${root}/jobs/:id/cancel`, ({ params }) => ({
    done: started.get(params.id)?.cancel(),
  }));
  app.get<{ Params: { id: string } }>(`${root}/queries/:id`, async ({ params }, reply) => {
    try {
      const reader = await started.get(params.id).result;
      const rows = reader
        .getRowsJS()
        .map((row) => ({ f: row.map((value) => ({ v: value === null ? null : String(value) })) }));
      return {
        jobComplete: true,
        schema: {
          fields: reader
            .columnNames()
            .map((name, n) => ({ name, type: String(reader.columnType(n)) === "VARCHAR" ? "STRING" : "FLOAT" })),
        },
        rows,
      };
    } catch (error) {
      return reply.code(400).send(refusal(400, error.message));
    }
  });
  const apiEndpoint = await app.listen({ host: "127.0.0.1", port: 0 });
  const client = new BigQuery({ projectId: "shop", apiEndpoint, autoRetry: false });
  return {
    settings: { platform: "bigquery", url: "bigquery://shop" },
    engines: { bigquery: async () => ({ connect: (settings) => bigQueryOn(client, settings) }) },
    prefix: "shop.sales.",
    types: DUCKDB_TYPES,
    plainNamesOnly: true,
    run: (sql) => duck.own.run(sql),
    busy: async () => duck.running.size,
    stop: () => app.close().then(duck.stop),
    jobs,
    partitions,
  };
}
