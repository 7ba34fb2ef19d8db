import { execFile, spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import getPort from "get-port";
import { available, CACHE_DIR, findProgram } from "./prerequisites.ts";
import { type Server, startServer } from "./server.ts";

/** A listener that takes SCRAM-SHA-256, SCRAM-SHA-512, PLAIN and unsigned OAUTHBEARER tokens, over TLS. */
export interface SecureListener {
  brokers: string[];
  caFile: string;
  username: string;
  password: string;
}

export interface KafkaServer extends Server {
  brokers: string[];
  secure?: SecureListener;
  controller: string;
}

export interface KafkaOptions {
  secure?: boolean;
  /** Makes this the second broker of another node's cluster. */
  joins?: KafkaServer;
  /** Broker settings, over the ones here. */
  settings?: Record<string, string | number | boolean>;
  /** A folder of more classes for the broker, such as a callback handler. */
  classes?: string;
  /** Compile for throughput rather than for a quick start. */
  benchmark?: boolean;
}

const run = promisify(execFile);
const POM = fileURLToPath(new URL("pom.xml", import.meta.url));
const JARS = join(CACHE_DIR, `kafka-${createHash("sha256").update(readFileSync(POM)).digest("hex").slice(0, 8)}`);
const REMEDY = "install Java 17 and Maven (default-jdk-headless, maven), with access to Maven Central";

export const KAFKA_CLASSPATH = join(JARS, "*");

function downloadJars(): boolean {
  mkdirSync(CACHE_DIR, { recursive: true });
  const partial = mkdtempSync(`${JARS}-`);
  const goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
  const { status } = spawnSync("mvn", ["-q", "-B", "-f", POM, goal, `-DoutputDirectory=${partial}`]);
  // Another test file may have finished the same download meanwhile.
  if (status === 0 && !existsSync(JARS)) renameSync(partial, JARS);
  rmSync(partial, { recursive: true, force: true });
  return existsSync(JARS);
}

/** The first call on a machine downloads the broker. */
export function hasKafka(): boolean {
  return available(findProgram("java") && (existsSync(JARS) || downloadJars()), "Kafka", REMEDY);
}

async function secureListener(dir: string, port: number): Promise<[SecureListener, object]> {
  const [username, password] = ["vigil", randomBytes(12).toString("hex")];
  const [keystore, caFile] = [join(dir, "broker.p12"), join(dir, "ca.pem")];
  const store = ["-keystore", keystore, "-storepass", password, "-alias", "broker"];
  await run("keytool", ["-genkeypair", ...store, "-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]);
  await run("keytool", ["-exportcert", ...store, "-rfc", "-file", caFile]);
  const logins = {
    "SCRAM-SHA-256": "scram.ScramLoginModule required",
    "SCRAM-SHA-512": "scram.ScramLoginModule required",
    PLAIN: `plain.PlainLoginModule required user_${username}="${password}"`,
    OAUTHBEARER: 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
  };
  const jaas = Object.entries(logins).map(([mechanism, login]) => [
    `listener.name.sasl_ssl.${mechanism.toLowerCase()}.sasl.jaas.config`,
    `org.apache.kafka.common.security.${login};`,
  ]);
  const settings = {
    "ssl.keystore.location": keystore,
    "ssl.keystore.password": password,
    "sasl.enabled.mechanisms": Object.keys(logins).join(),
    ...Object.fromEntries(jaas),
  };
  return [{ brokers: [`127.0.0.1:${port}`], caFile, username, password }, settings];
}

/** One Apache Kafka node in KRaft mode. */
export async function startKafka(options: KafkaOptions = {}): Promise<KafkaServer> {
  if (!hasKafka()) throw new Error(`Kafka is missing: ${REMEDY}`);
  const dir = await mkdtemp(join(tmpdir(), "vigil-kafka-"));
  const freePort = (): Promise<number> => getPort({ host: "127.0.0.1" });
  const [port, controllerPort] = [await freePort(), await freePort()];
  const [secure, secureSettings] = options.secure ? await secureListener(dir, await freePort()) : [];
  const listeners = [`PLAINTEXT://127.0.0.1:${port}`, ...(secure ? [`SASL_SSL://${secure.brokers}`] : [])];
  const { joins } = options;
  const controller = joins?.controller ?? `127.0.0.1:${controllerPort}`;
  const settings = {
    "process.roles": joins ? "broker" : "broker,controller",
    "node.id": joins ? 2 : 1,
    "controller.quorum.voters": `1@${controller}`,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
    listeners: [...listeners, ...(joins ? [] : [`CONTROLLER://${controller}`])].join(),
    "advertised.listeners": listeners.join(),
    "log.dirs": join(dir, "data"),
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    // After a crash the controller refuses the node until its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 5000,
    "message.max.bytes": 64 * 1024 * 1024,
    "log.cleaner.dedupe.buffer.size": 2 * 1024 * 1024,
    ...secureSettings,
    ...options.settings,
  };
  const file = join(dir, "server.properties");
  await writeFile(
    file,
    Object.entries(settings).map(([key, value]) => `${key}=${value}\n`),
  );

  const quickStart = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
  const classpath = [KAFKA_CLASSPATH, options.classes].filter(Boolean).join(delimiter);
  const jvm = ["-Xmx768m", "-XX:-UsePerfData", `-Djava.io.tmpdir=${dir}`, "-cp", classpath];
  const users = (secure ? [256, 512] : []).map(
    (bits) => `--add-scram=SCRAM-SHA-${bits}=[name=${secure?.username},password=${secure?.password}]`,
  );
  const format = ["kafka.tools.StorageTool", "format", "-t", "dmlnaWwtdGVzdC1rYWZrYQ", "-c", file, ...users];
  await run("java", [...quickStart, ...jvm, ...format]);

  const logging = ["defaultLogLevel=warn", "log.kafka.server.KafkaRaftServer=info"].map(
    (setting) => `-Dorg.slf4j.simpleLogger.${setting}`,
  );
  const command = ["java", ...(options.benchmark ? [] : quickStart), ...jvm, ...logging, "kafka.Kafka", file];
  const server = await startServer({ command, dir, ready: /Kafka Server started/, kill: "SIGKILL" });
  return { ...server, brokers: [`127.0.0.1:${port}`], secure, controller };
}
