import { z } from "zod";
import { diagnosis } from "./diagnosis.ts";
import { embeddings } from "./embeddings.ts";
import { explanations } from "./explanations.ts";
import { kafka } from "./kafka.ts";
import { memories } from "./memories.ts";
import { guards, metrics } from "./metrics.ts";
import { notifications } from "./notifications.ts";
import { count, duration, httpUrl, httpUrlWithoutLogin, interval, list } from "./values.ts";
import { warehouse } from "./warehouses.ts";

const DEFAULT_ACTOR = "urn:li:corpuser:vigil";

const datahub = z.strictObject({
  server: httpUrlWithoutLogin("remove the password from the address and set datahub.token")
    .default("http://localhost:8080")
    .describe("Address of GMS, not of the web frontend."),
  token: z
    .string()
    .trim()
    .regex(/^[ -~]*$/, "use the token as DataHub issued it")
    .optional()
    .describe("Personal or service access token."),
  credentials_file: z
    .string()
    .optional()
    .describe("The DataHub CLI's file, usually ~/.datahubenv. Its token is used when there is no other."),
  system_client_id: z
    .string()
    .default("__datahub_system")
    .describe("The client id that goes with `system_client_secret`."),
  system_client_secret: z.string().optional().describe("DataHub's system credentials, used when there is no token."),
  actor: z
    .string()
    .startsWith("urn:li:corpuser:")
    .optional()
    .describe(
      `The user that Vigil's documents name as their author, by default \`${DEFAULT_ACTOR}\`. If it is set and GMS has authentication off, Vigil also acts as this user, who then needs the privileges.`,
    ),
  frontend_url: httpUrl.default("http://localhost:9002").describe("Address of DataHub's UI, for links."),
  timeout: interval.prefault("20s").describe("How long to wait for one answer from GMS."),
});

/** A stock DataHub grants the default user nothing, so the actor header is sent only if the operator has set `actor`. */
const datahubWithActor = datahub.transform(({ actor, ...settings }) => ({
  ...settings,
  actor: actor ?? DEFAULT_ACTOR,
  actor_header: actor,
}));

const bearerToken = z.string().trim().min(16, "use 16 characters or more").optional();

const http = z.strictObject({
  host: z
    .string()
    .default("127.0.0.1")
    .describe("Address to listen on. Any address other than loopback needs `token`."),
  port: count.max(65_535).default(8420).describe("Port of the API, MCP and web page."),
  token: bearerToken.describe("Bearer token that callers must send. It allows every operation."),
  agent_token: bearerToken.describe(
    "A second token, for agents. It allows only the operations that MCP offers. Set `token` too.",
  ),
  public_url: httpUrl
    .optional()
    .describe("Where people and the CLI reach the daemon, if that differs from `host` and `port`."),
});

const isAddress = (text: string): boolean => !/[/@]/.test(text) && text !== "" && URL.canParse(`redis://${text}`);

export const configSchema = z.strictObject({
  datahub: datahubWithActor.prefault({}),
  data_dir: z.string().default("./.vigil").describe("Folder of the embedded ledger, used without postgres.url."),
  postgres: z
    .strictObject({
      url: z
        .url({ protocol: /^postgres(ql)?$/, error: "use postgres://user:password@host/database" })
        .describe("The ledger's database, directly or through a pooler such as PgBouncer."),
    })
    .optional(),
  redis: z
    .strictObject({
      url: z
        .url({ protocol: /^rediss?$/, error: "use redis://host:port" })
        .describe(
          "A server, or any node of a cluster, that holds the queues. Without it, the queues are kept in the ledger.",
        ),
      sentinels: list
        .refine((all) => all.length > 0 && all.every(isAddress), "use a list of host:port")
        .optional()
        .describe("Redis Sentinel addresses, as host:port. The host in redis.url is then the name of the primary."),
      sentinel_password: z.string().optional().describe("The sentinels' own password, if they have one."),
    })
    .optional(),
  kafka: kafka.optional(),
  http: http.prefault({}),
  proxy: z
    .strictObject({
      url: httpUrl.describe("HTTP proxy for GMS, the schema registry, notifications, embeddings and explanations."),
      bypass: list.default([]).describe("Hosts that are reached directly."),
    })
    .optional(),
  memories: memories.prefault({}),
  embeddings: embeddings.prefault({}),
  warehouses: z
    .array(warehouse)
    .default([])
    .describe("Read-only connections to the warehouses whose tables Vigil probes."),
  diagnosis: diagnosis.prefault({}),
  explanations: explanations.optional(),
  metrics: metrics.prefault({}),
  guards: guards.prefault({}),
  notifications: notifications.prefault({}),
  handlers: list.default([]).describe("Folders, files or packages that hold your own handlers."),
  retention: duration.prefault("90d").describe("How long the ledger keeps history and dead letters."),
  log_level: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe("Least severe level to log."),
});

export type Config = z.output<typeof configSchema> & {
  /** Relative paths in the settings start here: the config file's folder, else the working directory. */
  base_dir: string;
};
