import { mapKeys } from "es-toolkit";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import type { Config } from "../../src/config/schema.ts";

function kafkaWith(properties: Record<string, string>, more: Record<string, string> = {}): Config["kafka"] {
  const prefixed = mapKeys(properties, (_, name) => `KAFKA_PROPERTIES_${name}`);
  return loadConfig(undefined, { KAFKA_BOOTSTRAP_SERVER: "broker:9092", ...prefixed, ...more }).kafka;
}

const SASL_SSL = { SECURITY_PROTOCOL: "SASL_SSL" };

test.each([
  ["/datahub/gms", "http://gms:8080/datahub/gms"],
  ["gms/", "http://gms:8080/gms"],
  ["/", "http://gms:8080"],
])("the base path %s gives %s", (DATAHUB_GMS_BASE_PATH, server) => {
  expect(loadConfig(undefined, { DATAHUB_GMS_HOST: "gms", DATAHUB_GMS_BASE_PATH }).datahub.server).toBe(server);
});

test.each([
  [
    "a user and a registry login",
    { ...SASL_SSL, SASL_USERNAME: "a", SASL_PASSWORD: "b", BASIC_AUTH_USER_INFO: "c:d:e" },
    {
      tls: true,
      sasl: { mechanism: "plain", username: "a", password: "b" },
      schema_registry: { username: "c", password: "d:e" },
    },
  ],
  [
    "the chart's switch for IAM",
    { ...SASL_SSL, SASL_MECHANISM: "OAUTHBEARER", SASL_OAUTHBEARER_METHOD: "default" },
    { tls: true, sasl: { mechanism: "aws_msk_iam" } },
  ],
  [
    "IAM as Java spells it",
    {
      ...SASL_SSL,
      SASL_MECHANISM: "AWS_MSK_IAM",
      SSL_TRUSTSTORE_LOCATION: "/tmp/truststore.jks",
      SASL_JAAS_CONFIG: 'software.amazon.msk.auth.iam.IAMLoginModule required awsRoleArn="arn:aws:iam::0:role/r";',
    },
    { tls: true, tls_ca_file: undefined, sasl: { mechanism: "aws_msk_iam", role_arn: "arn:aws:iam::0:role/r" } },
  ],
  [
    "a token endpoint",
    {
      SECURITY_PROTOCOL: "sasl_plaintext",
      SASL_MECHANISM: "OAUTHBEARER",
      SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL: "https://login.test/token",
      SASL_JAAS_CONFIG: 'OAuthBearerLoginModule required clientId=a clientSecret="b" extension_logicalCluster="c";',
    },
    {
      tls: false,
      sasl: { mechanism: "oauthbearer", client_id: "a", client_secret: "b", extensions: ["logicalCluster=c"] },
    },
  ],
  [
    "PEM stores",
    {
      SECURITY_PROTOCOL: "SSL",
      SSL_TRUSTSTORE_TYPE: "PEM",
      SSL_TRUSTSTORE_LOCATION: "/ca.pem",
      SSL_KEYSTORE_TYPE: "PEM",
      SSL_KEYSTORE_LOCATION: "/own.pem",
      SSL_KEY_PASSWORD: "p",
    },
    { tls: true, tls_ca_file: "/ca.pem", tls_cert_file: "/own.pem", tls_key_file: "/own.pem", tls_key_password: "p" },
  ],
])("it takes %s", (_, properties, expected) => expect(kafkaWith(properties)).toMatchObject(expected));

test("properties change nothing where the protocol is plain text, or Kafka is not in use", () => {
  const unused = { SASL_MECHANISM: "GSSAPI", SSL_KEYSTORE_LOCATION: "/k.jks", PARTITION_ASSIGNMENT_STRATEGY: "sticky" };
  expect(kafkaWith({ SECURITY_PROTOCOL: "PLAINTEXT", ...unused })).toEqual(kafkaWith({}));
  expect(loadConfig(undefined, { KAFKA_PROPERTIES_SECURITY_PROTOCOL: "SASL_SSL" }).kafka).toBeUndefined();
});

test("the authority's certificate is taken unless Vigil's own settings turn TLS off", () => {
  const properties = { SECURITY_PROTOCOL: "SSL", SSL_CA_LOCATION: "/ca.pem" };
  const files = ["true", "false"].map((VIGIL_KAFKA_TLS) => kafkaWith(properties, { VIGIL_KAFKA_TLS })?.tls_ca_file);
  expect(files).toEqual(["/ca.pem", undefined]);
});

test("Vigil's own login and certificate replace DataHub's whole", () => {
  const datahubs = { ...SASL_SSL, SASL_USERNAME: "datahub", SASL_PASSWORD: "hunter2", SSL_KEYSTORE_LOCATION: "/k.jks" };
  const own = {
    VIGIL_KAFKA_TLS_CERT_FILE: "c",
    VIGIL_KAFKA_TLS_KEY_FILE: "k",
    VIGIL_KAFKA_SASL_MECHANISM: "AWS_MSK_IAM",
  };
  const kafka = kafkaWith(datahubs, own);
  expect(kafka).toMatchObject({ tls: true, tls_cert_file: "c", sasl: { mechanism: "aws_msk_iam" } });
  expect(JSON.stringify(kafka)).not.toContain("hunter2");
});

test.each([
  [{ SECURITY_PROTOCOL: "TLS" }, "KAFKA_PROPERTIES_SECURITY_PROTOCOL: use PLAINTEXT"],
  [{ SECURITY_PROTOCOL: "SSL", SSL_KEYSTORE_LOCATION: "/k.jks" }, "Java keystore"],
  [{ ...SASL_SSL, SASL_MECHANISM: "GSSAPI" }, "kafka.sasl.mechanism: use PLAIN"],
  [{ ...SASL_SSL, SASL_PASSWORD: "hunter2" }, "kafka.sasl.username"],
])("it refuses %j", (properties, cause) => {
  expect(() => kafkaWith(properties)).toThrow(cause);
  expect(() => kafkaWith(properties)).not.toThrow("hunter2");
});

test("any password survives JAAS's quoting", () => {
  fc.assert(
    fc.property(fc.string({ minLength: 1 }), fc.constantFrom('"', "'"), (password, quote) => {
      const quoted = quote + password.replace(/["'\\]/g, "\\$&") + quote;
      const SASL_JAAS_CONFIG = `PlainLoginModule required password=${quoted} username="a";`;
      expect(kafkaWith({ ...SASL_SSL, SASL_JAAS_CONFIG })?.sasl).toMatchObject({ username: "a", password });
    }),
  );
});
