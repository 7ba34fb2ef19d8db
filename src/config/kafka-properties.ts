import { isPlainObject } from "es-toolkit";
import { InputError } from "../base/errors.ts";
import type { Environment } from "./environment.ts";
import { flag } from "./values.ts";

// DataHub's Helm chart passes Kafka's client properties on as KAFKA_PROPERTIES_*. They mix the Java client's names with
// librdkafka's, because the chart gives the same ones to its Java and Python services.

type Settings = Record<string, unknown>;
type Property = (name: string) => string | undefined;

const PREFIX = "KAFKA_PROPERTIES_";
const PROTOCOLS = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

/** The options of a JAAS login module, as in `PlainLoginModule required username="a" password='b';`. */
function jaasOptions(config = ""): Record<string, string | undefined> {
  const options = config.matchAll(/([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))/g);
  return Object.fromEntries(
    [...options].map(([, name, double, single, bare]) => [name, (double ?? single)?.replace(/\\(.)/g, "$1") ?? bare]),
  );
}

function saslFrom(property: Property): Settings {
  const mechanism = (property("SASL_MECHANISM") ?? property("SASL_MECHANISMS") ?? "PLAIN").toUpperCase();
  const jaas = jaasOptions(property("SASL_JAAS_CONFIG"));
  const token_url = property("SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL");
  // This is how the chart says that IAM is enabled.
  const iam = mechanism === "OAUTHBEARER" && !token_url && property("SASL_OAUTHBEARER_METHOD") === "default";
  if (iam || mechanism === "AWS_MSK_IAM") return { mechanism: "AWS_MSK_IAM", role_arn: jaas.awsRoleArn };
  if (mechanism !== "OAUTHBEARER") {
    const [username, password] = [property("SASL_USERNAME"), property("SASL_PASSWORD")];
    return { mechanism, username: username ?? jaas.username, password: password ?? jaas.password };
  }
  const extensions = Object.entries(jaas).flatMap(([name, value]) =>
    name.startsWith("extension_") ? `${name.slice("extension_".length)}=${value}` : [],
  );
  return {
    mechanism,
    token_url,
    client_id: property("SASL_OAUTHBEARER_CLIENT_ID") ?? jaas.clientId,
    client_secret: property("SASL_OAUTHBEARER_CLIENT_SECRET") ?? jaas.clientSecret,
    scope: property("SASL_OAUTHBEARER_SCOPE") ?? jaas.scope,
    extensions: property("SASL_OAUTHBEARER_EXTENSIONS") ?? extensions,
  };
}

function pemStore(property: Property, store: "TRUSTSTORE" | "KEYSTORE"): string | undefined {
  return property(`SSL_${store}_TYPE`)?.toUpperCase() === "PEM" ? property(`SSL_${store}_LOCATION`) : undefined;
}

function clientCertificateFrom(property: Property): Settings {
  const keystore = pemStore(property, "KEYSTORE");
  const tls_cert_file = property("SSL_CERTIFICATE_LOCATION") ?? keystore;
  if (!tls_cert_file && property("SSL_KEYSTORE_LOCATION")) {
    throw new InputError(
      `${PREFIX}SSL_KEYSTORE_LOCATION names a Java keystore, which Vigil cannot read: export it as PEM, and set kafka.tls_cert_file and kafka.tls_key_file`,
    );
  }
  const tls_key_file = property("SSL_KEY_LOCATION") ?? keystore;
  return tls_cert_file ? { tls_cert_file, tls_key_file, tls_key_password: property("SSL_KEY_PASSWORD") } : {};
}

/** Fills the gaps in Vigil's own Kafka settings from the properties. A login comes whole from one or the other. */
export function withKafkaProperties(own: Settings, env: Environment): Settings {
  const property: Property = (name) => env[PREFIX + name] || undefined;
  const protocol = (property("SECURITY_PROTOCOL") ?? "PLAINTEXT").toUpperCase();
  if (!PROTOCOLS.includes(protocol)) throw new InputError(`${PREFIX}SECURITY_PROTOCOL: use ${PROTOCOLS.join(", ")}`);
  const tls = protocol.endsWith("SSL") && flag.safeParse(own.tls).data !== false;
  const registry = isPlainObject(own.schema_registry) ? own.schema_registry : {};
  const [username, password] = property("BASIC_AUTH_USER_INFO")?.split(/:(.*)/s) ?? [];
  return {
    // A Java truststore is ignored. If it held a private authority, connecting fails and names kafka.tls_ca_file.
    ...(tls && { tls, tls_ca_file: property("SSL_CA_LOCATION") ?? pemStore(property, "TRUSTSTORE") }),
    ...(tls && !own.tls_cert_file && clientCertificateFrom(property)),
    ...(protocol.startsWith("SASL") && { sasl: saslFrom(property) }),
    ...own,
    ...(username && !registry.username && { schema_registry: { ...registry, username, password } }),
  };
}
