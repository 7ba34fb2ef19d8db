import { z } from "zod";
import { flag, httpUrl, interval, list } from "./values.ts";

const MECHANISMS = ["plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws_msk_iam"] as const;

const topicName = z.string().regex(/^[\w.-]{1,249}$/, "use letters, digits, dots, dashes and underscores");

const sasl = z
  .strictObject({
    mechanism: z
      .string()
      .toLowerCase()
      .pipe(z.enum(MECHANISMS, "use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"))
      .describe("PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM."),
    username: z.string().optional().describe("For PLAIN and SCRAM."),
    password: z.string().optional().describe("For PLAIN and SCRAM."),
    token_url: httpUrl.optional().describe("For OAUTHBEARER: the token endpoint of the client-credentials flow."),
    client_id: z.string().optional().describe("For OAUTHBEARER."),
    client_secret: z.string().optional().describe("For OAUTHBEARER."),
    scope: z.string().optional().describe("For OAUTHBEARER: the scope to ask for."),
    extensions: list
      .refine((pairs) => pairs.every((pair) => /^[a-zA-Z]+=./.test(pair)), "write each as name=value")
      .default([])
      .describe("For OAUTHBEARER: SASL extensions, each as name=value."),
    region: z
      .string()
      .optional()
      .describe("For AWS_MSK_IAM. Defaults to the region in the brokers' host names, then to AWS_REGION."),
    role_arn: z.string().optional().describe("For AWS_MSK_IAM: a role to assume."),
  })
  .superRefine((given, context) => {
    if (given.mechanism === "aws_msk_iam") return;
    const oauth = given.mechanism === "oauthbearer";
    const needed = oauth ? (["token_url", "client_id", "client_secret"] as const) : (["username", "password"] as const);
    for (const key of needed.filter((key) => !given[key])) {
      context.addIssue({ code: "custom", path: [key], message: `${given.mechanism.toUpperCase()} needs this key` });
    }
  });

export const kafka = z
  .strictObject({
    brokers: list
      .refine(
        (brokers) => brokers.length > 0 && brokers.every((broker) => /^[\w.-]+:\d{1,5}$/.test(broker)),
        "write each broker as host:port",
      )
      .describe("Bootstrap brokers, as host:port."),
    group_id: z
      .string()
      .default("vigil")
      .describe("Consumer group that the replicas share. The metric topic's group is this name with -metrics added."),
    session_timeout: interval
      .refine((ms) => ms >= 2000, "use 2s or more")
      .prefault("6s")
      .describe(
        "How long Kafka waits before it gives a dead replica's partitions to the others. Brokers refuse less than 6s by default.",
      ),
    topics: z
      .strictObject({
        changes: topicName.default("MetadataChangeLog_Versioned_v1").describe("DataHub's change log."),
        metrics: topicName.default("ModelMetrics_v1").describe("Model metric points, as JSON."),
      })
      .prefault({}),
    tls: flag.default(false).describe("Connect over TLS. Setting a TLS file or AWS_MSK_IAM also turns it on."),
    tls_ca_file: z.string().optional().describe("PEM file of the authority that signed the brokers' certificates."),
    tls_cert_file: z.string().optional().describe("PEM file of the client certificate, for mutual TLS."),
    tls_key_file: z.string().optional().describe("PEM file of the client certificate's key."),
    tls_key_password: z.string().optional().describe("Decrypts the key, if it is encrypted."),
    sasl: sasl.optional(),
    schema_registry: z
      .strictObject({
        url: httpUrl.optional().describe("Defaults to the registry built into GMS. AWS Glue's is not supported."),
        username: z.string().optional().describe("For basic authentication."),
        password: z.string().optional().describe("For basic authentication."),
      })
      .prefault({}),
  })
  .refine((given) => !given.tls_cert_file === !given.tls_key_file, "give tls_cert_file and tls_key_file together");

export type KafkaSettings = z.output<typeof kafka>;
