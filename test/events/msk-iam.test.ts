import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterEach, beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { regionOf } from "../../src/events/kafka/msk-iam.ts";
import { checkKafka } from "../../src/events/kafka.ts";
import { hasKafka, KAFKA_CLASSPATH } from "../support/services/kafka.ts";
import { scratchFolder } from "../support/vigil.ts";
import { kafkaRig } from "./kafka-rig.ts";
import { changeRecord, eventually, table } from "./rig.ts";

const VALIDATOR = fileURLToPath(new URL("interop/SignedUrlValidator.java", import.meta.url));

describe.skipIf(!hasKafka())("a broker that takes MSK's tokens", () => {
  const classes = scratchFolder();
  beforeAll(() => promisify(execFile)("javac", ["-proc:none", "-cp", KAFKA_CLASSPATH, "-d", classes, VALIDATOR]));
  const rig = kafkaRig({
    secure: true,
    classes,
    settings: { "listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": "SignedUrlValidator" },
  });

  // The SDK looks in the environment first, so with these it looks nowhere else.
  beforeEach(() => {
    expect(process.env.AWS_EC2_METADATA_DISABLED).toBe("true");
    vi.stubEnv("AWS_ACCESS_KEY_ID", "MADEUPACCESSKEY").stubEnv("AWS_SECRET_ACCESS_KEY", "hunter2");
  });
  afterEach(() => void vi.unstubAllEnvs());

  function login(region: string): object {
    const { brokers, caFile } = rig.broker.secure;
    return { brokers, tls_ca_file: caFile, sasl: { mechanism: "AWS_MSK_IAM", region } };
  }

  it("is read with a token that AWS's signer made", async () => {
    const { start, send } = await rig.freshTopics();
    const { intake } = await start(login("eu-west-1"));
    await send([changeRecord("a")]);
    await eventually(() => expect(intake.urns).toEqual([table("a")]));
  });

  it("refuses a token for another region, and the error holds no secret", async () => {
    const { config } = await rig.freshTopics();
    const { message } = await checkKafka(config(login("us-east-1"))).catch((error) => error);
    expect(message).toMatch(/kafka\.sasl/);
    expect(message).not.toMatch(/hunter2|[\w-]{100}/);
  });

  it("is never sent a token in plain text", async () => {
    const { config } = await rig.freshTopics();
    const { brokers } = rig.broker.secure;
    const attempt = checkKafka(config({ brokers, sasl: { mechanism: "AWS_MSK_IAM", region: "eu-west-1" } }));
    await expect(attempt).rejects.toThrow(/certificate/);
  });
});

it.each([
  ["b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", undefined, "eu-west-1"],
  ["boot-abc.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", undefined, "ap-south-1"],
  ["b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", "sa-east-1", "sa-east-1"],
  ["broker:9098", undefined, "us-east-2"],
])("the region of %s, with the setting %s, is %s", (brokers, region, expected) => {
  const { kafka } = parseConfig({ kafka: { brokers, sasl: { mechanism: "AWS_MSK_IAM", region } } });
  expect(regionOf(kafka, { AWS_REGION: "us-east-2" })).toBe(expected);
});
