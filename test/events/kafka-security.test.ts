import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";
import { describe, expect, it } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { parseConfig } from "../../src/config/load.ts";
import { checkKafka } from "../../src/events/kafka.ts";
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
  async function readOnlyScene() {
    const scene = await rig.scene();
    const acl = [AclResourceTypes.TOPIC, AclResourceTypes.GROUP].map((resourceType) => ({
      resourceType,
      resourceName: scene.group,
      resourcePatternType: ResourcePatternTypes.PREFIXED,
      principal: "User:vigil",
      host: "*",
      operation: AclOperationTypes.READ,
      permissionType: AclPermissionTypes.ALLOW,
    }));
    await scene.admin((client) => client.createAcls({ acl }));
    await eventually(() => checkKafka(scene.config(login({ mechanism: "PLAIN" }))));
    return scene;
  }

  it.each(["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"])("is read with %s", async (mechanism) => {
    const { start, send } = await readOnlyScene();
    const { intake } = await start(login({ mechanism }));
    await send([changeRecord("a")]);
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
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
    const { start, send } = await readOnlyScene();
    const sasl = { mechanism: "OAUTHBEARER", token_url, client_id: "id", client_secret: "a:b", scope: "kafka" };
    const { intake } = await start(login(sasl));
    await send([changeRecord("a")]);
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
    expect([...asked]).toEqual(["id:a%3Ab grant_type=client_credentials&scope=kafka"]);
  });

  it("picks up a metric topic that it may not create", async () => {
    const { start, create, sendMetrics, topics, admin } = await readOnlyScene();
    const { source, intake } = await start(login({ mechanism: "SCRAM-SHA-256" }));
    expect(source.health().problem).toBeNull();
    expect(await admin((client) => client.listTopics())).not.toContain(topics.metrics);
    await create(topics.metrics);
    await sendMetrics([{ value: JSON.stringify(POINT) }]);
    await eventually(() => expect(intake.metrics).toHaveLength(1));
  });

  it("names the setting behind each refusal, and never the secret", async () => {
    const { config } = await rig.scene();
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
