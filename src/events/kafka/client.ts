import { connect, isIP, type Socket } from "node:net";
import { resolve } from "node:path";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import kafkajs, { type Admin, type ISocketFactory, type Kafka, type SASLOptions } from "kafkajs";
import { InputError, messageOf, UnavailableError } from "../../base/errors.ts";
import { readText } from "../../config/files.ts";
import type { KafkaSettings } from "../../config/kafka.ts";
import type { Config } from "../../config/schema.ts";
import "./internals.ts";
import { regionOf, signMskToken } from "./msk-iam.ts";
import { requestToken, tokenProvider } from "./oauth.ts";

export type KafkaConfig = Pick<Config, "kafka" | "datahub" | "proxy" | "base_dir">;

export interface KafkaClient {
  kafka: Kafka;
  /** Drops every connection at once. kafkajs's own disconnect first waits for each open request. */
  close(): void;
}

/** kafkajs retries only briefly, because callers retry with their own backoff and report the cause meanwhile. */
export const RETRY = { retries: 2, initialRetryTime: 100, maxRetryTime: 500 };

/** A connection that is silent for this long is closed. Its requests fail, and the next one opens it again. */
const SOCKET_TIMEOUT_MS = 30_000;

export function settingsOf(config: KafkaConfig): KafkaSettings {
  if (!config.kafka) throw new InputError("Kafka is not configured: set kafka.brokers");
  return config.kafka;
}

function tlsOf(config: KafkaConfig): ConnectionOptions | undefined {
  const { tls, tls_ca_file, tls_cert_file, tls_key_file, tls_key_password: passphrase, sasl } = settingsOf(config);
  const files = [tls_ca_file, tls_cert_file, tls_key_file];
  const [ca, cert, key] = files.map((file) => file && readText(resolve(config.base_dir, file)));
  // MSK takes IAM only over TLS, and anyone who intercepted a token could use it.
  return tls || files.some(Boolean) || sasl?.mechanism === "aws_msk_iam" ? { ca, cert, key, passphrase } : undefined;
}

function saslOf(config: KafkaConfig): SASLOptions | undefined {
  const { sasl } = settingsOf(config);
  if (!sasl) return undefined;
  const { mechanism, username = "", password = "" } = sasl;
  if (mechanism === "oauthbearer") {
    return { mechanism, oauthBearerProvider: tokenProvider(sasl, () => requestToken(sasl, config.proxy)) };
  }
  if (mechanism === "aws_msk_iam") {
    // MSK takes the same signature through OAUTHBEARER as through its own mechanism, which only Java clients speak.
    const region = regionOf(settingsOf(config));
    return {
      mechanism: "oauthbearer",
      oauthBearerProvider: tokenProvider(sasl, () => signMskToken(region, sasl.role_arn)),
    };
  }
  return { mechanism, username, password } as SASLOptions;
}

export function openKafka(config: KafkaConfig): KafkaClient {
  const sockets = new Set<Socket>();
  let closed = false;
  const socketFactory: ISocketFactory = ({ host, port, ssl, onConnect }) => {
    if (closed) throw new Error("the client is closed");
    const servername = isIP(host) ? undefined : host;
    const socket = ssl ? connectTls({ host, port, servername, ...ssl }, onConnect) : connect({ host, port }, onConnect);
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
    return socket.setKeepAlive(true, 60_000).setNoDelay(true).setTimeout(SOCKET_TIMEOUT_MS);
  };
  const kafka = new kafkajs.Kafka({
    clientId: "vigil",
    brokers: settingsOf(config).brokers,
    ssl: tlsOf(config),
    sasl: saslOf(config),
    socketFactory,
    connectionTimeout: 5000,
    // kafkajs would look for late requests ten times a second on each connection. The socket's timeout costs nothing.
    enforceRequestTimeout: false,
    retry: RETRY,
    logLevel: kafkajs.logLevel.NOTHING,
  });
  return {
    kafka,
    close() {
      closed = true;
      for (const socket of sockets) socket.destroy(new Error("the client is closed"));
    },
  };
}

type KafkaError = Error & { type?: string; code?: string };

/** kafkajs wraps an error once for each layer that retried it. */
export function rootCause(error: unknown): KafkaError {
  const cause = error instanceof Error ? error.cause : undefined;
  return cause instanceof Error && cause !== error ? rootCause(cause) : (error as Error);
}

/** The setting to check, for failures that waiting cannot mend. `type` is Kafka's error code, and `code` is Node's. */
function remedyFor({ name, type = "", code = "" }: KafkaError): string | undefined {
  if (name === "KafkaJSSASLAuthenticationError" || type.includes("SASL")) return "check kafka.sasl";
  if (/CERT|UNABLE_TO_VERIFY|INVALID_CA/.test(code)) return "check kafka.tls_ca_file and the broker's host name";
  if (type.endsWith("AUTHORIZATION_FAILED")) return "grant Read and Describe on Vigil's topics and consumer groups";
  if (type === "INVALID_SESSION_TIMEOUT") return "set kafka.session_timeout to a value that the broker allows";
  return undefined;
}

/** One line that names the cause and the setting. It is an InputError where waiting cannot help. */
export function explainKafka(error: unknown, { brokers }: KafkaSettings): Error {
  if (error instanceof InputError || error instanceof UnavailableError) return error;
  const cause = messageOf(rootCause(error)).replace(/\s+/g, " ");
  const remedy = error instanceof Error ? remedyFor(rootCause(error)) : undefined;
  if (remedy) return new InputError(`Kafka at ${brokers} refused Vigil (${cause})`, { remedy });
  return new UnavailableError(`cannot use Kafka at ${brokers} (${cause})`, {
    remedy: "check that it is up, and kafka.brokers, kafka.tls and kafka.sasl",
  });
}

/** Calls `use` with a connected admin client, and closes it afterwards. A failure is explained in one line. */
export async function withAdmin<Result>(config: KafkaConfig, use: (admin: Admin) => Promise<Result>): Promise<Result> {
  const client = openKafka(config);
  try {
    const admin = client.kafka.admin();
    await admin.connect();
    return await use(admin);
  } catch (error) {
    throw explainKafka(error, settingsOf(config));
  } finally {
    client.close();
  }
}

/** Connects, authenticates and finds the change log, or throws one line with the cause. It creates nothing. */
export async function checkKafka(config: KafkaConfig): Promise<{ hasMetricTopic: boolean }> {
  const { brokers, topics } = settingsOf(config);
  const found = await withAdmin(config, (admin) => admin.listTopics());
  if (!found.includes(topics.changes)) {
    const similar = found.find((name) => name.includes("MetadataChangeLog_Versioned"));
    throw new InputError(`Kafka at ${brokers} has no topic ${topics.changes} that Vigil may read`, {
      remedy: `set kafka.topics.changes to ${similar ?? "DataHub's versioned change log"}`,
    });
  }
  return { hasMetricTopic: found.includes(topics.metrics) };
}
