import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { createServer } from "node:tls";
import kafkajs from "kafkajs";
import { describe, expect, it, onTestFinished } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { loadConfig, parseConfig } from "../../src/config/load.ts";
import { checkKafka } from "../../src/events/kafka.ts";
import { KEY_PASSWORD, makeCertificates } from "../support/certificates.ts";
import { hasKafka } from "../support/services/kafka.ts";
import { kafkaRig } from "./kafka-rig.ts";
import { changeRecord, eventually, POINT, serve, table } from "./rig.ts";

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;

describe.skipIf(!hasKafka())("a broker with TLS, SASL and access lists", () => {
  const rig = kafkaRig({
    secure: true,
    settings: {
      "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
      "super.users": "User:ANONYMOUS",
    },
  });

  function login(sasl) {
    const { brokers, caFile, username, password } = rig.broker.secure;
    return { brokers, tls_ca_file: caFile, sasl: { username, password, ...sasl } };
  }

  /** Vigil's user may read its topics and groups, and nothing more. */
  async function readOnlyTopics() {
    const topics = await rig.freshTopics();
    const acl = [AclResourceTypes.TOPIC, AclResourceTypes.GROUP].map((resourceType) => ({
      resourceType,
      resourceName: topics.group,
      resourcePatternType: ResourcePatternTypes.PREFIXED,
      principal: "User:vigil",
      host: "*",
      operation: AclOperationTypes.READ,
      permissionType: AclPermissionTypes.ALLOW,
    }));
    await topics.admin((client) => client.createAcls({ acl }));
    await eventually(() => checkKafka(topics.config(login({ mechanism: "PLAIN" }))));
    return topics;
  }

  it.each(["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"])("is read with %s", async (mechanism) => {
    const { start, send } = await readOnlyTopics();
    const { intake } = await start(login({ mechanism }));
    await send([changeRecord("a")]);
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
  });

  it("is read with the variables that DataHub's Helm chart sets", async () => {
    const { topics } = await readOnlyTopics();
    const { brokers, caFile, username, password } = rig.broker.secure;
    const config = loadConfig(undefined, {
      KAFKA_BOOTSTRAP_SERVER: brokers.join(),
      METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME: topics.changes,
      KAFKA_PROPERTIES_SECURITY_PROTOCOL: "SASL_SSL",
      KAFKA_PROPERTIES_SSL_CA_LOCATION: caFile,
      KAFKA_PROPERTIES_SASL_MECHANISM: "SCRAM-SHA-512",
      KAFKA_PROPERTIES_SASL_JAAS_CONFIG: `org.apache.kafka.common.security.scram.ScramLoginModule required username='${username}' password='${password}';`,
    });
    expect(await checkKafka(config)).toEqual({ hasMetricTopic: false });
  });

  it("is read with a token from the client-credentials flow", async () => {
    const asked = new Set();
    const token_url = await serve(async (request, response) => {
      asked.add(`${atob(request.headers.authorization.slice(6))} ${await text(request)}`);
      const now = Math.floor(Date.now() / 1000);
      const parts = [{ alg: "none" }, { sub: "vigil", iat: now - 1, exp: now + 600 }];
      const jwt = parts.map((part) => `${Buffer.from(JSON.stringify(part)).toString("base64url")}.`).join("");
      response.end(JSON.stringify({ access_token: jwt, expires_in: 600 }));
    });
    const { start, send } = await readOnlyTopics();
    const sasl = { mechanism: "OAUTHBEARER", token_url, client_id: "id", client_secret: "a:b", scope: "kafka" };
    const { intake } = await start(login(sasl));
    await send([changeRecord("a")]);
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
    expect([...asked]).toEqual(["id:a%3Ab grant_type=client_credentials&scope=kafka"]);
  });

  it("picks up a metric topic that it may not create", async () => {
    const { start, create, sendMetrics, topics, admin } = await readOnlyTopics();
    const { source, intake } = await start(login({ mechanism: "SCRAM-SHA-256" }));
    expect(source.health().problem).toBeNull();
    expect(await admin((client) => client.listTopics())).not.toContain(topics.metrics);
    await create(topics.metrics);
    await sendMetrics([{ value: JSON.stringify(POINT) }]);
    await eventually(() => expect(intake.metrics).toHaveLength(1));
  });

  it("names the setting behind each refusal, and never the secret", async () => {
    const { config } = await rig.freshTopics();
    const good = login({ mechanism: "SCRAM-SHA-256" });
    const token_url = await serve((_, response) => response.writeHead(401).end());
    const oauth = { mechanism: "OAUTHBEARER", token_url, client_id: "id", client_secret: "hunter2" };
    const cases = [
      [login({ mechanism: "SCRAM-SHA-256", password: "hunter2" }), /check kafka.sasl$/],
      [login(oauth), /token_url: it answered 401/],
      [{ ...good, tls: true, tls_ca_file: undefined }, /certificate.*kafka.tls_ca_file/],
      [{ ...good, tls_ca_file: "absent.pem" }, /cannot read .*absent.pem/],
    ];
    for (const [settings, cause] of cases) {
      const error = await checkKafka(config(settings)).catch((error) => error);
      expect(error).toBeInstanceOf(InputError);
      expect(error.message).toMatch(cause);
      expect(error.message).not.toMatch(/hunter2|\n/);
    }
    await expect(checkKafka(config({ brokers: good.brokers }))).rejects.toThrow(/kafka.tls/);
  });
});

it.each([
  [{ sasl: { mechanism: "GSSAPI" } }, /kafka.sasl.mechanism: use PLAIN/],
  [{ sasl: { mechanism: "PLAIN", username: "a" } }, /kafka.sasl.password: PLAIN needs this key/],
  [{ tls_cafile: "ca.pem" }, /did you mean tls_ca_file/],
  [{ tls_cert_file: "a.pem" }, /tls_key_file together/],
  [{ brokers: "PLAINTEXT://broker:9092" }, /host:port/],
])("refuses the Kafka settings %j", (kafka, cause) => {
  expect(() => parseConfig({ kafka: { brokers: "broker:9092", ...kafka } })).toThrow(cause);
});

it("presents a client certificate whose key is encrypted", async () => {
  const { ca, server, client, encryptedKey } = makeCertificates();
  const [authority, cert, key] = [ca, server.cert, server.key].map((file) => readFileSync(file));
  const presented = new Set();
  const listener = createServer({ ca: authority, cert, key, requestCert: true }, (socket) => {
    presented.add(socket.getPeerCertificate().subject.CN);
    socket.destroy();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void listener.close());
  await once(listener, "listening");
  const files = { tls_ca_file: ca, tls_cert_file: client.cert, tls_key_file: encryptedKey };
  const kafka = { brokers: `127.0.0.1:${listener.address().port}`, ...files, tls_key_password: KEY_PASSWORD };
  await expect(checkKafka(parseConfig({ kafka }))).rejects.toThrow();
  expect([...presented]).toEqual(["certified"]);
});
