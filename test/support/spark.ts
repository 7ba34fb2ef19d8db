import { existsSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort from "get-port";
import { QUERY_ENGINE_JVM } from "./services/jvm.ts";
import { available, CACHE_DIR, findProgram } from "./services/prerequisites.ts";
import { type Server, startServer } from "./services/server.ts";

const JARS = join(CACHE_DIR, "spark-4.0.1");

export function hasSpark(): boolean {
  return available(existsSync(JARS) && findProgram("java"), "Spark", "install Java 17, and run .ci/query-engines");
}

export interface SparkServer extends Server {
  /** Where it takes Thrift over HTTP, from any user. */
  url: string;
  /** Its monitoring API. */
  api: string;
}

const LOGGING = `rootLogger.level = error
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
logger.ready.name = org.apache.hive.service.cli.thrift.ThriftCLIService
logger.ready.level = info
`;

/** Spark SQL's Thrift server, in ANSI mode as a Databricks warehouse is. Its own time zone is one that no test expects. */
export async function startSpark(): Promise<SparkServer> {
  const dir = await mkdtemp(join(tmpdir(), "vigil-spark-"));
  const [port, uiPort] = [await getPort({ host: "127.0.0.1" }), await getPort({ host: "127.0.0.1" })];
  await writeFile(join(dir, "log4j2.properties"), LOGGING);
  const settings = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.port": uiPort,
    "spark.sql.session.timeZone": "Asia/Kathmandu",
    "spark.sql.shuffle.partitions": 1,
    // Generating code and planning twice take longer than these small queries do.
    "spark.sql.codegen.wholeStage": false,
    "spark.sql.adaptive.enabled": false,
    "spark.sql.thriftServer.interruptOnCancel": true,
    "hive.server2.transport.mode": "http",
    "hive.server2.thrift.bind.host": "127.0.0.1",
    "hive.server2.thrift.http.port": port,
    "hive.server2.enable.doAs": false,
    "hive.exec.scratchdir": join(dir, "scratch"),
    "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    "log4j2.configurationFile": "log4j2.properties",
    "java.io.tmpdir": dir,
  };
  const opened = [
    "java.lang",
    "java.lang.invoke",
    "java.net",
    "java.nio",
    "java.util",
    "sun.nio.ch",
    "sun.util.calendar",
  ];
  const command = [
    ...["env", "SPARK_LOCAL_IP=127.0.0.1", "java", ...QUERY_ENGINE_JVM],
    ...opened.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
    ...Object.entries(settings).map(([key, value]) => `-D${key}=${value}`),
    ...["-cp", join(JARS, "*"), "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"],
  ];
  const server = await startServer({ command, dir, ready: /Started ThriftHttpCLIService/, kill: "SIGKILL" });
  return { ...server, url: `http://127.0.0.1:${port}/cliservice`, api: `http://127.0.0.1:${uiPort}/api/v1` };
}
